"""Re-ranking away from what is already in the list, or from what was just viewed."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np
from pydantic import Field

from recproof.data.features import cosines, item_vectors, unit_rows
from recproof.data.lists import EMPTY, Lists
from recproof.data.train import Request, Train
from recproof.errors import InputError
from recproof.models.base import Embedded, Range, Recommender, Space
from recproof.models.inputs.links import Links
from recproof.models.wrappers.base import (
    Around,
    Candidates,
    Depth,
    Wrapped,
    in_batches,
    unwrapped,
)

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix


@dataclass(frozen=True, eq=False)
class Diversified(Wrapped):
    """Weighs an item's relevance against its likeness to the nearest of some other items."""

    features: Links
    width: int
    trust: float
    candidates: int
    recent: int | None

    def recommend(self, request: Request) -> Lists:
        return in_batches(self._away_from_recent if self.recent else self._away_from_list, request)

    @cached_property
    def vectors(self) -> "csr_matrix":
        return self.features.matrix(self.width)

    def _away_from_list(self, request: Request) -> Lists:
        found = Candidates.of(self.base, request, self.candidates)
        left, likeness = found.items.copy(), np.zeros(found.items.shape)
        users, picks, scores = np.arange(len(request)), [], []
        for _ in range(request.k):
            margins = self.trust * found.relevance - (1 - self.trust) * likeness
            best = np.where(left >= 0, margins, -np.inf).argmax(axis=1)
            picks.append(left[users, best])
            scores.append(np.where(picks[-1] >= 0, margins[users, best], np.nan))
            left[users, best] = EMPTY
            likeness = np.maximum(likeness, cosines(self.vectors, picks[-1][:, None], left))
        return Lists(np.column_stack(picks), np.column_stack(scores))

    def _away_from_recent(self, request: Request) -> Lists:
        found = Candidates.of(self.base, request, self.candidates)
        latest = request.history.sequences.reversed().merged(self.vectors.shape[0])[0]
        likeness = np.zeros(found.items.shape)
        for viewed in latest.first(self.recent or 0, EMPTY).T:
            likeness = np.maximum(likeness, cosines(self.vectors, viewed[:, None], found.items))
        return found.best(self.trust * found.relevance - (1 - self.trust) * likeness, request.k)


class Diversifier(Around):
    """The settings that both ways of diversifying share."""

    space: ClassVar[Space] = {"lambda": Range(0.3, 1.0)}

    lambda_: float = Field(0.7, ge=0, le=1, alias="lambda")
    """The weight on relevance. 1 changes nothing, and 0 goes by unlikeness alone."""
    likeness: Literal["attributes", "embeddings"] | None = None
    """What makes two items alike. By default the item table if there is one."""
    candidates: Depth = 100
    """How many of the model's items are re-ranked."""

    def _fit(self, train: Train, recent: int | None) -> Diversified:
        fitted = self.base.fit(train)
        vectors = self._vectors(fitted, train)
        features = Links.from_matrix(vectors)
        return Diversified(
            fitted, features, vectors.shape[1], self.lambda_, self.candidates, recent
        )

    def _vectors(self, fitted: Recommender, train: Train) -> "csr_matrix":
        from scipy.sparse import csr_matrix

        if self.likeness != "embeddings" and train.items is not None:
            return item_vectors(train.items)
        inner, window = unwrapped(fitted, train)
        if self.likeness != "attributes" and isinstance(inner, Embedded):
            return unit_rows(csr_matrix(inner.embeddings(window).items))
        raise InputError(
            f"{self.spec} needs to know which items are alike.\n"
            "Give attributes with --items, or re-rank a model with embeddings, such as als."
        )


class Mmr(Diversifier):
    """Picks each next item by its relevance less its likeness to those already picked.

    Maximal marginal relevance (Carbonell and Goldstein, 1998).
    """

    name: ClassVar[str] = "mmr"

    def fit(self, train: Train) -> Diversified:
        return self._fit(train, None)


class UnlikeRecent(Diversifier):
    """Ranks by relevance less likeness to the last items that the user viewed."""

    name: ClassVar[str] = "unlike-recent"

    last: Depth = 5
    """How many of the user's latest distinct items to move away from."""

    def fit(self, train: Train) -> Diversified:
        return self._fit(train, self.last)
