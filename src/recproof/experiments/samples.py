"""One metric's values in one arm, and their summary.

A long table is read where it lies, a block at a time. Splitting it by arm would take longer than
all the rest.
"""

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from recproof.arrays import Array, Floats
from recproof.experiments.typical import ValueCounts, typical_of_many
from recproof.statistics.clustered import Estimate, Moments
from recproof.threads import in_parallel, kernel

ABSENT = np.uint32(2**32 - 1)
_SHORT = 50_000


class Block(NamedTuple):
    """Some units of any arm.

    Attributes:
        arms: The code of each one's arm, or `ABSENT` for one that has yet to enter.
        values: Each one's value, or NaN for none; then, for a ratio, its denominator.
        covariates: What CUPED may adjust for.
    """

    arms: Array
    values: Sequence[Array]
    covariates: Sequence[Array] = ()

    def parts(self) -> Iterator["Block"]:
        """In pieces that fit in cache, without the covariates."""
        for start in range(0, len(self.arms), _SHORT):
            rows = slice(start, start + _SHORT)
            yield Block(self.arms[rows], [column[rows] for column in self.values])


Blocks = Callable[[], Iterable[Block]]


class Sample:
    """The units of one arm that have a value. It has to be `counted` for an exact mode.

    Attributes:
        informative: How many have a value of their own: 0 clicks over 0 views is none.
    """

    def __init__(self, blocks: Blocks, arm: int, counted: bool = False) -> None:
        self._blocks, self._arm, self._counts = blocks, arm, ValueCounts() if counted else None
        self._moments, self.informative = Moments(0, np.zeros(2), np.zeros((2, 2))), 0
        for _, each, moments in self._scanned():
            self._moments += moments
            self.informative += len(each)
            if self._counts:
                self._counts.add(each)

    def __len__(self) -> int:
        return self._moments.count

    @cached_property
    def level(self) -> Estimate:
        """The ratio of the means. A plain mean is a ratio whose denominators are 1."""
        return self._moments.estimate(lambda means: means[0] / means[1])

    @property
    def totals(self) -> Floats:
        """The sums of the values and of the denominators."""
        return self._moments.means * len(self)

    @property
    def squares(self) -> float:
        """The sum of the values' squared gaps from their mean."""
        return float(self._moments.products[0, 0])

    @property
    def fault(self) -> str | None:
        """Why it can't be compared."""
        if not len(self):
            return "no unit has a value"
        if math.isnan(self.level.value):
            return "the denominator is 0"
        return "only one unit has a value" if self.informative < 2 else None

    def pairs(self) -> Floats:
        """Two rows: the values, and their denominators."""
        return np.concatenate([pairs.copy() for pairs, _, _ in self._scanned()], axis=1)

    def each(self) -> Floats:
        """Every informative unit's own value or ratio."""
        values, start = np.empty(self.informative), 0
        for _, each, _ in self._scanned():
            values[start : start + len(each)] = each
            start += len(each)
        return values

    def powers(self, level: float) -> Floats:
        """The sums of the squares and of the cubes of the units' gaps from a level."""
        sums = np.zeros(2)
        for block in self._blocks():
            _add_powers(*_operands(block), self._arm, level, sums)
        return sums

    def median_and_mode(self) -> tuple[float | None, float | None]:
        """The mode is the smallest of the commonest values, and None if no value repeats."""
        if not self.informative:
            return None, None
        return (self._counts and self._counts.typical()) or typical_of_many(self.each())

    def _scanned(self) -> Iterator[tuple[Floats, Floats, Moments]]:
        """Each block's pairs, own values and moments. The arrays last until the next block."""
        room = np.empty((3, 0))
        for block in self._blocks():
            room = room if room.shape[1] >= len(block.arms) else np.ones((3, len(block.arms)))
            means, products = np.zeros(2), np.zeros((2, 2))
            count, informative = _scan(*_operands(block), self._arm, room, means, products)
            each = room[2 if len(block.values) == 2 else 0, :informative]
            yield room[:2, :count], each, Moments(count, means, products)


def with_cuped(blocks: Blocks) -> Blocks:
    """Take out what the covariates predict (Deng et al., 2013), by one slope for all the arms."""

    def moments(block: Block) -> Moments:
        known = ~np.isnan(block.values[0]) & (block.arms != ABSENT)
        columns = [*block.values, np.ones(len(block.arms))][:2] + list(block.covariates)
        return Moments.of(columns if known.all() else [column[known] for column in columns])

    pooled = reduce(operator.add, in_parallel(moments, blocks()))
    if not pooled.means[1]:
        return blocks
    linear = pooled.products[2:, :2] @ [1, -pooled.means[0] / pooled.means[1]]
    slopes = np.linalg.lstsq(pooled.products[2:, 2:], linear)[0]

    def adjusted() -> Iterator[Block]:
        for arms, (tops, *bottoms), covariates in blocks():
            terms = zip(covariates, pooled.means[2:], slopes, strict=True)
            predicted = sum((cells - mean) * slope for cells, mean, slope in terms)
            yield Block(arms, [tops - predicted, *bottoms])

    return adjusted


def _operands(block: Block) -> tuple[Array, Array, Array]:
    """Arms, values and denominators (none for a mean), in few compiled signatures. Integers
    stay as they are only where converting them would take longer than the scan."""
    tops, *bottoms = (c if len(c) > _SHORT else np.asarray(c, np.float64) for c in block.values)
    views = [column.view() for column in (block.arms, tops, *(bottoms or [tops[:0]]))]
    for view in views:
        view.flags.writeable = False
    return views[0], views[1], views[2]


@kernel
def _scan(
    arms: Array, tops: Array, bottoms: Array, arm: int, room: Array, means: Array, products: Array
) -> tuple[int, int]:
    """Packs an arm's values, denominators and ratios into the rows of `room`, which starts as
    ones, and sums their moments. Returns how many units, and informative ones, there were."""
    ups, downs, ratios, count = room[0], room[1], room[2], np.uint64(0)
    for row in range(len(arms)):
        ups[count] = tops[row]
        if len(bottoms):
            downs[count] = bottoms[row]
        count += np.uint64((arms[row] == arm) & (tops[row] == tops[row]))
    top = bottom = top_squares = cross = bottom_squares = 0.0
    for row in range(count):
        top, bottom = top + ups[row], bottom + downs[row]
    top, bottom = top / max(float(count), 1.0), bottom / max(float(count), 1.0)
    for row in range(count):
        up, down = ups[row] - top, downs[row] - bottom
        top_squares += up * up
        cross += up * down
        bottom_squares += down * down
    means[0], means[1], products[0, 0], products[1, 1] = top, bottom, top_squares, bottom_squares
    products[0, 1] = products[1, 0] = cross
    informative = count
    if len(bottoms):
        informative = np.uint64(0)
        for row in range(count):
            ratios[informative] = ups[row] / downs[row]
            informative += np.uint64(downs[row] != 0)
    return int(count), int(informative)


@kernel
def _add_powers(
    arms: Array, tops: Array, bottoms: Array, arm: int, level: float, sums: Array
) -> None:
    squares = cubes = 0.0
    for row in range(len(arms)):
        gap = tops[row] - level * (bottoms[row] if len(bottoms) else 1.0)
        gap = gap if (arms[row] == arm) & (gap == gap) else 0.0
        squares += gap * gap
        cubes += gap * gap * gap
    sums[0] += squares
    sums[1] += cubes
