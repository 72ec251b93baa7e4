"""Features that hold the future, found by working them out again from the log."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import polars as pl
from pydantic import Field

from recproof.arrays import Bools, Floats
from recproof.checks.base import Check, Data, Share
from recproof.checks.columns import agree, column_of, keyed, numbers
from recproof.checks.evidence import Evidence
from recproof.data.calendar import DAY
from recproof.data.codes import positions
from recproof.data.log import Log
from recproof.display import counted, percent
from recproof.errors import InputError, Undefined, unknown
from recproof.finding import Finding, Status
from recproof.importing import imported

_RECIPE = re.compile(r"(count|(?:sum|mean) .+?) by (user|item|user, ?item)(?: over (\d{1,5})d)?")
_ROWS, _ROWS_FOR_FUNCTIONS = 2_000, 200
_EXPLAINED = 0.8
# Up to which moment a feature may have been worked out, given the time of its row.
_TIME, _MIDNIGHT = pl.col("time"), pl.col("time").dt.truncate("1d")
_HONEST = (_TIME, _MIDNIGHT)
_LEAKY = {
    "the whole log": _TIME + 36_500 * DAY,
    "the row's own event": _TIME + pl.duration(microseconds=1),
    "the rest of the row's day": _MIDNIGHT + DAY,
    "the next day": _MIDNIGHT + 2 * DAY,
}
Recompute = Callable[[pl.DataFrame], Floats]


class LeakyFeatures(Check):
    """Each feature equals what the events before its row give, and not what later ones do.

    A sample of rows is worked out again as of the row's time and of the midnight before. With no
    `features`, it tries counts, sums and means by user, item and pair, and names the columns that
    none of them explains.
    """

    name: ClassVar[str] = "leaky-features"
    group: ClassVar[str] = "features"
    remedy = "Join features as of each row's time, from strictly earlier events."

    table: Data
    """The training rows: a time, a user or an item or both, and features."""
    features: dict[str, Any] = Field(default_factory=dict)
    """How to work out each column: such as `count by item over 30d` or `mean price by user`, or a
    function (`module:name`) that turns events into a table of ids and that column."""
    limit: Share = 0.01
    """The share of a feature's rows that may hold the future."""

    def run(self, evidence: Evidence) -> Finding:
        log = evidence.log
        table, keys = keyed(log, self.table, "the table of features")
        if not log.has("time") or "time" not in keys or len(keys) < 2:
            raise Undefined("the log and the table both need times, and the table needs ids")
        rows = table.drop_nulls(keys)
        rows = rows.sample(min(len(rows), _ROWS), seed=0, shuffle=True)
        readings = dict(self._stated(log, rows) if self.features else _guessed(log, rows, keys))
        if not readings:
            raise Undefined("no column is a plain count, sum or mean; describe them in `features`")
        leaks = {name: one for name, one in readings.items() if one.leaked > self.limit}
        odd = {name: one for name, one in readings.items() if one.explained < _EXPLAINED}
        status: Status = "fail" if leaks else "inconclusive" if odd else "pass"
        message = f"{len(leaks)} of {counted(len(readings), 'feature')} hold the future."
        if unchecked := [name for name in table.columns if name not in (*keys, *readings)]:
            message += f" Not worked out: {', '.join(unchecked[:10])}."
        examples = [
            f"{name} takes in {one.source}, in {percent(one.leaked)} of rows"
            for name, one in leaks.items()
        ] + [
            f"{name} matches its recipe in only {percent(one.explained)} of rows"
            for name, one in odd.items()
        ]
        worst = max(one.leaked for one in readings.values())
        return self.finding(status, message, worst, self.limit, examples)

    def _stated(self, log: Log, rows: pl.DataFrame) -> Iterator[tuple[str, "Explanation"]]:
        for name, recipe in self.features.items():
            if name not in rows.columns:
                raise unknown("feature", name, rows.columns)
            if callable(recipe) or ":" in str(recipe):
                function = recipe if callable(recipe) else imported(recipe)
                some, recompute = rows[:_ROWS_FOR_FUNCTIONS], _by_function(log, function, name)
            else:
                some, recompute = rows, _by_recipe(log, str(recipe), rows)
            yield name, Explanation.of(some[name], _views(some, recompute))


