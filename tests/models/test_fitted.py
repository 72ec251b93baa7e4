"""A fitted model in use, and saved."""

import json
import re
import subprocess
import sys
import zipfile

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import recproof as rp
from recproof.api.fit import fit
from recproof.data.ids import as_text
from recproof.models import saving
from recproof.models.asking import Directory
from recproof.models.fitted import Fitted
from tests.helpers import day, events, lists_of, one_fold
from tests.models.test_contract import Cooccurrence

# Five users choose A, four of them B, and so on down to E.
LADDER = events(**{f"u{n}": " ".join(f"{item}@0" for item in "ABCDE"[:n]) for n in range(1, 6)})


def items(pairs):
    return "".join(item for item, _ in pairs)


@pytest.fixture(scope="module")
def als(shop):
    return fit(shop.log, "als", repeats="exclude")


def test_lists_are_those_of_the_backtest(shop):
    backtested = lists_of(shop.log, "als", one_fold(90, 30, repeats="exclude"))
    fitted = fit(shop.log, "als", train="90d", until=day(90), repeats="exclude", fill=False)
    served = {key: [item for item, _ in fitted.top(key[1])] for key in backtested}
    assert served == backtested


def test_blocked_and_seen_items_leave_before_the_cut_and_the_fill():
    fitted = fit(LADDER, "item-knn", repeats="exclude")
    assert items(fitted.top("u1", 2, blocked=["B", "unheard-of"])) == "CD"
    assert fitted.top("stranger", 9, blocked="B") == [(item, None) for item in "ACDE"]
    assert items(fitted.top(history=["B", "A"], k=2)) == "CD"
    assert fitted.recommend(["u5"]).is_empty()


def test_ids_are_text_however_they_are_given():
    fitted = fit(pl.DataFrame({"user": [7, 7, 8], "item": [1, 2, 1]}), "item-knn")
    found = [fitted.top(user) for user in (8, "8", 8.0, " 8", np.int64(8))]
    assert found == [[("2", pytest.approx(0.5**0.5))]] * 5


def test_an_id_means_the_same_whoever_else_is_in_the_call():
    fitted = fit(
        pl.DataFrame({"user": ["7.0", "7", "é"], "item": list("ABC")}), "buy-again", repeats="allow"
    )
    assert [items(fitted.top(user, 1)) for user in ("7.0", 7.0, "e\u0301")] == list("ABC")
    assert fitted.recommend(["7.0", 7.0, "e\u0301"], 1)["item"].to_list() == list("ABC")


def test_unavailable_items_are_never_shown():
    stock = pl.DataFrame({"item": ["A", "B"], "available_until": [day(-1), day(9)]})
    fitted = fit(LADDER, "popular", items=stock)
    assert (items(fitted.top("new")), items(fitted.top("new", blocked="C"))) == ("BCDE", "BDE")


def test_a_re_ranked_model_keeps_its_abilities(shop, als):
    wrapped = fit(shop.log, "mmr:base=als", repeats="exclude")
    assert wrapped.losses().equals(als.losses())
    assert wrapped.similar_items("i1").equals(als.similar_items("i1"))


def test_a_history_stands_in_for_a_known_user(shop, als):
    some = shop.events.filter(pl.col("user").is_in(als.train.user_ids[:20].to_list()))
    live = als.recommend(history=some.with_columns(user="new " + pl.col("user")))
    live = live.with_columns(pl.col("user").str.strip_prefix("new "))
    assert (
        live.sort("user", "rank")
        .drop("score")
        .equals(als.recommend(als.train.user_ids[:20]).sort("user", "rank").drop("score"))
    )


@pytest.mark.parametrize("model", ["bpr", "logistic-mf"])
def test_a_new_user_gets_much_the_list_of_a_known_twin(model, shop):
    fitted = fit(shop.log, model, fill=False)
    known, live = fitted.recommend(), fitted.recommend(history=shop.events)
    assert len(known.join(live, on=["user", "item"])) > 0.75 * len(known)


def test_similar_items_are_the_nearest_by_cosine(als):
    ids, vectors = als.embeddings().filter(als.train.popularity > 0)
    unit = vectors.to_numpy() / np.linalg.norm(vectors.to_numpy(), axis=1, keepdims=True)
    nearest = np.argsort(-unit @ unit[3])[1:5]
    assert als.similar_items(ids[3], 4)["similar"].to_list() == ids.gather(nearest).to_list()
    similar = fit(LADDER, "item-knn").similar_items("E", 2)
    assert similar.rows() == [
        ("E", "D", 1, pytest.approx(2**-0.5)),
        ("E", "C", 2, pytest.approx(3**-0.5)),
    ]


