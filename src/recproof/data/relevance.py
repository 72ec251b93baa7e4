"""Which events count as a hit, and which make an item seen."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import cast

import polars as pl

from recproof.data.log import Log
from recproof.errors import InputError, unknown

_PURCHASE = re.compile(
    r"(purchase[sd]?|buys?|bought|order(s|ed)?|transactions?|sales?|paid)(completed?|placed)?"
)
_MINIMUM_RATING = re.compile(r"(?:rating\s*>=\s*)?(-?\d+(?:\.\d+)?)")


@dataclass(frozen=True)
class Relevance:
    """`hit` and `seen` pick events; `None` picks them all."""

    description: str
    hit: pl.Expr | None = None
    seen: pl.Expr | None = None


def purchase_types(types: Iterable[str]) -> list[str]:
    """The event types that plainly mean a purchase."""
    return [name for name in types if _PURCHASE.fullmatch(re.sub(r"[\W_]", "", name.lower()))]


def minimum_of(relevant: str) -> float | None:
    """The minimum rating that `--relevant` gives, if it gives one."""
    match = _MINIMUM_RATING.fullmatch(relevant.strip())
    return float(match[1]) if match else None


def usual_minimum(ratings: pl.Series) -> float:
    """70% of the highest rating."""
    return cast(float, ratings.max() or 0) * 7 / 10


def choose_relevance(log: Log, relevant: str | None = None) -> Relevance:
    """The rule that `relevant` spells out, or else the one that the log's columns suggest."""
    types = sorted(log.coded["event"].unique().drop_nulls()) if log.has("event") else []
    if relevant is None:
        return _usual_relevance(log, types)
    if relevant == "all":
        return Relevance("every event")
    names = [name.strip().lower() for name in relevant.split(",")]
    minimum = minimum_of(relevant)
    if minimum is not None and names[0] not in types:
        return _ratings_from(log, minimum)
    if not types:
        raise InputError(
            f"--relevant {relevant} names an event type, but {log.source} has none.\n"
            "Name their column with --event, or give --relevant all or a minimum rating."
        )
    for name in names:
        if name not in types:
            raise unknown("event type", name, types)
    return _events_of(log, names)


def _usual_relevance(log: Log, types: list[str]) -> Relevance:
    if purchases := purchase_types(types):
        return _events_of(log, purchases)
    if types:
        raise InputError(
            f"None of the event types in {log.source} is plainly a purchase.\n"
            f"  It has: {', '.join(types[:20])}\n"
            f"Say which count as a hit, as in --relevant {types[0]}, or give --relevant all."
        )
    if log.has("rating"):
        return _ratings_from(log, usual_minimum(log.coded["rating"]))
    return Relevance("every event")


def _events_of(log: Log, types: list[str]) -> Relevance:
    hit = pl.col("event").is_in(types).fill_null(False)
    seen = hit | pl.col("rating").is_not_null() if log.has("rating") else hit
    return Relevance(f"{' and '.join(types)} events", hit, seen)


def _ratings_from(log: Log, minimum: float) -> Relevance:
    if not log.has("rating"):
        raise InputError(
            f"--relevant sets a minimum rating, but {log.source} has no ratings.\n"
            "Name their column with --rating."
        )
    rating = pl.col("rating")
    hit = (rating >= minimum).fill_null(False)
    return Relevance(f"ratings of {minimum:g} or more", hit, rating.is_not_null())
