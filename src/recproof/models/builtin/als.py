"""Matrix factorisation for implicit feedback."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import Field

from recproof.arrays import Floats
from recproof.data.history import History
from recproof.data.lists import Lists
from recproof.data.rows import Rows
from recproof.data.train import Request, Train
from recproof.models.base import Model
from recproof.models.least_squares import eigenbasis, rotate, solve
from recproof.models.ranking import ItemVectors, Links, Picking, best_by_vectors
from recproof.models.simd import padded, zeros
from recproof.threads import single_blas_thread

# Each sweep starts from the last one's answer, so a rough solve is enough. A list starts afresh.
_SWEEP_STEPS, _SWEEP_TOLERANCE = 2, 0.03
_LIST_STEPS, _LIST_TOLERANCE = 20, 0.001


@dataclass(frozen=True, eq=False)
class Factors:
    """Item vectors. A user's vector is solved from their history, so new users need no refit."""

    item_vectors: Floats
    index: ItemVectors
    diagonal: Floats
    alpha: float

    def user_vectors(self, history: History) -> Floats:
        vectors = zeros(len(history), len(self.diagonal))
        links = _confidences(history.items, self.alpha)
        solve(vectors, links, self.item_vectors, self.diagonal, _LIST_STEPS, _LIST_TOLERANCE)
        return vectors

    def recommend(self, request: Request) -> Lists:
        return best_by_vectors(Picking.of(request), self.user_vectors(request.history), self.index)


class Als(Model):
    """Alternating least squares (Hu, Koren and Volinsky, 2008).

    A pair with an event has preference 1 and confidence `1 + alpha`. Every other pair has
    preference 0 and confidence 1.
    """

    name: ClassVar[str] = "als"

    factors: int = Field(64, ge=1, le=2048)
    """The length of each vector."""
    sweeps: int = Field(15, ge=1, le=10_000)
    """How many times to refit the users and then the items."""
    regularization: float = Field(10.0, gt=0)
    """The L2 penalty on every vector."""
    alpha: float = Field(10.0, ge=0)
    """The extra confidence in a pair with an event."""

    def fit(self, train: Train) -> Factors:
        random = np.random.default_rng(train.seed)
        items = padded(random.normal(0, 0.1, (len(train.item_ids), self.factors)))
        items[train.popularity == 0] = 0
        users = zeros(len(train.user_ids), self.factors)
        by_user = _confidences(train.history.items, self.alpha)
        by_item = _confidences(train.audiences, self.alpha)
        with single_blas_thread():
            for _ in range(self.sweeps):
                for solved, links, fixed in ((users, by_user, items), (items, by_item, users)):
                    diagonal = self._align(fixed, solved)
                    solve(solved, links, fixed, diagonal, _SWEEP_STEPS, _SWEEP_TOLERANCE)
            diagonal = self._align(items)
        return Factors(items, ItemVectors.of(items), diagonal, self.alpha)

    def _align(self, fixed: Floats, *others: Floats) -> Floats:
        """Rotate into the eigenbasis of `fixed`, and return the system's diagonal there."""
        real = slice(self.factors)  # the padding must stay zero
        values, rotation = eigenbasis(fixed[:, real])
        for vectors in (fixed, *others):
            rotate(vectors[:, real], rotation)
        return padded(values[None]).ravel() + np.float32(self.regularization)


def _confidences(rows: Rows, alpha: float) -> Links:
    return Links.of(rows, np.full(len(rows.values), alpha, np.float32))
