"""Short runs of the benchmarks' simulations, with bounds wide enough for so few; and the loop."""

import numpy as np
import polars as pl
import pytest

import recproof as rp
from benchmarks import ab_errors, off_policy


@pytest.mark.parametrize("name", ab_errors.NO_EFFECT)
def test_equal_arms_are_seldom_found_to_differ(name):
    runs = 12 if "daily" in name else 40
    assert ab_errors.false_positives(name, runs) <= 0.15


def test_event_rows_taken_as_units_would_mislead():
    """The A/A data has the trap that rolling up avoids."""
    tables = (ab_errors.returning(np.random.default_rng(s)).drop("day") for s in range(25))
    assert sum(ab_errors.found(table, unit="none", test="welch") for table in tables) >= 4


def test_planned_sizes_have_their_power():
    plan = {"mean": 0.3, "lift": 0.3}
    assert ab_errors.power(plan, 100)[1] == pytest.approx(0.8, abs=0.1)
    assert ab_errors.sequential_power({"mean": 0.3, "lift": 0.2}, 2, 10)[0] >= 0.6


def test_off_policy_intervals_cover_the_truth():
    answered, covered = off_policy.coverage("uniform", 40)
    assert answered > 0.9
    assert min(covered) >= 0.85


@pytest.fixture(scope="module")
def loop():
    shop = rp.simulate(users=1000, items=200, events=3000, days=30, seed=0)
    return rp.loop(shop=shop, rounds=6)


def test_popularity_compounds_and_a_re_ranker_slows_it(loop):
    share = pl.col("value").filter(metric="head_share")
    growth = dict(loop.table().group_by("model").agg(share.last() - share.first()).rows())
    assert growth["popular"] > growth["item-knn"] > growth["re-ranked"]
    assert growth["popular"] > 0.05


def test_the_loops_experiment_shows_its_known_effect(loop):
    found = rp.ab(loop.experiment, metrics="ctr", control="popular", sequential=False)
    rows = zip(found.record["comparisons"], loop.record["comparisons"], strict=True)
    assert not found.withheld
    for row, truth in rows:
        assert row["variant"] == truth["model"]
        assert row["low"] < truth["difference"] < row["high"]


def test_the_loop_is_saved_with_its_events(cli, tmp_path):
    ran = cli("loop", "-m", "popular", "-m", "random", "--rounds", 2, "--out", tmp_path, "--json")
    assert (ran.code, ran.json) == (0, rp.load(tmp_path).to_dict())
    assert cli("ab", tmp_path / "run.experiment.parquet", "--control", "popular").code == 0
