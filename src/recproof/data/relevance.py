"""Which events count as a hit, and which make an item seen."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import cast

import polars as pl

from recproof.data.log import Log
from recproof.data.names import plain
from recproof.display import percent
from recproof.errors import InputError, unknown

_PURCHASE = re.compile(
    r"(purchase[sd]?|buys?|bought|order(s|ed)?|transactions?|sales?|paid)(completed?|placed)?"
)
_FEWEST_RATED, _FEWEST_HIGH = 0.5, 0.01
_MINIMUM_RATING = re.compile(r"(?:rating\s*>=\s*)?(-?\d+(?:\.\d+)?)")


@dataclass(frozen=True)
class Relevance:
    """`hit` and `seen` pick events; `None` picks them all."""

    description: str
    hit: pl.Expr | None = None
    seen: pl.Expr | None = None


def purchase_types(types: Iterable[str]) -> list[str]:
    """The event types that plainly mean a purchase."""
    return [name for name in types if _PURCHASE.fullmatch(plain(name))]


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
    if relevant is None and not types and log.has("rating"):
        return _ratings_from(log, _plain_minimum(log))
    if relevant == "all" or not (relevant or types):
        return Relevance("every event")
    if relevant and relevant not in types and (minimum := minimum_of(relevant)) is not None:
        return _ratings_from(log, minimum)
    require_types(types, relevant, log.source)
    return _events_of(log, hit_types(types, relevant))


def hit_types(types: Iterable[str], relevant: str | None) -> list[str]:
    """The event types that `relevant` names, or else the purchases among `types`."""
    return [n.strip().lower() for n in relevant.split(",")] if relevant else purchase_types(types)


def require_types(types: list[str], relevant: str | None, source: str) -> None:
    """Refuse to guess which event types are hits, and refuse any that the source lacks."""
    if not types:
        raise InputError(
            f"--relevant {relevant} names an event type, but {source} has none.\n"
            "Name their column with --event, or give --relevant all or a minimum rating."
        )
    if not (names := hit_types(types, relevant)):
        raise InputError(
            f"None of the event types in {source} is plainly a purchase.\n"
            f"  It has: {', '.join(types[:20])}\n"
            f"Say which count as a hit, as in --relevant {types[-1]}, or give --relevant all."
        )
    for name in names:
        if name not in types:
            raise unknown("event type", name, types)


def returns(events: pl.DataFrame) -> pl.Expr:
    """Picks the purchases with a quantity of 0 or less."""
    if "event" not in events.columns:
        return pl.col("quantity") <= 0
    purchases = purchase_types(events["event"].unique().drop_nulls())
    return (pl.col("quantity") <= 0) & pl.col("event").is_in(purchases)


def _events_of(log: Log, types: list[str]) -> Relevance:
    hit = pl.col("event").is_in(types).fill_null(False)
    seen = hit | pl.col("rating").is_not_null() if log.has("rating") else hit
    return Relevance(f"{' and '.join(types)} events", hit, seen)


def _plain_minimum(log: Log) -> float:
    """Refuse to guess where ratings are a side note to orders, or counts and not a scale."""
    ratings = log.coded["rating"]
    minimum, rated = usual_minimum(ratings), ratings.count() / len(ratings)
    high = int((ratings >= minimum).sum()) / max(ratings.count(), 1)
    if rated < _FEWEST_RATED:
        doubt = f"only {percent(rated)} of its rows have a rating"
    elif high < _FEWEST_HIGH:
        doubt = (
            f"only {percent(high)} of its ratings reach {minimum:g}, which is 70% of the highest"
        )
    else:
        return minimum
    raise InputError(
        f"Can't tell what counts as a hit in {log.source}: {doubt}.\n"
        "Give --relevant all, or a minimum rating, as in --relevant 4."
    )


def _ratings_from(log: Log, minimum: float) -> Relevance:
    if not log.has("rating"):
        raise InputError(
            f"--relevant sets a minimum rating, but {log.source} has no ratings.\n"
            "Name their column with --rating."
        )
    rating = pl.col("rating")
    hit = (rating >= minimum).fill_null(False)
    return Relevance(f"ratings of {minimum:g} or more", hit, rating.is_not_null())
