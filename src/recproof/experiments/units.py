"""From rows to one row per unit. No unit's row depends on another unit's events."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from recproof.arrays import Array
from recproof.data.codes import number_rows
from recproof.experiments.distinct import all_distinct
from recproof.experiments.measures import Measure
from recproof.experiments.period import Period, day_of

TWO_ARMS, SEVERAL = "in two arms", "(several)"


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
    steps: dict[str, pl.DataFrame]
    set_aside: Counter[str]
    left_out: Counter[str]

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The units of several buckets."""
        table = pl.concat([part.table for part in parts], how="diagonal_relaxed")
        table = table.with_columns(pl.selectors.starts_with("before:").fill_null(0))
        starts = np.cumsum([0, *(len(part.table) for part in parts)]).tolist()
        steps = {
            term: pl.concat(
                part.steps[term].with_columns(pl.col("unit") + start)
                for part, start in zip(parts, starts, strict=False)
            )
            for term in parts[0].steps
        }
        set_aside = sum((part.set_aside for part in parts), Counter[str]())
        return cls(table, steps, set_aside, sum((p.left_out for p in parts), Counter[str]()))


def roll_up(
    rows: pl.DataFrame, measures: Sequence[Measure], period: Period | None, assigned: bool
) -> Units:
    """Sum typed rows by unit. They must hold every row of each of their units."""
    rows, set_aside, left_out = _usable(rows, period)
    if any(measure.ordered for measure in measures):
        rows = rows.sort("unit", "time")
    owners = _Owners.of(rows)
    rows, table = _enter(rows, owners, period)
    during = pl.col("own") & ~pl.col("listed")
    before = ~pl.col("own")
    early, steps = rows.select(before.any()).item(), {}
    for measure in measures:
        for name, term in measure.terms.items():
            added = _masked(rows, term, during)
            table[f"sum:{measure.name}:{name}"] = owners.sums(added)
            if early:
                table[f"before:{measure.name}:{name}"] = owners.sums(_masked(rows, term, before))
            if period and measure is measures[0]:
                changes = rows.select("unit", "day", added=added).filter(added.cast(pl.Boolean))
                steps[name] = changes.group_by("unit", "day").sum()
    for name in (name for name in rows.columns if name.startswith("cuped:")):
        table[name] = owners.sums(rows[name]) / owners.sums(rows[name].is_not_null())
    nowhere = "not in the assignments" if assigned else "in no arm during the test"
    doubts = {TWO_ARMS: table.pop("twice"), nowhere: table["variant"].is_null()}
    return _without(doubts, Units(pl.DataFrame(table), steps, set_aside, left_out), rows, owners)


def _usable(
    rows: pl.DataFrame, period: Period | None
) -> tuple[pl.DataFrame, Counter[str], Counter[str]]:
    """The rows that can count, and by reason how many events and assignments can't."""
    events, assignments = Counter[str](), Counter[str]()
    faults = {"no unit": pl.col("unit").is_null()} if "unit" in rows.columns else {}
    if period:
        faults["no time"] = pl.col("time").is_null() & ~pl.col("listed")
        faults["after the end"] = (pl.col("time") >= period.stop).fill_null(False)
    for reason, fault in faults.items():
        if (faulty := rows.select(fault).to_series()).any():
            events[reason] = int((faulty & ~rows["listed"]).sum())
            assignments[f"assignments, {reason}"] = int((faulty & rows["listed"]).sum())
            rows = rows.filter(~faulty)
    return rows, events, assignments


