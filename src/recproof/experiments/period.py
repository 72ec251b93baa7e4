"""The days that a test ran for."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

import polars as pl

from recproof.data.calendar import DAY, midnight_before, midnight_following, on_clock
from recproof.data.reading.ordering import stray_rows
from recproof.errors import InputError

EPOCH = datetime(1970, 1, 1)
LAST_DAY_NUMBER = 3650
_MOST_UNTIMED = 0.05


@dataclass(frozen=True)
class Period:
    """The test's days, numbered from 1970.

    Attributes:
        days: Those that have a row.
        start, stop: Rows in between count.
        whole_until: How far the rows are complete, in days.
        only_dates: Whether no row has a time of day.
    """

    days: list[int]
    start: datetime
    stop: datetime
    whole_until: float
    only_dates: bool

    @classmethod
    def of(
        cls, counts: pl.DataFrame, start: str | None, end: str | None, timezone: str | None
    ) -> Self:
        """From one or more tables of `rows_by_day`, and the declared start and end."""
        untimed, total = counts.filter(pl.col("day").is_null())["rows"].sum(), counts["rows"].sum()
        if untimed > _MOST_UNTIMED * int(total):
            raise InputError(
                f"{untimed:,} of {total:,} rows have no time, which is too many to set aside.\n"
                "Name the right column with --time, or give --time none."
            )
        opening = on_clock(start, timezone) if start else datetime.min
        closing = midnight_following(end, timezone) if end else datetime.max
        daily = (
            counts.filter(pl.col("last").is_between(opening, closing, closed="left"))
            .group_by("day")
            .agg(pl.sum("rows"), pl.min("first"), pl.max("last"))
            .sort("day")
        )
        if daily.is_empty():
            raise InputError(
                f"No row falls within the test. The rows run from {counts['first'].min()!s} to "
                f"{counts['last'].max()!s}.\nCheck --start and --end."
            )
        strays = stray_rows(daily["day"].cast(pl.Date).to_numpy(), daily["rows"].to_numpy())
        daily = daily[: len(daily) - strays]
        last, stop = daily["last"][-1], midnight_before(daily["last"][-1]) + DAY
        only_dates = bool((daily["last"] == daily["last"].dt.truncate("1d")).all())
        whole = stop if only_dates or end else last
        opening = opening if start else daily["first"][0]
        return cls(daily["day"].to_list(), opening, stop, (whole - EPOCH) / DAY, only_dates)


def rows_by_day(times: pl.Series) -> pl.DataFrame:
    """Each `day`, null included, with its count of `rows` and their `first` and `last` times."""
    return (
        pl.LazyFrame({"time": times})
        .group_by(day=day_of(pl.col("time")))
        .agg(rows=pl.len().cast(pl.Int64), first=pl.min("time"), last=pl.max("time"))
        .collect(engine="streaming")
    )


def day_of(time: pl.Expr) -> pl.Expr:
    """Whole days since 1970."""
    return time.cast(pl.Date).cast(pl.Int32)


def day_name(day: int) -> str:
    """A date, unless the table numbered its days."""
    return f"{EPOCH + timedelta(days=day):%Y-%m-%d}" if day > LAST_DAY_NUMBER else f"day {day}"
