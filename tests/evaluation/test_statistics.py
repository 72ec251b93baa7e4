import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

import recproof as rp
from benchmarks.intervals import simulate
from recproof.statistics.clustered import Moments
from recproof.statistics.multiple import holm


def test_intervals_cover_the_truth_and_equal_models_rarely_differ():
    covered, differed = simulate(runs=120)
    assert covered >= 0.89
    assert differed <= 0.11


@given(st.integers(0, 2**32), st.integers(1, 9_999))
def test_moments_of_parts_add_up_to_those_of_the_whole(seed, cut):
    columns = np.random.default_rng(seed).normal(1e6, 1, (3, 10_000))
    total = Moments.of(list(columns[:, :cut])) + Moments.of(list(columns[:, cut:]))
    np.testing.assert_allclose(total.means, columns.mean(axis=1))
    np.testing.assert_allclose(total.products / 9_999, np.cov(columns), atol=1e-9)


@pytest.mark.parametrize("p_values", [[0.3], [0.04, 0.01, 0.03, 0.01], [0, 1, 0.6, 0.02, 0.024]])
def test_holm_equals_statsmodels(p_values):
    assert holm([None, *p_values]) == pytest.approx(
        [None, *multipletests(p_values, method="holm")[1]]
    )


def hitting(count, users=2000):
    """Lists that hit for the first `count` users."""
    return pl.DataFrame(
        {"user": range(users), "item": ["A"] * count + ["B"] * (users - count), "rank": 1}
    )


@pytest.mark.parametrize(
    ("hits", "outcome"),
    [
        (1100, "beats"),
        (1012, "inconclusive"),
        (1002, "does not beat"),
        (1000, "does not beat"),
        (900, "does not beat"),
    ],
)
def test_a_win_must_clear_the_minimum_lift(hits, outcome):
    truth = hitting(2000)
    result = rp.score({"old": hitting(1000), "new": hitting(hits)}, truth, metrics="hit_rate@1")
    assert [verdict.outcome for verdict in result.verdicts] == [outcome]


def test_more_candidates_need_more_evidence():
    models = {"old": hitting(1000), "new": hitting(1020)}
    others = {f"other {n}": hitting(1011) for n in range(4)}
    alone, crowded = (
        rp.score(m, hitting(2000), metrics="hit_rate@1") for m in (models, models | others)
    )
    assert (alone.verdicts[0].outcome, crowded.verdicts[0].outcome) == ("beats", "inconclusive")


def test_no_interval_is_invented():
    result = rp.score({"a": hitting(3, 3), "b": hitting(3, 3)}, hitting(3, 3), metrics="hit_rate@1")
    row, comparison = result.rows()[0], result.comparisons()[0]
    assert (row["value"], row["low"], comparison["p_value"]) == (1, None, None)
    assert "no interval" in row["reason"]


def test_a_lift_over_a_small_noisy_baseline_is_fiellers():
    def lift(old):
        models = {"old": hitting(old), "new": hitting(200)}
        return rp.score(models, hitting(2000), metrics="hit_rate@1").verdicts[0]

    assert (lift(3).outcome, lift(3).low) == ("beats", None)
    verdict, users = lift(6), np.arange(2000)
    for end in (verdict.low, verdict.high):
        assert stats.ttest_1samp(
            (users < 200) - (1 + end) * (users < 6), 0
        ).pvalue == pytest.approx(0.05)
