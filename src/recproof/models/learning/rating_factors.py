"""Fitted vectors whose dot product is a rating."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from recproof.arrays import Floats
from recproof.data.rows import Rows
from recproof.data.train import Request
from recproof.models.base import Losses
from recproof.models.builtin.bias import Biases
from recproof.models.inputs.links import Links
from recproof.models.inputs.signals import ratings
from recproof.models.learning.factors import Factors, known_vectors, pair_products
from recproof.models.learning.least_squares import AFRESH, Equations, solve
from recproof.models.simd import padded, zeros


@dataclass(frozen=True)
class Ridge:
    """An L2 penalty of `strength` times a row's number of pairs to the power `scaling`."""

    strength: float
    scaling: float

    def penalties(self, pairs: Links) -> Floats:
        counts = np.maximum(pairs.rows.lengths, 1)
        return (self.strength * counts**self.scaling).astype(np.float32)

    def equations(self, targets: Links) -> Equations:
        return Equations(Links.of(targets.rows), targets.weights, self.penalties(targets))


@dataclass(frozen=True, eq=False)
class RatingFactors(Factors):
    """An item's vector ends in its bias and a 1; a user's ends in a 1 and their level.

    A live history gets a vector by ridge regression on the item vectors, with no refit.
    """

    users: Floats
    biases: Biases
    ridge: Ridge

    @classmethod
    def of(
        cls,
        users: Floats,
        items: Floats,
        levels: Floats,
        biases: Biases,
        ridge: Ridge,
        losses: Losses,
    ) -> Self:
        item_vectors = padded(np.column_stack([items, biases.items, np.ones(len(items))]))
        return cls(item_vectors, items.shape[1], losses, _with_levels(users, levels), biases, ridge)

    def user_vectors(self, request: Request) -> Floats:
        if request.live_history is None:
            vectors = known_vectors(self.users, request)
            vectors[request.rows < 0, self.factors : self.factors + 2] = 1, self.biases.scale.mean
            return vectors
        rated = ratings(request.history)
        left = rated.weights - self.biases.expected(rated, rated.rows)
        own = Rows(rated.rows.starts, np.arange(len(left), dtype=np.int32))
        fixed = padded(self.item_vectors[rated.rows.values, : self.factors])
        vectors, no_gram = zeros(len(request), self.factors), np.zeros(fixed.shape[1], np.float32)
        solve(vectors, self.ridge.equations(Links.of(own, left)), fixed, no_gram, AFRESH)
        return _with_levels(vectors[:, : self.factors], self.biases.user_levels(rated))

    def predict(self, request: Request, items: Rows) -> Floats:
        users = self.user_vectors(request)
        levels = np.repeat(users[:, self.factors + 1], items.lengths)
        products = pair_products(users, self.item_vectors, items)
        return self.biases.scale.clip(np.where(items.values >= 0, products, levels))


def _with_levels(users: Floats, levels: Floats) -> Floats:
    return padded(np.column_stack([users, np.ones(len(users)), levels]))
