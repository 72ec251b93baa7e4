"""Estimates from per-user sums.

Every figure is a smooth function of the means of a few per-user sums, such as hits over
user-days. Its variance follows from their covariance by the delta method (Deng, Knoblich and
Lu, 2018). A user counts once however many rows they gave, and comparisons are paired.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import stdtr, stdtrit

from recproof.arrays import Array, Floats

CONFIDENCE = 0.95
Formula = Callable[[Array], Any]
_BLOCK = 32_768
_STEP = 1e-30
# A variance this small beside its own terms is rounding error.
_NOISE = 1e-13


@dataclass(frozen=True)
class Estimate:
    """A value, its standard error, and the degrees of freedom behind that error."""

    value: float
    error: float
    freedom: float

    def interval(self, confidence: float = CONFIDENCE) -> tuple[float, float]:
        margin = self.error * float(stdtrit(self.freedom, (1 + confidence) / 2))
        return self.value - margin, self.value + margin

    def p_value(self, null: float = 0.0) -> float:
        """Two-sided, for the hypothesis that the true value is `null`."""
        if self.error == 0:
            return float(self.value == null)
        return float(2 * stdtr(self.freedom, -abs(self.value - null) / self.error))


@dataclass(frozen=True, eq=False)
class Moments:
    """The count, means and centred cross-products of some columns with one row per user.

    Moments of disjoint sets of users add.
    """

    count: int
    means: Floats
    products: Floats

    @classmethod
    def of(cls, columns: Sequence[Array]) -> Self:
        count = len(columns[0])
        means = np.array([column.sum(dtype=np.float64) / max(count, 1) for column in columns])
        products = np.zeros((len(columns), len(columns)))
        block = np.empty((len(columns), min(count, _BLOCK)))
        for start in range(0, count, _BLOCK):
            centred = block[:, : count - start]
            for row, column, mean in zip(centred, columns, means, strict=True):
                np.subtract(column[start : start + _BLOCK], mean, out=row)
            products += np.einsum("iu,ju->ij", centred, centred)
        return cls(count, means, products)

    def __add__(self, other: "Moments") -> "Moments":
        count = self.count + other.count
        shift, share = other.means - self.means, other.count / max(count, 1)
        between = np.outer(shift, shift) * self.count * share
        return Moments(count, self.means + shift * share, self.products + other.products + between)

    def estimate(self, formula: Formula) -> Estimate:
        """`formula` of the means. It must accept complex numbers, which give its gradient exactly.

        What can't be worked out, such as the error from one user, is NaN.
        """
        size = len(self.means)
        with np.errstate(all="ignore"):
            value = float(formula(self.means))
            gradient = np.imag(formula(self.means[:, None] + 1j * _STEP * np.eye(size))) / _STEP
            spread = float(gradient @ self.products @ gradient)
            scale = float(
                gradient**2 @ (np.diag(self.products) + _NOISE * self.count * self.means**2)
            )
        if not math.isfinite(value):
            return Estimate(math.nan, math.nan, math.nan)
        if self.count < 2:
            return Estimate(value, math.nan, math.nan)
        spread = 0.0 if spread <= _NOISE * scale else spread
        return Estimate(value, math.sqrt(spread / (self.count * (self.count - 1))), self.count - 1)


def fieller(top: Estimate, bottom: Estimate, covariance: float, t: float) -> float | None:
    """The ratio at which `top - ratio * bottom` is `t` standard errors above 0 (Fieller, 1954).

    `None` unless `bottom`, which must not be negative, is that far from 0 itself.
    """
    room = bottom.value**2 - (t * bottom.error) ** 2
    if not room > 0:
        return None
    middle = top.value * bottom.value - t**2 * covariance
    reach = math.sqrt(max(middle**2 - room * (top.value**2 - (t * top.error) ** 2), 0))
    return (middle - math.copysign(reach, t)) / room
