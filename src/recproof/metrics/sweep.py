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
        cells: For each pair, twice its band plus its label.
    """

    roc_area: float
    average_precision: float
    positives: Ints
    negatives: Floats
    cells: Array

    @classmethod
    def of(cls, scores: Floats, labels: Bools, miss_weight: float) -> Self:
        def in_order(label: bool) -> Floats:
            side = np.empty(np.count_nonzero(labels == label) + 1)
            _gather(scores, labels, label, side)
            side[:-1].sort()
            return side[:-1]

        sides = in_parallel(in_order, [True, False])
        if not all(map(len, sides)):
            raise Undefined("it needs pairs of both labels")
        picks = (
            side[np.linspace(0, len(side) - 1, _BANDS // 2).round().astype(int)] for side in sides
        )
        edges = np.unique(np.concatenate([*picks]))
        positives, negatives = (
            np.diff(np.searchsorted(side, edges), append=len(side)) for side in sides
        )
        padded = np.append(edges, np.full(_BANDS - len(edges), np.nan))
        cells = np.empty(len(scores), np.uint16)

        def place(start: int, stop: int) -> None:
            _place(scores[start:stop], labels[start:stop], padded, cells[start:stop])

        jobs: list[Callable[[], Any]] = [
            lambda: _areas(sides[0], sides[1], miss_weight),
            lambda: in_blocks(place, len(scores)),
        ]
        (roc_area, precision), _ = in_parallel(lambda job: job(), jobs)
        return cls(roc_area, precision, positives, negatives * miss_weight, cells)

    @property
    def flagged(self) -> tuple[Ints, Floats]:
        """The true and the false positives with the threshold at each band."""
        return np.cumsum(self.positives[::-1])[::-1], np.cumsum(self.negatives[::-1])[::-1]


@kernel
def _gather(scores: Array, labels: Array, wanted: bool, side: Array) -> None:
    """Always write, and step only on a match: a branch here would be a coin toss."""
    count = np.uint64(0)
    for pair in range(len(scores)):
        side[count] = scores[pair]
        count += np.uint64(labels[pair] == wanted)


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
            bands[pair] = 2 * bands[pair] + labels[first + pair]
