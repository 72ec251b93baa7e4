"""From rows to one row per unit. No unit's row depends on another unit's events."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self

import numpy as np
import polars as pl

from recproof.arrays import Codes
from recproof.data.calendar import DAY, midnight_before, midnight_following, on_clock
from recproof.data.codes import number_rows
from recproof.data.reading.ordering import stray_rows
from recproof.errors import InputError
from recproof.experiments.design import Design
from recproof.experiments.measures import Measure
from recproof.threads import in_parallel

TWO_ARMS = "in two arms"
EPOCH = datetime(1970, 1, 1)
_MOST_UNTIMED = 0.05
_GLANCE = 100_000
_STEP = 1 << 21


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
    def of(cls, times: pl.Series, design: Design, timezone: str | None) -> Self:
        """From the times of the events, and the declared start and end."""
        if times.null_count() > _MOST_UNTIMED * len(times):
            raise InputError(
                f"{times.null_count():,} of {len(times):,} rows have no time, which is too many to "
                "set aside.\nName the right column with --time, or give --time none."
            )
        start = on_clock(design.start, timezone) if design.start else datetime.min
        stop = midnight_following(design.end, timezone) if design.end else datetime.max
        time = pl.col("time")
        daily = (
            pl.LazyFrame({"time": times})
            .filter(time.is_between(start, stop, closed="left"))
            .group_by(day=time.cast(pl.Date).cast(pl.Int32))
            .agg(pl.len(), first=time.min(), last=time.max())
            .sort("day")
            .collect(engine="streaming")
        )
        if daily.is_empty():
            raise InputError(
                f"No row falls within the test. The rows run from {times.min()!s} to "
                f"{times.max()!s}.\nCheck --start and --end."
            )
        if (daily["day"].diff() > 1).any():
            strays = stray_rows(np.repeat(daily["day"].cast(pl.Date).to_numpy(), daily["len"]))
            daily = daily.filter(pl.col("len").cum_sum(reverse=True) > strays)
        last, stop = daily["last"][-1], midnight_before(daily["last"][-1]) + DAY
        only_dates = bool((daily["last"] == daily["last"].dt.truncate("1d")).all())
        whole = stop if only_dates or design.end else last
        start = start if design.start else daily["first"][0]
        return cls(daily["day"].to_list(), start, stop, (whole - EPOCH) / DAY, only_dates)


@dataclass(frozen=True, eq=False)
class Units:
    """What the analysis needs.

    Attributes:
        table: One row per unit: `variant`, the day it `entered`, `slice:NAME`, `cuped:NAME`,
            and for each term of each metric, its sum as `sum:METRIC:TERM`, and as
            `before:METRIC:TERM` over any rows from before the unit entered.
        steps: For each term of the first metric, what was `added` to which `unit` (a row of
            `table`) on which `day`. Without these, there is no effect over time.
        set_aside: Rows that were left out, by reason.
        left_out: Units that were left out, by reason.
    """

    table: pl.DataFrame
    steps: dict[str, pl.DataFrame] = field(default_factory=dict)
    set_aside: Counter[str] = field(default_factory=Counter)
    left_out: Counter[str] = field(default_factory=Counter)


def roll_up(
    rows: pl.DataFrame, measures: Sequence[Measure], period: Period | None, cuped: Sequence[str]
) -> Units:
    """Sum typed rows by unit. They must hold every row of each of their units."""
    set_aside, left_out = Counter[str](), Counter[str]()
    faults = {"no unit": pl.col("unit").is_null()} if "unit" in rows.columns else {}
    if period:
        faults["no time"] = pl.col("time").is_null() & ~pl.col("listed")
        faults["after the end"] = (pl.col("time") >= period.stop).fill_null(False)
    for reason, fault in faults.items():
        if (faulty := rows.select(fault).to_series()).any():
            set_aside[reason] = int((faulty & ~rows["listed"]).sum())
            left_out[f"assignments, {reason}"] = int((faulty & rows["listed"]).sum())
            rows = rows.filter(~faulty)
    if any(measure.ordered for measure in measures):
        rows = rows.sort("unit", "time")
    owners = _Owners.of(rows)
    rows, table = _enter(rows.with_columns(unit=owners.codes), owners, period)
    during = pl.col("during")
    before = ~during & ~pl.col("listed")
    early = rows.select(before.any()).item()
    steps = {}
    for measure in measures:
        for name, term in measure.terms.items():
            added = _masked(rows, term, during)
            table[f"sum:{measure.name}:{name}"] = owners.sums(added)
            if early:
                table[f"before:{measure.name}:{name}"] = owners.sums(_masked(rows, term, before))
            if period and measure is measures[0]:
                changes = rows.select("unit", "day", added=added)
                steps[name] = changes.filter(added.cast(pl.Boolean))
    for name in cuped:
        cells = rows[f"number:{name}"]
        table[f"cuped:{name}"] = owners.sums(cells) / owners.sums(cells.is_not_null())
    twice = table.pop("twice")
    units = Units(pl.DataFrame(table), steps, +set_aside, +left_out)
    return _without_doubtful(units, twice, rows, owners)


@dataclass(frozen=True, eq=False)
class _Owners:
    """Which unit each row belongs to. With one row each, nothing needs adding up."""

    codes: Codes
    count: int

    @classmethod
    def of(cls, rows: pl.DataFrame) -> Self:
        if "unit" not in rows.columns or _all_distinct(rows["unit"]):
            return cls(np.arange(len(rows), dtype=np.int32), len(rows))
        keys = rows["unit"].to_numpy()
        codes, firsts = number_rows(keys if keys.itemsize == 8 else keys.astype(np.int64))
        return cls(codes, len(firsts))

    def sums(self, cells: pl.Series) -> pl.Series:
        if self.count == len(self.codes) and cells.dtype == pl.Int64:
            return cells.fill_null(0)
        return self.reduced(np.add, cells, np.float64(0))

    def reduced(self, how: np.ufunc, cells: pl.Series, start: Any) -> pl.Series:
        """Each unit's cells combined, where a null counts as `start`."""
        kind = pl.Series(np.array([start])).dtype
        if self.count == len(self.codes):
            return cells.cast(kind).fill_null(start)
        totals = np.full(self.count, start)
        for row in range(0, len(cells), _STEP):
            some = cells[row : row + _STEP].cast(kind).fill_null(start).to_numpy()
            how.at(totals, self.codes[row : row + _STEP], some)
        return pl.Series(totals)

    def labels(self, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
        """Each unit's alphabetically first label, and whether it has another."""
        if self.count == len(self.codes):
            return cells, pl.repeat(False, self.count, eager=True)
        names = cells.unique().drop_nulls().sort()
        places = cells.cast(pl.Enum(names.cast(pl.String))).to_physical()
        least = self.reduced(np.minimum, places, np.int32(len(names)))
        most = self.reduced(np.maximum, places, np.int32(-1))
        return names.extend_constant(None, 1).gather(least), most > least


def _all_distinct(keys: pl.Series) -> bool:
    """The first rows usually tell of repeats. Otherwise sorting tells sooner than hashing."""
    if keys[:_GLANCE].n_unique() < len(keys[:_GLANCE]):
        return False
    overlapping = (keys.slice(row, _GLANCE + 1).to_numpy() for row in range(0, len(keys), _GLANCE))
    if all((some[1:] > some[:-1]).all() for some in overlapping):
        return True
    ordered = keys.to_numpy(writable=True)
    ordered.partition(len(keys) // 2)
    in_parallel(np.ndarray.sort, np.split(ordered, [len(keys) // 2]))
    return bool((ordered[1:] != ordered[:-1]).all())


def _enter(
    rows: pl.DataFrame, owners: _Owners, period: Period | None
) -> tuple[pl.DataFrame, dict[str, pl.Series]]:
    """A unit enters with its first row that names an arm. Marks the rows `during` its test."""
    table, own = {}, pl.lit(True)
    variant, listed, time = pl.col("variant"), pl.col("listed"), pl.col("time")
    if period:
        start = pl.lit(period.start)
        joining = pl.when(listed).then(pl.max_horizontal(time, start))
        joining = joining.when(variant.is_not_null() & (time >= start)).then(time)
        joining = joining.dt.truncate("1d") if period.only_dates else joining
        never = np.int64((period.stop - EPOCH) / DAY * 86_400) * 10**6
        entry = owners.reduced(np.minimum, rows.select(joining).to_series(), never)
        entry = entry.cast(pl.Datetime("us"))
        table["entered"] = entry.cast(pl.Date).cast(pl.Int32)
        own = listed | (time >= pl.lit(entry).gather(pl.col("unit")))
        rows = rows.with_columns(own=own)
        own = pl.col("own")
        first = listed | (time == pl.lit(entry).gather(pl.col("unit")))
        rows = rows.with_columns(
            day=time.cast(pl.Date).cast(pl.Int32), entered=table["entered"].gather(owners.codes)
        )
    table["variant"], table["twice"] = owners.labels(_masked(rows, variant, own))
    for name in (name for name in rows.columns if name.startswith("slice:")):
        # What a unit was on entry; later values may be an effect of its arm.
        table[name], _ = owners.labels(_masked(rows, pl.col(name), first if period else own))
    return rows.with_columns(during=own & ~listed), table


def _masked(rows: pl.DataFrame, cells: pl.Expr, kept: pl.Expr) -> pl.Series:
    whole = rows.select(kept.all()).item()
    return rows.select(cells if whole else pl.when(kept).then(cells)).to_series()


def _without_doubtful(units: Units, twice: pl.Series, rows: pl.DataFrame, owners: _Owners) -> Units:
    """Leave out units in two arms or in none, with their rows."""
    table = units.table
    nowhere = "not in the assignments" if rows["listed"].any() else "in no arm during the test"
    doubts = {TWO_ARMS: twice, nowhere: table["variant"].is_null()}
    left_out = +Counter({reason: int(marked.sum()) for reason, marked in doubts.items()})
    if not left_out:
        return units
    sizes = owners.sums(~rows["listed"])
    lost = Counter({f"unit {why}": int(sizes.filter(doubts[why]).sum()) for why in left_out})
    kept = ~(twice | doubts[nowhere])
    places = pl.select(pl.when(kept).then(kept.cum_sum().cast(pl.Int32) - 1)).to_series()
    steps = {
        name: step.with_columns(unit=places.gather(step["unit"])).drop_nulls("unit")
        for name, step in units.steps.items()
    }
    return Units(table.filter(kept), steps, units.set_aside + lost, units.left_out + left_out)
