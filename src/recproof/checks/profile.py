"""Whether a log's columns are distributed as they used to be."""

from typing import ClassVar

import numpy as np
import polars as pl
from pydantic import Field

from recproof.checks.base import Check, Data
from recproof.checks.columns import numbers
from recproof.checks.evidence import Evidence
from recproof.data.calendar import Days, days
from recproof.data.log import Log
from recproof.errors import InputError, Undefined
from recproof.finding import Finding
from recproof.result.result import Result

PROFILE = "profile"
_MOST_VALUES = 100
_FEWEST_USERS = 50
_BEFORE = 4


class DataDrift(Check):
    """The latest events are distributed like those in a saved profile.

    It takes the population stability index of each column of numbers or categories. With no
    `profile`, the four periods before stand in, and the default suite only warns.
    """

    name: ClassVar[str] = "data-drift"
    group: ClassVar[str] = "data"
    by_default = "warns"
    remedy = "Look for a changed unit or spelling. If the change is real, save a new profile."

    profile: Data = None
    """The folder of an earlier run of this check, saved with `--out`."""
    last: Days = "7d"
    """How much of the log's end to profile. A log with no times is profiled whole."""
    limit: float = Field(default=0.25, gt=0)
    """The highest index that a column may have."""

    def run(self, evidence: Evidence) -> Finding:
        log, span = evidence.log, days(self.last)
        timed = log.has("time")
        start = evidence.end - span if timed else None
        now = profile_of(log, log.between(start, evidence.end) if start else slice(None))
        evidence.keep(PROFILE, now)
        if self.profile is not None:
            if (before := Result.load(self.profile).tables.get(PROFILE)) is None:
                raise InputError(
                    f"The run in {self.profile} holds no profile: {self.name} makes it."
                )
        elif start:
            before = profile_of(log, log.between(start - _BEFORE * span, start))
        else:
            raise Undefined("it needs a saved `profile`, or times")
        if now.is_empty() or before.is_empty():
            raise Undefined(f"it needs columns besides ids and times, from {_FEWEST_USERS} users")
        shifts = sorted(
            (_shift(name, before, now) for name in before["column"].unique(maintain_order=True)),
            reverse=True,
        )
        index, name, _ = shifts[0]
        message = (
            f"{name} has moved most, by a stability index of {index:.2f} (limit {self.limit:g})."
        )
        examples = (f"{name}: {text}" for index, name, text in shifts if index > self.limit)
        return self.at_most(index, self.limit, message, examples)


def profile_of(log: Log, rows: slice) -> pl.DataFrame:
    """The share of each value in each column, with numbers rounded to one significant digit.

    Every user weighs the same, so that one large order moves nothing.
    """
    events = log.coded[rows]
    parts = [pl.DataFrame(schema={"column": pl.String, "value": pl.String, "share": pl.Float64})]
    users = events["user"].to_numpy()
    counts = np.bincount(users)
    if (count := np.count_nonzero(counts)) < _FEWEST_USERS:
        return parts[0]
    weights = 1 / (count * counts[users])
    for cells in events.drop("user", "item", "time", "session", "order", "position", strict=False):
        if cells.dtype.is_nested() or cells.dtype.is_temporal():
            continue
        values = numbers(cells)
        if values.null_count() == cells.null_count() and cells.name in log.columns:
            cells = values.round_sig_figs(1)
        if cells.n_unique() <= _MOST_VALUES:
            table = pl.DataFrame({"value": cells, "share": weights})
            shares = table.group_by("value", maintain_order=True).sum()
            value = pl.col("value").cast(pl.String).fill_null("(empty)")
            parts.append(shares.select(column=pl.lit(cells.name), value=value, share="share"))
    return pl.concat(parts)


def _shift(name: str, before: pl.DataFrame, now: pl.DataFrame) -> tuple[float, str, str]:
    """A column's stability index, and its value that gained or lost most."""
    old, new = (one.filter(column=name).drop("column") for one in (before, now))
    both = old.join(new, on="value", how="full", coalesce=True).fill_null(0).sort("value")
    was, share = both["share"].to_numpy(), both["share_right"].to_numpy()
    # The padding keeps a rare value that comes or goes from weighing without bound.
    terms = (share - was) * np.log((share + 0.01) / (was + 0.01))
    at = int(terms.argmax())
    text = f"{both['value'][at]} went from {was[at]:.0%} to {share[at]:.0%}"
    return float(terms.sum()), name, text if len(new) else "it is gone, or has become free text"
