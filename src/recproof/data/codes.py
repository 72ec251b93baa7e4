"""Turning a column of any type into small consecutive integers."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TypeVar

import numpy as np
import polars as pl

from recproof.arrays import Array, Codes, Ints
from recproof.threads import kernel

# Multiplying by it spreads neighbouring keys over a hash table.
GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_PIECE = 1 << 17
Table = TypeVar("Table", pl.DataFrame, pl.Series)


def encode(column: pl.Series) -> tuple[Codes, pl.Series]:
    """Each row's code, and the distinct values (null included) in order of first appearance."""
    codes, first_rows = _number_pieces(_fingerprints(column), len(column))
    return codes, column.gather(first_rows)


def positions(values: pl.Series, among: pl.Series) -> Codes:
    """Where each value stands in `among`, which holds no repeats; -1 for one that is absent."""
    if among.is_empty():
        return np.full(len(values), -1, np.int32)
    both = chain(_fingerprints(among), _fingerprints(values))
    codes, _ = _number_pieces(both, len(among) + len(values))
    found = codes[len(among) :]
    found[found >= len(among)] = -1
    return found


def rows_at(table: Table, places: Ints) -> Table:
    """The rows of a table or a column at `places`, with nulls for -1."""
    rows = pl.Series(places).replace(-1, None)
    if isinstance(table, pl.Series):
        return table.gather(rows)
    return table.select(pl.all().gather(rows)) if table.width else pl.DataFrame(height=len(rows))


def compact(codes: Ints, count: int) -> tuple[Ints, Codes]:
    """The codes in use, ascending, and a map from every old code to its place among them, or -1."""
    present = np.zeros(count, np.bool_)
    present[codes] = True
    used = np.flatnonzero(present)
    places = np.full(count, -1, np.int32)
    places[used] = np.arange(len(used), dtype=np.int32)
    return used, places


def number_rows(keys: Array) -> tuple[Codes, Ints]:
    """Number distinct 64-bit keys in order of first appearance; also give each one's first row."""
    return _number_pieces([keys], len(keys))


def pieces(column: pl.Series) -> Iterator[pl.Series]:
    """The column in parts that stay in cache, so that no copy of the whole is ever made."""
    return (column.slice(start, _PIECE) for start in range(0, len(column), _PIECE))


def _fingerprints(column: pl.Series) -> Iterator[Array]:
    """Integers stand for themselves. Among a million other values, two share a 64-bit hash
    about once in 40 million logs."""
    plain = column.dtype == pl.Int64 and not column.has_nulls()
    return ((piece if plain else piece.hash()).to_numpy() for piece in pieces(column))


def _number_pieces(parts: Iterable[Array], rows: int) -> tuple[Codes, Ints]:
    codes = np.empty(rows, np.int32)
    # Untouched pages cost nothing, so these take the room of the distinct keys only.
    distinct, first_rows = np.empty(rows, np.uint64), np.empty(rows, np.int64)
    roomy = rows.bit_length() + 2
    bits, row, count = min(18, roomy), 0, 0
    slots = np.zeros(1 << bits, np.uint32)
    for part in parts:
        keys, first = np.ascontiguousarray(part).view(np.uint64), row
        keys.flags.writeable = False  # one compiled signature, wherever the keys came from
        while row < first + len(keys):
            if 2 * count >= len(slots):  # grow to what the rate so far suggests
                bits = min(roomy, bits + 4, max(bits + 2, (2 * count * rows // row).bit_length()))
                slots = np.zeros(1 << bits, np.uint32)
                _reinsert(distinct[:count], slots, 64 - bits)
            row, count = _number(
                keys[row - first :], codes, distinct, first_rows, slots, 64 - bits, row, count
            )
    return codes, first_rows[:count]


@kernel
def _reinsert(distinct: Array, slots: Array, shift: int) -> None:
    for code in range(len(distinct)):
        slot = (distinct[code] * GOLDEN) >> np.uint64(shift)
        while slots[slot]:
            slot = (slot + np.uint64(1)) & np.uint64(len(slots) - 1)
        slots[slot] = code + 1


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
    code, previous = np.int64(-1), np.uint64(0)
    for row in range(start, start + len(keys)):
        key = keys[np.uint64(row - start)]
        if key != previous or code < 0:
            previous = key
            slot = (key * GOLDEN) >> down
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
    return start + len(keys), count
