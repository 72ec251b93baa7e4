"""The figures of `ab`, against SciPy, statsmodels, plain NumPy and worked values."""

import itertools

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import recproof as rp
from recproof.experiments.distinct import all_distinct
from recproof.statistics.sequential import always_valid, single_look_level

CLOSE = 1e-8


def table(**arms):
    """`table(A=[1, 2], B=[3])` has a row for each value, as `y`."""
    labels = [arm for arm, values in arms.items() for _ in values]
    return pl.DataFrame({"arm": labels, "y": np.concatenate(list(arms.values())).astype(float)})


def compared(data, metrics="y", **settings):
    return rp.ab(data, metrics=metrics, **settings).record["comparisons"][0]


@pytest.fixture(scope="module")
def three():
    random = np.random.default_rng(0)
    return {
        "A": random.normal(5, 1, 200),
        "B": random.normal(5.3, 2, 210),
        "C": random.normal(5.4, 1, 190),
    }


def test_welch_agrees_with_scipy(three):
    result = rp.ab(table(**three), metrics="y")
    for row in result.record["comparisons"]:
        theirs = stats.ttest_ind(three[row["variant"]], three["A"], equal_var=False)
        assert row["test"] == "welch"
        assert row["p_unadjusted"] == pytest.approx(theirs.pvalue, rel=CLOSE)
        assert (row["low"], row["high"]) == pytest.approx(
            tuple(theirs.confidence_interval()), rel=CLOSE
        )
    for row in result.record["metrics"]:
        theirs = stats.ttest_1samp(three[row["variant"]], 0).confidence_interval()
        assert (row["low"], row["high"]) == pytest.approx(tuple(theirs), rel=CLOSE)


def test_anova_and_holm_agree_with_statsmodels(three):
    from statsmodels.stats.multitest import multipletests
    from statsmodels.stats.oneway import anova_oneway

    data = table(**three).with_columns(z=pl.col("y").abs().sqrt())
    record = rp.ab(data, metrics=["y", "z"]).record
    theirs, ours = anova_oneway(list(three.values()), use_var="unequal"), record["omnibus"][0]
    assert (ours["statistic"], ours["p_value"]) == pytest.approx(
        (theirs.statistic, theirs.pvalue), rel=CLOSE
    )
    raw = [row["p_unadjusted"] for row in record["comparisons"]]
    assert len(raw) == 4
    assert [row["p_value"] for row in record["comparisons"]] == pytest.approx(
        multipletests(raw, method="holm")[1]
    )


def test_rank_tests_are_opt_in_and_agree_with_scipy(three):
    record = rp.ab(table(**three), metrics="y", test="mann-whitney").record
    theirs = stats.mannwhitneyu(three["B"], three["A"])
    assert record["comparisons"][0]["p_unadjusted"] == pytest.approx(theirs.pvalue, rel=CLOSE)
    assert record["omnibus"][0]["p_value"] == pytest.approx(
        stats.kruskal(*three.values()).pvalue, rel=CLOSE
    )


def test_the_default_tests_the_mean_where_ranks_disagree():
    data = table(A=[1] * 1000, B=[0] * 900 + [30] * 100)
    verdicts = [
        rp.ab(data, metrics="y", test=test).record["verdicts"][0]
        for test in ("auto", "mann-whitney")
    ]
    assert [one["outcome"] for one in verdicts] == ["beats", "loses"]


def test_the_lift_interval_holds_the_ratios_that_a_t_test_keeps(three):
    row = compared(table(A=three["A"], B=three["B"]))
    plain = stats.ttest_ind(three["B"], three["A"], equal_var=False)
    ends = [
        stats.ttest_ind(three["B"], three["A"] * (1 + row[end]), equal_var=False)
        for end in ("lift_low", "lift_high")
    ]
    assert row["lift"] == pytest.approx(three["B"].mean() / three["A"].mean() - 1)
    assert [end.statistic for end in ends] == pytest.approx(
        stats.t.ppf([0.975, 0.025], plain.df), rel=CLOSE
    )


def test_a_negative_control_keeps_the_sign_of_the_change(three):
    row = compared(table(A=-three["A"], B=1 - three["B"]))
    assert 0 < row["lift_low"] < row["lift"] < row["lift_high"]


