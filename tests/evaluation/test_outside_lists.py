import polars as pl
import pytest

import recproof as rp
from tests.helpers import day, events, values

LOG = events(me="A@0 A@1 B@2 A@2 C@3 B@4", you="B@0 C@0 B@1 C@1")
WINDOWS = {
    "train": "2d",
    "horizon": "1d",
    "metrics": "precision@2",
    "repeats": "allow",
    "fill": False,
}


def lists(*items, **columns):
    return pl.DataFrame({"user": "me", "item": items, "rank": range(len(items)), **columns})


def test_a_cutoff_column_sets_the_folds_for_every_model():
    dated = pl.concat([lists("B", "A", cutoff=day(2)), lists("A", "C", cutoff=day(3))])
    result = rp.evaluate(LOG, {"ours": dated}, **WINDOWS)
    assert result.protocol["cutoffs"] == ["2024-01-03", "2024-01-04"]
    assert result.models == ["popular", "ours"]
    assert values(result) == {"precision@2": (1 + 0.5) / 2}


def test_undated_lists_need_the_end_of_their_training():
    with pytest.raises(rp.InputError, match="--trained-until"):
        rp.evaluate(LOG, {"ours": lists("B")}, **WINDOWS)
    for until in ("2024-01-02", "2024-01-02T15:00", day(2)):
        result = rp.evaluate(LOG, {"ours": lists("B")}, trained_until=until, **WINDOWS)
        assert result.protocol["cutoffs"] == ["2024-01-03"]


def test_a_seen_item_keeps_its_slot_and_misses():
    settings = WINDOWS | {"repeats": "exclude", "metrics": "mrr@2"}
    assert values(rp.evaluate(LOG, {"ours": lists("A", "B", cutoff=day(2))}, **settings)) == {
        "mrr@2": 0.5
    }


def test_an_item_from_the_future_is_a_miss_and_is_reported():
    log = events(me="A@0 A@1 new@2")
    result = rp.evaluate(log, {"ours": lists("new", "A", cutoff=day(2))}, **WINDOWS)
    assert values(result) == {"precision@2": 0}
    assert {finding.check: finding.observed for finding in result.findings} == {
        "outside-catalogue": 1,
        "tiny-sample": 1,
    }


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (lists("SKU-A", cutoff=day(2)), "No items in common"),
        (lists("A", cutoff=day(2), user="someone"), "No users in common"),
        (lists("A", cutoff=day(1)), "Try --train 1d --horizon 1d"),
    ],
)
def test_lists_that_cannot_be_judged_are_refused(table, message):
    with pytest.raises(rp.InputError, match=message):
        rp.evaluate(LOG, {"ours": table}, **WINDOWS)
