"""One metric, compared between independent arms."""

import math
from collections.abc import Sequence
from dataclasses import astuple, replace
from typing import Any

import numpy as np
from scipy.special import fdtrc, stdtrit

from recproof.experiments.permutation import Permuted
from recproof.experiments.samples import Sample
from recproof.statistics.clustered import CONFIDENCE, Estimate, fieller
from recproof.statistics.sequential import always_valid, single_look_level
from recproof.threads import in_parallel

Row = dict[str, Any]
SMALL_ARM = 30
# At this skewness of the difference, one tail of Welch's test holds 3.3% in place of 2.5%.
MOST_SKEW = 0.1
_FIGURES = ("difference", "low", "high", "error", "p_value", "lift", "lift_low", "lift_high")


def contrast(variant: Sample, control: Sample, test: str, clock: float | None) -> Row:
    """The difference and the lift. With a `clock`, intervals and p-values are always valid."""
    ours, theirs = variant.level, control.level
    difference = welch(ours, theirs)
    row: Row = dict.fromkeys([*_FIGURES, "test", "reason"]) | {"difference": difference.value}
    row["lift"] = difference.value / abs(theirs.value) if theirs.value else None
    if reason := variant.fault or control.fault:
        return row | {"reason": reason}
    if not difference.error:
        return row | {"reason": "every unit in each arm has the same value"}
    level = single_look_level(1 - CONFIDENCE, clock) if clock else 1 - CONFIDENCE
    if test == "auto":
        test = "permutation" if _needs_resampling(variant, control) else "welch"
    if test == "permutation":
        tops, bottoms = np.concatenate([variant.pairs(), control.pairs()], axis=1)
        permuted = Permuted.of(tops, bottoms, len(variant))
        p_value = permuted.p_value(difference.value / difference.error)
        least, most = permuted.limits(level)
    else:
        p_value, most = difference.p_value(), -float(stdtrit(difference.freedom, level / 2))
        least = -most
    if test == "mann-whitney":
        from scipy.stats import mannwhitneyu

        # SciPy ranks values that are in order twice as fast.
        ordered = in_parallel(lambda one: np.sort(one.each()), (variant, control))
        wins, p_value = map(float, mannwhitneyu(*ordered))
        row["superiority"] = wins / variant.informative / control.informative
    size = replace(theirs, value=abs(theirs.value))
    covariance = -math.copysign(theirs.error**2, theirs.value)
    return row | {
        "low": difference.value - most * difference.error,
        "high": difference.value - least * difference.error,
        "error": difference.error,
        "p_value": always_valid(p_value, clock) if clock else p_value,
        "lift_low": fieller(difference, size, covariance, most),
        "lift_high": fieller(difference, size, covariance, least),
        "test": test,
    }


def welch(ours: Estimate, theirs: Estimate) -> Estimate:
    """The difference of independent estimates, with Satterthwaite's degrees of freedom."""
    error = math.hypot(ours.error, theirs.error)
    if not error > 0:
        return Estimate(ours.value - theirs.value, error, math.nan)
    freedom = 1 / sum((one.error / error) ** 4 / one.freedom for one in (ours, theirs))
    return Estimate(ours.value - theirs.value, error, freedom)


def omnibus(samples: Sequence[Sample], tests: set[str], clock: float | None) -> Row:
    """Whether any arms differ: Welch's ANOVA (1951), or Kruskal-Wallis for ranks."""
    row = {"test": "welch-anova", "statistic": None, "p_value": None, "reason": None}
    if any(one.fault or not one.level.error for one in samples):
        return row | {"reason": "an arm has no spread"}
    if "permutation" in tests:
        return row | {"reason": "the arms are too small or too skewed for it"}
    if "mann-whitney" in tests:
        from scipy.stats import kruskal

        row["test"] = "kruskal-wallis"
        statistic, p_value = map(float, kruskal(*(one.each() for one in samples)))
    else:
        values, errors, freedom = np.array([astuple(one.level) for one in samples]).T
        weights, arms = errors**-2, len(samples)
        between = weights @ (values - np.average(values, weights=weights)) ** 2 / (arms - 1)
        doubt = ((1 - weights / weights.sum()) ** 2 / freedom).sum() / (arms**2 - 1)
        statistic = float(between / (1 + 2 * (arms - 2) * doubt))
        p_value = float(fdtrc(arms - 1, 1 / (3 * doubt), statistic))
    p_value = always_valid(p_value, clock) if clock else p_value
    return row | {"statistic": statistic, "p_value": p_value}


def _needs_resampling(variant: Sample, control: Sample) -> bool:
    if min(variant.informative, control.informative) < SMALL_ARM:
        return True
    count = len(variant) + len(control)
    imbalance = abs(len(variant) - len(control)) / math.sqrt(len(variant) * len(control) * count)
    if imbalance * math.sqrt(count) <= MOST_SKEW:  # no values have a skewness above that root
        return False
    level = np.divide(*variant.totals + control.totals)
    powers = in_parallel(lambda one: one.powers(level), (variant, control))
    squares, cubes = np.sum(powers, axis=0) / count
    return bool(imbalance * abs(cubes) > MOST_SKEW * squares**1.5)