def test_a_ratio_takes_its_error_from_the_units():
    data = {"arm": list("AAABBB"), "clicks": [1, 1, 2, 2, 2, 4], "views": [2, 10, 8, 4, 16, 20]}
    result = rp.ab(data, metrics="ctr=clicks/views")
    assert result.table()["value"].to_list() == pytest.approx([0.2, 0.2])
    assert result.compare()["error"].item() == pytest.approx(0.0917, abs=5e-5)


def test_cuped_agrees_with_its_textbook_form():
    random = np.random.default_rng(1)
    before = random.normal(10, 3, 400)
    after = before + random.normal(0, 1, 400) + np.repeat([0, 0.4], 200)
    data = table(A=after[:200], B=after[200:]).with_columns(before=before)
    adjusted = after - stats.linregress(before, after).slope * (before - before.mean())
    theirs = stats.ttest_ind(adjusted[200:], adjusted[:200], equal_var=False)
    row = compared(data, cuped="before")
    assert row["p_value"] == pytest.approx(theirs.pvalue, rel=CLOSE)
    assert row["error"] < compared(data)["error"] / 2.5


@pytest.mark.parametrize(
    ("sizes", "skewed", "test"),
    [
        ((200, 200), True, "welch"),
        ((1800, 200), False, "welch"),
        ((1800, 200), True, "permutation"),
        ((29, 29), False, "permutation"),
    ],
)
def test_the_printed_rule_picks_the_test(sizes, skewed, test):
    random = np.random.default_rng(2)
    draw = (lambda n: random.lognormal(0, 1.5, n)) if skewed else (lambda n: random.normal(9, 1, n))
    result = rp.ab(table(A=draw(sizes[0]), B=draw(sizes[1])), metrics="y")
    assert result.compare()["test"].item() == test
    assert "permutation" in str(result).partition("Arms")[0]


def test_the_permutation_test_matches_a_full_enumeration():
    a, b = np.array([0.0, 1, 1, 2, 3, 5, 6, 14]), np.array([4.0, 7, 9, 12, 30])
    both, t = (
        np.concatenate([a, b]),
        lambda x, y: stats.ttest_ind(x, y, equal_var=False, axis=-1).statistic,
    )
    picks = list(itertools.combinations(range(13), 5))
    draws = t(both[picks], np.array([np.delete(both, pick) for pick in picks]))
    exact = 2 * np.mean(draws >= t(b, a) - 1e-9)
    assert compared(table(A=a, B=b))["p_value"] == pytest.approx(exact, abs=0.01)


def test_the_permutation_test_on_long_arms_matches_plain_shuffling():
    random = np.random.default_rng(5)
    values = (random.random(5000) < 0.05) * random.lognormal(3, 1, 5000) + random.random(5000)
    shuffled = random.permuted(np.tile(values, (2000, 1)), axis=1)
    draws = stats.ttest_ind(
        shuffled[:, 4500:], shuffled[:, :4500], equal_var=False, axis=1
    ).statistic
    row = compared(table(A=values[:4500], B=values[4500:]), test="permutation")
    limits = (row["difference"] - np.array([row["high"], row["low"]])) / row["error"]
    assert [np.mean(draws < limits[0]), np.mean(draws > limits[1])] == pytest.approx(
        [0.025] * 2, abs=0.01
    )


@pytest.mark.parametrize(
    ("data", "metric", "reason"),
    [
        (table(A=[0, 0, 0], B=[0, 0, 0]), "y", "same value"),
        (table(A=[0.1] * 3, B=[0.1] * 3), "y", "same value"),
        (table(A=[1], B=[2]), "y", "only one unit"),
        (table(A=[1, 2], B=[1, 2]).with_columns(views=0), "y/views", "denominator is 0"),
        (table(A=[1, 2], B=[np.nan, np.nan]), "y", "no unit"),
    ],
)
def test_no_number_is_invented(data, metric, reason):
    result = rp.ab(data, metrics=metric)
    row = result.to_dict()["comparisons"][0]
    assert [row[name] for name in ("p_value", "low", "high", "lift_low")] == [None] * 4
    assert reason in row["reason"]
    assert reason in " ".join(str(result).split())