def test_the_best_users_for_an_item_are_those_whose_lists_score_it_highest(als):
    item = als.train.item_ids[0]
    scored = als.recommend(k=200).filter(item=item).drop_nulls().top_k(5, by="score")
    assert als.users_for(item, 5)["user"].to_list() == scored.sort("score")["user"][::-1].to_list()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fitted: fitted.top("u1", 0), "Bad k 0"),
        (lambda fitted: fitted.recommend(["u1", None]), "An id in users is empty"),
        (lambda fitted: fitted.top(history={"u1": ["A"]}), "give a table of user and item"),
        (lambda fitted: fitted.similar_items("Q"), "doesn't know the item 'Q'"),
        (lambda fitted: fitted.similar_items("A"), "popular can't"),
        (lambda fitted: fitted.predict("u1", "A"), "can't predict ratings"),
        (lambda fitted: fitted.users_for("A"), "the same for every user"),
        (lambda fitted: fitted.losses(), "has no losses"),
        (lambda fitted: fit(LADDER, "popular", until=day(-5)), "no events in the window"),
    ],
)
def test_what_cannot_be_answered_is_explained(call, message):
    with pytest.raises(rp.InputError, match=message):
        call(fit(LADDER, "popular"))


def test_a_saved_model_gives_the_same_lists_in_a_new_process(als, tmp_path):
    als.save(tmp_path)
    users = [als.train.user_ids[0], "stranger"]
    code = (
        "from recproof.models.fitted import Fitted;"
        f"print(Fitted.load({str(tmp_path)!r}).recommend({users}).rows())"
    )
    other = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert other.stdout.strip() == str(als.recommend(users).rows())


def test_a_damaged_file_is_refused_or_unharmed(tmp_path):
    fitted = fit(LADDER, "item-knn")
    fitted.save(tmp_path)
    whole, refused = (tmp_path / saving.FILE).read_bytes(), 0
    for place in range(0, len(whole), len(whole) // 40):
        flipped = whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]
        for damaged in (whole[:place], flipped):
            (tmp_path / saving.FILE).write_bytes(damaged)
            try:
                assert Fitted.load(tmp_path).recommend().equals(fitted.recommend())
            except rp.InputError as error:
                refused += "is damaged" in str(error)
    assert refused > 60


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"recproof_model": 2}, "has format 2.*Upgrade"),
        ({"parts": [["object", ["collections:OrderedDict", {}]]]}, "not recproof's"),
        ({"parts": [["object", ["recproof.models.saving:Path", {}]]]}, "no part of a model"),
        ({"parts": [["class", "recproof.models.saving:load"]]}, "no part of a model"),
        ({"parts": [["list", []]]}, "not a fitted model"),
    ],
)
def test_only_recproofs_own_data_is_loaded(record, message, tmp_path):
    with zipfile.ZipFile(tmp_path / saving.FILE, "w") as archive:
        archive.writestr("model.json", json.dumps({"recproof_model": 1} | record))
    with pytest.raises(rp.InputError, match=message):
        Fitted.load(tmp_path)


def test_a_model_of_ones_own_needs_trust_and_a_failed_save_loses_nothing(tmp_path):
    fitted = fit(LADDER, Cooccurrence)
    fitted.save(tmp_path)
    with pytest.raises(rp.InputError, match="trust_code"):
        Fitted.load(tmp_path)
    fitted.recommender.fitted.helper = lambda: None
    with pytest.raises(rp.InputError, match=r"Can't save Cooccurrence\.helper"):
        fitted.save(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == [saving.FILE]
    assert Fitted.load(tmp_path, trust_code=True).top("u1") == fitted.top("u1")


@given(st.text("ab07.,+-Ee é\u0301\xa0\n@", min_size=1).filter(str.strip) | st.just("7.0"))
def test_an_id_asked_for_alone_is_spelt_as_in_a_table(text):
    assume(not re.search(r"[Ee]\+", text))
    assert Directory([]).texts(text, "users") == as_text(pl.Series([text]), "users").to_list()
