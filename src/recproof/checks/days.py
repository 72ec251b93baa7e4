"""Faults in a log's days: gaps, odd volumes, staleness and bots."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from typing import ClassVar

import numpy as np
import polars as pl
from pydantic import Field

from recproof.arrays import Bools, Floats
from recproof.checks.base import Check, Share
from recproof.checks.evidence import Evidence
from recproof.data.calendar import DAY, Days, Moment, days, on_clock
from recproof.display import counted, percent
from recproof.errors import Undefined
from recproof.finding import Finding, Status

# A day that usually has fewer users than this can be empty or quiet by chance.
_BUSY = 10
_NEIGHBOURS = 7 * np.array([-4, -3, -2, -1, 1, 2, 3, 4])
_RECENT = 28
HUMAN_ACTIONS = 1500


class DayCheck(Check):
    """Holds each recent day against the same weekday in the four weeks on either side."""

    group: ClassVar[str] = "data"
    by_default = "blocks"

    last: Days = "150d"
    """How far back to look."""
    known: list[date] = Field(default_factory=list)
    """Days that are known to be unusual, and are let through."""

    def usual(self, evidence: Evidence, column: str) -> Floats:
        """Each day's usual count."""
        counts = evidence.daily[column].to_numpy().astype(np.float64)
        if len(counts) < 7:
            raise Undefined("the log has less than a week of whole days")
        if len(counts) < 21:  # too short to have a weekly rhythm
            return np.full(len(counts), np.median(counts))
        padded = np.pad(counts, 28, constant_values=np.nan)
        return np.nanmedian(padded[28 + np.arange(len(counts))[:, None] + _NEIGHBOURS], axis=1)

    def judged(self, evidence: Evidence) -> Bools:
        """The recent days that are busy enough to judge. The first may be partial."""
        dates = evidence.daily["day"]
        judged = (self.usual(evidence, "users") >= _BUSY) & ~dates.is_in(self.known).to_numpy()
        judged[: max(1, len(dates) - days(self.last).days)] = False
        if not judged.any():
            raise Undefined(f"the log has too few users a day to tell; it takes {_BUSY}")
        return np.asarray(judged)


class Gaps(DayCheck):
    """No day that is usually busy is empty.

    A weekday on which the shop is always shut is no gap. A gap at Christmas, at Easter or on
    another widespread holiday only warns.
    """

    name: ClassVar[str] = "gaps"
    remedy = "Load the missing days again, or list them in `known` if the shop was shut."

    def run(self, evidence: Evidence) -> Finding:
        daily, judged = evidence.daily, self.judged(evidence)
        empty = (daily["events"] == 0).to_numpy()
        gaps, holidays = judged & empty, _near_holidays(daily, empty)
        lost = gaps & ~holidays
        status: Status = "fail" if lost.any() else "warn" if gaps.any() else "pass"
        message = f"{gaps.sum()} of the last {counted(judged.sum(), 'trading day')} had no events"
        message += ", all around holidays." if status == "warn" else "."
        shown = daily["day"].filter(lost if lost.any() else gaps).reverse()
        return self.finding(status, message, lost.sum(), 0, (f"{day:%a %Y-%m-%d}" for day in shown))


class Volume(DayCheck):
    """No day has far fewer events, users or buyers than is usual for its weekday.

    Far means beyond `factor`, and beyond five times the log's own day-to-day noise. A surge only
    warns, as does a drop that is around a holiday or over four weeks old.
    """

    name: ClassVar[str] = "volume"
    remedy = "Look for a partial export or lost tracking, or list the days in `known`."

    factor: float = Field(default=2.0, gt=1)
    """How many times fewer or more than usual a day may have."""

    def run(self, evidence: Evidence) -> Finding:
        daily = evidence.daily
        empty = (daily["events"] == 0).to_numpy()
        judged = self.judged(evidence) & ~empty
        if not judged.any():
            raise Undefined("its recent days are all empty")
        low, high = np.zeros((2, len(daily)), np.bool_)
        described: dict[int, str] = {}
        for column in (name for name in ("buyers", "users", "events") if name in daily):
            counts, usual = daily[column].to_numpy(), self.usual(evidence, column)
            if not (busy := judged & (usual >= _BUSY)).any():
                continue
            ratios = np.where(busy, np.maximum(counts, 0.5) / np.maximum(usual, 1), 1)
            noise = 1.4826 * np.median(np.abs(np.log(ratios[busy])))
            bound = max(self.factor, np.exp(5 * noise))
            low, high = low | (ratios < 1 / bound), high | (ratios > bound)
            for at in np.flatnonzero((ratios < 1 / bound) | (ratios > bound)).tolist():
                described[at] = f"{counts[at]:,} {column}, and {usual[at]:,.0f} is usual"
        lost = low & ~_near_holidays(daily, empty | low)
        lost[:-_RECENT] = False
        odd = low | high
        status: Status = "fail" if lost.any() else "warn" if odd.any() else "pass"
        examples = [
            f"{daily['day'][at]:%a %Y-%m-%d} has {described[at]}"
            for at in np.flatnonzero(lost if lost.any() else odd)[::-1].tolist()
        ]
        message = (
            f"Of the last {counted(judged.sum(), 'trading day')}, {low.sum()} had far less "
            f"traffic than usual, and {high.sum()} far more."
        )
        return self.finding(status, message, lost.sum(), 0, examples)


