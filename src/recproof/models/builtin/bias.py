"""Some users rate higher than others, and some items are rated higher."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
from pydantic import Field

from recproof.arrays import Codes, Floats
from recproof.data.lists import Lists
from recproof.data.rows import Rows, sums_by
from recproof.data.train import Request, Train
from recproof.models.base import Model, Range, Space
from recproof.models.builtin.popular import Chart
from recproof.models.inputs.links import Links
from recproof.models.inputs.signals import Scale, ratings, training_ratings

_SWEEPS = 10


@dataclass(frozen=True, eq=False)
class Biases:
    """Each item's bias. A user's is worked out from their ratings, so new users need no refit."""

    scale: Scale
    items: Floats
    user_damping: float

    def user_levels(self, rated: Links) -> Floats:
        """The overall mean plus each user's bias."""
        excess = rated.weights - self.items[rated.rows.values] - self.scale.mean
        counts = np.maximum(rated.rows.lengths + self.user_damping, 1)
        return np.asarray(self.scale.mean + rated.rows.totals(excess) / counts)

    def expected(self, rated: Links, items: Rows) -> Floats:
        """The baseline for each pair, unclipped, for the users who gave the ratings `rated`."""
        known = np.where(items.values >= 0, self.items[np.maximum(items.values, 0)], 0)
        return np.repeat(self.user_levels(rated), items.lengths) + known

    def score_pairs(self, request: Request, items: Rows) -> Floats:
        return self.expected(ratings(request.history), items)

    def predict(self, request: Request, items: Rows) -> Floats:
        return self.scale.clip(self.score_pairs(request, items))

    @cached_property
    def _order(self) -> Codes:
        return np.argsort(-self.items, kind="stable").astype(np.int32)

    def recommend(self, request: Request) -> Lists:
        lists = Chart(self._order, self.items).recommend(request)
        levels = self.user_levels(ratings(request.history))
        return replace(lists, scores=levels[:, None] + np.asarray(lists.scores))


class Bias(Model):
    """The mean rating plus a bias for the user and one for the item (Koren, 2010, section 2.1).

    The biases minimise the squared error, each shrunk as if by some more ratings at the mean.
    """

    name: ClassVar[str] = "bias"
    space: ClassVar[Space] = {
        "user_damping": Range(0.1, 50.0, log=True),
        "item_damping": Range(0.1, 50.0, log=True),
    }

    user_damping: float = Field(default=5.0, ge=0)
    """How many ratings at the mean each user starts with."""
    item_damping: float = Field(default=5.0, ge=0)
    """Likewise for each item."""

    def fit(self, train: Train) -> Biases:
        return self.fit_ratings(training_ratings(train, self.spec), len(train.item_ids))

    def fit_ratings(self, rated: Links, width: int) -> Biases:
        biases = Biases(Scale.of(rated), np.zeros(width), self.user_damping)
        items = rated.rows.values
        counts = np.maximum(np.bincount(items, minlength=width) + self.item_damping, 1)
        for _ in range(_SWEEPS):
            excess = rated.weights - np.repeat(biases.user_levels(rated), rated.rows.lengths)
            biases = replace(biases, items=sums_by(items, excess, width) / counts)
        return biases
