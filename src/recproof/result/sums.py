"""Per-user sums, and the moments by slice that every figure comes from.

A table of sums has a `user`, some slice labels, `n` (the scored user-days), and a column for each
term of each metric and model. A weight is stored less `n`, and a column of zeros is left out, so
the usual metric takes one column.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np
import polars as pl

from recproof.arrays import Array
from recproof.data.codes import number_rows
from recproof.data.rows import sums_by
from recproof.statistics.clustered import Moments
from recproof.statistics.forms import FORMS
from recproof.threads import in_parallel

UNKNOWN = "(unknown)"
Slice = dict[str, str]


@dataclass(frozen=True)
class Measure:
    """A metric as a result knows it. One with no `form` belongs to a whole fold, not to users."""

    name: str
    summary: str
    form: str | None = "mean"
    higher_is_better: bool = True
    bounds: Sequence[float | None] = (None, None)


@dataclass(frozen=True, eq=False)
class SliceSums:
    """One slice of the scored users.

    Attributes:
        key: The slice's label under each name; empty for everyone.
        n: Its scored user-days.
        users: Its distinct users.
        moments: By metric: of each model's terms, model after model.
        wholes: By metric of whole folds: each model's figure, averaged over folds.
    """

    key: Slice
    n: int
    users: int
    moments: dict[str, Moments]
    wholes: dict[str, list[float | None]] = field(default_factory=dict)

    def to_record(self) -> dict[str, Any]:
        moments = {
            name: [one.count, one.means.tolist(), one.products.tolist()]
            for name, one in self.moments.items()
        }
        return asdict(self) | {"moments": moments}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        moments = {
            name: Moments(count, np.array(means), np.array(products))
            for name, (count, means, products) in record["moments"].items()
        }
        return cls(record["key"], record["n"], record["users"], moments, record["wholes"])


def term_column(metric: str, model: str, term: int) -> str:
    """The name of a column of sums."""
    return f"sum {term} of {metric} for {model}"


def roll_up(sums: pl.DataFrame) -> pl.DataFrame:
    """Add up the rows that share a user and labels."""
    names = [name for name in sums.columns if name == "n" or name.startswith("sum ")]
    keys = sums.drop(names)
    groups, first_rows = number_rows(keys.hash_rows().to_numpy())
    if len(first_rows) == len(sums):
        return sums

    def total(name: str) -> pl.Series:
        return pl.Series(name, sums_by(groups, sums[name].fill_null(0).to_numpy(), len(first_rows)))

    return keys[first_rows].hstack(in_parallel(total, names))


def slices_of(labels: pl.DataFrame) -> Iterator[tuple[Slice, Array]]:
    """Each combination of labels with its rows. A list of labels puts its row in several."""
    names, row = labels.columns, "row of the slice"
    labels = labels.with_row_index(row)
    for name in names:
        if labels[name].dtype == pl.List:
            labels = labels.with_columns(pl.col(name).list.unique()).explode(name)
    groups = labels.group_by(names).agg(row).sort(names, nulls_last=True)
    for values, rows in zip(groups.select(names).iter_rows(), groups[row], strict=True):
        texts = (UNKNOWN if value is None else str(value) for value in values)
        yield dict(zip(names, texts, strict=True)), rows.to_numpy()


def summarise(
    key: Slice, sums: pl.DataFrame, measures: Sequence[Measure], models: Sequence[str]
) -> SliceSums:
    """The moments of a table of sums, taken as one slice."""
    sums = roll_up(sums.select("user", "n", pl.selectors.starts_with("sum ")))
    n = sums["n"].to_numpy()

    def term(measure: Measure, model: str, index: int, is_weight: bool) -> Array:
        name = term_column(measure.name, model, index)
        if name not in sums.columns:
            return n if is_weight else np.zeros(len(n))
        column = sums[name].fill_null(0).to_numpy()
        return column + n if is_weight else column

    def moments(measure: Measure) -> tuple[str, Moments]:
        count = FORMS[str(measure.form)].terms
        terms = [term(measure, m, t, t == count - 1) for m in models for t in range(count)]
        return measure.name, Moments.of(terms)

    per_user = [measure for measure in measures if measure.form]
    return SliceSums(key, int(n.sum()), len(n), dict(in_parallel(moments, per_user)))


def summarise_by(
    labels: pl.DataFrame, sums: pl.DataFrame, measures: Sequence[Measure], models: Sequence[str]
) -> list[SliceSums]:
    """The moments of each slice that `labels`, with one row per row of `sums`, marks out."""
    return in_parallel(
        lambda part: summarise(part[0], sums[part[1]], measures, models), slices_of(labels)
    )
