"""Placing users in segments by what they did in the training window."""

import numpy as np
import polars as pl

from recproof.arrays import Ints
from recproof.data.train import Request, Train
from recproof.errors import InputError
from recproof.evaluation.rules import Judging

SEGMENTS = pl.Enum(["cold", "new", "regular", "vip"])


def segments_of(request: Request, rules: Judging) -> pl.Series:
    """The segment of each user in the request."""
    counts = np.append(_activity(request.train, rules.segment_count), 0)[request.rows]
    places = np.searchsorted([1, *rules.segments], counts, side="right")
    return pl.Series("segment", SEGMENTS.categories, SEGMENTS).gather(places)


def _activity(train: Train, counted: str) -> Ints:
    if counted == "items":
        return train.history.items.lengths
    if counted == "events":
        return train.history.events.lengths
    if "order" not in train.coded.columns:
        raise InputError("--segment-count orders needs order ids. Name their column with --order.")
    orders = train.coded.select("user", "order").drop_nulls().unique()
    counts = np.bincount(orders["user"].to_numpy(), minlength=len(train.user_ids))
    return np.maximum(counts, 1)  # a user who only browsed is still not cold
