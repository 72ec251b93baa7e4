"""The ways in which a metric's per-user sums become its figure. The last sum is the weight."""

from typing import Any

import numpy as np

from recproof.arrays import Array
from recproof.statistics.clustered import Formula


def _correlation(sums: Array) -> Any:
    x, y, xx, yy, xy = sums[:5] / sums[5]
    spread = (xx - x * x) * (yy - y * y)
    # A constant leaves a variance of rounding error, not of 0.
    constant = np.any(
        [
            np.real(square - mean**2) <= 1e-12 * np.real(square)
            for mean, square in ((x, xx), (y, yy))
        ],
        axis=0,
    )
    return np.where(constant, np.nan, (xy - x * y) / np.sqrt(spread))


def _extremes(sums: Array) -> tuple[Any, Any]:
    """The lowest and highest rate, from each group's numerator and then each one's denominator."""
    groups = len(sums) // 2
    values = np.real(sums).reshape(len(sums), -1)[:, 0]
    present = np.flatnonzero(values[groups:-1] > 0)
    if len(present) < 2:
        return sums[0] * np.nan, sums[0] * np.nan
    # Rounded, so that equal rates keep their order however the sums were added up.
    rates = np.round(values[present] / values[groups + present], 12)
    lowest, *_, highest = present[np.argsort(rates, kind="stable")]
    return sums[lowest] / sums[groups + lowest], sums[highest] / sums[groups + highest]


FORMS: dict[str, Formula] = {
    "mean": lambda sums: sums[0] / sums[1],
    "root": lambda sums: np.sqrt(sums[0] / sums[1]),
    "correlation": _correlation,
    "gap": lambda sums: -np.subtract(*_extremes(sums)),
    "ratio": lambda sums: np.divide(*_extremes(sums)),
}


def contrasts(form: str | None, terms: int) -> int:
    """How many pairs of groups a figure was picked from. Its interval has to hold for them all."""
    groups = terms // 2
    return max(1, groups * (groups - 1) // 2) if form in ("gap", "ratio") else 1
