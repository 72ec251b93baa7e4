"""Attribute tables as sparse features, and the likeness of two items."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
import polars as pl

from recproof.arrays import Array, Codes, Floats, Ints
from recproof.data.codes import positions
from recproof.data.log import DATES, TITLE
from recproof.errors import InputError, examples, unknown
from recproof.threads import in_blocks, kernel

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

Kind = Literal["labels", "words", "number", "vector"]
# For each feature that a row has: the row, the feature and its value.
Cells = tuple[Ints, Ints, Floats]

_KNOTS = 8
_LONGEST_LABEL = 5
CODE_NAME = re.compile(r"(^|[\W_])(?i:id|code|zip|postcode|sku|isbn|ean)$|[a-z](Id|ID|Code)$")


@dataclass(frozen=True, eq=False)
class Column:
    """How one column becomes features.

    Attributes:
        terms: One entry per feature: a label, a word, a quantile, or a place in the vector.
        rarity: Each term's weight, which is its inverse document frequency for words.
    """

    name: str
    kind: Kind
    terms: pl.Series
    rarity: Floats

    @classmethod
    def learn(cls, column: pl.Series, at_least: int) -> Self:
        kind = kind_of(column)
        if kind == "number":
            known = _numbers(column)
            known = known[np.isfinite(known)]
            shares = np.linspace(0, 1, _KNOTS if len(known) else 0)
            terms = pl.Series(np.unique(np.quantile(known, shares, method="nearest")))
        elif kind == "vector":
            terms = pl.int_range(_vectors(column)[1].shape[1], eager=True)
        else:
            counts = _terms(column, kind)["term"].value_counts()
            terms, counted = counts.filter(pl.col("count") >= at_least).sort("term")
            if kind == "words":
                rarity = 1 + np.log((1 + len(column)) / (1 + counted.to_numpy()))
                return cls(column.name, kind, terms, rarity)
        return cls(column.name, kind, terms, np.ones(len(terms)))

    def cells(self, column: pl.Series) -> Cells:
        if self.kind == "number":
            return _between_knots(_numbers(column), self.terms.to_numpy())
        if self.kind == "vector":
            rows, vectors = _vectors(column)
            width = vectors.shape[1]
            return rows.repeat(width), np.tile(np.arange(width), len(rows)), vectors.ravel()
        found = _terms(column, self.kind)
        places = positions(found["term"], self.terms)
        known = places >= 0
        return found["row"].to_numpy()[known], places[known], self.rarity[places[known]]


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The features of an attribute table. Learnt from one table, it applies to any other.

    Categories and lists of them give a feature per label, and free text one per word, weighted
    by rarity. A number or a date is shared between the two nearest of eight quantiles, so that
    near values are alike and outliers do no harm. A vector gives its own numbers.
    """

    columns: list[Column]

    @classmethod
    def learn(
        cls, table: pl.DataFrame | None, names: Sequence[str] | None = None, at_least: int = 1
    ) -> Self:
        """From the named columns, or all. A label or word must occur in `at_least` rows."""
        table = pl.DataFrame() if table is None else table
        for name in names or ():
            if name not in table.columns:
                raise unknown("attribute", name, table.columns)
        chosen = (table[name] for name in (table.columns if names is None else names))
        learnt = (Column.learn(column, at_least) for column in chosen if column.count())
        return cls([column for column in learnt if len(column.terms)])

    @property
    def width(self) -> int:
        return sum(len(column.terms) for column in self.columns)

    @property
    def owners(self) -> Codes:
        """Each feature's place in `columns`."""
        widths = np.array([len(column.terms) for column in self.columns], np.int64)
        return np.repeat(np.arange(len(widths), dtype=np.int32), widths)

    def matrix(self, table: pl.DataFrame | None, count: int) -> "csr_matrix":
        """`count` rows of features. Each column's part has length 1, or 0 if it is unknown."""
        from scipy.sparse import csr_matrix, hstack

        parts = [csr_matrix((count, 0), dtype=np.float32)]
        for column in self.columns:
            part = csr_matrix((count, len(column.terms)), dtype=np.float32)
            if table is not None and column.name in table.columns and table[column.name].count():
                rows, places, values = column.cells(table[column.name])
                part = unit_rows(csr_matrix((values, (rows, places)), shape=part.shape))
            parts.append(part)
        return hstack(parts, format="csr")


def kind_of(column: pl.Series) -> Kind:
    """`brand_id` is no number, a list of ids is no vector, and `Home office` is no free text."""
    dtype = column.dtype
    if isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric():
        if isinstance(dtype, pl.Array) or dtype.inner.is_float():
            return "vector"
        entries = column.explode().drop_nulls()
        return "vector" if (entries < 0).any() or (entries <= 1).all() else "labels"
    if dtype.is_temporal() or (dtype.is_numeric() and not CODE_NAME.search(column.name)):
        return "number"
    if dtype == pl.String:
        if column.name == TITLE:
            return "words"
        texts = column.drop_nulls()
        words = texts.str.count_matches(r"\S+")
        varied = min(texts.n_unique(), (words > 1).sum())
        if 2 * max(varied, (words > _LONGEST_LABEL).sum()) > len(texts):
            return "words"
    return "labels"


