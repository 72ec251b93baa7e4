from collections import defaultdict
from datetime import datetime

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

import recproof as rp
from tests.helpers import day, events, lists_of, one_fold, values


def naive_rows(table, lists, exclude):
    """Recall and segment for each user-day, by sets and loops."""
    rows = []
    for cutoff in sorted({cutoff for cutoff, _ in lists}):
        touched, seen, wanted = defaultdict(set), defaultdict(set), defaultdict(set)
        for user, item, time, event in table.select("user", "item", "time", "event").rows():
            age = (time - datetime.fromisoformat(cutoff)).days
            if -90 <= age < 0:
                touched[user].add(item)
            if event == "purchase" and -90 <= age < 30:
                (seen if age < 0 else wanted)[user].add(item)
        for user, items in wanted.items():
            if items := items - seen[user] if exclude else items:
                count = len(touched[user])
                segment = (
                    "cold"
                    if count == 0
                    else "new"
                    if count < 5
                    else "regular"
                    if count < 11
                    else "vip"
                )
                rows.append(
                    (cutoff, user, segment, len(items & set(lists[cutoff, user])) / len(items))
                )
    return pl.DataFrame(rows, ["day", "user", "segment", "value"], orient="row")


def clustered(rows):
    groups = rows["user"].rank("dense").to_numpy()
    fit = sm.OLS(rows["value"].to_numpy(), np.ones(len(rows))).fit(
        cov_type="cluster", cov_kwds={"groups": groups}, use_t=True
    )
    return [fit.params[0], *fit.conf_int()[0], fit.pvalues[0]]


@pytest.mark.parametrize("repeats", ["allow", "exclude"])
def test_figures_and_intervals_equal_a_naive_backtest(shop, repeats):
    split = rp.Rolling(folds=4, every="3d", repeats=repeats)
    result = rp.evaluate(shop.events, "item-knn", split=split, metrics="recall@10", fill=False)
    base, ours = (
        naive_rows(shop.events, lists_of(shop.events, model, split), repeats == "exclude")
        for model in ("popular", "item-knn")
    )
    for by in (None, "segment", "day"):
        for row in result.table(by).filter(model="popular").iter_rows(named=True):
            part = base.filter(pl.col(by) == row[by]) if by else base
            assert row["n"] == len(part)
            assert [row["value"], row["low"], row["high"]] == pytest.approx(clustered(part)[:3])
    paired = clustered(ours.with_columns(value=ours["value"] - base["value"]))
    assert result.compare().select("difference", "low", "high", "p_value").row(0) == pytest.approx(
        paired
    )
    assert result.compare()["lift"].item() == pytest.approx(
        ours["value"].mean() / base["value"].mean() - 1
    )


def test_a_row_on_the_cutoff_is_judged_not_trained_on():
    log = rp.read(events(u="A@10 B@20 C@20 D@30"))
    (fold,) = rp.Rolling(train="10d", horizon="11d", folds=1).plan(log)
    assert (fold.cutoff, len(log.coded[fold.train]), len(log.coded[fold.test])) == (day(20), 1, 3)


def test_a_partial_last_day_is_left_out():
    assert rp.read(events(u="A@0 B@5.5")).end == day(5)
    assert rp.read(events(u="A@0 B@5")).end == day(6)


def test_one_stray_date_moves_no_fold(shop):
    stray = shop.events[:1].with_columns(time=datetime(2099, 1, 1))
    clean, dirty = (
        rp.evaluate(log, "popular", folds=2)
        for log in (shop.events, pl.concat([shop.events, stray]))
    )
    assert dirty.rows() == clean.rows()
    assert list(dirty.input["set_aside"].values()) == [1]


@pytest.mark.parametrize("days", [3, 10, 45, 119, 125])
def test_the_flags_offered_for_a_short_log_fit_it(days, shop):
    log = rp.read(shop.events.filter(pl.col("time") < day(days)))
    with pytest.raises(rp.InputError, match="too short") as refusal:
        rp.evaluate(log)
    words = str(refusal.value).split("Try ")[1].rstrip(".").replace("--", "").split()
    assert rp.evaluate(
        log, "popular", **dict(zip(words[::2], words[1::2], strict=True))
    ).population["n"]


@pytest.mark.parametrize(("repeats", "removed"), [("allow", None), ("exclude", 1)])
def test_the_repeat_rule_covers_candidates_and_truth(repeats, removed):
    log = events(me="milk@0 milk@1 jam@1", a="milk@0 jam@0 tea@0", b="milk@0 jam@0")
    result = rp.evaluate(log, "popular", split=one_fold(1, repeats=repeats), metrics="recall@2")
    assert values(result) == {"recall@2": 1}
    assert result.population["left_out"].get("repeats of seen items") == removed