@dataclass(frozen=True)
class Explanation:
    """The shares of a feature's rows that only later events explain, and that anything does."""

    leaked: float
    explained: float
    source: str

    @classmethod
    def of(cls, cells: pl.Series, views: list[Floats]) -> "Explanation":
        values = numbers(cells).to_numpy()
        # With nothing to go on, a pipeline may write 0, a default or nothing.
        matches: list[Bools] = [
            agree(values, view) | (np.isnan(values) & (view == 0)) for view in views
        ]
        honest = np.any(matches[: len(_HONEST)], axis=0)
        later = np.array(matches[len(_HONEST) :])
        leaked = later.any(axis=0) & ~honest
        explained = honest | leaked | np.isnan(views[0])
        # A few rows agree with some later view by chance, so one view has to account for them.
        best = int(later.sum(axis=1).argmax())
        share = (later[best] & ~honest).mean()
        return cls(float(share), float(explained.mean()), list(_LEAKY)[best])


def _views(rows: pl.DataFrame, recompute: Recompute) -> list[Floats]:
    return [recompute(rows.with_columns(until=until)) for until in (*_HONEST, *_LEAKY.values())]


def _guessed(log: Log, rows: pl.DataFrame, keys: list[str]) -> Iterator[tuple[str, Explanation]]:
    ids = [role for role in ("user", "item") if role in keys]
    roles = [role for role in ("rating", "quantity", "price") if log.has(role)]
    sums = ["count", *(f"{how} {role}" for role in roles for how in ("sum", "mean"))]
    recipes = [f"{what} by {by}" for what in sums for by in dict.fromkeys([*ids, ",".join(ids)])]
    views = [_views(rows, _by_recipe(log, recipe, rows)) for recipe in recipes]
    for cells in rows.drop(keys):
        values = numbers(cells).to_numpy()
        # A label, a flag or a copy of the row's own price agrees with many a recipe.
        if cells.name in (*log.columns, *log.columns.values()) or len(np.unique(values)) < 5:
            continue
        fits = [max(agree(values, view).mean() for view in recipe) for recipe in views]
        if max(fits) >= _EXPLAINED:
            yield cells.name, Explanation.of(cells, views[int(np.argmax(fits))])


def _by_recipe(log: Log, recipe: str, rows: pl.DataFrame) -> Recompute:
    """Running totals for the sampled rows' ids, to be read off at any moment."""
    if not (match := _RECIPE.fullmatch(recipe.strip())):
        raise InputError(
            f"Can't read the recipe '{recipe}'.\n"
            "Write it like 'count by item', 'mean price by user' or 'sum quantity by user,item "
            "over 30d'."
        )
    (how, _, column), by = match[1].partition(" "), re.split(", ?", match[2])
    if missing := set(by) - set(rows.columns):
        raise InputError(f"The recipe '{recipe}' needs a column of {missing.pop()} ids.")
    ids = {"user": log.user_ids, "item": log.item_ids}
    codes = pl.DataFrame({role: positions(rows[role], ids[role]) for role in by})
    amounts = numbers(column_of(log, column)) if column else 1.0
    events = log.coded.select(*by, "time", amount=amounts).drop_nulls()
    totals = events.join(codes, on=by, how="semi", maintain_order="left").select(
        *by, "time", total=pl.col("amount").cum_sum().over(by), count=_TIME.cum_count().over(by)
    )

    def before(moments: pl.Series) -> Floats:
        asked = codes.with_columns(time=moments).with_row_index("row").sort("time")
        found = asked.join_asof(
            totals, on="time", by=by, allow_exact_matches=False, check_sortedness=False
        )
        return found.sort("row").select("total", "count").fill_null(0).to_numpy()

    def recompute(asked: pl.DataFrame) -> Floats:
        sums = before(asked["until"])
        if match[3]:
            sums = sums - before(asked["until"].clip(None, log.last + DAY) - int(match[3]) * DAY)
        with np.errstate(invalid="ignore", divide="ignore"):
            return sums[:, 0] / sums[:, 1] if how == "mean" else sums[:, 0]

    return recompute


def _by_function(log: Log, function: Any, name: str) -> Recompute:
    """One call for each distinct moment, on the events before it."""
    events = log.events

    def recompute(asked: pl.DataFrame) -> Floats:
        values = np.full(len(asked), np.nan)
        asked = asked.drop(name).with_row_index("row")
        asked = asked.with_columns(pl.col("until").clip(None, log.last + DAY))
        for (until,), rows in asked.group_by("until"):
            earlier = events[log.between(log.first, until)]
            if len(earlier) and len(answer := pl.DataFrame(function(earlier))):
                by = [role for role in ("user", "item") if role in answer.columns]
                found = rows.join(answer, on=by)
                values[found["row"]] = numbers(found[name])
        return values

    return recompute
