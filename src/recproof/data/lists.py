"""Recommendation lists as an array, and the truth that they are judged against."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from recproof.arrays import Array, Bools, Codes, Floats, Ints
from recproof.data.rows import Rows, sums_by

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

    def table(
        self, users: pl.Series, item_ids: pl.Series, names: tuple[str, str] = ("user", "item")
    ) -> pl.DataFrame:
        """One row per slot: user, item, rank from 1, and score where there is one."""
        rows, slots = np.nonzero(self.items >= 0)
        # Indexing skips the query planner, which costs more than a whole request.
        columns = [
            users[rows.astype(np.uint32)].alias(names[0]),
            item_ids[self.items[rows, slots].astype(np.uint32)].alias(names[1]),
            pl.Series("rank", slots + 1),
        ]
        if self.scores is not None:
            columns.append(pl.Series("score", self.scores[rows, slots], nan_to_null=True))
        return pl.DataFrame(columns)


@dataclass(frozen=True, eq=False)
class Truth:
    """Each user's distinct relevant items.

    Attributes:
        items: Places in `item_ids`.
        item_ids: The catalogue, followed by any other items that are named.
        gains: One positive gain per item in `items`; `None` where every gain is 1.
        spend: What was spent on each item in `items`, where that is known.
    """

    items: Rows
    item_ids: pl.Series
    gains: Floats | None = None
    spend: Floats | None = None

    @classmethod
    def of(
        cls,
        events: Rows,
        item_ids: pl.Series,
        gains: Floats | None,
        without: Rows | None = None,
        spend: Floats | None = None,
    ) -> Self:
        """Count each user's item once, at its highest gain, unless it is in `without`."""
        items, places = events.merged(len(item_ids), without)
        room = len(items.values) + 1  # the spare entry takes the dropped places
        if gains is not None:
            highest = np.zeros(room)
            np.maximum.at(highest, places, gains)
            gains = highest[:-1]
        if spend is not None:
            spend = sums_by(places + 1, spend, room)[1:]
        return cls(items, item_ids, gains, spend)

    @cached_property
    def counts(self) -> Ints:
        """Each user's number of relevant items."""
        return self.items.lengths

    def among(self, items: Rows) -> Bools:
        """Marks the relevant items that are also in their user's row of `items`."""
        return self.items.merged(len(self.item_ids), items)[1] < 0

    def of_users(self, keep: Bools) -> Self:
        """The truth of the marked users alone."""
        return self.part(np.flatnonzero(np.repeat(keep, self.counts)), self.counts[keep])

    def part(self, places: Ints, counts: Ints) -> Self:
        """The items at `places`, for users who have `counts` of them each."""
        gains, spend = (None if one is None else one[places] for one in (self.gains, self.spend))
        items = Rows.of_lengths(counts, self.items.values[places])
        return type(self)(items, self.item_ids, gains, spend)
