"""Re-ranking towards the long tail."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import Field

from recproof.arrays import Floats
from recproof.data.lists import Lists
from recproof.data.train import Request, Train
from recproof.models.base import Range, Space
from recproof.models.wrappers.base import Around, Candidates, Depth, Wrapped, in_batches


@dataclass(frozen=True, eq=False)
class Penalised(Wrapped):
    """Takes each item's penalty off its relevance."""

    penalties: Floats
    candidates: int

    def recommend(self, request: Request) -> Lists:
        return in_batches(self._rerank, request)

    def _rerank(self, request: Request) -> Lists:
        found = Candidates.of(self.base, request, self.candidates)
        return found.best(found.relevance - self.penalties[found.items], request.k)


class PopularityPenalty(Around):
    """Re-ranks a model's candidates by relevance less a penalty on popularity.

    Relevance and the logarithm of popularity both run from 0 to 1.
    """

    name: ClassVar[str] = "popularity-penalty"
    space: ClassVar[Space] = {"strength": Range(0.0, 2.0)}

    strength: float = Field(1.0, ge=0)
    """The penalty on the most popular item."""
    candidates: Depth = 100
    """How many of the model's items are re-ranked."""

    def fit(self, train: Train) -> Penalised:
        fame = np.log1p(train.popularity)
        penalties = self.strength * fame / max(fame.max(), np.log(2))
        return Penalised(self.base.fit(train), penalties, self.candidates)
