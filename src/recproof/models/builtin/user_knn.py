"""People like you chose this."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from recproof.arrays import Floats, Keys
from recproof.data.lists import Lists
from recproof.data.rows import Rows
from recproof.data.train import Request, Train
from recproof.models.inputs.links import Links
from recproof.models.inputs.signals import Scale, centred, ratings, row_means, training_ratings
from recproof.models.learning.neighbours import Knn, linked_scores, unit_rows, votes
from recproof.models.ranking import Picking, best_by_links


@dataclass(frozen=True, eq=False)
class Crowd:
    """The window's users. Neighbours are found on request, so new users need no refit."""

    likings: Links
    by_item: Links
    keys: Keys
    model: "UserKnn"
    train: Train

    def recommend(self, request: Request) -> Lists:
        return best_by_links(Picking.of(request), self._nearest(request), self.likings)

    def score_pairs(self, request: Request, items: Rows) -> Floats:
        return linked_scores(self._nearest(request), self.likings, items, len(self.by_item.rows))

    def predict(self, request: Request, items: Rows) -> Floats:
        (scale, deviations), count = self._deviations, self.model.neighbours
        shifts = votes(self._profiles(request), self.by_item, items, deviations, self.keys, count)
        means = row_means(ratings(request.history), scale.mean)
        return scale.clip(np.repeat(means, items.lengths) + shifts)

    def _profiles(self, request: Request) -> Links:
        return unit_rows(self.model.deviations(self.model.signal(request.history)))

    def _nearest(self, request: Request) -> Links:
        themselves = Rows.single(request.rows).where(request.rows >= 0)
        count = self.model.kept(len(request), len(self.keys))
        others = Picking(count, request.user_keys, self.keys, themselves)
        nearest = Links.from_lists(best_by_links(others, self._profiles(request), self.by_item))
        return nearest.where(nearest.weights > 0)

    @cached_property
    def _deviations(self) -> tuple[Scale, Links]:
        rated = training_ratings(self.train, self.model.spec)
        return Scale.of(rated), centred(rated).transposed(len(self.by_item.rows))


class UserKnn(Knn):
    """Scores an item by the summed similarity of the nearest users who have it.

    A predicted rating is the user's mean, moved by the deviations of the most similar users who
    rated the item (Resnick and others, 1994).
    """

    name: ClassVar[str] = "user-knn"

    def fit(self, train: Train) -> Crowd:
        likings = signal = self.training_signal(train)
        if self.similarity == "pearson":
            likings = signal.weighted(signal.weights - Scale.of(signal).middle)
        by_item = unit_rows(self.deviations(signal)).transposed(len(train.item_ids))
        return Crowd(likings, by_item, train.user_keys, self, train)
