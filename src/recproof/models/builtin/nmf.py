"""Factorisation of ratings into vectors with no negative part."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from recproof.arrays import Array, Floats
from recproof.data.rows import Rows
from recproof.data.train import Request, Train
from recproof.models.base import Losses, Range, Space
from recproof.models.builtin.bias import Bias, Biases
from recproof.models.inputs.links import Links
from recproof.models.inputs.signals import Scale, ratings, training_ratings
from recproof.models.learning.factors import (
    MAX_EPOCHS,
    MAX_FACTORS,
    Factorisation,
    Factors,
    drawn,
    known_vectors,
    pair_products,
)
from recproof.models.simd import LANE, lanes, zeros
from recproof.threads import in_blocks, kernel


@dataclass(frozen=True, eq=False)
class Parts(Factors):
    """Where a user or an item has no vector, `biases` predicts."""

    users: Floats
    biases: Biases
    model: "Nmf"

    def user_vectors(self, request: Request) -> Floats:
        if request.live_history is None:
            return known_vectors(self.users, request)
        rated, vectors = ratings(request.history), zeros(len(request), self.factors)
        vectors[:, : self.factors] = 1
        self.model.update(vectors, rated, self.item_vectors, self.biases.scale, self.model.epochs)
        return vectors

    def predict(self, request: Request, items: Rows) -> Floats:
        products, scale = self.score_pairs(request, items), self.biases.scale
        baseline = self.biases.predict(request, items)
        return scale.clip(np.where(products > 0, products + _origin(scale), baseline))


class Nmf(Factorisation):
    """Non-negative factors of the known ratings, by multiplicative updates (Luo and others, 2014).

    The settings are for one to five stars: ratings on another scale are moved and stretched to fit.
    """

    name: ClassVar[str] = "nmf"
    space: ClassVar[Space] = {
        "factors": [8, 16, 32, 64],
        "epochs": Range(10, 200, log=True),
        "regularization": Range(0.01, 0.5, log=True),
    }

    factors: int = Field(16, ge=1, le=MAX_FACTORS)
    """The length of each vector."""
    epochs: int = Field(50, ge=1, le=MAX_EPOCHS)
    """How many times to update the users and then the items."""
    regularization: float = Field(0.1, gt=0)
    """The L2 penalty on a vector, for each of its ratings."""

    def fit(self, train: Train) -> Parts:
        self.require_room(train)
        by_user, held = self.hold_out(train, training_ratings(train, self.spec))
        by_item = by_user.transposed(len(train.item_ids))
        biases, losses = Bias().fit_ratings(by_user, len(train.item_ids)), Losses()
        spread = np.sqrt(4 * biases.scale.star / self.factors)
        users = drawn(~train.user_keys, by_user, self.factors, spread)
        items = drawn(train.item_keys, by_item, self.factors, spread)
        for vectors in (users, items):
            np.abs(vectors, out=vectors)
        for _ in range(self.epochs):
            self.update(users, by_user, items, biases.scale)
            error = self.update(items, by_item, users, biases.scale) / len(by_item.weights)
            missed = _squared_error(users, items, held, biases.scale) if held else None
            losses.add(self, error, missed)
        return Parts(items, self.factors, losses, users, biases, self)

    def update(
        self, vectors: Floats, rated: Links, fixed: Floats, scale: Scale, times: int = 1
    ) -> float:
        """Improve `vectors` in place. Returns the squared error before the last update."""
        numbers = np.float32(_origin(scale)), np.float32(self.regularization * scale.star)
        errors = in_blocks(
            lambda start, stop: _update(
                start, stop, vectors, rated.parts, fixed, *numbers, times,
                lanes(fixed), zeros(2, self.factors),
            ),
            len(vectors),
            size=max(256, 50_000 * len(vectors) // max(len(rated.weights), 1)),
        )  # fmt: skip
        return sum(errors)


def _origin(scale: Scale) -> float:
    """One star below the lowest rating, so that every rating is positive from there."""
    return scale.low - scale.star


def _squared_error(users: Floats, items: Floats, held: Links, scale: Scale) -> float:
    products = pair_products(users, items, held.rows)
    guesses = np.where(products > 0, products + _origin(scale), scale.mean)
    return float(np.mean((guesses - held.weights) ** 2))


@kernel
def _update(
    start: int, stop: int, vectors: Array, rated: tuple[Array, ...], fixed: Array,
    origin: Any, penalty: Any, times: int, lanes: tuple[bool, ...], scratch: Array,
) -> float:  # fmt: skip
    width, total = LANE * len(lanes), 0.0
    starts, others, values = rated
    for row in range(start, stop):
        error = np.float32(0)
        for _ in range(times):
            error, weight = np.float32(0), penalty * np.float32(starts[row + 1] - starts[row])
            for f in range(width):
                scratch[0, f], scratch[1, f] = 0, weight * vectors[row, f] + np.float32(1e-12)
            for link in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                other, guess = np.uint32(others[link]), np.float32(0)
                rating = max(values[link] - origin, np.float32(0))
                for f in range(width):
                    guess += vectors[row, f] * fixed[other, f]
                error += (rating - guess) * (rating - guess)
                for f in range(width):
                    scratch[0, f] += rating * fixed[other, f]
                    scratch[1, f] += guess * fixed[other, f]
            for f in range(width):
                # A part that decays into the subnormal floats would slow every later step.
                updated = vectors[row, f] * scratch[0, f] / scratch[1, f]
                vectors[row, f] = updated if updated > 1e-12 else 0
        total += float(error)
    return total
