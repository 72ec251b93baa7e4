"""Verdicts, the checks that withhold them, and the command."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import recproof as rp
from recproof.report.command import recorded_command


def users(a=500, b=500, shift=0.5):
    random, arm = np.random.default_rng(0), np.repeat(["A", "B"], [a, b])
    spend = random.normal(5, 1, a + b) + shift * (arm == "B")
    return pl.DataFrame({"user": range(a + b), "arm": arm, "spend": spend})


@pytest.fixture
def file(tmp_path):
    def write(table):
        table.write_csv(tmp_path / "test.csv")
        return tmp_path / "test.csv"

    return write


@pytest.mark.parametrize(
    ("shift", "metrics", "decision"),
    [
        (0.5, ["spend"], "Ship B: it raises spend"),
        (-0.5, ["spend"], "Keep A"),
        (0, ["spend"], "Not enough evidence"),
        (-0.5, ["page_errors=spend"], "Ship B: it lowers"),
        (0.5, ["crash_free=spend"], "Ship B: it raises"),
        (0.5, ["spend", "refunds=spend"], "A trade-off"),
    ],
)
def test_decisions(shift, metrics, decision):
    assert rp.ab(users(shift=shift), metrics=metrics).decision.startswith(decision)


def test_an_uneven_split_withholds_the_verdict(cli, file):
    path = file(users(560, 440))
    ran = cli("ab", path, "--metric", "spend", "--json")
    assert ran.code == 1
    assert ran.json["sample_ratio"]["p_value"] == pytest.approx(
        stats.chisquare([560, 440]).pvalue, rel=1e-8
    )
    assert [one["outcome"] for one in ran.json["verdicts"]] == ["withheld"]
    assert "beats" not in cli("ab", path, "--metric", "spend").out
    assert cli("ab", path, "--metric", "spend", "--shares", "A=55,B=45").code == 0
    assert cli("ab", file(users(550, 450)), "--metric", "spend").code == 0


def test_a_logged_plan_gives_the_shares():
    logged = users(900, 100).with_columns(planned_share=pl.when(arm="A").then(0.9).otherwise(0.1))
    assert failed(logged) == []
    assert failed(logged, shares="A,B") == ["sample-ratio"]
    with pytest.raises(rp.InputError, match="no single split"):
        failed(pl.concat([logged, users().with_columns(planned_share=0.5)]))


@pytest.mark.parametrize("control", ["A", "C"])
def test_an_empty_arm_is_an_alarm(control):
    result = rp.ab(users(30, 30), metrics="spend", shares="A,B,C", control=control)
    ratio = result.record["sample_ratio"]
    assert (ratio["chi_square"], ratio["p_value"]) == pytest.approx((30, 3.06e-7), rel=1e-3)
    assert result.withheld
    assert "No verdict" in str(result)


def failed(table, **settings):
    return [
        f.check for f in rp.ab(table, metrics="spend", **settings).findings if f.status == "fail"
    ]


def test_many_units_in_two_arms_withhold_the_verdict():
    crossed = users().with_columns(arm=pl.col("arm").reverse())
    assert failed(pl.concat([users(), crossed[::100]])) == []
    assert failed(pl.concat([users(), crossed[::10]])) == ["two-arms"]


def test_values_that_one_arm_loses_withhold_the_verdict():
    odd = pl.col("user") % 2 == 1
    assert failed(users().with_columns(pl.when(odd).then("spend"))) == []
    lopsided = pl.when(odd | (pl.col("arm") == "A")).then("spend")
    assert failed(users().with_columns(lopsided)) == ["missing-values"]


def test_times_make_it_sequential_unless_the_end_was_declared_and_reached():
    dated = users().with_columns(date=pl.date(2024, 3, 1 + pl.col("user") % 10))
    watched, ended = (rp.ab(dated, metrics="spend", end=end) for end in (None, "2024-03-10"))
    assert [one.record["protocol"]["sequential"] for one in (watched, ended)] == [True, False]
    assert ended.compare().equals(rp.ab(users(), metrics="spend").compare())
    assert watched.compare()["low"].item() < ended.compare()["low"].item()
    assert failed(dated, end="2024-03-20") == ["declared-end"]


def test_a_saved_run_opens_and_its_command_makes_it_again(cli, file, tmp_path):
    path = file(users().with_columns(tier=pl.col("user") % 2).rename({"spend": "Spend "}))
    flags = ["--metric", "spend", "--by", "tier", "--shares", "A=51,B=49", "--control", "B"]
    first = cli("ab", path, *flags, "--out", tmp_path / "run", "--json").json
    assert rp.load(tmp_path / "run").to_dict() == first
    assert "Keep B" in (tmp_path / "run/report.html").read_text()
    again = " ".join(recorded_command("ab", first)).split()[1:]
    assert cli(*again, "--json").json == first


@pytest.mark.parametrize(
    ("table", "flags", "message"),
    [
        (users(), "--metric spnd", "Did you mean 'spend'"),
        (users(), "", "Say what to measure"),
        (users(), "--metric a/b/c", "Can't read the metric"),
        (users(), "--metric spend --metric spend", "Two metrics"),
        (users(), "--metric ctr", "give --event"),
        (users(), "--metric roi", "needs --cost"),
        (users(), "--metric spend --control Z", "Unknown arm 'Z'"),
        (users(), "--metric spend --shares A=1,C=1", "no share to the arm 'B'"),
        (users(), "--metric spend --shares A=0,B=1", "a share above 0"),
        (users(), "--metric spend --by user:each", "the limit is 200"),
        (users(), "--metric spend --cuped past", "Unknown column"),
        (users(), "--metric spend --start 2024-01-01", "--start needs times"),
        (users(), "--metric spend --variant spend", "2 to 50 arms"),
        (users(), "--metric arm", "Can't read 'A'"),
        (users(b=0), "--metric spend", "2 to 50 arms"),
        (users(0, 0), "--metric spend", "has no rows"),
        (users().with_columns(spend=np.inf), "--metric spend", "line 2, column spend) as a finite"),
        (
            users().with_columns(arm=pl.when(user=3).then(pl.lit("a")).otherwise("arm")),
            "--metric spend",
            "differ only in case",
        ),
        (users().with_columns(arm="x" + pl.col("arm")), "--metric spend", "with --control: xA, xB"),
    ],
)
def test_bad_input_gets_a_message(cli, file, table, flags, message):
    ran = cli("ab", file(table), *flags.split())
    assert ran.code == 2
    assert message in ran.err


def test_a_covariate_that_the_arm_moved_withholds_the_verdict():
    noise = np.random.default_rng(1).normal(size=1000)
    table = users().with_columns(visits=pl.col("spend") + noise, past=noise)
    (finding,) = rp.ab(table, metrics="spend", cuped="visits").findings[1:]
    expected = stats.f_oneway(*(arm["visits"] for arm in table.partition_by("arm"))).pvalue
    assert (finding.status, finding.observed) == ("fail", pytest.approx(expected))
    assert not rp.ab(table, metrics="spend", cuped="past").withheld


def test_numbers_are_sliced_as_in_a_backtest():
    table = users().with_columns(age=pl.col("user") % 50)
    sliced = rp.ab(table, metrics="spend", by=["age:20", "age"])
    assert sliced.table("age:20").select("age:20", "n")[::2].rows() == [
        ("under 20", 200),
        ("20 and over", 300),
    ]
    assert sliced.table("age")["n"].to_list() == [100] * 10
