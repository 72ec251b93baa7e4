"""People who chose this also chose that."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import Field

from recproof.data.lists import MAX_K, Lists
from recproof.data.rows import Rows
from recproof.data.train import Request, Train
from recproof.models.base import Model
from recproof.models.ranking import Links, Picking, best_by_links


@dataclass(frozen=True, eq=False)
class Neighbourhoods:
    """Each item's nearest items, with their similarity."""

    similar: Links

    def recommend(self, request: Request) -> Lists:
        return best_by_links(Picking.of(request), Links.of(request.history.items), self.similar)


class ItemKnn(Model):
    """Scores an item by its summed cosine similarity to the items in the user's history.

    Similarity is between sets of users (Deshpande and Karypis, 2004).
    """

    name: ClassVar[str] = "item-knn"

    neighbours: int = Field(100, ge=1, le=MAX_K)
    """How many similar items each item keeps."""

    def fit(self, train: Train) -> Neighbourhoods:
        width, keys = len(train.item_ids), train.item_keys
        inverse_norms = 1 / np.sqrt(np.maximum(train.popularity, 1))
        others = Picking(min(self.neighbours, width), keys, keys, Rows.identity(width))
        users = Links.of(train.audiences, np.repeat(inverse_norms, train.popularity))
        nearest = best_by_links(others, users, Links.of(train.history.items), inverse_norms)
        return Neighbourhoods(Links.from_lists(nearest))
