"""From an attribute to groups: labels stand as they are, and numbers and dates go into bins."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import polars as pl

from recproof.arrays import Ints
from recproof.data.features import CODE_NAME
from recproof.errors import InputError, examples

MAX_SLICES = 10_000
UNKNOWN = "(unknown)"
Slice = dict[str, str]
_BINS = 5
_FEW_VALUES = 12
_WITH_EDGES = re.compile(r"(.+):(each|-?\d+(?:\.\d+)?(?:,-?\d+(?:\.\d+)?)*)")


@dataclass(frozen=True, eq=False)
class Grouping:
    """The groups that `name` asks for: `country`, `age` in fifths, `age:25,40` or `age:each`."""

    name: str
    column: str
    edges: pl.Series | None = None

    @classmethod
    def of(cls, name: str, table: pl.DataFrame | None, prefix: str = "") -> Self | None:
        """`None` if `table` has no such column. Bins are set once, from the whole of `table`."""
        if table is None:
            return None
        columns = {one.lower(): one for one in table.columns} | {one: one for one in table.columns}

        def called(text: str) -> str | None:
            return columns.get(text) or columns.get(text.lower())

        if column := called(name) or called(name.removeprefix(prefix)):
            return cls(name, column, _fifths(table[column]))
        match = _WITH_EDGES.fullmatch(name.removeprefix(prefix))
        if match is None or not (column := called(match[1])):
            return None
        if match[2] == "each":
            return cls(name, column)
        if not table[column].dtype.is_numeric():
            cells = table[column].cast(pl.String, strict=False).drop_nulls()
            odd = cells.filter(cells.cast(pl.Float64, strict=False).is_null()).unique().sort()
            raise InputError(f"Can't cut {column} at {match[2]}: it holds text: {examples(odd)}.")
        return cls(name, column, pl.Series(sorted({float(edge) for edge in match[2].split(",")})))

    def labels(self, table: pl.DataFrame) -> pl.Series:
        """The group of each row; a list of them where the attribute has several values."""
        values = table[self.column].alias(self.name)
        if self.edges is None:
            return _comparable(values) if values.dtype in (pl.Datetime, pl.Float64) else values
        edges = [_shown(edge) for edge in self.edges]
        middle = (f"{low} to under {high}" for low, high in pairwise(edges))
        names = [f"under {edges[0]}", *middle, f"{edges[-1]} and over"]
        values = _comparable(values)
        places = np.searchsorted(self.edges.to_numpy(), values.to_numpy(), side="right")
        labels = pl.Series(self.name, names, pl.Enum(names)).gather(places)
        return labels.set(values.is_null(), None)

    def members(self, table: pl.DataFrame) -> pl.DataFrame:
        """A `row` and a `label` for each group that each row is in."""
        labels = self.labels(table).to_frame("label").with_row_index("row")
        return (
            labels.explode("label") if labels["label"].dtype == pl.List else labels
        ).drop_nulls()


def crossed(by: str, known: Collection[str] = ()) -> list[str]:
    """The names in `country+segment`. One of `known` is a single name, whatever it holds."""
    return [by] if by in known else list(dict.fromkeys(name.strip() for name in by.split("+")))


def slices_of(labels: pl.DataFrame, most: int = MAX_SLICES) -> Iterator[tuple[Slice, Ints]]:
    """Each combination of labels with its rows. A list of labels puts its row in several."""
    # Columns go by number, since Polars would take a name such as `*` for a pattern.
    given, names, row = labels.columns, list(map(str, range(labels.width))), "row"
    labels = pl.DataFrame(dict(zip(names, labels, strict=True))).with_row_index(row)
    for name in names:
        if labels[name].dtype == pl.List:
            labels = labels.with_columns(pl.col(name).list.unique())
            labels = labels.explode(name, empty_as_null=True)
    groups = labels.group_by(names).agg(row)
    if len(groups) > most:
        raise InputError(
            f"Slicing by {', '.join(given)} gives {len(groups):,} slices, and the limit is "
            f"{most:,}. Group its values first."
        )
    groups = groups.sort(names, nulls_last=True)
    for values, rows in zip(groups.select(names).iter_rows(), groups[row], strict=True):
        texts = (UNKNOWN if value is None else _shown(value) for value in values)
        yield dict(zip(given, texts, strict=True)), rows.to_numpy()


def _fifths(values: pl.Series) -> pl.Series | None:
    measures = values.dtype.is_numeric() and not CODE_NAME.search(values.name)
    if not (measures or values.dtype in (pl.Date, pl.Datetime)):
        return None
    values = _comparable(values).drop_nulls().sort()
    if values.n_unique() <= _FEW_VALUES:
        return None
    edges = values.gather(np.arange(1, _BINS) * len(values) // _BINS)
    above = values.filter(values > values[0])
    return edges.clip(lower_bound=above[0]).unique().sort()


def _comparable(values: pl.Series) -> pl.Series:
    if values.dtype.is_temporal():
        return values.cast(pl.Date)
    return values.cast(pl.Float64).fill_nan(None)


def _shown(value: Any) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)
