"""People who chose this also chose that."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from recproof.arrays import Codes, Floats
from recproof.data.lists import Lists
from recproof.data.rows import Rows
from recproof.data.train import Request, Train
from recproof.models.inputs.links import Links
from recproof.models.inputs.signals import Scale, ratings, row_means, training_ratings
from recproof.models.learning.neighbours import Knn, linked_scores, unit_rows, votes
from recproof.models.ranking import Picking, best_by_links


@dataclass(frozen=True, eq=False)
class Neighbourhoods:
    """Each item's nearest items, with their similarity."""

    similar: Links
    model: "ItemKnn"
    train: Train

    def recommend(self, request: Request) -> Lists:
        return best_by_links(Picking.of(request), self._likings(request), self.similar)

    def score_pairs(self, request: Request, items: Rows) -> Floats:
        return linked_scores(self._likings(request), self.similar, items, len(self.similar.rows))

    def similar_items(self, picking: Picking, items: Codes) -> Lists:
        return best_by_links(picking, Links.of(Rows.single(items)), self.similar)

    def predict(self, request: Request, items: Rows) -> Floats:
        (scale, means), rated = self._means, ratings(request.history)
        deviations = rated.weighted(rated.weights - means[rated.rows.values])
        asked = Rows.group(items.values, len(means))
        polls, keys = asked.holding(items.owners[asked.values]), self.train.item_keys
        shifts = votes(*self._profiles, polls, deviations, keys, self.model.neighbours)
        predictions = np.repeat(row_means(rated, scale.mean), items.lengths)
        predictions[asked.values] = means[asked.owners] + shifts
        return scale.clip(predictions)

    def _likings(self, request: Request) -> Links:
        """For Pearson, how far above the middle of the scale each rating is."""
        signal = self.model.signal(request.history)
        if self.model.similarity == "cosine":
            return signal
        return signal.weighted(signal.weights - self._means[0].middle)

    @cached_property
    def _profiles(self) -> tuple[Links, Links]:
        return self.model.profiles(self.train)

    @cached_property
    def _means(self) -> tuple[Scale, Floats]:
        rated = training_ratings(self.train, self.model.spec)
        scale = Scale.of(rated)
        return scale, row_means(rated.transposed(len(self.similar.rows)), scale.mean)


class ItemKnn(Knn):
    """Scores an item by its summed similarity to the user's items (Deshpande and Karypis, 2004).

    A predicted rating is the item's mean, moved by the user's deviations on the most similar
    items that they rated (Sarwar and others, 2001).
    """

    name: ClassVar[str] = "item-knn"

    def fit(self, train: Train) -> Neighbourhoods:
        (by_item, by_user), keys = self.profiles(train), train.item_keys
        # Most of a large catalogue may have no events, and so needs no room for neighbours.
        lengths = by_item.rows.lengths.copy()
        chosen = np.flatnonzero(lengths).astype(np.int32)
        others = Picking(self.kept(len(chosen), len(keys)), keys[chosen], keys, Rows.single(chosen))
        found = Links.from_lists(best_by_links(others, by_item.regrouped(lengths[chosen]), by_user))
        lengths[chosen] = found.rows.lengths
        nearest = found.regrouped(lengths)
        return Neighbourhoods(nearest.where(nearest.weights > 0), self, train)

    def profiles(self, train: Train) -> tuple[Links, Links]:
        """Items by users and users by items, whose product holds the similarities."""
        signal = self.training_signal(train)
        by_item = unit_rows(self.deviations(signal.transposed(len(train.item_ids))))
        return by_item, by_item.transposed(len(train.user_ids))