def test_peeking_finds_no_winner():
    """Five days on which the running z is 0.5, 2.1, 1.2, 0.8 and 0.4."""
    noise, days, gap = np.tile([-1.0, 1.0], 500), [], 0.0
    for day, z in enumerate([0.5, 2.1, 1.2, 0.8, 0.4], 1):
        added, gap = z * np.sqrt(2000 * day) - gap, z * np.sqrt(2000 * day)
        days.append(table(A=10 + noise, B=10 + noise + added / 1000).with_columns(day=day))
    looks = rp.ab(pl.concat(days), metrics="y").compare(by="day")
    assert (looks["difference"] / looks["error"]).to_list() == pytest.approx(
        [0.5, 2.1, 1.2, 0.8, 0.4], abs=0.01
    )
    assert (looks["low"] < 0).all()
    second = pl.concat(days[:2])
    assert rp.ab(second, metrics="y").decision.startswith("Not enough evidence")
    assert rp.ab(second, metrics="y", sequential=False).decision.startswith("Ship B")


@pytest.mark.parametrize("clock", [1, 7, 300])
def test_the_always_valid_p_is_the_inverse_of_a_mixture_likelihood_ratio(clock):
    ratio = stats.norm.pdf(3.5, scale=np.sqrt(1 + clock)) / stats.norm.pdf(3.5)
    assert always_valid(2 * stats.norm.sf(3.5), clock) == pytest.approx(1 / ratio, rel=CLOSE)
    assert always_valid(single_look_level(0.05, clock), clock) == pytest.approx(0.05)


@given(st.lists(st.sampled_from([-2.5, -0.0, 0.0, 1.0, 3.0, 1e9]), min_size=1, max_size=12))
def test_median_and_mode(values):
    row = rp.ab(table(A=values, B=[1]), metrics="y", test="welch").record["metrics"][0]
    mode = stats.mode(values)
    assert (row["median"], row["mode"]) == (
        np.median(values),
        mode.mode if mode.count > 1 else None,
    )


def test_a_long_table_in_uneven_chunks_gives_numpys_figures():
    random, count = np.random.default_rng(3), 320_000
    amount = 1e9 + random.normal(size=count)
    data = pl.DataFrame(
        {
            "user": random.permutation(count),
            "arm": np.where(random.random(count) < 0.5, "A", " B"),
            "amount": amount,
            "piled": np.where(random.random(count) < 0.1, 7.0, amount),
            "visits": random.poisson(50, count).astype(float),
        }
    )
    result = rp.ab(pl.concat([data[:10], data[10:]]), metrics=["amount", "piled", "visits"])
    a, b = data.filter(arm="A"), data.filter(arm=" B")
    rows = result.table().filter(variant="B")
    assert rows["median"].to_list() == [np.median(b[name]) for name in rows["metric"]]
    assert rows["mode"].to_list() == [None, 7, stats.mode(b["visits"]).mode]
    errors = [np.hypot(stats.sem(a[name]), stats.sem(b[name])) for name in rows["metric"]]
    assert result.compare()["error"].to_list() == pytest.approx(errors, rel=1e-6)


def test_one_repeat_among_many_ids_is_found():
    ids = np.random.default_rng(4).integers(-(2**62), 2**62, 400_000)
    assert all_distinct(pl.Series(ids))
    assert not all_distinct(pl.Series(np.append(ids, ids[200_000])))
    assert not all_distinct(pl.Series(np.sort(np.append(ids, ids.max()))))


def test_hillstrom(real_data, cli):
    flags = ["--variant", "segment", "--control", "No E-Mail", "--metric", "spend", "--json"]
    ran = cli("ab", real_data / "hillstrom/email.csv", *flags)
    found = {row["variant"]: (row["difference"], row["error"]) for row in ran.json["comparisons"]}
    assert ran.code == 0
    assert found["Mens E-Mail"] == pytest.approx((0.769827, 0.145247), abs=5e-7)
    assert found["Womens E-Mail"] == pytest.approx((0.424412, 0.130333), abs=5e-7)
