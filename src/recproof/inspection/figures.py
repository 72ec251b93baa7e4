"""What is in a log, as plain data."""

from collections import Counter
from typing import Any

import numpy as np
import polars as pl

from recproof.arrays import Ints
from recproof.data.calendar import DAY
from recproof.data.log import Log
from recproof.evaluation.exam import Examiner
from recproof.evaluation.plan import Plan
from recproof.evaluation.segments import SEGMENTS

_ID_ROLES = ("user", "item", "session", "order")
_MOST_VALUES = 20


def columns_of(log: Log) -> list[dict[str, Any]]:
    """For each column of the log and its attribute tables: its role, reading and empty share."""
    rows = []
    for column in log.coded:
        role = column.name if column.name in log.columns else None
        name = log.columns.get(column.name, column.name)
        reading = "ids" if role in _ID_ROLES else log.readings.get(name, _kind(column.dtype))
        rows.append(_column("log", name, role, reading, column))
    for table, attributes in (("items", log.items), ("users", log.users)):
        for column in () if attributes is None else attributes:
            rows.append(_column(table, column.name, None, _kind(column.dtype), column))
    return rows


def _column(table: str, name: str, role: str | None, how: str, cells: pl.Series) -> dict[str, Any]:
    empty = cells.null_count() / len(cells)
    return {"table": table, "column": name, "role": role, "reading": how, "empty": empty}


def _kind(dtype: pl.DataType) -> str:
    if dtype.is_nested():
        return "lists"
    return "dates" if dtype.is_temporal() else "numbers" if dtype.is_numeric() else "text"


def contents_of(log: Log) -> dict[str, Any]:
    """Sizes, density, repeats and the long tail, over users and items that have an event."""
    pairs = (log.coded["user"].cast(pl.Int64) * 2**32 + log.coded["item"]).unique().to_numpy()
    per_user, per_item = (_largest_first(codes) for codes in (pairs >> 32, pairs & 2**32 - 1))
    sums = np.cumsum(per_item) / len(pairs)
    return {
        "events": len(log),
        "users": len(per_user),
        "items": len(per_item),
        "pairs": len(pairs),
        "density": len(pairs) / len(per_user) / len(per_item),
        "repeats": 1 - len(pairs) / len(log),
        "median_items_per_user": float(np.median(per_user)),
        "users_with_one_item": float(np.mean(per_user == 1)),
        "median_users_per_item": float(np.median(per_item)),
        "items_with_one_user": float(np.mean(per_item == 1)),
        "items_per_user": _binned(per_user),
        "users_per_item": _binned(per_item),
        "long_tail": [
            {"items": top / 100, "pairs": float(sums[-(-len(sums) * top // 100) - 1])}
            for top in range(1, 101)
        ],
        "event_types": _counts(log, "event"),
        "ratings": _counts(log, "rating"),
    }


def _largest_first(codes: Ints) -> Ints:
    counts = np.bincount(codes)
    return np.sort(counts[counts > 0])[::-1]


def _binned(counts: Ints) -> list[dict[str, int]]:
    """How many of the counts are 1, 2 to 3, 4 to 7, and so on."""
    sizes = np.bincount(np.log2(counts).astype(np.int64)).tolist()
    return [{"from": 2**n, "to": 2 ** (n + 1) - 1, "count": size} for n, size in enumerate(sizes)]


def _counts(log: Log, role: str) -> list[dict[str, Any]]:
    """The commonest values, in their own order."""
    if not log.has(role):
        return []
    counts = log.coded[role].alias("value").drop_nulls().value_counts(name="events")
    return counts.top_k(_MOST_VALUES, by=["events", "value"]).sort("value").to_dicts()


def timeline_of(log: Log) -> dict[str, Any] | None:
    """The span, the events of each day, and the share that tie with another of the same user."""
    if not log.has("time"):
        return None
    daily = log.coded["time"].dt.date().rle().struct.unnest()
    days = daily["value"]
    gaps = days.diff().dt.total_days().fill_null(1) - 1
    longest = gaps.arg_max() or 0
    moments = log.coded.select(role for role in ("user", "time", "position") if log.has(role))
    keys = np.sort(moments.hash_rows().to_numpy())
    same = np.concatenate([[False], keys[1:] == keys[:-1], [False]])
    return {
        "first": log.first.isoformat(),
        "last": log.last.isoformat(),
        "days": (days[-1] - days[0]).days + 1,
        "empty_days": int(gaps.sum()),
        "longest_gap": gaps[longest],
        "longest_gap_from": str(days[longest - 1] + DAY) if gaps[longest] else None,
        "ties": float(np.mean(same[1:] | same[:-1])),
        "daily": [{"day": str(day), "events": count} for count, day in daily.rows()],
    }


def backtest_of(plan: Plan) -> dict[str, Any]:
    """The protocol, and the users that each segment would have scored over all its folds."""
    examiner = Examiner(plan.log, plan.rules, plan.relevance, plan.exclude_seen, 1, [])
    sizes: Counter[str] = Counter()
    for fold in plan.folds:
        sizes.update(dict(examiner.exam(fold).labels["segment"].value_counts().rows()))
    return {
        "description": plan.protocol()["description"],
        "folds": len(plan.folds),
        "segments": {segment: sizes[segment] for segment in SEGMENTS.categories},
    }