@pytest.mark.parametrize(("others", "choice"), [(18, "allow"), (19, "exclude")])
def test_repeats_are_allowed_from_five_percent(others, choice):
    log = events(me="A@0 A@0.5 A@1 B@2", **{f"u{n}": "B@0" for n in range(others)})
    result = rp.evaluate(log, split=one_fold(2))
    assert result.protocol["repeats"] == choice
    assert ("buy-again" in result.models) == (choice == "allow")


def test_a_view_then_a_purchase_is_no_repeat():
    log = events(me="A@0 A@1").with_columns(event=pl.Series(["view", "Purchase"]))
    assert (
        values(rp.evaluate(log, "popular", split=one_fold(1, repeats="exclude")))["recall@10"] == 1
    )
    with pytest.raises(rp.InputError, match="--relevant"):
        rp.evaluate(log.with_columns(event=pl.Series(["view", "like"])), split=one_fold(1))


@pytest.mark.parametrize(("relevant", "count"), [(None, 2), ("4", 1), ("all", 3)])
def test_high_ratings_are_hits(relevant, count):
    log = events(a="A@0", me="A@1 B@1 C@1").with_columns(rating=pl.Series([5.0, 3.0, 3.5, 4.0]))
    assert (
        rp.evaluate(log, "popular", split=one_fold(1), relevant=relevant).population["relevant"]
        == count
    )


def test_only_released_items_join_the_catalogue():
    items = {"item": ["new", "later"], "released": [day(0), day(1)]}
    result = rp.evaluate(
        events(a="A@0", me="new@1 later@1"), "popular", split=one_fold(1), items=items
    )
    assert values(result)["recall@10"] == 0.5
    assert sum(result.population["misses"].values()) == 1


def test_filling_is_shown_beside_the_unfilled_figure():
    log = events(a="A@0 A@1", b="A@0 B@0", cold="A@1")
    split = one_fold(1, repeats="allow")
    filled = rp.evaluate(log, "buy-again", split=split, metrics="recall@2")
    assert values(filled) == {"recall@2": 1}
    assert [row["value"] for row in filled.to_dict()["filling"] if row["model"] == "buy-again"] == [
        0.75,
        0.5,
    ]
    assert values(rp.evaluate(log, "buy-again", split=split, metrics="recall@2", fill=False)) == {
        "recall@2": 0.5
    }


def test_cold_users_are_first_time_or_lapsed():
    log = events(gone="A@0 A@3", here="A@2 B@3", fresh="A@3", fresher="A@3")
    table = rp.evaluate(log, "popular", train=1, horizon=1, folds=1, metrics="recall").table("cold")
    assert table.select("cold", "n").rows() == [("first-time", 2), ("lapsed", 1)]


def test_segment_bounds_and_counts_can_be_set():
    log = events(me="A@0 A@0.1 A@0.2 B@1").with_columns(order=pl.Series([1, 1, 2, 3]))
    for counted, segment in (("items", "new"), ("orders", "regular"), ("events", "vip")):
        result = rp.evaluate(
            log, "popular", split=one_fold(1), segments="2,3", segment_count=counted
        )
        assert result.table("segment")["segment"][0] == segment


def test_a_column_of_the_log_slices_by_its_value_before_the_cutoff():
    log = events(me="A@0 B@1", cold="A@1").with_columns(plan=pl.Series(["free", "paid", "paid"]))
    table = rp.evaluate(log, "popular", split=one_fold(1), by="plan", metrics="recall").table(
        "plan"
    )
    assert table["plan"].to_list() == ["free", "(unknown)"]


def test_slicing_later_equals_slicing_at_once_and_leaves_the_verdict(shop):
    plain, sliced = (
        rp.evaluate(shop.log, "item-knn", folds=3, by=by, metrics="ndcg") for by in ((), "country")
    )
    assert plain.table("country").equals(sliced.table("country"))
    assert plain.verdicts == sliced.verdicts


def test_online_retail_matches_figures_worked_out_with_plain_sets(real_data):
    log = rp.read(real_data / "online-retail")
    assert log.set_aside == {"no user": 135_080, "return": 8_905}
    reference = {
        ("auto", None): (48_059, 0.1016, 0.0923, 0.0384),
        ("auto", "cold"): (17_896, 0.0822, 0.0758, 0.0346),
        ("auto", "new"): (1_156, 0.0541, 0.0304, 0.0630),
        ("auto", "regular"): (2_349, 0.0748, 0.0545, 0.0666),
        ("auto", "vip"): (26_658, 0.1190, 0.1095, 0.0375),
        ("exclude", None): (46_494, 0.0705, 0.0634, 0.0320),
    }
    runs = {
        rule: rp.evaluate(log, "popular", repeats=rule).to_dict() for rule in ("auto", "exclude")
    }
    for (rule, segment), (n, *expected) in reference.items():
        rows = [row for row in runs[rule]["metrics"] if row["slice"].get("segment") == segment]
        assert rows[0]["n"] == n
        assert [row["value"] for row in rows[:3]] == pytest.approx(expected, abs=0.001)
