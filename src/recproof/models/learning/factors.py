"""What the models that score by a dot product of vectors have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import Field

from recproof.arrays import Array, Floats, Keys
from recproof.data.ids import pair_key
from recproof.data.lists import Lists
from recproof.data.rows import Rows
from recproof.data.train import Request, Train
from recproof.errors import InputError
from recproof.models.base import Embeddings, Losses, Model
from recproof.models.guards import require_memory
from recproof.models.inputs.links import Links
from recproof.models.inputs.signals import held_out
from recproof.models.ranking import ItemVectors, Picking, best_by_vectors
from recproof.models.simd import LANE, zeros
from recproof.threads import kernel

MAX_FACTORS = 2048
MAX_EPOCHS = 10_000
_COPIES = 4  # the vectors, their padded copies, and the search index


class Factorisation(Model):
    """Settings for learning a vector for every user and item, over several epochs."""

    factors: int = Field(64, ge=1, le=MAX_FACTORS)
    """The length of each vector."""
    validation: float = Field(0.0, ge=0, le=0.5)
    """The share of pairs kept out of training, for a validation loss after each epoch."""

    def require_room(self, train: Train) -> None:
        count = len(train.user_ids) + len(train.item_ids)
        size = _COPIES * 4 * count * (self.factors + LANE)
        require_memory(self.spec, size, f"{count:,} users and items", "Ask for fewer factors.")

    def hold_out(self, train: Train, pairs: Links) -> tuple[Links, Links | None]:
        """The pairs to learn from, and those for the validation loss."""
        if not self.validation:
            return pairs, None
        held = held_out(train, pairs, self.validation)
        if held.all() or not held.any():
            raise InputError(f"{self.spec} can't hold out a share of only {len(held):,} pairs.")
        return pairs.where(~held), pairs.where(held)


@dataclass(frozen=True, eq=False)
class Factors(ABC):
    """Padded item vectors. Any columns after the first `factors` carry biases."""

    item_vectors: Floats
    factors: int
    losses: Losses

    @abstractmethod
    def user_vectors(self, request: Request) -> Floats:
        """Padded like the items'. A user with a vector of zeros gets no list."""

    @cached_property
    def index(self) -> ItemVectors:
        return ItemVectors.of(self.item_vectors)

    def recommend(self, request: Request) -> Lists:
        return best_by_vectors(Picking.of(request), self.user_vectors(request), self.index)

    def score_pairs(self, request: Request, items: Rows) -> Floats:
        users = self.user_vectors(request)
        has_vector = np.repeat(users.any(axis=1), items.lengths)
        return np.where(has_vector, pair_products(users, self.item_vectors, items), np.nan)

    def embeddings(self, train: Train) -> Embeddings:
        users = self.user_vectors(train.request(train.user_ids, 1))
        return Embeddings(self.item_vectors[:, : self.factors], users[:, : self.factors])


def known_vectors(vectors: Floats, request: Request) -> Floats:
    """The rows of `vectors` for a request's users, with zeros for those that the window lacks."""
    chosen = vectors[request.rows]
    chosen[request.rows < 0] = 0
    return chosen


def drawn(keys: Keys, pairs: Links, factors: int, spread: float) -> Floats:
    """Random padded vectors to start from, with a standard deviation of `spread`.

    Each comes from its own id's key, so tomorrow's fit starts where today's did. Users' keys are
    given inverted, or user 7 would start as item 7. A row with nothing to learn from stays zero.
    """
    vectors = zeros(len(keys), factors)
    _draw(vectors, keys, factors, spread * np.sqrt(3))
    vectors[pairs.rows.lengths == 0] = 0
    return vectors


def pair_products(users: Floats, items: Floats, pairs: Rows) -> Floats:
    """The dot product for each pair; NaN for an item whose code is negative."""
    products = np.empty(len(pairs.values))
    _multiply(users, items, pairs.starts, pairs.values, products)
    return products


@kernel
def _draw(vectors: Array, keys: Array, factors: int, reach: float) -> None:
    for row in range(len(keys)):
        for f in range(factors):
            vectors[row, f] = reach * (pair_key(keys[row], np.uint64(f)) / 2.0**63 - 1)


@kernel
def _multiply(users: Array, items: Array, starts: Array, paired: Array, products: Array) -> None:
    for row in range(len(users)):
        for place in range(starts[row], starts[row + 1]):
            item, total = max(paired[place], 0), np.float32(0)
            for f in range(users.shape[1]):
                total += users[row, f] * items[item, f]
            products[place] = total if paired[place] >= 0 else np.nan
