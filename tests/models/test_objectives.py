"""Turning events into training labels."""

import numpy as np
import polars as pl
import pytest

import recproof as rp
from tests.helpers import events, one_fold, values

LOG = events(a="A@0 A@1 B@2", b="A@0 B@1 C@2", c="C@0").with_columns(
    event=pl.Series(["view", "purchase", "view", "view", "like", "view", "purchase"]),
    rating=pl.Series([None, 5, 2, None, 4, 4, 3]),
    watch_time=pl.Series([5, 4, 50, 10, 49, 0, None]),
)
LENGTHS = pl.DataFrame({"item": list("ABC"), "duration": [10, 100, 30]})


def fitted(rules, base="popular", **settings):
    return rp.fit(LOG, f"objective:base={base},{rules}", items=LENGTHS, fill=False, **settings)


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ("events=(View=1,purchase=5)", {"A": 5 + 1, "B": 1, "C": 1 + 5}),
        ("min_rating=4", {"A": 1, "B": 1, "C": 1}),
        ("watch=completion", {"A": 2, "B": 1, "C": 0}),
        ("watch=completion,threshold=0.9", {"A": 1, "B": 0, "C": 0}),
        ("events=(like=2,purchase=5),min_rating=4", {"A": 5, "B": 2, "C": 0}),
    ],
)
def test_each_user_counts_at_their_highest_label(rules, expected):
    assert dict(fitted(rules).top("stranger")) == expected


def test_watch_columns_are_found_whatever_their_case():
    log, items = LOG.rename({"watch_time": "Watch Time"}), LENGTHS.rename({"duration": "DURATION"})
    found = rp.fit(log, "objective:base=popular,watch=completion", items=items)
    assert found.top("stranger") == fitted("watch=completion").top("stranger")


def test_nested_objectives_multiply():
    nested = fitted("events=(view=2,purchase=3)", "(objective:base=popular,events=(purchase=5))")
    assert dict(nested.top("stranger")) == {"A": 15, "B": 0, "C": 15}


def test_an_item_that_does_not_train_is_still_seen():
    assert [item for item, _ in fitted("min_rating=5", repeats="exclude").top("a")] == ["C"]


def test_a_live_history_is_labelled_where_it_can_be():
    model = fitted("events=(view=1)", "item-knn", repeats="allow")
    assert model.top(history=["B"]) == [("A", pytest.approx(0.5**0.5))]
    visit = pl.DataFrame({"user": "v", "item": ["B", "C"], "event": ["view", "purchase"]})
    assert model.top("v", history=visit) == model.top(history=["B"])


@pytest.mark.parametrize("model", ["popular", "item-knn", "als", "markov"])
def test_a_column_named_weight_is_no_label(model, shop):
    parcels = shop.events.with_columns(weight=pl.col("price") * 3)
    assert rp.fit(parcels, model).recommend().equals(rp.fit(shop.events, model).recommend())


def test_an_objective_that_changes_no_label_changes_no_figure(shop):
    models = ["als", "objective:base=als,events=(view=1,cart=1,purchase=1)"]
    result = rp.evaluate(shop.log, models, split=one_fold(90, 30), metrics=["ndcg@10", "roc_auc"])
    assert values(result, models[0]) == values(result, models[1])
    assert values(result)["roc_auc"] > values(result, "popular")["roc_auc"] > 0.5


def test_the_length_aware_label_removes_the_bias_to_short_items():
    """Generated videos whose appeal is independent of their length. Viewers tire of all alike."""
    random = np.random.default_rng(0)
    lengths, appeal = np.geomspace(10, 600, 400).round(), random.lognormal(0, 0.4, 400)
    videos = random.integers(400, size=30_000)
    patience = random.exponential(12 * appeal[videos] * lengths[videos] ** 0.35)
    views = pl.DataFrame(
        {
            "user": np.arange(len(videos)) // 10,
            "item": videos,
            "watch_time": np.minimum(patience, lengths[videos]),
            "duration": lengths[videos],
        }
    )

    def chart(watch):
        best = rp.fit(views, f"objective:base=popular,watch={watch}").top("stranger", 60)
        chosen = np.array([int(item) for item, _ in best])
        return np.mean(chosen < 200), np.log(appeal[chosen]).mean()

    (short_before, appeal_before), (short, appeal_after) = chart("completion"), chart("relative")
    assert short_before > 0.95
    assert 0.35 < short < 0.65
    assert appeal_after > appeal_before + 0.1


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("events=(purchse=1)", "Did you mean 'purchase'"),
        ("events=(view=-1)", "Bad events"),
        ("min_rating=9", "leaves no event"),
        ("watch=relative,watch_time=seconds", "watch_time column"),
        ("watch=relative,length=event", "must hold numbers.*purchase"),
    ],
)
def test_bad_rules_are_explained(rules, message):
    with pytest.raises(rp.InputError, match=message):
        fitted(rules)
