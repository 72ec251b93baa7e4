"""The metrics of lists, against naive twins and values worked out on paper."""

from dataclasses import replace
from math import log2

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import dcg_score, ndcg_score

import recproof as rp
from recproof.metrics import catalogue
from tests.helpers import events, one_fold, values
from tests.metrics import twins
from tests.metrics.twins import K, World


@pytest.mark.parametrize("seed", range(3))
def test_metrics_equal_their_naive_twins(seed):
    world = World.generate(seed)
    expected = twins.of_lists(world)
    assert values(rp.score(**world.tables(), metrics=list(expected))) == pytest.approx(expected)


@pytest.mark.parametrize("protected", ["sex", "origin"])
@pytest.mark.parametrize("seed", range(2))
def test_parity_equals_its_naive_twin(seed, protected):
    world = World.generate(seed)
    expected = twins.of_parity(world, protected)
    result = rp.score(**world.tables(), metrics=list(expected), protected=protected)
    assert values(result) == pytest.approx(expected)
    assert all(row["low"] <= row["value"] < row["high"] for row in result.rows())


def test_a_slice_of_users_equals_a_run_on_them_alone():
    world = World.generate(0)
    women = [user for user, group in world.groups.items() if group == "F"]
    lists, truth = ({user: side[user] for user in women} for side in (world.lists, world.truth))
    expected = twins.of_lists(replace(world, lists=lists, truth=truth))
    table = rp.score(**world.tables(), metrics=list(expected), by="sex").table("sex")
    assert dict(table.filter(sex="F")["metric", "value"].rows()) == pytest.approx(expected)


def test_graded_gains_equal_scikit_learn():
    random = np.random.default_rng(0)
    grades, scores = random.integers(4, size=(50, 12)), random.random((50, 12))
    pairs = pl.DataFrame({"user": np.arange(50).repeat(12), "item": np.tile(np.arange(12), 50)})
    expected = {
        "dcg@4": dcg_score(grades, scores, k=4),
        "ndcg@4": ndcg_score(grades, scores, k=4),
        "ndcg_exp@4": ndcg_score(2**grades - 1, scores, k=4),
    }
    recs, truth = (
        pairs.with_columns(score=scores.ravel()),
        pairs.with_columns(relevance=grades.ravel()),
    )
    assert values(rp.score(recs, truth, metrics=list(expected))) == pytest.approx(expected)


# Of four training users, all chose a, three b, two c, one d and one e. The user w has no list.
SHOP = {
    "recs": {"user": list("uuvv"), "item": list("caad"), "rank": [1, 2, 1, 2]},
    "truth": {"user": list("uuuvw"), "item": list("acedb"), "relevance": [1, 3, 1, 2, 1]},
    "history": events(u="a@0 b@0", v="a@0 c@0", p="a@0 b@0 c@0", q="a@0 b@0 d@0 e@0"),
    "items": {"item": list("abcde"), "category": list("xxyyz"), "creator": list("mmmnn")},
    "users": {"user": list("uvw"), "sex": list("FMM")},
}
SECOND = 1 / log2(3)
WORKED = {
    "precision@2": (1 + 1 / 2 + 0) / 3,
    "recall@2": (2 / 3 + 1 + 0) / 3,
    "f1@2": (4 / 5 + 2 / 3 + 0) / 3,
    "hit_rate@2": 2 / 3,
    "map@2": (2 / 3 + 1 / 2 + 0) / 3,
    "mrr@2": (1 + 1 / 2 + 0) / 3,
    "dcg@2": (3 + SECOND + 2 * SECOND) / 3,
    "ndcg@2": (1 + SECOND + 0) / 3,
    "ndcg_exp@1": (7 / 7 + 0 + 0) / 3,
    "r_precision@2": (1 + 0 + 0) / 3,
    "repeat_recall@2": 1,
    "discovery_recall@2": (1 / 2 + 1 + 0) / 3,
    "list_accuracy@2": (4 + 4 + 4) / 15,
    "coverage@2": 3 / 5,
    "novelty@2": (log2(5 / 3) + log2(5 / 2)) / 4,
    "mean_popularity@2": (3 + 2.5) / 2,
    "user_coverage@2": 2 / 3,
    "long_tail_share@2": 1 / 2,
    "long_tail_coverage@2": 2 / 4,
    "personalisation@2": 1 - (1 / 3) / (4 / 3),
    "variety@2": (2 + 2 + 0) / 3,
    "balance@2": 2 / 5 + 2 / 5 + 0,
    "disparity@2": 1,
    "calibration@2": (1 / 2 + 1) / 2,
    "serendipity@2": (1 / 2 + 0.5 / 2 + 0) / 3,
    # The slots go 2, 1, 1, 0, 0 to items, 2, 2, 0 to categories and 3, 1 to creators.
    "gini@2": 1 / 2,
    "entropy@2": 1.5,
    "category_gini@2": 1 / 3,
    "category_entropy@2": 1,
    "creator_gini@2": 1 / 4,
    "creator_entropy@2": 0.811278,
    # In the log it is 4, 3, 2, 1, 1; then 7, 3, 1; then 9, 2.
    "log_gini": 16 / 55,
    "log_entropy": 2.118078,
    "log_category_gini": 4 / 11,
    "log_category_entropy": 1.240671,
    "log_creator_gini": 7 / 22,
    "log_creator_entropy": 0.684038,
    "amplification@2": 1 / 2 - 16 / 55,
    "category_amplification@2": 1 / 3 - 4 / 11,
    "creator_amplification@2": 1 / 4 - 7 / 22,
    **{
        name.format(f"top{percent}_share"): share
        for name, share in {
            "{}@2": 2 / 4,
            "category_{}@2": 2 / 4,
            "creator_{}@2": 3 / 4,
            "log_{}": 4 / 11,
            "log_category_{}": 7 / 11,
            "log_creator_{}": 9 / 11,
        }.items()
        for percent in (1, 5, 10)
    },
    "statistical_parity@2": 1 - 1 / 2,
    "disparate_impact@2": (1 / 2) / 1,
    "quality_gap@2": 1 - SECOND / 2,
}


