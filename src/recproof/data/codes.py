"""Turning a column of any type into small consecutive integers."""

import numpy as np
import polars as pl

from recproof.arrays import Array, Codes, Ints
from recproof.threads import kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def encode(column: pl.Series) -> tuple[Codes, pl.Series]:
    """Each row's code, and the distinct values (null included) in order of first appearance."""
    codes, first_rows = number_rows(_fingerprints(column))
    return codes, column.gather(first_rows)


def positions(values: pl.Series, among: pl.Series) -> Codes:
    """Where each value stands in `among`, which holds no repeats; -1 for one that is absent."""
    if among.is_empty():
        return np.full(len(values), -1, np.int32)
    codes, _ = number_rows(np.concatenate([_fingerprints(among), _fingerprints(values)]))
    found = codes[len(among) :]
    found[found >= len(among)] = -1
    return found


def compact(codes: Ints, count: int) -> tuple[Ints, Codes]:
    """The codes in use, ascending, and a map from every old code to its place among them, or -1."""
    present = np.zeros(count, np.bool_)
    present[codes] = True
    used = np.flatnonzero(present)
    places = np.full(count, -1, np.int32)
    places[used] = np.arange(len(used), dtype=np.int32)
    return used, places


def _fingerprints(column: pl.Series) -> Array:
    """Integers stand for themselves. Among a million other values, two share a 64-bit hash
    about once in 40 million logs."""
    if column.dtype == pl.Int64 and not column.has_nulls():
        return column.to_numpy()
    return column.hash().to_numpy().view(np.int64)


def number_rows(keys: Array) -> tuple[Codes, Ints]:
    """Number distinct 64-bit keys in order of first appearance; also give each one's first row."""
    keys = np.ascontiguousarray(keys).view(np.uint64)
    keys.flags.writeable = False  # one compiled signature, wherever the keys came from
    codes = np.empty(len(keys), np.int32)
    # Untouched pages cost nothing, so these take the room of the distinct keys only.
    distinct, first_rows = np.empty(len(keys), np.uint64), np.empty(len(keys), np.int64)
    bits, row, count = min(18, len(keys).bit_length() + 2), 0, 0
    while row < len(keys):
        slots = np.zeros(1 << bits, np.uint32)
        row, count = _number(keys, codes, distinct, first_rows, slots, 64 - bits, row, count)
        bits += 2 if count * len(keys) < row << (bits + 1) else 4
        bits = min(bits, len(keys).bit_length() + 2)
    return codes, first_rows[:count]


@kernel
def _number(
    keys: Array,
    codes: Array,
    distinct: Array,
    first_rows: Array,
    slots: Array,
    shift: int,
    start: int,
    count: int,
) -> tuple[int, int]:
    """Open addressing, where a slot holds a code plus one. Stops when `slots` is half full."""
    one, mask, down = np.uint64(1), np.uint64(len(slots) - 1), np.uint64(shift)
    for known in range(count):
        slot = (distinct[known] * _GOLDEN) >> down
        while slots[slot]:
            slot = (slot + one) & mask
        slots[slot] = known + 1
    code, previous = np.int64(-1), np.uint64(0)
    for row in range(start, len(keys)):
        key = keys[np.uint64(row)]
        if key != previous or code < 0:
            previous = key
            slot = (key * _GOLDEN) >> down
            while slots[slot] and distinct[slots[slot] - one] != key:
                slot = (slot + one) & mask
            if not slots[slot]:
                if 2 * count >= len(slots):
                    return row, count
                distinct[count], first_rows[count] = key, row
                count += 1
                slots[slot] = count
            code = np.int64(slots[slot]) - 1
        codes[np.uint64(row)] = code
    return len(keys), count
