"""A factorisation machine over ids and attributes."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from recproof.data.features import Vocabulary
from recproof.data.train import Train
from recproof.models.base import Losses, Range, Space
from recproof.models.guards import require_memory
from recproof.models.inputs.attributes import shared_features
from recproof.models.inputs.links import Links
from recproof.models.inputs.signals import Scale, strengths, training_ratings
from recproof.models.learning.factors import MAX_EPOCHS, Factorisation
from recproof.models.learning.gibbs import Chain, Side
from recproof.models.learning.machine import Machine, RatingMachine, Stretch
from recproof.models.simd import padded
from recproof.threads import single_blas_thread

_STRETCHES = 8


class Fm(Factorisation):
    """A second-order factorisation machine (Rendle, 2010), fitted by Gibbs sampling.

    Its features are the user's and the item's ids and attributes. The sampler learns how far to
    trust each column, so there is no learning rate or penalty to set.
    """

    name: ClassVar[str] = "fm"
    space: ClassVar[Space] = {"factors": Range(4, 32, log=True), "negatives": Range(1.0, 20.0)}
    item_ids: ClassVar[bool] = True

    factors: int = Field(10, ge=1, le=128)
    """The length of each feature's vector."""
    sweeps: int | None = Field(None, ge=2, le=MAX_EPOCHS)
    """How many times to draw every parameter. By default 200 on ratings, and otherwise 30."""
    feedback: Literal["auto", "explicit", "implicit"] = "auto"
    """Learn ratings, or which pairs have an event. `auto` takes ratings if most rows have one."""
    negatives: float = Field(6.0, gt=0)
    """For implicit feedback: what a user's untouched items weigh in all, against their own."""

    def fit(self, train: Train) -> Machine:
        count = len(train.user_ids) + _STRETCHES * len(train.item_ids)
        size = 16 * count * (self.factors + 2) ** 2
        require_memory(self.spec, size, "its users and items", "Ask for fewer factors.")
        rated = train.coded["rating"].count() / len(train.coded) if "rating" in train.coded else 0
        if self.feedback == "implicit" or (self.feedback == "auto" and rated <= 0.5):
            return self._fit(train, strengths(train.history), None)
        given = training_ratings(train, self.spec)
        scale = Scale.of(given)
        return self._fit(train, given.weighted(given.weights - scale.mean), scale)

    def _fit(self, train: Train, targets: Links, scale: Scale | None) -> Machine:
        targets, held = self.hold_out(train, targets)
        people, negatives = shared_features(train.users), 0 if scale else self.negatives
        chain, losses = self._chain(train, people, targets, negatives), Losses()
        sweeps = self.sweeps or (200 if scale else 30)

        def sweep() -> None:
            losses.add(self, chain.sweep(), chain.error_on(held) if held else None)

        with single_blas_thread():
            parts = np.array_split(range(sweeps), min(sweeps, _STRETCHES + 1))
            # The first stretch only carries the chain away from its random start.
            stretches = [Stretch.of(chain, sweep, len(part), people.width) for part in parts][1:]
        vectors = np.hstack([one.items[:, 1:] for one in stretches])
        offsets = np.mean([one.items[:, 0] for one in stretches], 0) + (scale.mean if scale else 0)
        whole = padded(np.column_stack([vectors, offsets, np.ones(len(offsets))]))
        fields = whole, vectors.shape[1], losses, stretches, people, negatives
        return RatingMachine(*fields, scale) if scale else Machine(*fields)

    def _chain(self, train: Train, people: Vocabulary, targets: Links, negatives: float) -> Chain:
        random, things = np.random.default_rng(train.seed), shared_features(train.items)
        size = float(np.sqrt(np.mean(targets.weights**2))) or 1.0
        units = np.array([size] + [size**0.5] * self.factors)
        users = Side.start(people, train.users, len(train.user_ids), True, units, random)
        items = Side.start(things, train.items, len(train.item_ids), self.item_ids, units, random)
        return Chain(users, items, targets, negatives, random)
