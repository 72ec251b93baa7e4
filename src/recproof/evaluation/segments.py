"""Placing users in segments by what they did in the training window."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from recproof.arrays import Ints
from recproof.data.history import History
from recproof.data.train import Request
from recproof.display import percent
from recproof.errors import InputError
from recproof.evaluation.rules import Judging
from recproof.finding import Finding

SEGMENTS = pl.Enum(["cold", "new", "regular", "vip"])
_MOSTLY = 0.9


def segments_of(request: Request, rules: Judging) -> pl.Series:
    """The segment of each user in the request."""
    known = segment_places(request.train.history, rules.segments, rules.segment_count)
    places = np.append(known, 0)[request.rows]
    return pl.Series("segment", SEGMENTS.categories, SEGMENTS).gather(places)


def segment_places(history: History, bounds: Sequence[int], counted: str) -> Ints:
    """Each user's place in `SEGMENTS`."""
    return np.searchsorted([1, *bounds], _activity(history, counted), side="right")


def mostly_cold(sizes: Mapping[str, int], has_sessions: bool) -> list[Finding]:
    """A warning if the split leaves models almost nobody to know."""
    share = sizes.get("cold", 0) / max(sum(sizes.values()), 1)
    message = (
        f"{percent(share)} of the users to score have no history, so models give them much the "
        "same list."
    )
    remedy = f"Use --split {'next-item' if has_sessions else 'last'}."
    return [Finding("cold", "warn", message, remedy=remedy)] * (share > _MOSTLY)


def _activity(history: History, counted: str) -> Ints:
    if counted == "items":
        return history.items.lengths
    if counted == "events":
        return history.events.lengths
    if "order" not in history.source.columns:
        raise InputError("--segment-count orders needs order ids. Name their column with --order.")
    orders = history.source["order"].gather(history.events.values)
    users = pl.DataFrame({"user": history.events.owners, "order": orders}).drop_nulls().unique()
    counts = np.bincount(users["user"].to_numpy(), minlength=len(history))
    return np.maximum(counts, history.events.lengths > 0)  # a user who only browsed is not cold
