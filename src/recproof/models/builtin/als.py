"""Matrix factorisation by alternating least squares."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from recproof.arrays import Floats
from recproof.data.history import History
from recproof.data.train import Request, Train
from recproof.errors import InputError, unknown
from recproof.models.base import Losses, Range, Space
from recproof.models.builtin.bias import Bias
from recproof.models.inputs.links import Links
from recproof.models.inputs.signals import strengths, training_ratings
from recproof.models.learning.factors import (
    MAX_EPOCHS,
    Factorisation,
    Factors,
    drawn,
    known_vectors,
    pair_products,
)
from recproof.models.learning.least_squares import (
    AFRESH,
    ROUGHLY,
    Equations,
    eigenbasis,
    rotate,
    solve,
)
from recproof.models.learning.rating_factors import RatingFactors, Ridge
from recproof.models.simd import padded, zeros
from recproof.threads import single_blas_thread

_COUNT = "count"
_AS_A_SERVER_ASKS = 32  # again and again, so every known user is solved once and kept


@dataclass(frozen=True, eq=False)
class Preferences(Factors):
    """A user's vector is solved from their history, so new users need no refit."""

    gram: Floats
    model: "Als"
    train: Train

    def user_vectors(self, request: Request) -> Floats:
        if request.live_history is None and len(request) <= _AS_A_SERVER_ASKS:
            return known_vectors(self._everyone, request)
        return self._solved(request.history)

    @cached_property
    def _everyone(self) -> Floats:
        return self._solved(self.train.history)

    def _solved(self, history: History) -> Floats:
        vectors = zeros(len(history), self.factors)
        equations = self.model.equations(self.model.confidences(history))
        solve(vectors, equations, self.item_vectors, self.gram, AFRESH)
        return vectors


