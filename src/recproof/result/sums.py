"""Per-user sums, and the moments by slice that every figure comes from.

A table of sums has a `user`, some slice labels, `n` (the scored user-days), and a column for each
term of each metric and model. A column of zeros is left out, and the weight of a metric of lists
is stored less `n`, so the usual metric takes one column.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np
import polars as pl

from recproof.arrays import Array, Codes, Ints
from recproof.data.codes import number_rows
from recproof.data.grouping import Slice, slices_of
from recproof.data.rows import sums_by
from recproof.statistics.clustered import Moments
from recproof.threads import in_parallel

WEIGHT = -1
_SUMS = pl.selectors.by_name("n") | pl.selectors.starts_with("sum ")
_FEW_ROWS = 200_000


@dataclass(frozen=True)
class Measure:
    """A metric as a result knows it. One with no `form` belongs to a whole fold, not to users.

    Attributes:
        terms: The sums that it keeps for each user, its weight included; 0 if it never had any.
        of_pairs: Whether it is a figure over pairs of user and item, and not over lists.
        merges: Whether the sums of any set of users give that set's figure.
    """

    name: str
    summary: str
    form: str | None = "mean"
    higher_is_better: bool = True
    bounds: Sequence[float | None] = (None, None)
    terms: int = 2
    of_pairs: bool = False
    merges: bool = True


@dataclass(frozen=True, eq=False)
class SliceSums:
    """One slice of the scored users, or of what they are judged on.

    Attributes:
        key: The slice's label under each name; empty for everyone.
        n: Its scored user-days.
        users: Its distinct users.
        moments: By metric: of each model's terms, model after model.
        wholes: By metric of whole folds: each model's figure, averaged over folds.
        of_items: Whether it takes only part of each user's truth.
        pairs: The pairs of user and item that it is judged on, if it is of items or of everyone.
    """

    key: Slice
    n: int
    users: int
    moments: dict[str, Moments]
    wholes: dict[str, list[float | None]] = field(default_factory=dict)
    of_items: bool = False
    pairs: int = 0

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
        restored: dict[str, Any] = record | {"moments": moments}
        return cls(**restored)


class Ledger:
    """A table of sums that grows. Rows that share a user and labels are added up as it does."""

    def __init__(self) -> None:
        self._tables: list[pl.DataFrame] = []

    def __bool__(self) -> bool:
        return bool(self._tables)

    def add(self, sums: pl.DataFrame) -> None:
        self._tables.append(sums)
        if sum(map(len, self._tables[1:])) > max(_FEW_ROWS, len(self._tables[0]) // 2):
            self.table()

    def table(self) -> pl.DataFrame:
        if len(self._tables) > 1:
            self._tables = [roll_up(pl.concat(self._tables, how="diagonal"))]
        return self._tables[0]


def is_sum(column: str) -> bool:
    """Whether a table of sums takes a column of this name for a sum, and not for a label."""
    return column == "n" or column.startswith("sum ")


def term_column(metric: str, model: str, term: int) -> str:
    """The name of a column of sums."""
    return f"sum {'weight' if term == WEIGHT else term} of {metric} for {model}"


def roll_up(sums: pl.DataFrame) -> pl.DataFrame:
    """Add up the rows that share a user and labels. An empty sum is 0."""
    keys = sums.drop(_SUMS)
    groups, first_rows = number_rows(keys.hash_rows().to_numpy())
    groups = groups.astype(np.int64)

    def total(column: pl.Series) -> pl.Series:
        values = (column.fill_null(0) if column.has_nulls() else column).to_numpy()
        return pl.Series(column.name, sums_by(groups, values, len(first_rows)))

    return keys[first_rows].hstack(in_parallel(total, sums.select(_SUMS).get_columns()))


@dataclass(frozen=True, eq=False)
class ByUser:
    """Some rows of a table of sums, added up by user.

    Attributes:
        owners: The user of each of `rows`, from 0; `None` where no user has two.
    """

    sums: pl.DataFrame
    rows: Ints | slice
    owners: Codes | None

    @classmethod
    def of(cls, sums: pl.DataFrame, rows: Ints | slice, keys: Array | None) -> Self:
        """`keys` comes from `user_keys`."""
        return cls(sums, rows, None if keys is None else number_rows(keys[rows])[0])

    def column(self, name: str) -> Array:
        values = self.sums[name].to_numpy()[self.rows]
        return values if self.owners is None else sums_by(self.owners, values, 0)

    def terms(self, measure: Measure, model: str, n: Array) -> list[Array]:
        """One model's sums, with its weight last."""
        names = [term_column(measure.name, model, t) for t in (*range(measure.terms - 1), WEIGHT)]
        *terms, weight = (self.column(name) if name in self.sums else None for name in names)
        if not measure.of_pairs:
            weight = n if weight is None else weight + n
        return [np.zeros(len(n)) if term is None else term for term in (*terms, weight)]


def user_keys(sums: pl.DataFrame) -> Array | None:
    """A number for each row's user, or `None` if every row has a user to itself."""
    if sums.drop(_SUMS).width == 1:
        return None
    codes, first_rows = number_rows(sums["user"].hash().to_numpy())
    return None if len(first_rows) == len(sums) else codes.astype(np.int64)


def summarise(
    key: Slice,
    sums: pl.DataFrame,
    measures: Sequence[Measure],
    models: Sequence[str],
    of_items: bool = False,
) -> SliceSums:
    """The moments of a table of sums, taken as one slice."""
    return _moments(key, ByUser.of(sums, slice(None), user_keys(sums)), measures, models, of_items)


def summarise_by(
    labels: pl.DataFrame, sums: pl.DataFrame, measures: Sequence[Measure], models: Sequence[str]
) -> list[SliceSums]:
    """The moments of each slice that `labels`, with one row per row of `sums`, marks out."""
    keys, measures = user_keys(sums), [measure for measure in measures if measure.merges]
    return in_parallel(
        lambda part: _moments(part[0], ByUser.of(sums, part[1], keys), measures, models, False),
        slices_of(labels),
    )


def _moments(
    key: Slice, sums: ByUser, measures: Sequence[Measure], models: Sequence[str], of_items: bool
) -> SliceSums:
    n = sums.column("n")
    everyone = bool(n.all())

    def moments(measure: Measure) -> tuple[str, Moments]:
        terms = [term for model in models for term in sums.terms(measure, model, n)]
        weights = terms[measure.terms - 1 :: measure.terms]
        if not (everyone and all(weight is n for weight in weights)):
            present = np.any(weights, axis=0)
            terms = terms if present.all() else [term[present] for term in terms]
        return measure.name, Moments.of(terms)

    kept = [measure for measure in measures if measure.form and measure.terms]
    found = in_parallel(moments, kept) if len(n) > 10_000 else map(moments, kept)
    return SliceSums(key, int(n.sum()), int(np.count_nonzero(n)), dict(found), {}, of_items)
