"""Checks against values worked out by hand or by another route, and the cases that they spare."""

from datetime import date, timedelta
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from scipy.linalg import orthogonal_procrustes
from scipy.stats import ortho_group

import recproof as rp
from recproof.checks.days import _holidays
from recproof.checks.quality import more_needed
from recproof.statistics.clustered import Estimate
from tests.helpers import events


def one(log, check, models=None, **settings):
    return rp.check(log, models, check, **settings).findings[0]


def trading(days):
    """Twenty users on each of these days."""
    rows = [(f"u{user}", "A", day) for day in days for user in range(20)]
    return pl.DataFrame(rows, schema=["user", "item", "time"], orient="row")


def test_weekly_closing_is_no_gap_and_a_holiday_only_warns():
    days = [date(2023, 11, 1) + timedelta(n) for n in range(120)]
    shut = [day for day in days if date(2023, 12, 23) <= day <= date(2024, 1, 3)]
    days = [day for day in days if day.weekday() != 5]
    assert one(trading(days), "gaps").status == "pass"
    assert one(trading(set(days) - set(shut)), "gaps").status == "warn"
    lost = trading(set(days) - {date(2024, 2, 7)})
    assert one(lost, "gaps").examples == ["Wed 2024-02-07"]
    assert one(lost, {"name": "gaps", "known": ["2024-02-07"]}).status == "pass"


def test_easter_agrees_with_dateutil():
    from dateutil.easter import easter

    assert [year for year in range(1990, 2100) if list(_holidays(year))[2] != easter(year)] == []


def test_a_tiny_log_passes_its_data_checks_but_proves_no_win():
    log = events(ann="A@0 A@1.5 A@2.5 B@3.1", bob="B@0.5 B@2.2", cy="C@1 C@2.7")
    assert rp.check(log).passed
    split = {"train": 2, "horizon": 1, "folds": 1, "repeats": "allow"}
    for check in ("beats", "no-worse", {"name": "floor", "limit": 0.01}):
        finding = one(log, check, ["buy-again"], metrics="ndcg@1", **split)
        assert finding.status == "inconclusive"
        assert "3 users" in finding.message or "there are 3." in finding.message


def test_the_users_needed_follow_from_the_standard_error():
    # (2.8 * 0.02 / 0.028) ** 2 = 4 times as many.
    assert "about 2,000 users" in more_needed(Estimate(0.038, 0.02, 499), 0.01, 500)


def test_limits_go_by_the_interval_of_a_slice(shop):
    settings = {"folds": 2, "metrics": "recall@10"}
    rows = rp.evaluate(shop.log, "popular", **settings).table(by="segment")
    low, value, high = rows.filter(segment="vip").select("low", "value", "high").row(0)
    limits = (0.99 * low, value, 1.01 * high)
    checks = [
        {"name": name, "limit": limit, "slice": {"segment": "vip"}}
        for name in ("floor", "ceiling")
        for limit in limits
    ]
    found = [f.status for f in rp.check(shop.log, "popular", checks, **settings).findings]
    assert found == ["pass", "inconclusive", "fail", "fail", "inconclusive", "pass"]


def test_shared_rows_are_told_from_true_repeats(shop):
    train = events(ann="A@1 B@2", bob="A@3")
    check = {"name": "shared-rows", "train": train}
    assert one(shop.log, check | {"test": events(ann="A@5", bob="C@6")}).status == "pass"
    finding = one(shop.log, check | {"test": events(ann="A@5 B@2", bob="C@6 D@7")})
    assert (finding.observed, finding.examples) == (0.25, ["user ann, item B"])


def test_a_per_user_split_has_two_rows_from_the_future():
    train, test = events(u1="A@1", u2="X@8", u3="X@7"), events(u1="X@2", u2="B@9", u3="C@10")
    assert one(train, "future-rows", "popular", test=test).message.startswith("2 training rows")


class Rotating:
    """Fixed vectors plus noise, in a new basis for each fit."""

    def __init__(self, noise):
        self.noise = noise

    def fit(self, train):
        random = np.random.default_rng([train.cutoff.day, train.seed])
        fixed = np.array([np.random.default_rng(int(i[1:])).normal(size=4) for i in train.item_ids])
        noisy = fixed + self.noise * random.normal(size=fixed.shape)
        self.vectors = noisy @ ortho_group.rvs(4, random_state=random)
        FITS.append(dict(zip(train.item_ids, self.vectors, strict=True)))

    def scores(self, request):
        return np.ones((len(request), len(self.vectors)))

    def embeddings(self, train):
        return SimpleNamespace(items=self.vectors, users=None)


FITS = []


def test_drift_is_the_mean_cosine_after_scipys_rotation(shop):
    FITS.clear()
    finding = one(shop.log, "embedding-drift", [Rotating(0.5)], folds=2)
    shared = FITS[0].keys() & FITS[1].keys()
    old, new = (np.array([fit[i] / np.linalg.norm(fit[i]) for i in shared]) for fit in FITS[:2])
    expected = (old @ orthogonal_procrustes(old, new)[0] * new).sum(axis=1).mean()
    assert finding.observed == pytest.approx(expected)
    assert expected < 0.85
    assert finding.status == "pass"