def test_worked_values():
    result = rp.score(**SHOP, metrics=list(WORKED), protected="sex")
    assert values(result) == pytest.approx(WORKED, abs=1e-6)
    assert result.to_dict()["confusion"] == [
        {"model": "recs", "metric": "list_accuracy@2", "tp": 3, "fp": 1, "fn": 2, "tn": 9}
    ]


def test_every_metric_of_lists_has_a_worked_value():
    names = {one.name for family in catalogue().values() for one in family if not one.of_pairs}
    assert names == {name.partition("@")[0] for name in WORKED} | {"revenue"}


def test_only_the_figures_of_whole_folds_lack_an_interval():
    table = rp.score(**World.generate(0).tables(), metrics=["variety", "coverage", "gini"]).table()
    assert table.drop_nulls("low")["metric"].to_list() == ["variety@10"]


def test_exponential_gain():
    recs = {"user": ["u", "u"], "item": ["B", "A"], "rank": [1, 2]}
    truth = {"user": ["u", "u"], "item": ["A", "B"], "relevance": [3, 1]}
    expected = {"ndcg_exp@2": 0.7098, "ndcg@2": 0.7967}
    assert values(rp.score(recs, truth, metrics=list(expected))) == pytest.approx(
        expected, abs=5e-5
    )


def test_an_item_that_nobody_chose_is_the_most_novel():
    recs = {"user": ["u", "u"], "item": ["a", "unheard-of"], "rank": [1, 2]}
    expected = {"novelty@2": log2(5) / 2, "mean_popularity@2": 2, "long_tail_share@2": 1 / 2}
    result = rp.score(**SHOP | {"recs": recs}, metrics=list(expected))
    assert values(result) == pytest.approx(expected)


def test_an_item_table_adds_its_unchosen_items_to_the_catalogue():
    items = {"item": list("abcdef"), "category": list("xxyyzw")}
    recs = {"user": ["u", "u"], "item": ["a", "f"], "rank": [1, 2]}
    result = rp.score(**SHOP | {"recs": recs, "items": items}, metrics=["coverage", "variety"])
    assert values(result) == {"coverage@10": 2 / 6, "variety@10": 2 / 3}


def test_a_figure_of_the_whole_fold_can_be_asked_for_alone_among_many_users():
    pairs = pl.DataFrame({"user": np.arange(20_000), "item": "a"})
    result = rp.score(pairs.with_columns(rank=1), pairs, items=SHOP["items"], metrics="coverage")
    assert values(result) == {"coverage@10": 1 / 5}


