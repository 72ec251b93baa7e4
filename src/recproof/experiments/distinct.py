"""Whether any of millions of ids repeats. Small hash tables tell far sooner than a sort."""

from functools import partial

import numpy as np
import polars as pl

from recproof.arrays import Array
from recproof.data.codes import GOLDEN
from recproof.threads import in_blocks, kernel

_BLOCK = 1 << 17
_PART = 1 << 13


def all_distinct(keys: pl.Series) -> bool:
    """Of 64-bit integers. Repeats usually show early, and a sorted export shows it has none."""
    if keys[:_BLOCK].n_unique() < len(keys[:_BLOCK]):
        return False
    overlapping = (keys.slice(row, _BLOCK + 1).to_numpy() for row in range(0, len(keys), _BLOCK))
    if len(keys) <= _BLOCK or all((some[1:] > some[:-1]).all() for some in overlapping):
        return True
    depth, grouped = (len(keys) // _PART).bit_length(), np.empty(len(keys), np.uint64)

    def group(start: int, stop: int) -> Array:
        hashes, bounds = (
            keys[start:stop].to_numpy().view(np.uint64) * GOLDEN,
            np.zeros(2**depth + 1, np.int64),
        )
        _group(hashes, depth, grouped[start:stop], bounds)
        return bounds + start

    bounds = np.array(in_blocks(group, len(keys), _BLOCK))
    bits = int(np.diff(bounds).sum(axis=0).max()).bit_length() + 2
    return not any(in_blocks(partial(_repeats, grouped, bounds, bits), 2**depth, 64))


@kernel
def _group(hashes: Array, depth: int, grouped: Array, bounds: Array) -> None:
    """A counting sort into parts, by the first `depth` bits."""
    shift = np.uint64(64 - depth)
    for key in hashes:
        bounds[key >> shift] += 1
    for part in range(1, len(bounds)):
        bounds[part] += bounds[part - 1]
    for key in hashes:
        bounds[key >> shift] -= 1
        grouped[np.uint64(bounds[key >> shift])] = key


@kernel
def _repeats(grouped: Array, bounds: Array, bits: int, first: int, last: int) -> bool:
    """Open addressing, a part at a time. `bounds` has a row for each block."""
    slots, owners = np.empty(1 << bits, np.uint64), np.full(1 << bits, -1, np.int32)
    shift, mask = np.uint64(64 - bits), np.uint64(len(slots) - 1)
    for part in range(first, last):
        for ends in bounds:
            for key in grouped[ends[part] : ends[part + 1]]:
                slot = ((key ^ (key >> np.uint64(32))) * GOLDEN) >> shift
                while owners[slot] == part:
                    if slots[slot] == key:
                        return True
                    slot = (slot + np.uint64(1)) & mask
                slots[slot], owners[slot] = key, part
    return False
