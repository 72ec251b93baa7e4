"""Recommendation lists as an array, and the truth that they are judged against."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from recproof.arrays import Array, Bools, Codes, Floats
from recproof.data.rows import Rows

EMPTY = -1
OUTSIDE = -2
MAX_K = 10_000


@dataclass(frozen=True, eq=False)
class Lists:
    """One ranked list per user of a request.

    Attributes:
        items: Catalogue codes, users by k, best first. `EMPTY` pads the end of a short list.
            `OUTSIDE` is an item that the catalogue lacks: it keeps its slot and never hits.
        scores: The model's score for each slot, where it has scores.
        failed: Users whose request failed. Their lists are never filled.
        outside_ids: The distinct ids behind the `OUTSIDE` slots.
    """

    items: Codes
    scores: Floats | None = None
    failed: Bools | None = None
    outside_ids: pl.Series | None = None

    @classmethod
    def blank(cls, users: int, k: int) -> Self:
        return cls(np.full((users, k), EMPTY, np.int32), np.full((users, k), np.nan))

    @property
    def lengths(self) -> Array:
        return np.asarray(np.count_nonzero(self.items != EMPTY, axis=1))

    def table(self, users: pl.Series, item_ids: pl.Series) -> pl.DataFrame:
        """One row per slot: user, item, rank from 1, and score where there is one."""
        rows, slots = np.nonzero(self.items >= 0)
        columns = {"user": users.gather(rows), "item": item_ids.gather(self.items[rows, slots])}
        table = pl.DataFrame(columns).with_columns(rank=slots + 1)
        if self.scores is None:
            return table
        return table.with_columns(score=pl.Series(self.scores[rows, slots], nan_to_null=True))


@dataclass(frozen=True, eq=False)
class Truth:
    """Each user's distinct relevant items.

    Attributes:
        items: Places in `item_ids`.
        item_ids: The catalogue, followed by any other items that are named.
        gains: One positive gain per item in `items`; `None` where every gain is 1.
    """

    items: Rows
    item_ids: pl.Series
    gains: Floats | None = None

    @classmethod
    def of(
        cls, events: Rows, item_ids: pl.Series, gains: Floats | None, without: Rows | None = None
    ) -> Self:
        """Count each user's item once, at its highest gain, unless it is in `without`."""
        items, places = events.merged(len(item_ids), without)
        if gains is None:
            return cls(items, item_ids)
        highest = np.zeros(len(items.values) + 1)  # the spare entry takes the dropped places
        np.maximum.at(highest, places, gains)
        return cls(items, item_ids, highest[:-1])

    def of_users(self, keep: Bools) -> Self:
        """The truth of the marked users alone."""
        gains = None if self.gains is None else self.gains[np.repeat(keep, self.items.lengths)]
        return type(self)(self.items.take(np.flatnonzero(keep)), self.item_ids, gains)
