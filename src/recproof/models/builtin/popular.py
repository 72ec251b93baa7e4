"""The same bestsellers for everyone."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from recproof.arrays import Codes, Floats
from recproof.data.lists import Lists
from recproof.data.train import Request, Train
from recproof.models.base import Model
from recproof.models.ranking import extend


@dataclass(frozen=True, eq=False)
class Chart:
    """One order of items for all users, with each catalogue item's score."""

    order: Codes
    scores: Floats

    def recommend(self, request: Request) -> Lists:
        lists = extend(Lists.blank(len(request), request.k), request, self.order)
        return replace(lists, scores=np.where(lists.items < 0, np.nan, self.scores[lists.items]))


class Popular(Model):
    """The items with the most distinct users in the training window."""

    name: ClassVar[str] = "popular"

    def fit(self, train: Train) -> Chart:
        return Chart(train.bestsellers, train.popularity.astype(np.float64))
