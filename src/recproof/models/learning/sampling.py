"""Learning vectors by telling a user's items from sampled ones, for bpr and logistic-mf.

Steps are taken in one fixed order on one thread, so a seed always gives the same vectors. A
user's steps come together, which keeps their vector in cache and their items in a stamp array.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from recproof.arrays import Array, Codes, Floats, Keys
from recproof.data.ids import pair_key
from recproof.data.train import Request, Train
from recproof.models.base import Losses, Range, Space
from recproof.models.inputs.links import Links
from recproof.models.inputs.signals import strengths
from recproof.models.learning.factors import (
    MAX_EPOCHS,
    Factorisation,
    Factors,
    drawn,
    known_vectors,
)
from recproof.models.simd import LANE, lanes, padded, prefetch, zeros
from recproof.threads import inlined, kernel


@dataclass(frozen=True, eq=False)
class Items:
    """The items' side of training. A negative is an even draw from `pool`."""

    vectors: Floats
    biases: Floats
    pool: Codes


@dataclass(frozen=True, eq=False)
class Contrasts(Factors):
    """A live history gets a vector by the same steps as in training, with the items held still."""

    users: Floats
    items: Items
    mean_strength: float
    model: "Sampled"

    def user_vectors(self, request: Request) -> Floats:
        if request.live_history is None:
            return known_vectors(self.users, request)
        had, vectors = strengths(request.history), zeros(len(request), self.factors)
        had = had.weighted(had.weights / self.mean_strength)
        order, epochs = np.arange(len(request)), range(self.model.epochs)
        self.model.descend(vectors, request.user_keys, order, had, had, self.items, epochs, "users")
        return _with_ones(vectors[:, : self.factors], had)


class Sampled(Factorisation):
    """Settings for training against sampled negatives. A draw of the user's own is skipped."""

    pairwise: ClassVar[bool]
    space: ClassVar[Space] = {
        "factors": [16, 32, 64, 128],
        "epochs": Range(20, 300, log=True),
        "learning_rate": Range(0.003, 0.1, log=True),
        "regularization": Range(0.0003, 0.1, log=True),
    }

    epochs: int = Field(100, ge=1, le=MAX_EPOCHS)
    """How many times to go through the pairs."""
    learning_rate: float = Field(0.02, gt=0)
    """The size of each step."""
    regularization: float = Field(0.01, ge=0)
    """The L2 penalty on the vectors and biases, at each step."""
    negatives: int = Field(1, ge=1, le=1000)
    """How many items to draw against each pair."""
    sampling: Literal["uniform", "popularity"] = "uniform"
    """Draw items evenly, or in proportion to their number of users."""

    def fit(self, train: Train) -> Contrasts:
        self.require_room(train)
        had = strengths(train.history)
        mean_strength = float(had.weights.mean(dtype=np.float64))
        pairs, held = self.hold_out(train, had.weighted(had.weights / mean_strength))
        by_item, random = pairs.transposed(len(train.item_ids)), np.random.default_rng(train.seed)
        spread, present = 0.1 / np.sqrt(self.factors), by_item.rows.lengths > 0
        pool = np.flatnonzero(present) if self.sampling == "uniform" else by_item.rows.owners
        users = drawn(~train.user_keys, pairs, self.factors, spread)
        vectors = drawn(train.item_keys, by_item, self.factors, spread)
        items = Items(vectors, np.zeros(len(vectors), np.float32), pool.astype(np.int32))
        losses = Losses()
        for epoch in range(self.epochs):
            visit = users, train.user_keys, random.permutation(len(users))
            loss = self.descend(*visit, pairs, pairs, items, range(epoch, epoch + 1), "both")
            missed = self.descend(*visit, held, had, items, range(1), "none") if held else None
            losses.add(self, loss, missed)
        # An item that nobody has was never drawn either, so nothing has pushed it down.
        items.biases[~present] = items.biases.min()
        real = slice(self.factors)
        return Contrasts(
            padded(np.column_stack([vectors[:, real], items.biases])), self.factors, losses,
            _with_ones(users[:, real], pairs), items, mean_strength, self,
        )  # fmt: skip

    def descend(
        self, users: Floats, keys: Keys, order: Array, pairs: Links, had: Links, items: Items,
        epochs: range, moving: Literal["both", "users", "none"],
    ) -> float:  # fmt: skip
        """Step through `pairs`, each about as often as its weight. Returns the mean loss."""
        rate = np.float32(self.learning_rate)
        return _descend(
            users, keys, order, pairs.parts, had.parts, items.vectors, items.biases, items.pool,
            epochs.start, epochs.stop, self.negatives, self.pairwise,
            rate * (moving != "none"), rate * (moving == "both"), np.float32(self.regularization),
            np.full(len(items.biases), -1, np.int32), lanes(users),
        )  # fmt: skip


