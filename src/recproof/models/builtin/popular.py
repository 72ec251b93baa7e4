"""The same bestsellers for everyone."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from recproof.arrays import Codes, Floats
from recproof.data.lists import Lists
from recproof.data.rows import Rows, sums_by
from recproof.data.train import Request, Train
from recproof.models.base import Model
from recproof.models.inputs.signals import is_weighted, strengths
from recproof.models.ranking import extend


@dataclass(frozen=True, eq=False)
class Chart:
    """One order of items for all users, with each catalogue item's score."""

    order: Codes
    scores: Floats

    @classmethod
    def of(cls, scores: Floats, train: Train) -> Self:
        """Ties go to the item with more users."""
        return cls(train.bestsellers[np.argsort(-scores[train.bestsellers], kind="stable")], scores)

    def recommend(self, request: Request) -> Lists:
        lists = extend(Lists.blank(len(request), request.k), request, self.order)
        return replace(lists, scores=np.where(lists.items < 0, np.nan, self.scores[lists.items]))

    def score_pairs(self, request: Request, items: Rows) -> Floats:
        return np.where(items.values < 0, np.nan, self.scores[np.maximum(items.values, 0)])


class Popular(Model):
    """The items with the most distinct users in the training window.

    Under an objective, each user counts at their highest weight for the item.
    """

    name: ClassVar[str] = "popular"

    def fit(self, train: Train) -> Chart:
        if not is_weighted(train.history):
            return Chart(train.bestsellers, train.popularity.astype(np.float64))
        pairs = strengths(train.history)
        return Chart.of(sums_by(pairs.rows.values, pairs.weights, len(train.item_ids)), train)
