"""What each of some users did, oldest event first."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl

from recproof.arrays import Array, Bools, Codes, Floats, Ints
from recproof.data.rows import Rows, sums_by

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix


@dataclass(frozen=True, eq=False)
class History:
    """One row of events per user.

    Attributes:
        source: The events, with `item` as catalogue codes.
        events: Each user's rows of `source`.
        width: The size of the catalogue.
        makes_seen: Which rows of `source` make their item seen; `None` for all of them.
    """

    source: pl.DataFrame
    events: Rows
    width: int
    makes_seen: Bools | None = None

    def __len__(self) -> int:
        return len(self.events)

    def take(self, users: Ints) -> Self:
        """The history of the chosen users; a negative choice has none."""
        taken = type(self)(self.source, self.events.take(users), self.width, self.makes_seen)
        if len(users) == 1:  # as in serving: a slice of everyone's spares a pass over the catalogue
            vars(taken).update(items=self.items.take(users), seen=self.seen.take(users))
        return taken

    def column(self, name: str) -> Array:
        """A column of the events, aligned with `sequences.values`."""
        return self.source.get_column(name).to_numpy()[self.events.values]

    @cached_property
    def sequences(self) -> Rows:
        """The item of every event, repeats included."""
        return self.events.holding(self.column("item"))

    @cached_property
    def _merged(self) -> tuple[Rows, Codes]:
        return self.sequences.merged(self.width)

    @cached_property
    def items(self) -> Rows:
        """Each user's distinct items."""
        return self._merged[0]

    @property
    def item_places(self) -> Codes:
        """Where each event's item stands in `items.values`."""
        return self._merged[1]

    def per_item(self, weights: Array) -> Floats:
        """Sum one weight per event into one per distinct item, aligned with `items.values`."""
        return sums_by(self.item_places, weights, len(self.items.values))

    @property
    def seen_events(self) -> Self:
        """Only the events that make an item seen: ratings and those of the relevant type."""
        if self.makes_seen is None:
            return self
        events = self.events.where(self.makes_seen[self.events.values])
        return type(self)(self.source, events, self.width)

    @cached_property
    def seen(self) -> Rows:
        """Each user's distinct seen items: those that would be a repeat."""
        return self.seen_events.items

    def matrix(self, weights: Array | None = None) -> "csr_matrix":
        """A users-by-items SciPy matrix of ones, or of `weights` aligned with `items.values`."""
        from scipy.sparse import csr_matrix

        items = self.items
        cells = np.ones(len(items.values)) if weights is None else weights
        parts = cells.astype(np.float32), items.values.copy(), items.starts
        matrix = csr_matrix(parts, shape=(len(self), self.width))
        matrix.sort_indices()
        return matrix
