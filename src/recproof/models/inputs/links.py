"""Weighted links, such as from users to their items, in the form that kernels read."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from recproof.arrays import Array, Bools, Codes, Floats
from recproof.data.lists import Lists
from recproof.data.rows import Rows

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix


@dataclass(frozen=True, eq=False)
class Links:
    """A sparse matrix: `rows` with one float32 weight per value."""

    rows: Rows
    weights: Floats

    @classmethod
    def of(cls, rows: Rows, weights: Array | None = None) -> Self:
        cells = np.ones(len(rows.values), np.float32) if weights is None else weights
        return cls(rows, cells.astype(np.float32, copy=False))

    @classmethod
    def from_lists(cls, lists: Lists) -> Self:
        assert lists.scores is not None
        used = lists.items >= 0
        return cls.of(Rows.of_lengths(used.sum(axis=1), lists.items[used]), lists.scores[used])

    @classmethod
    def from_matrix(cls, matrix: "csr_matrix") -> Self:
        return cls.of(Rows(matrix.indptr.astype(np.int64), matrix.indices), matrix.data)

    def matrix(self, width: int) -> "csr_matrix":
        from scipy.sparse import csr_matrix

        parts = self.weights, self.rows.values, self.rows.starts
        return csr_matrix(parts, shape=(len(self.rows), width))

    @property
    def parts(self) -> tuple[Array, Array, Array]:
        """Starts, values and weights, as kernels take them."""
        return self.rows.starts, self.rows.values, self.weights

    def weighted(self, weights: Array) -> Self:
        """The same links with other weights."""
        return self.of(self.rows, weights)

    def regrouped(self, lengths: Array) -> Self:
        """The same links, in rows of other lengths."""
        return type(self)(Rows.of_lengths(lengths, self.rows.values), self.weights)

    def recoded(self, codes: Codes) -> Self:
        """The same links, each to the entry of `codes` at its old value."""
        return type(self)(self.rows.holding(codes[self.rows.values]), self.weights)

    def where(self, keep: Bools) -> Self:
        return type(self)(self.rows.where(keep), self.weights[keep])

    def transposed(self, width: int) -> Self:
        weights = Rows.group(self.rows.values, width, self.weights.view(np.int32)).values
        return type(self)(self.rows.transposed(width), weights.view(np.float32))
