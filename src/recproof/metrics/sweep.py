"""Moving a threshold down through scored labels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from recproof.arrays import Array, Bools, Floats, Ints
from recproof.errors import Undefined
from recproof.threads import in_blocks, in_parallel, kernel

_LEVELS = 8
_BANDS = 2**_LEVELS


@dataclass(frozen=True, eq=False)
class Sweep:
    """The exact areas, with the scores in a few hundred bands for the curves and intervals.

    Attributes:
        positives: How many of each band's pairs are labelled 1, lowest band first.
        negatives: How many are labelled 0, each taken `miss_weight` times.
        cells: For each pair, its band, plus the most bands there can be if it is labelled 1.
    """

    roc_area: float
    average_precision: float
    positives: Ints
    negatives: Floats
    cells: Array

    @classmethod
    def of(cls, scores: Floats, labels: Bools, miss_weight: float) -> Self:
        sides = _sorted_sides(scores, labels)
        if not all(map(len, sides)):
            raise Undefined("it needs pairs of both labels")
        picks = (
            side[np.linspace(0, len(side) - 1, _BANDS // 2).round().astype(int)] for side in sides
        )
        edges = np.unique(np.concatenate([*picks]))
        positives, negatives = (
            np.diff(np.searchsorted(side, edges), append=len(side)) for side in sides
        )
        jobs: list[Callable[[], Any]] = [
            lambda: _areas(*sides, miss_weight),
            lambda: _cells(scores, labels, edges),
        ]
        (roc_area, precision), cells = in_parallel(lambda job: job(), jobs)
        return cls(roc_area, precision, positives, negatives * miss_weight, cells)

    def by_cell(self, negative: Floats, positive: Floats) -> Floats:
        """A value for each band and label, laid out for `cells` to index."""
        return np.concatenate([negative, np.zeros(_BANDS - len(negative)), positive])

    @property
    def flagged(self) -> tuple[Ints, Floats]:
        """The true and the false positives with the threshold at each band."""
        return np.cumsum(self.positives[::-1])[::-1], np.cumsum(self.negatives[::-1])[::-1]


def _sorted_sides(scores: Floats, labels: Bools) -> tuple[Floats, Floats]:
    """The scores labelled 1, and those labelled 0. Rough bands are sorted apart, on every core."""
    rough = _cells(scores, labels, np.sort(scores[:: len(scores) // _BANDS + 1]))
    starts, ordered = np.zeros(2 * _BANDS + 2, np.int64), np.empty(len(scores))
    _scatter(scores, rough, starts, ordered)
    in_parallel(np.ndarray.sort, np.split(ordered, starts[1:-2]))
    return ordered[starts[_BANDS] :], ordered[: starts[_BANDS]]


def _cells(scores: Floats, labels: Bools, edges: Floats) -> Array:
    padded = np.append(edges, np.full(_BANDS - len(edges), np.nan))
    cells = np.empty(len(scores), np.uint16)
    in_blocks(lambda a, b: _place(scores[a:b], labels[a:b], padded, cells[a:b]), len(scores))
    return cells


@kernel
def _scatter(scores: Array, cells: Array, starts: Array, ordered: Array) -> None:
    """A counting sort. Counts sit two places up, so that the cursors end as the cells' starts."""
    for cell in cells:
        starts[cell + np.uint64(2)] += 1
    for cell in range(2, len(starts)):
        starts[cell] += starts[cell - 1]
    for pair in range(len(scores)):
        cursor = cells[pair] + np.uint64(1)
        ordered[np.uint64(starts[cursor])] = scores[pair]
        starts[cursor] += 1


@kernel
def _areas(positives: Array, negatives: Array, miss_weight: float) -> tuple[float, float]:
    """From both sides' sorted scores, one run of tied positives at a time."""
    wins, precisions, below, start = 0.0, 0.0, 0, 0
    while start < len(positives):
        score, stop = positives[start], start + 1
        while stop < len(positives) and positives[stop] == score:
            stop += 1
        while below < len(negatives) and negatives[below] < score:
            below += 1
        level = below
        while level < len(negatives) and negatives[level] == score:
            level += 1
        true, false = len(positives) - start, (len(negatives) - below) * miss_weight
        wins += (stop - start) * (below + level) / 2
        precisions += (stop - start) * (true / (true + false))
        start, below = stop, level
    return wins / len(positives) / len(negatives), precisions / len(positives)


@kernel
def _place(scores: Array, labels: Array, edges: Array, cells: Array) -> None:
    """A binary search, one level at a time over a few pairs, so that none waits for another."""
    for first in range(0, len(scores), 512):
        some, bands = scores[first : first + 512], cells[first : first + 512]
        for pair in range(len(some)):
            bands[pair] = 0
        for level in range(_LEVELS):
            step = np.uint64(_BANDS >> (level + 1))
            for pair in range(len(some)):
                bands[pair] += step * np.uint64(edges[np.uint64(bands[pair]) + step] <= some[pair])
        for pair in range(len(some)):
            bands[pair] += _BANDS * labels[first + pair]
