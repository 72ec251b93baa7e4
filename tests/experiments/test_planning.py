"""Sample sizes, and the assignment of users to arms."""

import hashlib

import numpy as np
import pytest
from scipy import stats

import recproof as rp


def planned(**settings):
    return rp.plan(**settings).table().row(0, named=True)


@pytest.mark.parametrize(
    ("settings", "alpha", "ratio", "share"),
    [
        ({}, 0.05, 1, 1 / 2),
        ({"shares": "A=90,B=10"}, 0.05, 1 / 9, 0.9),
        ({"shares": "A,B,C", "metric_count": 2}, 0.0125, 1, 1 / 3),
    ],
)
def test_sizes_agree_with_statsmodels(settings, alpha, ratio, share):
    from statsmodels.stats.power import NormalIndPower

    control = NormalIndPower().solve_power(0.1, None, alpha / 2, 0.8, ratio, "larger")
    assert planned(mean=20, sd=10, lift=0.05, **settings)["units"] == pytest.approx(
        control / share, abs=1
    )


def test_the_smallest_lift_undoes_the_size():
    needed = planned(mean=0.02, lift=0.1, daily=8000)
    assert needed["days"] == np.ceil(needed["units"] / 8000)
    assert planned(mean=0.02, units=needed["units"])["lift"] == pytest.approx(0.1, rel=1e-4)
    assert planned(mean=0.02, daily=needed["units"] / 7, days=7)["lift"] == pytest.approx(
        0.1, rel=1e-4
    )


def test_no_arm_is_planned_too_small_to_test():
    assert planned(mean=1, sd=0.1, lift="100%", shares="A=3,B=1")["units"] == 120


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--mean 0.1", "Give either --lift"),
        ("--mean 0.1 --lift 0.1 --units 100", "Give either --lift"),
        ("--mean 25 --lift 0.1", "give --sd"),
        ("--mean 0.1 --lift 0.1 --shares A", "two arms"),
        ("--lift 0.1", "'mean' is required"),
    ],
)
def test_a_bad_plan_gets_a_message(cli, flags, message):
    ran = cli("plan", *flags.split())
    assert ran.code == 2
    assert message in ran.err


def test_assignment_is_the_documented_hash():
    split = rp.Assignment(salt="spring", shares={"A": 90, "B": 10})
    for user in range(200):
        place = int(hashlib.sha256(f"spring:{user}".encode()).hexdigest()[:16], 16) / 2**64
        assert split.arm(user) == split.arm(str(user)) == ("A" if place < 0.9 else "B")
    assert split.arms([7.0, None]).to_list() == [split.arm(7), None]


def test_salts_are_independent_and_shares_hold():
    first, second = (rp.Assignment(salt=s, shares="A=3,B=1").arms(range(8000)) for s in "xy")
    counts = stats.contingency.crosstab(first, second).count.ravel()
    assert stats.chisquare(counts, np.array([9, 3, 3, 1]) * 500).pvalue > 0.01
