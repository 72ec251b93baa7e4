"""The Log: events that were read, encoded and sorted by time once."""

import hashlib
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
import polars as pl

from recproof.arrays import Ints
from recproof.data.calendar import DAY, midnight_before
from recproof.data.codes import positions, rows_at
from recproof.data.ids import id_keys
from recproof.display import counted

RELEASED = "released"
TITLE = "title"
DATES = (RELEASED, "available_from", "available_until")


@dataclass(frozen=True, eq=False)
class Census:
    """A training window's number of users, and each item's. Those of disjoint users add."""

    users: int
    popularity: Ints

    def __add__(self, other: "Census") -> "Census":
        return Census(self.users + other.users, self.popularity + other.popularity)


@dataclass(frozen=True, eq=False, repr=False)
class Log:
    """Interactions with optional user and item tables. `recproof.read` makes one.

    Attributes:
        coded: One row per event, oldest first. `user` and `item` are places in `user_ids` and
            `item_ids`. The other roles have their own names where the source had them: `time`,
            `rating`, `quantity`, `price`, `event`, `position`, and `session` and `order` as
            hashes of their text. Any further columns keep the source's names.
        user_ids: Distinct ids as text, in the order of their hash. The order of any two ids
            is therefore the same in every log that holds both.
        item_ids: Likewise, and including items that only the item table names.
        users: Attributes, one row for each of `user_ids`.
        items: Attributes, one row for each of `item_ids`; `released` dates an item, and
            `title`, `available_from` and `available_until` have those names too.
        source: What was read, in words that are safe to show.
        columns: The source's column for each role.
        set_aside: How many rows were left out, by reason.
        timezone: The zone whose clock the times are on, if one was asked for.
        format: The source's format, in words.
        readings: How the source's columns of times and numbers were read, in words.
        settings: The settings that it was read with.
        unlisted: The ids of the `user`s and the `item`s that their attribute table lacks.
        census: If the log holds only a bucket of the users: everyone's window, by its cutoff.
    """

    coded: pl.DataFrame
    user_ids: pl.Series
    item_ids: pl.Series
    users: pl.DataFrame | None = None
    items: pl.DataFrame | None = None
    source: str = "the log"
    columns: dict[str, str] = field(default_factory=dict)
    set_aside: dict[str, int] = field(default_factory=dict)
    timezone: str | None = None
    format: str = "a table"
    readings: dict[str, str] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    unlisted: dict[str, pl.Series] = field(default_factory=dict)
    census: dict[datetime | None, Census] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.coded)

    def __repr__(self) -> str:
        sizes = {"event": len(self), "user": len(self.user_ids), "item": len(self.item_ids)}
        span = f", {self.first:%Y-%m-%d} to {self.last:%Y-%m-%d}" if self.has("time") else ""
        return f"Log({', '.join(counted(size, noun) for noun, size in sizes.items())}{span})"

    def has(self, column: str) -> bool:
        """Whether the events have this role or column."""
        return column in self.coded.columns

    @property
    def events(self) -> pl.DataFrame:
        """The events with their own ids."""
        return with_ids(self.coded, self.user_ids, self.item_ids)

    @property
    def people(self) -> pl.DataFrame | None:
        """The users' attributes after a `user` column, if there are any."""
        if self.users is None:
            return None
        return pl.DataFrame([self.user_ids.alias("user"), *self.users])

    @property
    def first(self) -> datetime:
        """The time of the first event."""
        return cast(datetime, self.coded["time"][0])

    @property
    def last(self) -> datetime:
        """The time of the last event."""
        return cast(datetime, self.coded["time"][-1])

    @cached_property
    def end(self) -> datetime:
        """The midnight up to which the log is whole: an export's last day is usually partial."""
        times = self.coded["time"]
        only_dates = (times == times.dt.truncate("1d")).all()
        return midnight_before(self.last) + only_dates * DAY

    def between(self, start: datetime, stop: datetime) -> slice:
        """The rows in `[start, stop)`."""
        first, last = self.coded["time"].search_sorted(pl.Series([start, stop]), side="left")
        return slice(first, last)

    def including(self, role: str, ids: pl.Series) -> Self:
        """The same log, knowing these further ids of a `user` or an `item`."""
        known, table = getattr(self, f"{role}_ids"), getattr(self, f"{role}s")
        ids = pl.concat([known, ids.filter(positions(ids, known) < 0)])
        ids = ids.gather(np.argsort(id_keys(ids)))
        codes = pl.Series(role, positions(known, ids)[self.coded[role].to_numpy()])
        table = None if table is None else rows_at(table, positions(ids, known))
        changes: dict[str, Any] = {f"{role}_ids": ids, f"{role}s": table}
        return replace(self, coded=self.coded.with_columns(codes), **changes)

    def fingerprint(self, *more: pl.DataFrame) -> str:
        """A hash of what was read, whatever its files' names, dates and row order."""
        hashed = hashlib.sha256()
        ids = self.user_ids.to_frame(), self.item_ids.to_frame()
        for table in (self.coded, *ids, self.users, self.items, *more):
            if table is not None and table.width:
                # A category's code depends on what else the process has read.
                table = table.cast({pl.Categorical: pl.String})
                hashed.update(repr(table.schema).encode())
                hashed.update(table.with_row_index("#").hash_rows().to_numpy().data)
        return hashed.hexdigest()[:32]

    def accounting(self) -> dict[str, Any]:
        """What became of the source's rows."""
        return {
            "source": self.source,
            "rows": len(self) + sum(self.set_aside.values()),
            "used": len(self),
            "set_aside": self.set_aside,
            "columns": self.columns,
            "settings": {
                name: ",".join(value) if isinstance(value, tuple) else value
                for name, value in self.settings.items()
            },
        }


def with_ids(coded: pl.DataFrame, user_ids: pl.Series, item_ids: pl.Series) -> pl.DataFrame:
    """Events with their user and item codes replaced by ids."""
    return coded.with_columns(
        user=user_ids.gather(coded["user"]), item=item_ids.gather(coded["item"])
    )
