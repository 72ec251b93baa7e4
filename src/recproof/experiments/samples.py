"""One metric's values in one arm, and their summary.

A long table is never copied or split by arm, which would take longer than all the rest. It is
summarised where it lies, in one pass.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from recproof.arrays import Array, Floats
from recproof.statistics.clustered import Estimate, Moments
from recproof.threads import kernel

LONG = 100_000
_GLANCE = 4096
_GUESSES = 4


class Stretch(NamedTuple):
    """Some units of any arm: their arms' codes, and their values, then any denominators."""

    arms: Array
    values: Sequence[Array]

    def of(self, arm: int) -> list[Array]:
        members = (self.arms == arm) & ~np.isnan(self.values[0])
        return [column[members] for column in self.values]


class _Summary(NamedTuple):
    moments: Moments
    informative: int
    typical: tuple[float, float] | None = None


class Sample:
    """The units of one arm that have a value."""

    def __init__(self, stretches: Sequence[Stretch], arm: int) -> None:
        self._stretches, self._arm = stretches, arm
        arms, values = stretches[0]
        glance = Stretch(arms[:_GLANCE], [column[:_GLANCE] for column in values]).of(arm)
        if sum(len(stretch.arms) for stretch in stretches) > LONG and len(_each(glance)):
            self._summary = _in_one_pass(stretches, arm, glance)
        else:
            self._summary = _Summary(Moments.of(self.values), len(self.each))

    def __len__(self) -> int:
        return self._summary.moments.count

    @cached_property
    def values(self) -> list[Floats]:
        parts = zip(*(stretch.of(self._arm) for stretch in self._stretches), strict=True)
        return [np.concatenate(part, dtype=np.float64) for part in parts]

    @cached_property
    def level(self) -> Estimate:
        if not len(self):
            return Estimate(math.nan, math.nan, math.nan)
        return self._summary.moments.estimate(lambda m: m[0] / m[1] if len(m) == 2 else m[0])

    @property
    def each(self) -> Floats:
        """Each unit's own value or ratio."""
        return _each(self.values)

    @property
    def informative(self) -> int:
        """How many units have a value of their own: 0 clicks over 0 views is none."""
        return self._summary.informative

    @property
    def fault(self) -> str | None:
        """Why it can't be compared."""
        if not len(self):
            return "no unit has a value"
        if math.isnan(self.level.value):
            return "the denominator is 0"
        return "only one unit has a value" if self.informative < 2 else None

    def median_and_mode(self) -> tuple[float | None, float | None]:
        """The mode is the smallest of the commonest values, and None if no value repeats."""
        if self._summary.typical or not self.informative:
            return self._summary.typical or (None, None)
        distinct, counts = np.unique(self.each, return_counts=True)
        halves = (self.informative + 1) // 2, self.informative // 2 + 1
        mode = float(distinct[counts.argmax()]) if counts.max() > 1 else None
        return float(distinct[np.searchsorted(counts.cumsum(), halves)].mean()), mode


def _each(values: Sequence[Array]) -> Floats:
    if len(values) == 1:
        return values[0]
    counted = values[1] != 0
    return np.asarray(values[0][counted] / values[1][counted])


def _in_one_pass(stretches: Sequence[Stretch], arm: int, glance: list[Array]) -> _Summary:
    """Most metrics pile up on a few values. A glance guesses the median and the mode, and
    counting proves them. Sums are taken around values from the glance, to keep their digits."""
    distinct, seen = np.unique(_each(glance), return_counts=True)
    guesses = np.sort(distinct[np.argsort(-seen)[:_GUESSES]]).astype(np.float64)
    median = float(np.quantile(_each(glance), 0.5, method="lower"))
    centre = np.ones(2)
    centre[: len(glance)] = [np.quantile(column, 0.5, method="lower") for column in glance]
    sums, counts = np.zeros(8), np.zeros(len(guesses))
    for arms, values in stretches:
        tops, *bottoms = (_read_only(np.asarray(column, np.float64)) for column in values)
        ratio = bottoms[0] if bottoms else tops[:0]
        _scan(_read_only(arms), arm, tops, ratio, centre, median, guesses, sums, counts)
    count, informative, below = sums[:3]
    shift, size = sums[3:5] / count, len(glance)
    products = sums[[[5, 6], [6, 7]]] - count * np.outer(shift, shift)
    moments = Moments(int(count), (centre + shift)[:size], products[:size, :size])
    proved = counts.max() > informative - counts.sum()
    proved &= below < informative / 2 < below + counts[guesses == median].sum()
    typical = (median, float(guesses[counts.argmax()])) if proved else None
    return _Summary(moments, int(informative), typical)


def _read_only(values: Array) -> Array:
    """One compiled signature, wherever the values came from."""
    view = values.view()
    view.flags.writeable = False
    return view


@kernel
def _scan(
    arms: Array,
    arm: int,
    tops: Array,
    bottoms: Array,
    centre: Array,
    median: float,
    guesses: Array,
    sums: Array,
    counts: Array,
) -> None:
    """Adds to the counts of units, informative ones and those below the median, the two centred
    sums, their three products, and the count of each guess."""
    own, is_ratio = np.empty(_GLANCE), len(bottoms) > 0
    top_centre, bottom_centre = centre[0], centre[1]
    for start in range(0, len(tops), _GLANCE):
        size = min(_GLANCE, len(tops) - start)
        count = informative = below = 0
        top = bottom = top_squares = products = bottom_squares = 0.0
        for place in range(size):
            row = np.uint64(start + place)
            value, weight = tops[row], bottoms[row] if is_ratio else 1.0
            member = (arms[row] == arm) & (value == value)
            each = value / weight if is_ratio else value
            each = each if member & (weight != 0) else np.nan
            own[place] = each
            up = value - top_centre if member else 0.0
            down = weight - bottom_centre if member else 0.0
            count += member
            informative += each == each
            below += each < median
            top += up
            bottom += down
            top_squares += up * up
            products += up * down
            bottom_squares += down * down
        added = (count + 0.0, informative + 0.0, below + 0.0, top, bottom)
        for place, more in enumerate((*added, top_squares, products, bottom_squares)):
            sums[place] += more
        for guess in range(len(guesses)):
            count, wanted = 0, guesses[guess]
            for place in range(size):
                count += own[place] == wanted
            counts[guess] += count
