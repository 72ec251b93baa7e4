"""A chain of models, each filling what those before it left empty."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from recproof.data.lists import EMPTY, Lists
from recproof.data.rows import Rows
from recproof.data.train import Request, Train
from recproof.models.base import Recommender
from recproof.models.wrappers.base import Parts, Wrapper


@dataclass(frozen=True, eq=False)
class Chain:
    """Later models are asked only about users whose lists are still short."""

    models: list[Recommender]

    def recommend(self, request: Request) -> Lists:
        first = self.models[0].recommend(request)
        items = first.items.copy()
        for model in self.models[1:]:
            short = np.flatnonzero(items[:, -1] == EMPTY)
            if len(short):
                both = np.hstack([items[short], model.recommend(request.take(short)).items])
                known = both >= 0
                rows = Rows.of_lengths(known.sum(axis=1), both[known])
                items[short] = rows.merged(len(request.train.item_ids))[0].first(request.k, EMPTY)
        return replace(first, items=items, scores=None)


class Fallback(Wrapper):
    """Takes the first model's list, and fills its empty slots from the next, and so on."""

    name: ClassVar[str] = "fallback"

    models: Parts
    """The models, first choice first."""

    def fit(self, train: Train) -> Chain:
        return Chain([model.fit(train) for model in self.models])