def _with_ones(users: Floats, had: Links) -> Floats:
    """The last column meets the items' biases."""
    return padded(np.column_stack([users, had.rows.lengths > 0]))


@kernel
def _descend(
    users: Array, keys: Array, order: Array, pairs: tuple[Array, ...], had: tuple[Array, ...],
    items: Array, biases: Array, pool: Array, first_epoch: int, last_epoch: int,
    negatives: int, pairwise: bool, user_rate: Any, item_rate: Any, penalty: Any,
    stamps: Array, lanes: tuple[bool, ...],
) -> float:  # fmt: skip
    # Multiplying the likelihoods up saves a logarithm at most steps.
    loss, likelihood, steps = 0.0, 1.0, 0
    for row in order:
        for place in range(had[0][row], had[0][row + 1]):
            stamps[had[1][place]] = row
        for epoch in range(first_epoch, last_epoch):
            stream, other = _draw(pair_key(keys[row], np.uint64(epoch)), pool)
            for place in range(pairs[0][row], pairs[0][row + 1]):
                item, chance = np.uint32(pairs[1][place]), (stream & np.uint64(0xFFFF)) / 65536
                draws = negatives if pairwise else negatives + 1
                for step in range(int(pairs[2][place] + chance) * draws):
                    if pairwise or step % draws:
                        negative = other
                        stream, other = _draw(stream, pool)
                        prefetch(items, other, lanes)
                        if stamps[negative] == row:
                            continue
                        up, down = np.float32(pairwise), np.float32(1)
                    else:
                        negative, up, down = item, np.float32(1), np.float32(0)
                    likelihood *= _step(
                        users, np.uint32(row), items, biases, item, up, negative, down,
                        user_rate, item_rate, penalty, lanes,
                    )  # fmt: skip
                    steps += 1
                    if likelihood < 1e-200:
                        loss, likelihood = loss - np.log(likelihood), 1.0
    return float(loss - np.log(likelihood)) / max(steps, 1)


@inlined
def _draw(stream: Any, pool: Array) -> tuple[Any, Any]:
    stream = pair_key(stream, np.uint64(1))
    place = ((stream >> np.uint64(32)) * np.uint64(len(pool))) >> np.uint64(32)
    return stream, np.uint32(pool[place])


@inlined
def _step(
    users: Array, user: Any, items: Array, biases: Array, item: Any, up: Any, other: Any, down: Any,
    user_rate: Any, item_rate: Any, penalty: Any, lanes: tuple[bool, ...],
) -> Any:  # fmt: skip
    """Raise the sigmoid of `up` times one score less `down` times the other, and return it."""
    one = np.float32(1)
    margin = up * biases[item] - down * biases[other]
    for f in range(LANE * len(lanes)):
        margin += users[user, f] * (up * items[item, f] - down * items[other, f])
    likelihood = one / (one + np.exp(-margin))
    push, pull = item_rate * (one - likelihood), user_rate * (one - likelihood)
    keep_user, decay = one - user_rate * penalty, item_rate * penalty
    for f in range(LANE * len(lanes)):
        own = users[user, f]
        users[user, f] = keep_user * own + pull * (up * items[item, f] - down * items[other, f])
    for moved, sign in ((item, up), (other, -down)):
        if sign and item_rate:
            biases[moved] += sign * push - decay * biases[moved]
            for f in range(LANE * len(lanes)):
                items[moved, f] += sign * push * users[user, f] - decay * items[moved, f]
    return likelihood
