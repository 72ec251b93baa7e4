"""A fitted factorisation machine. Users are placed by their attributes and events, not stored."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from recproof.arrays import Codes, Floats
from recproof.data.features import Vocabulary
from recproof.data.history import History
from recproof.data.rows import Rows
from recproof.data.train import Request
from recproof.models.inputs.attributes import user_table
from recproof.models.inputs.links import Links
from recproof.models.inputs.signals import Scale, ratings, strengths
from recproof.models.learning.factors import Factors, pair_products
from recproof.models.learning.gibbs import Chain, Side, background_of, fold, moments
from recproof.models.simd import zeros
from recproof.threads import in_blocks, single_blas_thread

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

_BLOCK = 1024


@dataclass(frozen=True, eq=False)
class Catalogue:
    """Every item's features. Only the `touched` are sampled: the others would draw mere noise."""

    vocabulary: Vocabulary
    described: "csr_matrix"
    touched: Codes
    with_ids: bool

    def side(self, units: Floats, random: np.random.Generator) -> Side:
        """The items' half of a new chain."""
        sampled = self.described[self.touched]
        return Side.start(self.vocabulary, sampled, self.with_ids, units, random)

    def from_priors(self, shared: Floats, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """Each item's row and doubts if its id had no events, as float32 to halve their size."""
        rows = fold(self.described, shared.astype(np.float32))
        doubts = np.zeros((len(rows), len(mean) - 1), np.float32)
        if self.with_ids:
            rows[:, 0] += rows[:, 1:] @ mean[1:].astype(np.float32)
            rows += mean.astype(np.float32)
            doubts += variance[1:].astype(np.float32)
        return rows, doubts


@dataclass(frozen=True, eq=False)
class Stretch:
    """The mean of some consecutive draws. Over more of them, the factors would turn and blur.

    Attributes:
        items: Each item's `[offset, vector]`.
        doubts: The variance of each item's vector.
        attributes: The parameters of the users' attributes.
        prior: The mean of the parameters of a user's id.
        penalty: Their precision, relative to the noise's.
        background: The moments of one pair with no event.
    """

    items: Floats
    doubts: Floats
    attributes: Floats
    prior: Floats
    penalty: Floats
    background: Floats

    @classmethod
    def of(cls, chain: Chain, sweep: Callable[[], None], length: int, catalogue: Catalogue) -> Self:
        """Move the chain on by `length` sweeps."""
        users, items = chain.users, chain.items
        means: list[Any] = [0.0] * 8
        for _ in range(length):
            sweep()
            draw = (
                items.rows, items.rows**2, items.shared, items.means[-1], 1 / items.precisions[-1],
                users.shared, users.means[-1], users.precisions[-1] * chain.noise,
            )  # fmt: skip
            means = [mean + part / length for mean, part in zip(means, draw, strict=True)]
        rows, squares, shared, id_mean, id_variance, *of_users = means
        everything, doubts = catalogue.from_priors(shared, id_mean, id_variance)
        everything[catalogue.touched], doubts[catalogue.touched] = rows, (squares - rows**2)[:, 1:]
        attributes, prior, penalty = of_users
        return cls(
            everything, doubts, attributes, prior, penalty, background_of(rows, chain.shares)
        )

    def users(self, features: "csr_matrix", events: Links, unseen: Floats) -> Floats:
        """Each user's `[offset, vector]`, with their id's parameters solved from their events."""
        known = fold(features, self.attributes)[..., None]
        sums = moments(events, self.items, unseen, self.background)
        gram, pull = sums[:, :-1, :-1], sums[:, :-1, -1:]
        factors = np.arange(1, len(self.prior))
        gram[:, factors, factors] += Links.of(events.rows).matrix(len(self.items)) @ self.doubts
        # The id's factors also move the offset, through their products with the attributes'.
        effect = np.tile(np.eye(len(self.prior)), (len(known), 1, 1))
        effect[:, 0, 1:] = known[:, 1:, 0]
        own = np.linalg.solve(
            effect.mT @ gram @ effect + np.diag(self.penalty),
            effect.mT @ (pull - gram @ known) + (self.penalty * self.prior)[:, None],
        )
        return np.asarray(known + effect @ own)[..., 0]


@dataclass(frozen=True, eq=False)
class Machine(Factors):
    """The stretches' vectors lie end to end, so one product gives their mean prediction.

    An item's vector ends in its offset and a 1; a user's ends in a 1 and their offset.
    """

    stretches: list[Stretch]
    vocabulary: Vocabulary
    negatives: float

    def targets(self, history: History) -> Links:
        return strengths(history)

    def user_vectors(self, request: Request) -> Floats:
        features = self.vocabulary.matrix(user_table(request), len(request))
        vectors, targets = zeros(len(request), self.factors + 2), self.targets(request.history)

        def place(start: int, stop: int) -> None:
            starts = targets.rows.starts[start : stop + 1]
            own = slice(starts[0], starts[-1])
            events = Links(Rows(starts - own.start, targets.rows.values[own]), targets.weights[own])
            given = features[start:stop], events, self.negatives * events.rows.lengths
            rows = np.stack([one.users(*given) for one in self.stretches], 1) / len(self.stretches)
            vectors[start:stop, : self.factors] = rows[..., 1:].reshape(stop - start, -1)
            vectors[start:stop, self.factors + 1] = sum(rows[..., 0].T)

        with single_blas_thread():
            in_blocks(place, len(request), _BLOCK)
        vectors[:, self.factors] = 1
        return vectors


@dataclass(frozen=True, eq=False)
class RatingMachine(Machine):
    """An item outside the catalogue is rated as the catalogue's average one."""

    scale: Scale

    def targets(self, history: History) -> Links:
        rated = ratings(history)
        return rated.weighted(rated.weights - self.scale.mean)

    def predict(self, request: Request, items: Rows) -> Floats:
        users = self.user_vectors(request)
        average = (users * self.item_vectors.mean(axis=0)).sum(axis=1).repeat(items.lengths)
        products = pair_products(users, self.item_vectors, items)
        return self.scale.clip(np.where(items.values >= 0, products, average))


@dataclass(frozen=True, eq=False)
class TwoMachines(Machine):
    """Lists come from which pairs have an event: a model of ratings ranks far worse."""

    rater: RatingMachine

    def predict(self, request: Request, items: Rows) -> Floats:
        return self.rater.predict(request, items)
