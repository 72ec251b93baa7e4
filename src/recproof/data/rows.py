"""Rows of unequal length in two flat arrays: each user's items, each item's users."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from recproof.arrays import Array, Bools, Codes, Floats, Ints
from recproof.threads import kernel


@dataclass(frozen=True)
class Rows:
    """Row `r` is `values[starts[r]:starts[r + 1]]`: a sparse matrix's layout, without weights."""

    starts: Ints
    values: Codes

    @classmethod
    def empty(cls, count: int) -> Self:
        return cls(np.zeros(count + 1, np.int64), np.empty(0, np.int32))

    @classmethod
    def single(cls, values: Ints) -> Self:
        """One row for each value."""
        return cls(np.arange(len(values) + 1, dtype=np.int64), values.astype(np.int32))

    @classmethod
    def identity(cls, count: int) -> Self:
        """Each row holds its own number."""
        return cls.single(np.arange(count))

    @classmethod
    def of_lengths(cls, lengths: Ints, values: Codes) -> Self:
        starts = np.zeros(len(lengths) + 1, np.int64)
        np.cumsum(lengths, out=starts[1:])
        return cls(starts, values)

    @classmethod
    def group(cls, owners: Ints, count: int, values: Ints | None = None) -> Self:
        """Gather values (by default, their own places) by owner, in their given order.

        Values whose owner is negative are dropped.
        """
        if values is None:
            values = np.arange(len(owners), dtype=np.int32)
        starts, grouped = np.zeros(count + 2, np.int64), np.empty(len(owners), np.int32)
        _group(_read_only_codes(owners), _read_only_codes(values), starts, grouped)
        return cls(starts[:-1], grouped[: starts[-1]])

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, row: int) -> Codes:
        return self.values[self.starts[row] : self.starts[row + 1]]

    @property
    def lengths(self) -> Ints:
        return self.starts[1:] - self.starts[:-1]

    @property
    def owners(self) -> Codes:
        """The row of each value."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.lengths)

    def holding(self, values: Ints) -> Self:
        """Rows of the same lengths with other values."""
        return type(self)(self.starts, values.astype(np.int32, copy=False))

    def take(self, rows: Ints) -> Self:
        """The chosen rows; a negative choice gives an empty row."""
        if len(rows) == 1:  # as in serving, where each NumPy call counts
            values = self.values[:0] if rows[0] < 0 else self[rows[0]]
            return type(self)(np.array([0, len(values)], np.int64), values)
        first = self.starts[rows]
        lengths = np.where(rows < 0, 0, self.starts[rows + 1] - first)
        places = np.repeat(first - np.cumsum(lengths) + lengths, lengths)
        places += np.arange(len(places))
        return self.of_lengths(lengths, self.values[places])

    def where(self, keep: Bools) -> Self:
        """The same rows, with only the values marked in `keep`."""
        kept = np.zeros(len(keep) + 1, np.int64)
        np.cumsum(keep, out=kept[1:])
        return type(self)(kept[self.starts], self.values[keep])

    def first(self, count: int, padding: int) -> Codes:
        """Each row's first `count` values, as a rectangle."""
        wanted = np.arange(count) < self.lengths[:, None]
        rectangle = np.full(wanted.shape, padding, np.int32)
        rectangle[wanted] = self.values[(self.starts[:-1, None] + np.arange(count))[wanted]]
        return rectangle

    def reversed(self) -> Self:
        """Each row backwards."""
        ends = np.repeat(self.starts[:-1] + self.starts[1:] - 1, self.lengths)
        return self.holding(self.values[ends - np.arange(len(ends))])

    def transposed(self, width: int) -> "Rows":
        """For each value below `width`, the rows that hold it."""
        return Rows.group(self.values, width, self.owners)

    def merged(self, width: int, without: "Rows | None" = None) -> tuple["Rows", Codes]:
        """Each row's distinct values in order of first appearance, less those in `without`.

        Also gives the place where each old value went, or -1, for carrying weights across.
        """
        without = without or Rows.empty(len(self))
        starts, values = np.zeros(len(self.starts), np.int64), np.empty_like(self.values)
        places = np.empty_like(self.values)
        stamps, homes = np.full(width, -1, np.int32), np.empty(width, np.int32)
        _merge(
            self.starts, self.values, without.starts, without.values,
            stamps, homes, starts, values, places,
        )  # fmt: skip
        return Rows(starts, values[: starts[-1]]), places

    def totals(self, weights: Array) -> Floats:
        """Each row's sum of `weights`, which has one entry per value."""
        return sums_by(self.owners, weights, len(self))


def sums_by(groups: Ints, weights: Array, count: int) -> Floats:
    """The sum of `weights` in each of `count` groups."""
    return np.bincount(groups, weights, count).astype(np.float64, copy=False)


def _read_only_codes(values: Ints) -> Codes:
    """Numba compiles once for writable arrays and again for Polars' read-only ones."""
    codes = np.ascontiguousarray(values, np.int32).view()
    codes.flags.writeable = False
    return codes


@kernel
def _group(owners: Array, values: Array, starts: Array, grouped: Array) -> None:
    """A counting sort. Counts sit two places up, so that the cursors end as the rows' starts."""
    for owner in owners:
        if owner >= 0:
            starts[np.uint32(owner + 2)] += 1
    for row in range(2, len(starts)):
        starts[row] += starts[row - 1]
    for place in range(len(owners)):
        if owners[place] >= 0:
            cursor = np.uint32(owners[place] + 1)
            grouped[np.uint64(starts[cursor])] = values[place]
            starts[cursor] += 1


@kernel
def _merge(
    starts: Array,
    values: Array,
    barred_starts: Array,
    barred: Array,
    stamps: Array,
    homes: Array,
    new_starts: Array,
    new_values: Array,
    places: Array,
) -> None:
    count = 0
    for row in range(len(starts) - 1):
        for place in range(barred_starts[row], barred_starts[row + 1]):
            stamps[barred[place]], homes[barred[place]] = row, -1
        for place in range(starts[row], starts[row + 1]):
            value = np.uint32(values[place])
            if stamps[value] != row:
                stamps[value], homes[value] = row, count
                new_values[count] = value
                count += 1
            places[place] = homes[value]
        new_starts[row + 1] = count
