"""A factorisation machine over ids and attributes."""

from functools import partial
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np
from pydantic import Field

from recproof.arrays import Floats
from recproof.data.features import Vocabulary
from recproof.data.train import Train
from recproof.models.base import Losses, Range, Space
from recproof.models.guards import require_memory
from recproof.models.inputs.attributes import shared_features
from recproof.models.inputs.links import Links
from recproof.models.inputs.signals import Scale, strengths, training_ratings
from recproof.models.learning.factors import MAX_EPOCHS, Factorisation
from recproof.models.learning.gibbs import Chain, Side
from recproof.models.learning.machine import Catalogue, Machine, RatingMachine, Stretch, TwoMachines
from recproof.models.simd import zeros
from recproof.threads import single_blas_thread

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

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
    """Learn ratings, or which pairs have an event. `auto` makes lists by the second, and also
    learns to predict ratings if most rows have one."""
    negatives: float = Field(6.0, gt=0)
    """For implicit feedback: what a user's untouched items weigh in all, against their own."""

    def fit(self, train: Train) -> Machine:
        sampled, width = len(train.user_ids) + len(train.touched), self.factors + 2
        size = 16 * sampled * width**2 + 24 * _STRETCHES * len(train.item_ids) * width
        require_memory(self.spec, size, "its users and items", "Ask for fewer factors.")
        people, things = shared_features(train.users), shared_features(train.items)
        described = things.matrix(train.items, len(train.item_ids))
        catalogue = Catalogue(things, described, train.touched, self.item_ids)
        of_users = people.matrix(train.users, len(train.user_ids))
        fit = partial(self._fit, train, people, of_users, catalogue)
        rated = train.coded["rating"].count() / len(train.coded) if "rating" in train.coded else 0
        if self.feedback == "implicit" or (self.feedback == "auto" and rated <= 0.5):
            return Machine(*fit(strengths(train.history), None))
        given = training_ratings(train, self.spec)
        scale = Scale.of(given)
        rater = RatingMachine(*fit(given.weighted(given.weights - scale.mean), scale), scale)
        if self.feedback == "explicit":
            return rater
        return TwoMachines(*fit(strengths(train.history), None), rater)

    def _fit(
        self, train: Train, people: Vocabulary, of_users: "csr_matrix", catalogue: Catalogue,
        targets: Links, scale: Scale | None,
    ) -> tuple[Floats, int, Losses, list[Stretch], Vocabulary, float]:  # fmt: skip
        """The fields of a `Machine`."""
        targets, held = self.hold_out(train, targets)
        targets, held = targets.recoded(train.slots), held and held.recoded(train.slots)
        negatives = 0 if scale else self.negatives
        size = float(np.sqrt(np.mean(targets.weights**2))) or 1.0
        units = np.array([size] + [size**0.5] * self.factors)
        random = np.random.default_rng(train.seed)
        users = Side.start(people, of_users, True, units, random)
        items = catalogue.side(units, random)
        chain, losses = Chain(users, items, targets, negatives, random), Losses()
        sweeps = self.sweeps or (200 if scale else 30)

        def sweep(with_priors: bool = True) -> None:
            losses.add(self, chain.sweep(with_priors), chain.error_on(held) if held else None)

        with single_blas_thread():
            warm_up, *parts = np.array_split(range(sweeps), min(sweeps, _STRETCHES + 1))
            for _ in warm_up:
                sweep(with_priors=False)
            stretches = [Stretch.of(chain, sweep, len(part), catalogue) for part in parts]
        factors = len(stretches) * self.factors
        vectors = zeros(len(train.item_ids), factors + 2)
        np.concatenate([one.items[:, 1:] for one in stretches], 1, vectors[:, :factors])
        offsets = np.mean([one.items[:, 0] for one in stretches], 0)
        vectors[:, factors], vectors[:, factors + 1] = offsets + (scale.mean if scale else 0), 1
        return vectors, factors, losses, stretches, people, negatives
