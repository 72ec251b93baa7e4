"""The median and the mode of millions of values, without sorting them."""

from typing import cast

import numpy as np
import polars as pl

from recproof.arrays import Array, Floats
from recproof.data.codes import GOLDEN
from recproof.threads import kernel

Typical = tuple[float, float | None]
_BITS = 17
MOST_DISTINCT = 1 << (_BITS - 1)
_LEAST_SHARE = 0.01
_GLANCE = 4096


class ValueCounts:
    """Counts values as they come, until there are more than `MOST_DISTINCT` different ones."""

    def __init__(self) -> None:
        self._values, self._counts = np.full(1 << _BITS, np.nan), np.zeros(1 << _BITS, np.int32)
        self._distinct = 0

    def add(self, values: Floats) -> None:
        """They hold no NaN, which marks an empty slot."""
        if self._distinct <= MOST_DISTINCT:
            bits = values.view(np.uint64)
            self._distinct = _count(values, bits, self._values, self._counts, self._distinct)

    def typical(self) -> Typical | None:
        """None if the values were too many to count."""
        if self._distinct > MOST_DISTINCT:
            return None
        used = np.flatnonzero(self._counts != 0)
        used = used[np.argsort(self._values[used])]
        values, counts = self._values[used] + 0.0, self._counts[used]
        halves = [(counts.sum() + 1) // 2, counts.sum() // 2 + 1]
        median = float(values[np.searchsorted(counts.cumsum(), halves)].mean())
        return median, float(values[counts.argmax()]) if counts.max() > 1 else None


def typical_of_many(values: Floats) -> Typical:
    """Among this many different values, a mode counts only if 1% hold it. A glance finds those."""
    glance = values[np.random.default_rng(0).integers(len(values), size=_GLANCE)]
    guesses, seen = np.unique(glance, return_counts=True)
    guesses = guesses[seen >= max(seen.max(), _LEAST_SHARE * _GLANCE) / 3]
    counts = np.array([np.count_nonzero(values == guess) for guess in guesses], np.int64)
    common = counts.max(initial=0) >= _LEAST_SHARE * len(values)
    return cast(float, pl.Series(values).median()), float(
        guesses[counts.argmax()]
    ) if common else None


@kernel
def _count(new: Array, bits: Array, values: Array, counts: Array, distinct: int) -> int:
    """Open addressing. Returns how many values are held now, and stops if they are too many."""
    one, shift, mask = np.uint64(1), np.uint64(64 - _BITS), np.uint64(len(values) - 1)
    for row in range(len(new)):
        slot = ((bits[row] << one) * GOLDEN) >> shift  # without the sign, so that -0.0 meets 0.0
        while values[slot] != new[row]:
            if not counts[slot]:
                values[slot], distinct = new[row], distinct + 1
                if distinct > MOST_DISTINCT:
                    return distinct
                break
            slot = (slot + one) & mask
        counts[slot] += 1
    return distinct
