"""Several models' opinions in one list."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import NonNegativeFloat, model_validator

from recproof.data.lists import Lists
from recproof.data.rows import Rows
from recproof.data.train import Request, Train
from recproof.models.base import Model, Range, Recommender, Space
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

    def with_settings(self, settings: Mapping[str, Any]) -> Model:
        """`weights.1` is the first model's weight, and so on."""
        weights, others = self._named_weights(), dict(settings)
        if given := weights.keys() & others:
            others["weights"] = [others.pop(n) if n in given else weights[n] for n in weights]
        return self.replace(**others)

    def search_space(self) -> Space:
        return {} if self.weights else dict.fromkeys(self._named_weights(), Range(0.0, 1.0))

    def _named_weights(self) -> dict[str, float]:
        weights = self.weights or (1.0,) * len(self.models)
        return {f"weights.{place}": weight for place, weight in enumerate(weights, 1)}

    def fit(self, train: Train) -> Blended:
        weights = self._named_weights().values()
        fitted = [model.fit(train) for model, w in zip(self.models, weights, strict=True) if w]
        itself = Links.of(Rows.identity(len(train.item_ids)))
        return Blended(fitted, [weight for weight in weights if weight], self.candidates, itself)
