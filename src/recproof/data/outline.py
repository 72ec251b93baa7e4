"""A log that lies in buckets, and the few rows of it from which a run can be planned."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import reduce
from operator import add
from typing import Any, Self

import numpy as np
import polars as pl

from recproof.arrays import Ints
from recproof.data.buckets import Bucket, Buckets, Input
from recproof.data.codes import encode
from recproof.data.log import Census, Log
from recproof.data.reading.attributes import Attributes
from recproof.data.reading.events import STRAY, ordered, require_rows, typed_log
from recproof.data.reading.loading import load
from recproof.data.reading.options import Reading
from recproof.data.reading.ordering import stray_rows
from recproof.data.reading.source import Source
from recproof.data.rows import Rows
from recproof.data.splits import Fold

LOG, USERS = "log", "users"
_WEIGHT = "rows stood for"
_FEW_VALUES = 13


def log_input(given: Any, called: str, reading: Reading, by: Sequence[str] = ()) -> Input:
    """Events with their roles typed, and any other columns that `by` names."""

    def read(given: Any) -> Source:
        log = given if isinstance(given, Log) else typed_log(load(given, called, reading), reading)
        events = log.events.cast({"event": pl.String} if log.has("event") else {})
        kept = [name for name in events.columns if name in log.columns or name in " ".join(by)]
        aside = Counter(log.set_aside)
        return Source(events.select(kept), log.source, set_aside=aside, readings=log.columns)

    return Input(given, called, read)


def users_input(users: Attributes | None) -> dict[str, Input]:
    """The user table, if there is one, by its label."""
    if users is None:
        return {}
    return {USERS: Input(users.with_ids, users.source, lambda given: Source(given, ""))}


def users_in(bucket: Bucket) -> Attributes | None:
    """The bucket's part of the user table."""
    if (source := bucket.sources.get(USERS)) is None:
        return None
    return Attributes(source.table["user"], source.table.drop("user"), source.name)


@dataclass(frozen=True, eq=False)
class _Landmarks:
    """The rows of a bucket that a plan depends on. Those of buckets add.

    They are each item's first event; each day's first, last, highest rating and event types; and
    a few values of any other column. A day's first row is weighted by the day's number of rows.
    """

    source: Source

    @classmethod
    def of(cls, source: Source) -> Self:
        events, weight = source.table, pl.col(_WEIGHT)
        if _WEIGHT not in events.columns:
            events = events.with_columns(pl.lit(1, pl.Int64).alias(_WEIGHT))
        day = pl.repeat(0, pl.len())
        if "time" in events.columns:
            events, day = events.sort("time"), pl.col("time").dt.date()
        marks = [
            day.is_first_distinct(),
            day.is_last_distinct(),
            pl.col("item").is_first_distinct(),
        ]
        if "event" in events.columns:
            marks.append(pl.struct(day, "event").is_first_distinct())
        if "rating" in events.columns:
            marks.append((pl.int_range(pl.len()) == pl.col("rating").arg_max()).over(day))
        for name in set(events.columns) - {*source.readings, _WEIGHT}:
            first = pl.col(name).is_first_distinct() & pl.col(name).is_not_null()
            marks.append(first & (first.cum_sum() <= _FEW_VALUES))
        events = events.with_columns(weight.sum().over(day) * day.is_first_distinct())
        return cls(replace(source, table=events.filter(pl.any_horizontal(marks))))

    def __add__(self, other: "_Landmarks") -> "_Landmarks":
        table = pl.concat([self.source.table, other.source.table])
        set_aside = self.source.set_aside + other.source.set_aside
        return _Landmarks.of(replace(self.source, table=table, set_aside=set_aside))


@dataclass(frozen=True, eq=False)
class Outline:
    """What every bucket shares.

    Attributes:
        log: The landmarks, which have the whole log's items, days, event types and top rating.
        rows: How many rows the whole log has, without those set aside.
        until: Where stray late rows start.
    """

    log: Log
    rows: int
    until: datetime | None

    @classmethod
    def of(cls, buckets: Buckets, reading: Reading, items: Attributes | None) -> Self:
        found = buckets.map(lambda bucket: _Landmarks.of(bucket.sources[LOG]), again=True)
        source = reduce(add, found).source
        events, weights = source.table.drop(_WEIGHT), source.table[_WEIGHT].to_numpy()
        timed = "time" in events.columns and len(events)
        strays = stray_rows(events["time"].to_numpy(), weights) if timed else 0
        kept = len(events) - strays
        like = Log(
            events,
            events["user"],
            events["item"],
            source=source.name,
            columns=source.readings,
            set_aside=dict(source.set_aside + Counter({STRAY: int(weights[kept:].sum())})),
            timezone=reading.timezone,
            settings=reading.given(),
        )
        require_rows(like)
        if items:
            items.require_shared(events["item"].unique(maintain_order=True), source.name)
        log = _coded(events, like, None, items)
        until = events["time"][kept] if strays else None
        return cls(replace(log, coded=log.coded[:kept]), int(weights[:kept].sum()), until)

    def part(self, bucket: Bucket) -> Log:
        """A bucket's events, with the whole log's codes for items."""
        events, log = bucket.sources[LOG].table, self.log
        events = events.filter(pl.col("time") < self.until) if self.until else events
        every_item = Attributes(log.item_ids, pl.DataFrame(), log.source)
        return replace(_coded(events, log, users_in(bucket), every_item), items=log.items)

    def fold_in(self, part: Log, fold: Fold) -> Fold:
        """A fold of the outline, as rows of a bucket."""
        assert fold.cutoff
        assert fold.end
        start = self.log.coded["time"][fold.train].first() or fold.cutoff
        assert isinstance(start, datetime)
        train, test = part.between(start, fold.cutoff), part.between(fold.cutoff, fold.end)
        return replace(fold, train=train, test=test)

    def accounting(self) -> dict[str, Any]:
        """What became of the whole log's rows."""
        rows = self.rows + sum(self.log.set_aside.values())
        return self.log.accounting() | {"rows": rows, "used": self.rows}


def census(part: Log, rows: slice | Ints) -> Census:
    """Of some rows of a bucket."""
    users, items = (part.coded[role][rows].to_numpy() for role in ("user", "item"))
    chosen = Rows.group(users, len(part.user_ids), items).merged(len(part.item_ids))[0]
    popularity = np.bincount(chosen.values, minlength=len(part.item_ids))
    return Census(int(np.count_nonzero(chosen.lengths)), popularity)


def _coded(
    events: pl.DataFrame, like: Log, users: Attributes | None, items: Attributes | None
) -> Log:
    (user_codes, user_ids), (item_codes, item_ids) = encode(events["user"]), encode(events["item"])
    coded = events.with_columns(user=user_codes, item=item_codes)
    return ordered(replace(like, coded=coded, user_ids=user_ids, item_ids=item_ids), users, items)
