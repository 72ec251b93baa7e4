"""Estimates from logged propensities."""

import polars as pl
import pytest
from scipy import stats

import recproof as rp
from benchmarks.off_policy import generate


@pytest.fixture(scope="module")
def logs():
    return generate(0, 1500, 0.5)


def figures(result):
    return {row["estimator"]: row for row in result.record["metrics"]}


def test_a_case_worked_by_hand():
    """The weights are 1, 1, 2 and 2."""
    log = {"item": list("AABC"), "click": [1, 0, 1, 1], "propensity": [0.5, 0.5, 0.25, 0.25]}
    result = rp.off_policy(log | {"new": [0.5] * 4}, "new")
    assert result.table()["value"].to_list()[:3] == pytest.approx([3 / 4, 5 / 4, 5 / 6])
    assert result.record["weights"]["effective_rows"] == pytest.approx(36 / 10)
    theirs = stats.ttest_1samp([1, 0, 2, 2], 0).confidence_interval()
    assert [figures(result)["IPS"][end] for end in ("low", "high")] == pytest.approx(list(theirs))
    assert result.decision == "This log can't support an answer."


def test_copies_of_a_users_rows_add_no_certainty(logs):
    once, twice = (rp.off_policy(pl.concat([logs[0]] * n), logs[1]) for n in (1, 2))
    assert figures(twice)["IPS"]["low"] == pytest.approx(figures(once)["IPS"]["low"])


def test_the_model_of_rewards_makes_up_for_wrong_propensities():
    """A pays 1 and B pays 0. A was shown half the time, though the log claims a quarter."""
    log = {"item": ["A", "B"] * 1000, "reward": [1, 0] * 1000, "propensity": [0.25, 0.75] * 1000}
    result = rp.off_policy(log, {"item": ["A"], "probability": [1]})
    assert figures(result)["IPS"]["value"] == pytest.approx(2)
    assert figures(result)["doubly robust"]["value"] == pytest.approx(1, abs=0.02)
    assert [finding.check for finding in result.findings] == ["overlap"]


def test_a_policy_that_the_log_never_tried_gets_no_answer(logs):
    result = rp.off_policy(logs[0], {"item": [0, 999], "probability": [0.5, 0.5]})
    assert "overlap" in [finding.check for finding in result.findings]
    assert result.withheld


def test_ranks_may_start_at_0_or_1_and_rows_come_in_any_order(logs):
    log, lists = logs
    moved = rp.off_policy(log.reverse(), lists.with_columns(pl.col("rank") + 1))
    assert moved.table()["low"].to_list() == pytest.approx(
        rp.off_policy(log, lists).table()["low"].to_list()
    )


def test_the_command_saves_a_run(cli, logs, tmp_path):
    log, lists = tmp_path / "log.csv", tmp_path / "lists.parquet"
    logs[0].write_csv(log)
    logs[1].write_parquet(lists)
    ran = cli("off-policy", log, "--policy", lists, "--out", tmp_path / "run", "--json")
    assert (ran.code, ran.json) == (0, rp.load(tmp_path / "run").to_dict())
    assert ran.json["decision"].startswith("The policy would earn more")


@pytest.mark.parametrize(
    ("changes", "policy", "message"),
    [
        ({"propensity": [0.5, 0]}, "uniform", "a propensity of 0"),
        ({"propensity": [0.5, 50]}, "uniform", "a chance from 0 to 1"),
        ({}, {"item": ["A"], "probability": [0.7]}, "add up to 0.7"),
        ({}, {"user": [1], "item": ["A"]}, "makes no choice for 1"),
        ({}, {"item": ["A"], "rank": [1]}, "Give --position"),
        ({}, {"item": ["A", "B"], "score": [3, 1]}, "has scores"),
    ],
)
def test_bad_input_gets_a_message(changes, policy, message):
    log = {"user": [1, 2], "item": ["A", "B"], "click": [1, 0], "propensity": [0.5, 0.5]}
    with pytest.raises(rp.InputError, match=message):
        rp.off_policy(log | changes, policy)


def test_open_bandit(real_data):
    files = (real_data / f"open-bandit/{policy}/men.csv" for policy in ("random", "bts"))
    random, other = (rp.off_policy(file, "uniform") for file in files)
    measured, estimated = figures(random)["logging policy"], figures(other)["doubly robust"]
    assert measured["value"] == pytest.approx(46 / 10_000)
    assert estimated["low"] < measured["value"] < estimated["high"]
    assert other.withheld
