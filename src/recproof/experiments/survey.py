"""What has to be known of the whole table before any of its units can be rolled up."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from recproof.data.relevance import purchase_types
from recproof.experiments.period import rows_by_day
from recproof.experiments.rows import Origin, Typed


@dataclass(frozen=True, eq=False)
class Survey:
    """What a table offers to metrics.

    Attributes:
        rows: How many rows there are, without the assignments.
        listed: How many assignments there are.
        typed: The names of the typed columns, such as `time` and `number:spend`.
        blanks: The count of blank cells in each. For `value`, only purchases count.
        types: The event types.
        returns: How many purchases have a quantity of 0 or less.
        planned: Each arm with each share that the rows say it was meant to have.
        days: Tables of `rows_by_day`, if there are times.
    """

    origin: Origin
    rows: int
    listed: int
    typed: frozenset[str]
    blanks: Counter[str]
    types: list[str]
    returns: int
    planned: set[tuple[str, float]]
    days: list[pl.DataFrame]

    @classmethod
    def of(cls, typed: Typed) -> Self:
        listed = int(typed.rows["listed"].sum())
        events, types, bought = typed.rows[listed:], [], pl.lit(True)
        if "event" in events.columns:
            types = events["event"].unique().drop_nulls().to_list()
            bought = pl.col("event").is_in(purchase_types(types))
        blanks = Counter({cells.name: cells.null_count() for cells in events})
        if "value" in events.columns:
            blanks["value"] = events.select((pl.col("value").is_null() & bought).sum()).item()
        returns = 0
        if "returned" in events.columns:
            returns = events.select((pl.col("returned") & bought).sum()).item()
        planned = set()
        if "planned" in events.columns:
            planned = set(events.select("variant", "planned").unique().drop_nulls().rows())
        days = [rows_by_day(events["time"])] if "time" in events.columns else []
        names = frozenset(events.columns)
        return cls(typed.origin, len(events), listed, names, blanks, types, returns, planned, days)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Of a table that was surveyed a bucket at a time."""
        return replace(
            parts[0],
            rows=sum(part.rows for part in parts),
            listed=sum(part.listed for part in parts),
            blanks=sum((part.blanks for part in parts), Counter[str]()),
            types=sorted({name for part in parts for name in part.types}),
            returns=sum(part.returns for part in parts),
            planned={pair for part in parts for pair in part.planned},
            days=[table for part in parts for table in part.days],
        )

    def has_number(self, name: str) -> bool:
        """Whether a name in a metric is one of the table's columns."""
        return f"number:{name}" in self.typed