def describing(items: pl.DataFrame) -> list[str]:
    """The columns that say what an item is like: its vectors, or else all but its sale dates."""
    vectors = [column.name for column in items if column.count() and kind_of(column) == "vector"]
    return vectors or [name for name in items.columns if name not in DATES]


def item_vectors(items: pl.DataFrame, names: Sequence[str] | None = None) -> "csr_matrix":
    """A vector of length 1 for each item, in which every column counts equally.

    An item of which nothing is known has zeros.
    """
    vocabulary = Vocabulary.learn(items, names or describing(items))
    return unit_rows(vocabulary.matrix(items, len(items)))


def unit_rows(matrix: "csr_matrix") -> "csr_matrix":
    """A float32 copy with each row scaled to length 1, and its features in order."""
    unit = matrix.astype(np.float64)
    unit.eliminate_zeros()
    unit.sort_indices()
    lengths = np.sqrt(unit.multiply(unit) @ np.ones(unit.shape[1]))
    unit.data /= lengths.repeat(np.diff(unit.indptr))
    return unit.astype(np.float32)


def cosines(vectors: "csr_matrix", first: Ints, second: Ints) -> Floats:
    """The product of each pair of rows from `unit_rows`, or 0 where either row is negative.

    `first` and `second` broadcast together.
    """
    first, second = np.broadcast_arrays(first, second)
    ones, others = (rows.astype(np.int32, order="C").ravel() for rows in (first, second))
    found = np.zeros(len(ones))
    in_blocks(
        lambda start, stop: _products(
            vectors.indptr, vectors.indices, vectors.data, np.zeros(vectors.shape[1], np.float32),
            ones[start:stop], others[start:stop], found[start:stop],
        ),
        len(found),
    )  # fmt: skip
    return found.reshape(first.shape)


def _terms(column: pl.Series, kind: Kind) -> pl.DataFrame:
    """Each row's distinct labels or words, in lower case."""
    if column.dtype in (pl.Struct, pl.Object, pl.Binary):
        raise InputError(
            f"The attribute '{column.name}' is of type {column.dtype}, which gives no features.\n"
            "Give text, numbers, dates or lists of them, or drop the column."
        )
    found, repeats = column.to_frame("term").with_row_index("row"), kind == "words"
    while found["term"].dtype in (pl.List, pl.Array):
        found, repeats = found.explode("term"), True
    term = pl.col("term")
    query = found.lazy().with_columns(term.cast(pl.String).str.strip_chars().str.to_lowercase())
    if kind == "words":
        query = query.with_columns(term.str.extract_all(r"\w+")).explode("term")
    query = query.filter(term != "")
    return (query.unique() if repeats else query).collect(engine="streaming")


def _numbers(column: pl.Series) -> Floats:
    if column.dtype in (pl.Date, pl.Datetime):
        column = column.dt.epoch("ms")
    elif column.dtype.is_temporal():
        column = column.to_physical()
    return column.cast(pl.Float64, strict=False).to_numpy()


def _between_knots(numbers: Floats, knots: Floats) -> Cells:
    rows = np.flatnonzero(np.isfinite(numbers))
    share, below = np.modf(np.interp(numbers[rows], knots, np.arange(len(knots))))
    places = np.concatenate([below, np.minimum(below + 1, len(knots) - 1)]).astype(np.int32)
    return np.tile(rows, 2), places, np.concatenate([1 - share, share])


def _vectors(column: pl.Series) -> tuple[Ints, Floats]:
    """The rows that have a vector, and their vectors."""
    lists = column.cast(pl.List(pl.Float32))
    rows = (lists.list.len() > 0).arg_true()
    lengths = lists.gather(rows).list.len().unique().sort()
    if len(lengths) > 1:
        raise InputError(
            f"The vectors in '{column.name}' differ in length: {examples(lengths)}.\n"
            "Make them all with one model."
        )
    vectors = lists.gather(rows).explode().to_numpy().reshape(len(rows), int(lengths.sum()))
    if not np.isfinite(vectors).all():
        raise InputError(
            f"Some vectors in '{column.name}' hold NaN or infinity.\n"
            "Leave the cell empty for a row that has no vector."
        )
    return rows.to_numpy(), vectors


@kernel
def _products(
    starts: Array, features: Array, values: Array, spread: Array,
    first: Array, second: Array, found: Array,
) -> None:  # fmt: skip
    """The first row stays spread out for as long as the pairs share it."""
    held = 0
    for pair in range(len(found)):
        one, other = first[pair], second[pair]
        if one < 0 or other < 0:
            continue
        if one != held - 1:
            for place in range(starts[max(held - 1, 0)], starts[held]):
                spread[features[place]] = 0
            for place in range(starts[one], starts[one + 1]):
                spread[features[place]] = values[place]
            held = one + 1
        total = 0.0
        for place in range(starts[other], starts[other + 1]):
            total += spread[np.uint32(features[place])] * values[place]
        found[pair] = total
