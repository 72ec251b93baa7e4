"""Whether items that a user has seen may be recommended again."""

from typing import Literal

import polars as pl

from recproof.data.relevance import Relevance

Repeats = Literal["auto", "allow", "exclude"]
_COMMON = 0.05


def excludes_seen(repeats: Repeats, share: float) -> bool:
    """`auto` allows repeats where their `share` shows that they are common."""
    return share < _COMMON if repeats == "auto" else repeats == "exclude"


def repeat_share(events: pl.DataFrame, relevance: Relevance) -> float:
    """The share of (user, item, day) events that repeat a pair from an earlier day."""
    repeats, total = repeat_counts(events, relevance)
    return repeats / max(total, 1)


def repeat_counts(events: pl.DataFrame, relevance: Relevance) -> tuple[int, int]:
    """The two sides of `repeat_share`. Those of disjoint sets of users add."""
    if relevance.seen is not None:
        events = events.filter(relevance.seen)
    pairs = events["user"].cast(pl.Int64) * 2**32 + events["item"]
    total = len(pairs)
    if "time" in events.columns:
        total = pl.DataFrame([pairs, events["time"].dt.date()]).hash_rows().n_unique()
    return total - pairs.n_unique(), total
