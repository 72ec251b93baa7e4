import json
import math
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import pytrec_eval
from hypothesis import given
from hypothesis import strategies as st

import recproof as rp
from tests.helpers import events, values

CASES = json.loads((Path(__file__).parents[1] / "fixtures/lists.json").read_text())
REFUSALS = {
    "a float id of 2^53 or more": r"2\^53",
    "a NaN score": "NaN",
    "two items at one rank": "two items at one rank",
    "no users in common": "No users in common",
}


def table(columns):
    return pl.DataFrame(
        {name: [math.nan if v == "NaN" else v for v in cells] for name, cells in columns.items()}
    )


@pytest.mark.parametrize("as_files", [False, True], ids=["tables", "files"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_worked_cases(case, as_files, tmp_path):
    sides = [table(case["recs"]), table(case["truth"])]
    if as_files:
        for place, side in enumerate(sides):
            sides[place] = tmp_path / f"{place}.csv"
            side.write_csv(sides[place])
    if "refused_for" in case:
        with pytest.raises(rp.InputError, match=REFUSALS[case["refused_for"]]):
            rp.score(*sides, metrics=case["metrics"])
    else:
        found = values(rp.score(*sides, metrics=case["metrics"]))
        assert found == pytest.approx(case["expected"], abs=1e-6)


@given(st.integers(0, 2**32), st.integers(1, 40), st.booleans())
def test_metrics_equal_trec_eval(seed, k, graded):
    random = np.random.default_rng(seed)
    run, qrels = {}, {}
    for user in map(str, range(30)):
        listed = random.choice(60, random.integers(1, 50), replace=False)
        run[user] = {
            f"i{item}": float(score)
            for item, score in zip(listed, random.permutation(60), strict=False)
        }
        chosen = random.choice(60, random.integers(1, 25), replace=False)
        qrels[user] = {f"i{item}": int(random.integers(1, 4)) if graded else 1 for item in chosen}
    names = {
        "precision": "P",
        "recall": "recall",
        "ndcg": "ndcg_cut",
        "map": "map_cut",
        "hit_rate": "success",
    }
    cut = {
        user: dict(sorted(items.items(), key=lambda pair: -pair[1])[:k])
        for user, items in run.items()
    }
    measures = {f"{name}.{k}" for name in names.values()} | {"recip_rank"}
    theirs = pl.DataFrame(
        list(pytrec_eval.RelevanceEvaluator(qrels, measures).evaluate(cut).values())
    )
    expected = {f"{ours}@{k}": theirs[f"{name}_{k}"].mean() for ours, name in names.items()}
    expected[f"mrr@{k}"] = theirs["recip_rank"].mean()
    precision, recall = theirs[f"P_{k}"], theirs[f"recall_{k}"]
    expected[f"f1@{k}"] = (2 * precision * recall / (precision + recall)).fill_nan(0).mean()

    def long(nested, last):
        rows = [(user, *pair) for user, items in nested.items() for pair in items.items()]
        return pl.DataFrame(rows, ["user", "item", last], orient="row").sample(
            fraction=1, shuffle=True, seed=0
        )

    result = rp.score(long(run, "score"), long(qrels, "relevance"), metrics=list(expected))
    assert values(result) == pytest.approx(expected, abs=1e-9)


def test_ties_do_not_flatter_a_constant_model():
    recs = pl.DataFrame(
        {"user": np.arange(4000).repeat(4), "item": list("ABCD") * 4000, "score": 1}
    )
    truth = pl.DataFrame({"user": np.arange(4000), "item": "A"})
    shuffled = recs.sample(fraction=1, shuffle=True, seed=0)
    first, second = (values(rp.score(one, truth, metrics="hit_rate@1")) for one in (recs, shuffled))
    assert first == second == {"hit_rate@1": pytest.approx(0.25, abs=0.025)}


RECS = {"user": ["u"] * 3 + ["v"], "item": ["a", "b", "c", "a"], "rank": [1, 2, 3, 1]}
TRUTH = {"user": ["u", "u", "v"], "item": ["b", "c", "a"]}


def test_cuts_asked_together_equal_cuts_asked_apart():
    names = [f"{name}@{k}" for name in ("ndcg", "map", "recall", "mrr") for k in (1, 3)]
    apart = {name: values(rp.score(RECS, TRUTH, metrics=name))[name] for name in names}
    assert values(rp.score(RECS, TRUTH, metrics=names)) == apart


def test_coverage_and_novelty_have_worked_values():
    history = events(p="a@0 b@0", q="a@0 c@0", r="a@0 d@0 e@0")
    found = values(rp.score(RECS, TRUTH, history=history, metrics=["coverage@2", "novelty@2"]))
    # Of three users, all chose a and one chose b: -log2(4/4) = 0 and -log2(2/4) = 1.
    assert found == {"coverage@2": 2 / 5, "novelty@2": (0.5 + 0) / 2}


def test_an_undefined_figure_is_null_with_its_reason():
    rows = rp.score(RECS, TRUTH, metrics=["coverage", "novelty"]).to_dict()["metrics"]
    assert [row["value"] for row in rows] == [None, None]
    assert all("--history" in row["reason"] for row in rows)


def test_items_from_another_id_space_are_refused():
    recs = {"user": ["u"], "item": [1042], "rank": [1]}
    with pytest.raises(rp.InputError, match=r"1042.*SKU-1042"):
        rp.score(recs, {"user": ["u"], "item": ["SKU-1042"]})
    assert values(rp.score(recs, {"user": ["u"], "item": [7]}, metrics="recall")) == {
        "recall@10": 0
    }


def test_a_users_own_metric_takes_the_same_road():
    @rp.metric
    def second_slot(lists):
        """Whether the second slot is a hit."""
        return lists.hits[:, 1]

    assert values(rp.score(RECS, TRUTH, metrics="second_slot@3")) == {"second_slot@3": 0.5}
    with pytest.raises(rp.InputError, match=r"second_slot@1 raised IndexError"):
        rp.score(RECS, TRUTH, metrics="second_slot@1")
    with pytest.raises(rp.InputError, match="already a metric"):
        rp.metric(name="ndcg")(second_slot.function)


@pytest.mark.parametrize("buckets", [1, 3])
def test_a_slice_of_a_log_is_judged_by_its_purchases(buckets):
    recs = {"user": ["u", "u", "v"], "item": ["A", "B", "A"], "rank": [1, 2, 1]}
    truth = {
        "user": ["u", "u", "u", "v"],
        "item": ["A", "B", "C", "A"],
        "event": ["view", "Purchase", "purchase", "view"],
        "quantity": [1, 2, -1, 1],
        "price": [9.0, 4.0, 7.0, 9.0],
    }
    score = partial(rp.score, recs, truth, metrics=["mrr", "recall", "revenue"], buckets=buckets)
    assert values(score(), "recs") == {"mrr@10": 0.5, "recall@10": 1, "revenue@10": 8}
    assert score().input["set_aside"] == {"return": 1, "not relevant": 2}
    assert values(score(relevant="view"), "recs")["mrr@10"] == 1
    with pytest.raises(rp.InputError, match="Did you mean 'view'"):
        score(relevant="purchase,veiw")
