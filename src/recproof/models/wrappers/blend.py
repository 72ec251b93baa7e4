"""Several models' opinions in one list."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from pydantic import NonNegativeFloat, model_validator

from recproof.data.lists import Lists
from recproof.data.rows import Rows
from recproof.data.train import Request, Train
from recproof.models.base import Recommender
from recproof.models.inputs.links import Links
from recproof.models.ranking import Picking, best_by_links
from recproof.models.wrappers.base import Candidates, Depth, Parts, Wrapper, in_batches


@dataclass(frozen=True, eq=False)
class Blended:
    """Sums the weighted relevance that each model gives an item."""

    models: list[Recommender]
    weights: list[float]
    candidates: int
    itself: Links

    def recommend(self, request: Request) -> Lists:
        return in_batches(self._blend, request)

    def _blend(self, request: Request) -> Lists:
        found = [Candidates.of(model, request, self.candidates) for model in self.models]
        items = np.hstack([one.items for one in found])
        votes = np.hstack([w * one.relevance for w, one in zip(self.weights, found, strict=True)])
        return best_by_links(
            Picking.of(request), Links.from_lists(Lists(items, votes)), self.itself
        )


class Blend(Wrapper):
    """A weighted sum of several models' scores, each first scaled from 0 to 1 for the user.

    Give each model an `objective` to blend models of different signals, such as clicks and
    purchases.
    """

    name: ClassVar[str] = "blend"

    models: Parts
    """The models to blend."""
    weights: tuple[NonNegativeFloat, ...] = ()
    """One weight for each model. By default they are equal."""
    candidates: Depth = 100
    """How many items each model puts forward."""

    @model_validator(mode="after")
    def _one_weight_each(self) -> Self:
        if self.weights and (len(self.weights) != len(self.models) or not any(self.weights)):
            raise ValueError(f"Give {len(self.models)} weights, one for each model, not all 0.")
        return self

    def fit(self, train: Train) -> Blended:
        weights = self.weights or (1.0,) * len(self.models)
        fitted = [model.fit(train) for model, w in zip(self.models, weights, strict=True) if w]
        itself = Links.of(Rows.identity(len(train.item_ids)))
        return Blended(fitted, [weight for weight in weights if weight], self.candidates, itself)
