import pytest

import recproof as rp
from recproof.data.reading.lists import read_lists, read_truth
from recproof.data.reading.options import Reading
from tests.helpers import values

TRUTH = {"user": ["u", "v", "w"], "item": ["1", "3", "1"]}


def records(*pairs):
    return [{"item_id": item, "rating": score} for item, score in pairs]


@pytest.mark.parametrize(
    "columns",
    [
        {"items": [[2, 1], [3], []]},
        {"item_id": [["2", "1"], ["3"], None]},
        {"items": [[1, 2], [3], []], "scores": [[0.1, 0.9], [0.5], []]},
        {"recommendations": [records((2, 0.5), (1, 0.5)), records((3, 0.1)), []]},
        {"recs": ["[2, 1]", "[3]", "[]"]},
        {"item": ["['2' '1']", "['3']", "[]"], "score": ["[0.9 0.1]", "[0.5]", "[]"]},
        {"items": ['["2","1"]', '["3"]', None]},
        {"items": ["{2,1}", "{3}", "{}"]},
        {"items": ["2|1", "3", ""]},
        {"prediction": ["2 1", "3", ""]},
    ],
    ids=str,
)
def test_one_row_for_each_user_scores_as_the_long_form_does(columns):
    result = rp.score({"user": ["u", "v", "w"], **columns}, TRUTH, metrics=["mrr@2"])
    assert values(result) == {"mrr@2": pytest.approx((1 / 2 + 1 + 0) / 3)}


@pytest.mark.parametrize("cell", ["[1 2 ... 8 9]", "[(1, 0.5), (2, 0.4)]", "[np.int64(1)]"])
def test_a_list_that_was_printed_and_not_exported_is_refused(cell):
    with pytest.raises(rp.InputError, match="a plain list"):
        rp.score({"user": ["u"], "items": [cell]}, TRUTH)


def test_lists_without_an_order_are_refused():
    with pytest.raises(rp.InputError, match="no rank or score"):
        rp.score({"user": ["u", "u"], "item": ["1", "2"]}, TRUTH)


def test_trec_files_are_known_by_their_lines(tmp_path):
    run, qrels = tmp_path / "run", tmp_path / "judgements"
    run.write_text("301 Q0 A 1  0.5 tag\n301\tQ0\tB\t2\t0.75\ttag and more\n")
    qrels.write_text("301 0 B 2\n\n301 0 C -1\n")
    lists = read_lists(run, "", Reading())
    assert lists.trec
    assert lists.table.rows(named=True)[1] == {"user": "301", "item": "B", "score": 0.75}
    assert read_truth(qrels, Reading()).table.rows() == [("301", "B", 2), ("301", "C", -1)]
    qrels.write_text("301 0 B 2\n" * 30 + "301 0 C\n")
    with pytest.raises(rp.InputError, match="line 31"):
        read_truth(qrels, Reading())
