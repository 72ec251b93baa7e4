"""Sessions like this one went on to these items."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import Field

from recproof.arrays import Floats, Keys
from recproof.data.lists import MAX_K, Lists
from recproof.data.rows import Rows
from recproof.data.train import Request, Train
from recproof.models.base import Model, Range, Space
from recproof.models.inputs.links import Links
from recproof.models.inputs.sequences import latest, require_order, sessions_of, steps_back
from recproof.models.ranking import Picking, best_by_links


@dataclass(frozen=True, eq=False)
class Sessions:
    """Each past session's items, and each item's latest sessions."""

    contents: Links
    holders: Links
    inverse_norms: Floats
    keys: Keys
    neighbours: int
    length: int

    def recommend(self, request: Request) -> Lists:
        recent = latest(request.history.sequences, self.length)
        current = Links.of(recent, 1 / (1 + steps_back(recent)))
        picking = Picking(self.neighbours, request.user_keys, self.keys, Rows.empty(len(request)))
        nearest = best_by_links(picking, current, self.holders, self.inverse_norms)
        return best_by_links(Picking.of(request), Links.from_lists(nearest), self.contents)


class SessionKnn(Model):
    """Scores an item by the summed similarity of the nearest past sessions that hold it.

    Similarity is a cosine in which the user's `n`th last event has weight `1 / n`.
    """

    name: ClassVar[str] = "session-knn"
    space: ClassVar[Space] = {
        "neighbours": Range(20, 1000, log=True),
        "length": Range(1, 50, log=True),
    }

    neighbours: int = Field(100, ge=1, le=MAX_K)
    """How many past sessions vote."""
    length: int = Field(10, ge=1, le=1000)
    """How many of the user's last events to go by."""
    sample: int = Field(500, ge=1)
    """How many of each item's latest sessions to search."""

    def fit(self, train: Train) -> Sessions:
        require_order(train, self.name)
        contents = sessions_of(train).items
        return Sessions(
            Links.of(contents),
            Links.of(latest(contents.transposed(len(train.item_ids)), self.sample)),
            1 / np.sqrt(contents.lengths),
            np.random.default_rng(train.seed).integers(2**64, size=len(contents), dtype=np.uint64),
            min(self.neighbours, len(contents)),
            self.length,
        )
