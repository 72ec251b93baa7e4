"""The median and the mode of millions of values, without sorting them."""

from typing import cast

import numpy as np
import polars as pl

from recproof.arrays import Array, Floats
from recproof.threads import kernel

Typical = tuple[float, float | None]
MOST_DISTINCT = 1 << 16
_LEAST_SHARE = 0.01
_GLANCE = 4096
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Tally:
    """Counts values as they come, until there are more than `MOST_DISTINCT` different ones."""

    def __init__(self) -> None:
        self._values, self._counts = (
            np.empty(2 * MOST_DISTINCT),
            np.zeros(2 * MOST_DISTINCT, np.int32),
        )
        self._distinct = 0

    def add(self, values: Floats) -> None:
        if self._distinct <= MOST_DISTINCT:
            bits = values.view(np.uint64)
            self._distinct += _count(
                bits, self._values.view(np.uint64), self._counts, self._distinct
            )

    def typical(self) -> Typical | None:
        """None if the values were too many to count."""
        if self._distinct > MOST_DISTINCT:
            return None
        used = np.flatnonzero(self._counts != 0)
        used = used[np.argsort(self._values[used])]
        values, counts = self._values[used], self._counts[used]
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
def _count(new: Array, keys: Array, counts: Array, before: int) -> int:
    """Open addressing on the values' bits. Returns how many were new, and stops if too many."""
    half, mask, added = np.uint64(32), np.uint64(len(keys) - 1), 0
    for bits in new:
        key = bits if bits << np.uint64(1) else np.uint64(0)  # -0.0 is 0.0
        slot = (((key ^ (key >> half)) * _GOLDEN) >> half) & mask
        while counts[slot] and keys[slot] != key:
            slot = (slot + np.uint64(1)) & mask
        if not counts[slot]:
            keys[slot], added = key, added + 1
            if before + added > MOST_DISTINCT:
                break
        counts[slot] += 1
    return added
