"""Biased matrix factorisation of ratings, by stochastic gradient descent."""

from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from recproof.arrays import Array
from recproof.data.train import Train
from recproof.models.base import Losses, Range, Space
from recproof.models.builtin.bias import Bias, Biases
from recproof.models.inputs.links import Links
from recproof.models.inputs.signals import Scale, training_ratings
from recproof.models.learning.factors import MAX_EPOCHS, Factorisation, drawn
from recproof.models.learning.rating_factors import RatingFactors, Ridge
from recproof.models.simd import LANE, lanes
from recproof.threads import kernel


class Svd(Factorisation):
    """A rating is the mean, two biases and a dot product (Koren, Bell and Volinsky, 2009).

    The settings are for five stars: ratings on another scale are stretched to fit.
    """

    name: ClassVar[str] = "svd"
    space: ClassVar[Space] = {
        "factors": [16, 32, 64, 128],
        "epochs": Range(10, 100, log=True),
        "learning_rate": Range(0.002, 0.03, log=True),
        "regularization": Range(0.01, 0.3, log=True),
    }

    epochs: int = Field(40, ge=1, le=MAX_EPOCHS)
    """How many times to go through the ratings."""
    learning_rate: float = Field(0.01, gt=0)
    """The size of each step."""
    regularization: float = Field(0.1, gt=0)
    """The L2 penalty on the vectors and biases, at each step."""

    def fit(self, train: Train) -> RatingFactors:
        self.require_room(train)
        rated, held = self.hold_out(train, training_ratings(train, self.spec))
        scale, random, losses = Scale.of(rated), np.random.default_rng(train.seed), Losses()
        users = drawn(~train.user_keys, rated, self.factors, 0.1)
        items = drawn(train.item_keys, rated.transposed(len(train.item_ids)), self.factors, 0.1)
        user_biases, item_biases = (np.zeros(len(side), np.float32) for side in (users, items))

        def shuffled(pairs: Links) -> tuple[Array, Array, Array]:
            order = random.permutation(len(pairs.weights))
            stars = (pairs.weights[order] - scale.mean) / scale.star
            return pairs.rows.owners[order], pairs.rows.values[order], stars

        def squared_error(pairs: tuple[Array, Array, Array], rate: float) -> float:
            steps = np.float32(rate), np.float32(self.regularization)
            error = _descend(*pairs, users, items, user_biases, item_biases, *steps, lanes(users))
            return error * scale.star**2

        training, validation = shuffled(rated), shuffled(held) if held else None
        for _ in range(self.epochs):
            error = squared_error(training, self.learning_rate)
            losses.add(self, error, squared_error(validation, 0) if validation else None)
        real, stretch = slice(self.factors), np.sqrt(scale.star)
        return RatingFactors.of(
            stretch * users[:, real],
            stretch * items[:, real],
            scale.mean + scale.star * user_biases,
            Biases(scale, scale.star * item_biases, Bias().user_damping),
            Ridge(self.regularization * scale.star, 1),
            losses,
        )


@kernel
def _descend(
    raters: Array, rated: Array, ratings: Array, users: Array, items: Array,
    user_biases: Array, item_biases: Array, rate: Any, penalty: Any, lanes: tuple[bool, ...],
) -> float:  # fmt: skip
    """One step for each rating. Returns the mean squared error, each taken before its step."""
    total, shrink = 0.0, np.float32(1) - rate * penalty
    for place in range(len(ratings)):
        user, item = np.uint32(raters[place]), np.uint32(rated[place])
        error = ratings[place] - user_biases[user] - item_biases[item]
        for f in range(LANE * len(lanes)):
            error -= users[user, f] * items[item, f]
        total += error * error
        step = rate * error
        user_biases[user] = shrink * user_biases[user] + step
        item_biases[item] = shrink * item_biases[item] + step
        for f in range(LANE * len(lanes)):
            p, q = users[user, f], items[item, f]
            users[user, f], items[item, f] = shrink * p + step * q, shrink * q + step * p
    return total / len(ratings)
