"""Faults in a log's rows and columns."""

import sys
from typing import Any, ClassVar, Literal, cast

import numpy as np
import polars as pl
from pydantic import Field

from recproof.checks.base import Check, Share
from recproof.checks.columns import Kind, column_of, kind_of, numbers
from recproof.checks.evidence import Evidence
from recproof.data.calendar import DAY
from recproof.data.codes import positions
from recproof.data.log import Log, with_ids
from recproof.display import counted, number, percent
from recproof.errors import InputError, Undefined
from recproof.finding import Finding, Status

_FEWEST_ROWS = 30


class DataCheck(Check):
    """A check on the log alone."""

    group: ClassVar[str] = "data"


class Schema(DataCheck):
    """The log has these columns, and their values are of these kinds."""

    name: ClassVar[str] = "schema"
    remedy = "Mend the export, or update `columns` if the change was meant."

    columns: dict[str, Kind]
    """Each column's kind, `integer`, `number`, `time` or `text`, as in `{ price = "number" }`."""

    def run(self, evidence: Evidence) -> Finding:
        wrong = []
        for name, wanted in self.columns.items():
            try:
                found = kind_of(column_of(evidence.log, name))
            except InputError:
                wrong.append(f"{name} is missing")
                continue
            is_id = name in (evidence.log.columns[role] for role in ("user", "item"))
            fits = found == wanted or (found, wanted) == ("integer", "number")
            if not fits and not (is_id and wanted == "text"):
                wrong.append(f"{name} is {found}, not {wanted}")
        message = f"{len(wrong)} of {counted(len(self.columns), 'column')} missing or retyped."
        return self.at_most(len(wrong), 0, message, wrong)


class Ranges(DataCheck):
    """Values lie within their bounds.

    By default, prices are not negative, and no rating is over twice the top of the scale that the
    others use: one such rating would change what counts as a hit.
    """

    name: ClassVar[str] = "ranges"
    by_default = "blocks"
    remedy = "Look for a changed unit, or a code such as -1 or 999 that stands for no value."

    columns: dict[str, tuple[float, float]] = Field(default_factory=dict)
    """Each column's lowest and highest value, as in `{ price = [0, 500] }`."""
    limit: Share = 0.0
    """The share of a column's values that may lie outside. By default 0.5% of prices may."""

    def run(self, evidence: Evidence) -> Finding:
        log = evidence.log
        bounds = self.columns or _usual_bounds(log)
        if not bounds:
            raise Undefined("the log has no prices or ratings, and `columns` names no others")
        worst, faults = 0.0, []
        for name, (low, high) in bounds.items():
            cells = column_of(log, name).drop_nulls()
            outside = cells.filter(~numbers(cells).is_between(low, high).fill_null(False))
            share = len(outside) / max(len(cells), 1)
            # Discounts are often rows with a negative price.
            lenient = name == "price" and not self.columns and not self.limit
            if share > (0.005 if lenient else self.limit):
                worst = max(worst, share)
                faults.append(
                    f"{counted(len(outside), 'value')} of {name} outside {low:g} to {high:g}, "
                    f"such as {outside[-1]}"
                )
        message = f"Values out of range in {len(faults)} of {counted(len(bounds), 'column')}."
        return self.finding("fail" if faults else "pass", message, worst, self.limit, faults)


class Nulls(DataCheck):
    """Columns are not empty too often.

    By default, at most 5% of rows lack a time and half lack an item, and no column's share of
    empty cells is over 20 points higher in the last week than before it. It warns if over half
    lack a user.
    """

    name: ClassVar[str] = "nulls"
    by_default = "blocks"
    remedy = "Look for a renamed field or a failed join upstream."

    columns: dict[str, Share] = Field(default_factory=dict)
    """The share of each column that may be empty, as in `{ user = 0.3, price = 0 }`."""

    def run(self, evidence: Evidence) -> Finding:
        log = evidence.log
        shares = (
            {name: (_empty_share(log, name), limit) for name, limit in self.columns.items()}
            if self.columns
            else self._usual(log)
        )
        over = {name: share - limit for name, (share, limit) in shares.items()}
        share, limit = shares[max(over, key=over.__getitem__)]
        faults = [name for name in shares if over[name] > 0]
        status: Status = "fail" if faults else "pass"
        status = "warn" if faults == ["user"] and not self.columns else status
        examples = (
            f"{name}: {percent(shares[name][0])} (limit {percent(shares[name][1])})"
            for name in faults
        )
        message = f"{counted(len(faults), 'column')} with too many empty cells."
        return self.finding(status, message, share, limit, examples)

    def _usual(self, log: Log) -> dict[str, tuple[float, float]]:
        roles = [role for role in ("user", "item", "time") if log.has(role)]
        shares = {
            role: (_empty_share(log, role), 0.05 if role == "time" else 0.5) for role in roles
        }
        start = log.coded["time"].search_sorted(log.last - 7 * DAY) if log.has("time") else 0
        before, lately = log.coded[:start], log.coded[start:]
        if min(len(before), len(lately)) >= _FEWEST_ROWS:
            for name in log.coded.drop(roles).columns:
                usual = before[name].null_count() / len(before)
                # Few rows, from fewer users, swing widely by chance.
                chance = 2 * (usual * (1 - usual) / lately["user"].n_unique()) ** 0.5
                share = lately[name].null_count() / len(lately)
                shares[f"{name} in the last week"] = share, min(1.0, usual + 0.2 + chance)
        return shares