class Als(Factorisation):
    """Alternating least squares.

    On implicit feedback (Hu, Koren and Volinsky, 2008), a pair with an event has preference 1
    and confidence `1 + alpha * strength`. Every other pair has preference 0 and confidence 1.
    On explicit ratings (Zhou and others, 2008), the vectors fit what `bias` leaves unexplained.
    """

    name: ClassVar[str] = "als"
    space: ClassVar[Space] = {
        "factors": [16, 32, 64, 128],
        "regularization": Range(0.3, 100.0, log=True),
        "frequency_scaling": Range(0.0, 0.6),
        "alpha": Range(0.1, 30.0, log=True),
    }

    feedback: Literal["implicit", "explicit"] = "implicit"
    """Whether to learn which pairs have an event, or their ratings."""
    sweeps: int = Field(15, ge=1, le=MAX_EPOCHS)
    """How many times to refit the users and then the items."""
    regularization: float = Field(10.0, gt=0)
    """The L2 penalty on every vector."""
    frequency_scaling: float = Field(0.0, ge=0, le=1)
    """Each vector's penalty is multiplied by its number of pairs to this power."""
    alpha: float = Field(10.0, ge=0)
    """The extra confidence in a pair of strength 1."""
    confidence: str | None = None
    """A pair's strength: `count` for its number of events, or a column to sum, such as
    `quantity`. By default 1, or the objective's weight."""
    log_confidence: bool = False
    """Use log(1 + strength), so that a few large values don't take over."""

    @model_validator(mode="after")
    def _confidence_is_implicit(self) -> Self:
        if self.feedback == "explicit" and (self.confidence or self.log_confidence):
            raise ValueError("confidence is for implicit feedback: drop it, or feedback=explicit.")
        return self

    def fit(self, train: Train) -> Factors:
        self.require_room(train)
        with single_blas_thread():
            return self._fit_ratings(train) if self.feedback == "explicit" else self._fit(train)

    def _fit(self, train: Train) -> Preferences:
        pairs, held = self.hold_out(train, self.confidences(train.history))
        pairs, held = pairs.recoded(train.slots), held and held.recoded(train.slots)
        by_user, by_item = map(self.equations, (pairs, pairs.transposed(len(train.touched))))
        items = drawn(train.item_keys[train.touched], by_item.links, self.factors, 0.1)
        users, losses = zeros(len(train.user_ids), self.factors), Losses()
        total = by_user.targets.sum(dtype=np.float64)
        for _ in range(self.sweeps):
            solve(users, by_user, items, self._align(items, users), ROUGHLY)
            gram = self._align(users, items)
            loss = total + solve(items, by_item, users, gram, ROUGHLY)
            if self.frequency_scaling:
                loss += np.einsum("uf,uf->u", users, users) @ by_user.penalties
            else:  # the same sum, with no pass over the users
                loss += self.regularization * gram.sum()
            losses.add(self, loss / total, _missed(users, items, held) if held else None)
        gram, catalogue = self._align(items), zeros(len(train.item_ids), self.factors)
        catalogue[train.touched] = items
        return Preferences(catalogue, self.factors, losses, gram, self, train)

    def _fit_ratings(self, train: Train) -> RatingFactors:
        rated, held = self.hold_out(train, training_ratings(train, self.spec))
        biases = Bias().fit_ratings(rated, len(train.item_ids))
        parts = [rated, held] if held else [rated]
        left = [part.weighted(part.weights - biases.expected(rated, part.rows)) for part in parts]
        ridge = Ridge(self.regularization * biases.scale.star, self.frequency_scaling)
        by_user, by_item = map(ridge.equations, (left[0], left[0].transposed(len(train.item_ids))))
        items = drawn(train.item_keys, by_item.links, self.factors, 0.1)
        users, losses = zeros(len(train.user_ids), self.factors), Losses()
        no_gram = np.zeros(items.shape[1], np.float32)
        for _ in range(self.sweeps):
            solve(users, by_user, items, no_gram, ROUGHLY)
            solve(items, by_item, users, no_gram, ROUGHLY)
            errors = [part.weights - pair_products(users, items, part.rows) for part in left]
            losses.add(self, *(float(np.mean(error**2)) for error in errors))
        users, items = users[:, : self.factors], items[:, : self.factors]
        return RatingFactors.of(users, items, biases.user_levels(rated), biases, ridge, losses)

    def confidences(self, history: History) -> Links:
        """Each pair's confidence, less the 1 that all pairs have."""
        strength = self._strengths(history)
        return Links.of(
            history.items, self.alpha * (np.log1p(strength) if self.log_confidence else strength)
        )

    def equations(self, confidences: Links) -> Equations:
        penalties = Ridge(self.regularization, self.frequency_scaling).penalties(confidences)
        return Equations(confidences, 1 + confidences.weights, penalties)

    def _strengths(self, history: History) -> Floats:
        if self.confidence is None:
            return strengths(history).weights
        if self.confidence == _COUNT:
            return history.per_item(np.ones(len(history.events.values)))
        numeric = [name for name, kind in history.source.schema.items() if kind.is_numeric()]
        usable = [name for name in numeric if name not in ("user", "item", "session", "order")]
        if self.confidence not in usable:
            raise unknown("confidence", self.confidence, [_COUNT, *usable])
        totals = history.per_item(np.nan_to_num(history.column(self.confidence)))
        if (totals < 0).any():
            raise InputError(
                f"{self.spec} needs values of 0 or more, and a pair's {self.confidence} adds up "
                f"to {totals.min():g}.\nChoose another column, or confidence=count."
            )
        return totals

    def _align(self, fixed: Floats, *others: Floats) -> Floats:
        """Rotate into the eigenbasis of `fixed`, and return its Gram matrix's diagonal there."""
        real = slice(self.factors)  # the padding must stay zero
        values, rotation = eigenbasis(fixed[:, real])
        for vectors in (fixed, *others):
            rotate(vectors[:, real], rotation)
        return padded(values[None]).ravel()


def _missed(users: Floats, items: Floats, held: Links) -> float:
    """The squared error on held-out pairs, weighted by their confidence."""
    errors = (1 - pair_products(users, items, held.rows)) ** 2
    return float(np.average(errors, weights=1 + held.weights))