@dataclass(frozen=True, eq=False)
class _Owners:
    """Which of `count` units each row belongs to. With one row each there are no `codes`."""

    codes: Array | None
    count: int

    @classmethod
    def of(cls, rows: pl.DataFrame) -> Self:
        if "unit" not in rows.columns or all_distinct(rows["unit"]):
            return cls(None, len(rows))
        codes, firsts = number_rows(rows["unit"].to_numpy())
        return cls(codes, len(firsts))

    def sums(self, cells: pl.Series) -> pl.Series:
        if self.codes is None and cells.dtype == pl.Int64:
            return cells.fill_null(0)
        return self.reduced(np.add, cells, np.float64(0))

    def reduced(self, how: np.ufunc, cells: pl.Series, start: Any) -> pl.Series:
        """Each unit's cells combined, where a null counts as `start`."""
        cells = cells.cast(pl.Series(np.array([start])).dtype).fill_null(start)
        if self.codes is None:
            return cells
        totals = np.full(self.count, start)
        how.at(totals, self.codes, cells.to_numpy())
        return pl.Series(totals)

    def earliest(self, times: pl.Series, period: Period) -> pl.Series:
        """Each unit's first time, or the end of the test if it has none."""
        stop = np.datetime64(period.stop, "us").astype(np.int64)
        return self.reduced(np.minimum, times, stop).cast(pl.Datetime("us"))

    def labels(self, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
        """One of each unit's labels, and whether it has another."""
        if self.codes is None:
            return cells, pl.repeat(False, self.count, eager=True)
        names = cells.unique().drop_nulls()
        places = cells.cast(pl.Enum(names.cast(pl.String))).to_physical()
        least = self.reduced(np.minimum, places, np.int32(len(names)))
        most = self.reduced(np.maximum, places, np.int32(-1))
        return names.extend_constant(None, 1).gather(least), most > least


def _enter(
    rows: pl.DataFrame, owners: _Owners, period: Period | None
) -> tuple[pl.DataFrame, dict[str, pl.Series]]:
    """A unit enters with its first row that names an arm. Marks the rows from then as its `own`."""
    variant, listed, time, own = map(pl.col, ("variant", "listed", "time", "own"))
    table, rows = {}, rows.with_columns(own=True)
    if period:
        codes = pl.int_range(pl.len(), dtype=pl.Int32) if owners.codes is None else owners.codes
        joining: pl.Expr = (
            pl.when(listed)
            .then(pl.max_horizontal(time, period.start))
            .when(variant.is_not_null() & (time >= period.start))
            .then(time)
        )
        joining = joining.dt.truncate("1d") if period.only_dates else joining
        entry = owners.earliest(rows.select(joining).to_series(), period)
        table["entered"] = pl.select(day_of(pl.lit(entry))).to_series()
        rows = rows.with_columns(unit=codes).with_columns(
            own=listed | (time >= _by_unit(entry)),
            day=day_of(time),
            entered=_by_unit(table["entered"]),
        )
    table["variant"], table["twice"] = owners.labels(_masked(rows, variant, own))
    for name in (name for name in rows.columns if name.startswith("slice:")):
        first = own
        if period:  # later values may be an effect of the unit's arm
            known = _masked(rows, time, own & pl.col(name).is_not_null())
            first = listed | (time == _by_unit(owners.earliest(known, period)))
        labels, several = owners.labels(_masked(rows, pl.col(name), first))
        table[name] = labels.cast(pl.String).set(several, SEVERAL)
    return rows, table


def _by_unit(values: pl.Series) -> pl.Expr:
    return pl.lit(values).gather(pl.col("unit"))


def _masked(rows: pl.DataFrame, cells: pl.Expr, kept: pl.Expr) -> pl.Series:
    whole = rows.select(kept.all()).item()
    return rows.select(cells if whole else pl.when(kept).then(cells)).to_series()


def _without(
    doubts: dict[str, pl.Series], units: Units, rows: pl.DataFrame, owners: _Owners
) -> Units:
    """Leave out the units that are marked for some reason, and count them and their rows."""
    left_out = +Counter({reason: int(marked.sum()) for reason, marked in doubts.items()})
    if not left_out:
        return units
    sizes = owners.sums(~rows["listed"])
    lost = Counter({f"unit {why}": int(sizes.filter(doubts[why]).sum()) for why in left_out})
    kept = ~pl.DataFrame(doubts).select(pl.any_horizontal(pl.all())).to_series()
    places = pl.select(pl.when(kept).then(kept.cum_sum().cast(pl.Int32) - 1)).to_series()
    steps = {
        name: step.with_columns(unit=_by_unit(places)).drop_nulls("unit")
        for name, step in units.steps.items()
    }
    return Units(units.table.filter(kept), steps, units.set_aside + lost, units.left_out + left_out)