class Duplicates(DataCheck):
    """Few rows are exact copies of another, and no day was loaded twice.

    Where times are only dates, a copy may be a true repeat, so only a doubled day fails.
    """

    name: ClassVar[str] = "duplicates"
    by_default = "blocks"
    remedy = "Look for a file that was loaded twice, or a join that multiplies rows."

    limit: Share = 0.05
    """The share of rows that may be copies."""

    def run(self, evidence: Evidence) -> Finding:
        log = evidence.log
        if not log.has("time"):
            raise Undefined("without times, a copy can't be told from a repeat")
        rows = log.coded.select("time").with_columns(
            copy=~log.coded.hash_rows().is_first_distinct()
        )
        share = cast(float, rows["copy"].mean())
        daily = rows.group_by(day=pl.col("time").dt.date()).agg(
            pl.col("copy").mean(), rows=pl.len()
        )
        usual = cast(float, daily["copy"].median())
        doubled = daily.filter(pl.col("rows") >= _FEWEST_ROWS, pl.col("copy") > 0.3 + usual / 2)
        doubled = doubled.filter(pl.col("copy") > usual + 0.2).sort("day", descending=True)
        message = f"{percent(share)} of rows are copies (limit {percent(self.limit)})."
        examples = [f"{percent(part)} of {day}" for day, part, _ in doubled.iter_rows()]
        if examples:
            message += f" {counted(len(examples), 'day')} may have been loaded twice."
            return self.finding("fail", message, share, self.limit, examples)
        copies = with_ids(log.coded.filter(rows["copy"]).tail(5), log.user_ids, log.item_ids)
        for user, item, time in copies.select("user", "item", "time").iter_rows():
            examples.append(f"user {user}, item {item} at {time}")
        if share > self.limit and log.end > log.last and "limit" not in self.model_fields_set:
            return self.finding("warn", message, share, self.limit, examples)
        return self.at_most(share, self.limit, message, examples)


class UnlistedItems(DataCheck):
    """The item table knows the items that events name."""

    name: ClassVar[str] = "unlisted-items"
    by_default = "blocks"
    remedy = "Export the item table again, and see that both files spell ids alike."

    limit: Share = 0.02
    """The share of events whose item may be missing from it."""

    def run(self, evidence: Evidence) -> Finding:
        log = evidence.log
        if "item" not in log.unlisted:
            raise Undefined("there is no item table")
        unlisted = positions(log.unlisted["item"], log.item_ids)
        counts = np.bincount(log.coded["item"].to_numpy(), minlength=len(log.item_ids))[unlisted]
        share, count = counts.sum() / len(log), np.count_nonzero(counts)
        message = (
            f"{percent(share)} of events name one of {counted(int(count), 'item')} that the item "
            f"table lacks (limit {percent(self.limit)})."
        )
        commonest = log.item_ids.gather(unlisted[np.argsort(-counts, kind="stable")[:count]][:5])
        return self.at_most(share, self.limit, message, (f"item {item}" for item in commonest))


class Statistic(DataCheck):
    """A statistic of the log is within a margin of the value expected."""

    name: ClassVar[str] = "statistic"
    remedy = "Find what changed in the data, or update `expected`."

    of: Literal["count", "distinct", "mean", "median", "std", "sum", "min", "max"]
    """One of count, distinct, mean, median, std, sum, min and max."""
    column: str = "user"
    """The column."""
    expected: float
    """The value expected."""
    margin: float = Field(default=0.1, ge=0)
    """How far off it may be, as a share of `expected`."""

    def run(self, evidence: Evidence) -> Finding:
        cells = column_of(evidence.log, self.column).drop_nulls()
        counts = {"count": cells.len, "distinct": cells.n_unique}
        value: Any = (counts.get(self.of) or getattr(numbers(cells), self.of))()
        if value is None:
            raise Undefined(f"{self.column} has no numbers")
        within = abs(value - self.expected) <= self.margin * abs(self.expected)
        message = (
            f"The {self.of} of {self.column} is {number(value)} "
            f"(expected {self.expected:,g} ±{percent(self.margin)})."
        )
        return self.finding("pass" if within else "fail", message, value, self.expected)


def _usual_bounds(log: Log) -> dict[str, tuple[float, float]]:
    bounds = {"price": (0.0, sys.float_info.max)} if log.has("price") else {}
    ratings = log.coded["rating"].drop_nulls() if log.has("rating") else pl.Series()
    if len(ratings) >= _FEWEST_ROWS and ratings.n_unique() <= 25:  # more would be no scale
        top = 2 * max(cast(float, ratings.abs().quantile(0.95, "higher")), 5.0)
        bounds["rating"] = (-top, top)
    return bounds


def _empty_share(log: Log, name: str) -> float:
    """Rows with no user, item or time were set aside on reading."""
    role = next((role for role, column in log.columns.items() if column == name), name)
    if role in ("user", "item", "time"):
        return log.set_aside.get(f"no {role}", 0) / int(log.accounting()["rows"])
    return column_of(log, name).null_count() / len(log)