class Freshness(Check):
    """The newest event is recent."""

    name: ClassVar[str] = "freshness"
    group: ClassVar[str] = "data"
    remedy = "See whether the export still runs, and whether the path names its latest files."

    within: Days = "2d"
    """How old it may be."""
    now: Moment | None = None
    """The moment to count from. By default the present."""

    def run(self, evidence: Evidence) -> Finding:
        log = evidence.log
        if not log.has("time"):
            raise Undefined("the log has no times")
        now = on_clock(self.now or datetime.now(UTC).isoformat(), log.timezone)
        age = (now - log.last) / DAY
        message = (
            f"The newest event, at {log.last:%Y-%m-%d %H:%M}, is {abs(age):,.1f} days "
            f"{'old' if age >= 0 else 'in the future'} (limit {self.within})."
        )
        return self.at_most(abs(age), days(self.within).days, message)


class Bots(Check):
    """Few events come from users who act more often than a person could.

    That is more than `actions` in a day, or a twentieth of the whole log and 100 times the median
    user. An action is a distinct moment, so a wholesale order of a thousand lines is one.
    """

    name: ClassVar[str] = "bots"
    group: ClassVar[str] = "data"
    by_default = "blocks"
    remedy = "Leave out crawlers, test accounts and shared ids before training."

    actions: int = Field(default=HUMAN_ACTIONS, ge=1)
    """The most actions in a day that a person takes."""
    limit: Share = 0.01
    """The share of events that may come from such users."""

    def run(self, evidence: Evidence) -> Finding:
        log = evidence.log
        if not log.has("time") or log.end > log.last:
            raise Undefined("the log has no times of day")
        users = log.coded["user"].to_numpy()
        counts = np.bincount(users)
        most = max(len(log) / 20, 100 * np.median(counts[counts > 0]))
        bots = (
            log.coded.select("user", "time")
            .filter(counts[users] > min(self.actions, most))
            .group_by("user", pl.col("time").dt.date().alias("day"))
            .agg(actions=pl.col("time").n_unique())
            .group_by("user")
            .agg(total=pl.col("actions").sum(), peak=pl.col("actions").max())
            .filter((pl.col("peak") > self.actions) | (pl.col("total") > most))
            .sort("total", "user", descending=True)
        )
        share = counts[bots["user"].to_numpy()].sum() / len(log)
        message = (
            f"{percent(share)} of events come from {counted(len(bots), 'likely bot')} "
            f"(limit {percent(self.limit)})."
        )
        examples = (
            f"user {log.user_ids[user]} acted {total:,} times, up to {peak:,} a day"
            for user, total, peak in bots.iter_rows()
        )
        return self.at_most(share, self.limit, message, examples)


def _near_holidays(daily: pl.DataFrame, shut: Bools) -> Bools:
    """Holidays, and the shut days that join on to one."""
    years = daily["day"].dt.year().unique()
    holiday = daily["day"].is_in([day for year in years for day in _holidays(year)]).to_numpy()
    stretches = np.cumsum(~(holiday | shut))
    return np.asarray((holiday | shut) & np.isin(stretches, stretches[holiday]))


def _holidays(year: int) -> Iterator[date]:
    """Days on which many shops shut in Europe or North America."""

    def weekday_from(month: int, day: int, weekday: int) -> date:
        start = date(year, month, day)
        return start + timedelta((weekday - start.weekday()) % 7)

    # Easter is the Sunday after the paschal full moon; this form holds from 1900 to 2199.
    moon = (19 * (year % 19) + 24) % 30
    easter = date(year, 3, 22) + timedelta(moon - (moon >= 28))
    easter = weekday_from(easter.month, easter.day, 6)
    yield from (easter + timedelta(offset) for offset in range(-2, 2))
    yield from (date(year, 12, day) for day in range(24, 32))
    yield from (date(year, 1, 1), date(year, 1, 2), date(year, 5, 1), date(year, 7, 4))
    yield from (weekday_from(*start, 0) for start in ((5, 1), (5, 25), (8, 25), (9, 1)))
    yield weekday_from(11, 22, 3)