def test_revenue_is_what_was_spent_on_the_hits():
    log = events(other="A@0", me="A@1 A@1.5 B@1").with_columns(quantity=pl.Series([1, 2, 1, 1]))
    settings = {"split": one_fold(1), "metrics": "revenue@1"}
    priced = log.with_columns(price=pl.Series([9.0, 10.0, 5.0, 99.0]))
    assert values(rp.evaluate(priced, "popular", **settings)) == {"revenue@1": 2 * 10 + 5}
    items = {"item": ["A", "B"], "price": [4.0, 99.0]}
    assert values(rp.evaluate(log, "popular", items=items, **settings)) == {"revenue@1": 3 * 4}
    recs = {"user": ["me"], "item": ["A"], "rank": [1]}
    found = rp.score(recs, log.filter(user="me")[1:], items=items, metrics="revenue@1")
    assert values(found) == {"revenue@1": 4}
    assert "prices" in rp.evaluate(log, "popular", **settings).rows()[0]["reason"]


@pytest.mark.parametrize(
    ("settings", "expected", "relevant"),
    [
        ({"gain": "rating"}, 4 / 5, 2),
        ({"gain": "rating", "relevant": "all"}, 4 / 5, 2),
        ({"gain": "quantity", "relevant": "all"}, 1 / 8, 3),
        ({"relevant": "5"}, 0, 1),
    ],
)
def test_relevance_is_graded_or_has_a_minimum(settings, expected, relevant):
    log = events(other="A@0", me="A@1 B@1 C@1").with_columns(
        rating=pl.Series([5.0, 4, 5, 0]), quantity=pl.Series([1, 1, 2, 8])
    )
    result = rp.evaluate(log, "popular", split=one_fold(1), metrics="ndcg@1", **settings)
    assert (values(result)["ndcg@1"], result.population["relevant"]) == (expected, relevant)


def test_serendipity_sets_hits_against_the_popular_list_that_the_user_would_get():
    log = events(me="A@0 B@1 C@1", p="A@0 B@0 C@0", q="A@0 B@0")
    items = {"item": list("ABC"), "category": list("xyz")}
    for item, expected in (("B", 0), ("C", 1)):
        lists = pl.DataFrame({"user": "me", "item": item, "rank": 1, "cutoff": "2024-01-02"})
        split = one_fold(1, repeats="exclude")
        result = rp.evaluate(
            log, {"ours": lists}, split=split, items=items, metrics="serendipity@1"
        )
        assert values(result) == {"serendipity@1": expected}


@pytest.mark.parametrize(
    ("distance", "expected"), [(None, 1), ("creator", 0), ("log", 1 - 0.5**0.5)]
)
def test_distance_comes_from_attributes_or_the_log(distance, expected):
    recs = pl.DataFrame(SHOP["recs"]).filter(user="u")  # c shares two of a's four users
    result = rp.score(**SHOP | {"recs": recs}, metrics="disparity@2", distance=distance)
    assert values(result) == {"disparity@2": pytest.approx(expected, abs=1e-6)}


@pytest.mark.parametrize(
    ("metric", "remedy"),
    [("variety", "--category"), ("creator_gini", "--creator"), ("quality_gap", "--protected")],
)
def test_a_metric_without_its_attribute_names_the_flag(metric, remedy):
    row = rp.score(**SHOP | {"items": None}, metrics=metric).rows()[0]
    assert row["value"] is None
    assert remedy in row["reason"]


@pytest.mark.parametrize("groups", [[True, False, False], [1, 2, 2], [20.5, 60.0, 61.0]])
def test_a_protected_attribute_may_be_of_any_type(groups):
    users = {"user": list("uvw"), "trait": groups}
    name = "trait:40" if isinstance(groups[0], float) else "trait"
    result = rp.score(**SHOP | {"users": users}, metrics="disparate_impact@2", protected=name)
    assert values(result) == {"disparate_impact@2": 0.5}


def test_equal_groups_are_seldom_called_unequal():
    random, users = np.random.default_rng(0), np.arange(600)
    people = pl.DataFrame({"user": users, "group": users % 6})
    truth = pl.DataFrame({"user": users, "item": 1})
    models = {
        str(run): truth.with_columns(item=random.integers(2, size=600), rank=1) for run in range(60)
    }
    result = rp.score(
        models, truth, users=people, protected="group", metrics="statistical_parity@1"
    )
    assert sum(row["low"] > 0 for row in result.rows()) <= 6


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"metrics": "ndgc@10"}, "Did you mean 'ndcg'"),
        ({"metrics": "rmse@10"}, "has no k"),
        ({"metrics": f"ndcg@{-K}"}, "whole number"),
        ({"metrics": "variety", "category": "genre"}, "--category"),
        ({"protected": "age"}, "Known: sex"),
        ({"convention": "ranx"}, "trec_eval"),
    ],
)
def test_a_wrong_name_is_refused(settings, message):
    with pytest.raises(rp.InputError, match=message):
        rp.score(**SHOP, **settings)
