"""Tables of user and item attributes."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from recproof.data.codes import positions
from recproof.data.ids import as_text
from recproof.data.log import RELEASED
from recproof.data.reading.options import Reading
from recproof.data.reading.roles import find_roles
from recproof.data.reading.sources import load
from recproof.data.reading.values import as_times
from recproof.errors import InputError, examples


@dataclass(frozen=True)
class Attributes:
    """One row of `table` for each of the distinct `ids`."""

    ids: pl.Series
    table: pl.DataFrame
    source: str

    def of(self, ids: pl.Series) -> pl.DataFrame:
        """A row for each of `ids`, with nulls for one that the table lacks."""
        rows = pl.Series(positions(ids, self.ids)).replace(-1, None)
        return self.table.select(pl.all().gather(rows))

    def require_shared(self, ids: pl.Series, other: str) -> None:
        """Refuse a table that describes none of `ids`."""
        if (positions(self.ids, ids) < 0).all():
            raise InputError(
                f"None of the {len(self.ids):,} ids in {self.source} appears in {other}.\n"
                f"  {self.source} has: {examples(self.ids)}    {other} has: {examples(ids)}\n"
                "Export the same ids in both."
            )


def read_attributes(role: str, reading: Reading) -> Attributes | None:
    """The table that `reading` gives for the role `user` or `item`, if it gives one."""
    given: Any = reading.users if role == "user" else reading.items
    if given is None:
        return None
    source = load(given, f"the {role} table")
    chosen = getattr(reading, role)
    wanted = {role: chosen if chosen in source.table.columns else None, RELEASED: None}
    roles = find_roles(source, wanted, required=[role])
    table = source.table.rename({column: name for name, column in roles.items()})
    table = table.with_columns(as_text(table[role], source.name)).drop_nulls(role)
    if RELEASED in roles:
        table = table.with_columns(as_times(table[RELEASED], source.name, reading.timezone))
    table = table.unique(maintain_order=True)
    repeated = table[role].filter(table[role].is_duplicated())
    if len(repeated):
        raise InputError(
            f"{source.name} has differing rows for one {role}: {examples(repeated.unique())}.\n"
            f"Keep one row for each {role}."
        )
    return Attributes(table[role], table.drop(role), source.name)