@pytest.mark.parametrize(
    ("noise", "settings", "word"),
    [(0, {}, "frozen"), (1000, {}, "unstable"), (0.5, {"band": [0.9, 0.999]}, "unstable")],
)
def test_vectors_that_only_rotate_or_are_all_noise_fail(noise, settings, word, shop):
    finding = one(shop.log, {"name": "embedding-drift", **settings}, [Rotating(noise)], folds=2)
    assert finding.status == "fail"
    assert word in finding.message


def test_served_vectors_are_read_from_a_file_and_a_saved_model(shop, tmp_path):
    model = rp.fit(shop.log, "als:factors=4")
    model.save(tmp_path / "model")
    wide = model.embeddings().with_columns(pl.col("vector").arr.to_struct()).unnest("vector")
    check = {
        "name": "fresh-embeddings",
        "trained": tmp_path / "model",
        "served": tmp_path / "v.csv",
    }
    for table, status in ((wide, "pass"), (wide[1:], "fail")):
        table.write_csv(check["served"], float_precision=5)
        assert one(shop.log, check).status == status


def test_drift_from_a_saved_profile(shop, tmp_path):
    log = rp.simulate(events=30_000).events
    rp.check(log, checks="data-drift", out=tmp_path)
    check = {"name": "data-drift", "profile": tmp_path}
    assert one(log, check).observed == pytest.approx(0)
    assert one(log.with_columns(pl.col("price") * 100), check).examples[0].startswith("price")


@pytest.fixture(scope="module")
def features(shop):
    """By plain loops: honest features, and the same with some of the future."""
    rows, everything = [], shop.events.rows(named=True)
    for row in everything[5000::100]:
        alike = [other for other in everything if other["item"] == row["item"]]
        past = [other for other in alike if other["time"] < row["time"]]
        lately = [other for other in past if other["time"] >= row["time"] - timedelta(7)]
        counts = {"past": len(past), "lately": len(lately), "ever": len(alike)}
        counts["own"] = len(past) + 1
        counts["units"] = sum(other["quantity"] for other in past)
        rows.append({key: row[key] for key in ("user", "item", "time")} | counts)
    return pl.DataFrame(rows)


def test_leaky_features_are_found_without_recipes(features, shop):
    finding = one(shop.log, {"name": "leaky-features", "table": features})
    assert [text.split(",")[0] for text in finding.examples] == [
        "ever takes in the whole log",
        "own takes in the row's own event",
    ]
    assert "Not worked out: lately" in finding.message


@pytest.mark.parametrize(
    ("recipes", "status"),
    [
        ({"lately": "count by item over 7d", "units": "sum quantity by item"}, "pass"),
        ({"past": lambda events: events.group_by("item").len("past")}, "pass"),
        ({"ever": lambda events: events.group_by("item").len("ever")}, "fail"),
        ({"lately": "mean price by user"}, "inconclusive"),
    ],
)
def test_features_are_worked_out_by_recipe(recipes, status, features, shop):
    check = {"name": "leaky-features", "table": features[:30], "features": recipes}
    assert one(shop.log, check).status == status


@pytest.mark.parametrize("paired", [True, False])
def test_feature_faults_are_named_in_text_files(paired, shop, tmp_path):
    random = np.random.default_rng(0)
    table = pl.DataFrame({name: random.gamma(4, 10, 400) for name in "abcdef"})
    table = table.with_columns(colour=random.choice(["red", "blue"], 400))
    table = table.with_row_index("user") if paired else table
    table.write_csv(tmp_path / "training.csv", float_precision=6)
    table.drop("a").with_columns(
        b=(pl.col("b") - 40) / 20,
        c=pl.col("c").round(1).cast(pl.String) + " kg or so",
        d=pl.when(pl.col("d") > 30).then("d"),
        e=pl.col("e").cast(pl.Float32),
        colour=pl.col("colour").str.to_uppercase(),
    ).write_csv(tmp_path / "serving.csv")
    files = {name: tmp_path / f"{name}.csv" for name in ("training", "serving")}
    finding = one(shop.log, {"name": "feature-consistency", **files})
    named = [" ".join(text.split()[:3]).strip(":") for text in finding.examples]
    assert named == [
        "a is missing",
        "b is unscaled",
        "c is retyped",
        "d is missing",
        "colour is different",
    ]


def test_an_item_with_blank_attributes_is_still_listed():
    items = {"item": ["A", "B"], "colour": ["red", None]}
    log = rp.read({"user": ["u"] * 4, "item": ["A", "B", "B", "C"]}, items=items)
    finding = rp.check(log, checks="unlisted-items").findings[0]
    assert (finding.observed, finding.examples) == (0.25, ["item C"])


def test_purchases_that_vanish_from_a_busy_log_are_missed_traffic():
    log = rp.simulate(events=60_000).events
    lost = (pl.col("time") >= pl.datetime(2024, 6, 10)) & (pl.col("event") == "purchase")
    assert one(log, "volume").status == "pass"
    finding = one(log.remove(lost), "volume")
    assert (finding.status, "has 0 buyers" in finding.examples[0]) == ("fail", True)
