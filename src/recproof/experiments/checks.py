"""Whether an experiment can be trusted. A failed check withholds the verdict."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from scipy.special import chdtrc, fdtrc

from recproof.data.calendar import DAY, midnight_following
from recproof.display import counted, percent
from recproof.experiments.period import Period
from recproof.experiments.samples import Block, Sample
from recproof.finding import Finding
from recproof.threads import in_parallel

ALARM = 0.001
_MOST_IN_TWO_ARMS = 0.05


def sample_ratio(counts: Mapping[str, int], shares: Mapping[str, float]) -> dict[str, Any]:
    """Pearson's chi-square of the arms' sizes against the plan."""
    total = sum(counts.values())
    statistic = sum((counts[arm] - total * s) ** 2 / (total * s) for arm, s in shares.items())
    arms = [
        {"variant": arm, "units": count, "share": count / total, "planned": shares[arm]}
        for arm, count in counts.items()
    ]
    p_value = float(chdtrc(len(shares) - 1, statistic))
    return {"arms": arms, "chi_square": statistic, "p_value": p_value}


def check_ratio(ratio: Mapping[str, Any]) -> Finding:
    arms = ", ".join(
        f"{arm['variant']} {percent(arm['share'])} (planned {percent(arm['planned'])})"
        for arm in ratio["arms"]
    )
    p_value = ratio["p_value"]
    evidence = f"{arms}; chi-square {ratio['chi_square']:.4g}, p = {p_value:.3g}."
    if p_value >= ALARM:
        return Finding(
            "sample-ratio", "pass", f"The split is as planned: {evidence}", p_value, ALARM
        )
    return Finding(
        "sample-ratio",
        "fail",
        f"The split is not as planned: {evidence}",
        p_value,
        ALARM,
        remedy="Find where units were lost. If the split was meant to be uneven, give --shares; "
        "if those who did nothing are absent, give --assignments.",
    )


def check_two_arms(count: int, kept: int) -> Iterator[Finding]:
    if count:
        share = count / (count + kept)
        yield Finding(
            "two-arms",
            "fail" if share > _MOST_IN_TWO_ARMS else "warn",
            f"{counted(count, 'unit')} ({percent(share)}) had more than one arm, and "
            f"{'was' if count == 1 else 'were'} left out.",
            share,
            _MOST_IN_TWO_ARMS,
            remedy="Check that --unit is what was randomised, or give --assignments.",
        )


def check_missing(
    metric: str, lost: Mapping[str, int], counts: Mapping[str, int]
) -> Iterator[Finding]:
    """Units with no value are harmless only if the arm had no part in that."""
    table = np.array([[lost[arm], count - lost[arm]] for arm, count in counts.items() if count])
    if len(table) < 2 or not table.sum(axis=0).all():
        return
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    p_value = float(chdtrc(len(table) - 1, ((table - expected) ** 2 / expected).sum()))
    if p_value < ALARM:
        shares = ", ".join(f"{arm} {percent(lost[arm] / n)}" for arm, n in counts.items() if n)
        yield Finding(
            "missing-values",
            "fail",
            f"{metric} is missing more often in some arms than in others: {shares}. "
            "The units that remain are not comparable.",
            p_value,
            ALARM,
            remedy="If a blank means none, write 0 in its place.",
        )


def check_covariate(
    name: str, arms: pl.Series, codes: Iterable[int], cells: pl.Series
) -> Iterator[Finding]:
    """By one-way ANOVA. Adjusting for what an arm changed would take out its effect too."""
    block = Block(arms.to_physical().to_numpy(), [cells.to_numpy()])
    samples = [one for one in in_parallel(partial(Sample, block.parts), codes) if len(one)]
    counts, means = np.array([(len(one), one.level.value) for one in samples]).T
    freedom = len(samples) - 1, counts.sum() - len(samples)
    between = counts @ (means - np.average(means, weights=counts)) ** 2 / max(freedom[0], 1)
    within = sum(one.squares for one in samples) / max(freedom[1], 1)
    p_value = float(fdtrc(*freedom, between / within)) if within else 1
    if p_value < ALARM:
        message = f"{name} differs between the arms (p = {p_value:.3g}), so the test has moved it."
        remedy = "Give --cuped only columns that were measured before the test."
        yield Finding("covariates", "fail", message, p_value, ALARM, remedy=remedy)


def check_end(end: str | None, period: Period | None) -> Iterator[Finding]:
    """A day's grace, since an end may be given as the day after the last."""
    if end and period and period.stop + DAY < midnight_following(end, None):
        yield Finding(
            "declared-end",
            "fail",
            f"The test is to end on {end}, and its rows stop on {period.stop - DAY:%Y-%m-%d}. "
            "Judging it early would overstate the evidence.",
            remedy="Wait for the end, or leave out --end for intervals that are safe to watch.",
        )
