"""Predictions set against ratings or labels: what the metrics of pairs read."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from recproof.arrays import Array, Floats, Ints
from recproof.data.rows import sums_by
from recproof.metrics.context import Context
from recproof.metrics.sweep import Sweep
from recproof.threads import kernel


@dataclass(frozen=True, eq=False)
class Pairs:
    """The (user, item) pairs that have a prediction.

    Attributes:
        users: The number of users.
        owners: The user of each pair, below `users`.
        actual: Its rating, or a label of 0 or 1.
        predicted: Its predicted rating, or its score.
        unanswered: The user of each pair that has no prediction.
        scale: The highest rating less the lowest.
        miss_weight: How many pairs each one labelled 0 stands for, if they are a sample.
    """

    users: int
    owners: Ints
    actual: Floats
    predicted: Floats
    unanswered: Ints
    scale: float
    miss_weight: float
    context: Context

    def __len__(self) -> int:
        return self.users

    @cached_property
    def count(self) -> Floats:
        """Each user's number of pairs."""
        return self.total_of(np.ones(1), np.broadcast_to(np.uint16(0), len(self.owners)))

    @cached_property
    def weights(self) -> Floats | None:
        """How many pairs each one stands for; `None` if only for itself."""
        return None if self.miss_weight == 1 else np.where(self.actual > 0, 1, self.miss_weight)

    @property
    def answered(self) -> tuple[Floats, Floats]:
        """The sums that pool into the share of pairs that have a prediction."""
        return self.count, self.count + np.bincount(self.unanswered, minlength=self.users)

    @cached_property
    def sweep(self) -> Sweep:
        """The labels at each threshold."""
        return Sweep.of(self.predicted, self.actual > 0, self.miss_weight)

    def total(self, per_pair: Array) -> Floats:
        """Sum one value per pair into one per user."""
        return sums_by(self.owners, per_pair, self.users)

    def total_of(self, values: Floats, choices: Array) -> Floats:
        """`total(values[choices])`, without the array in between."""
        totals = np.zeros(self.users)
        _add_chosen(self.owners.astype(np.int32, copy=False), values, choices, totals)
        return totals

    def mean(self, per_pair: Array) -> tuple[Floats, Floats]:
        """The sums that pool into the mean over pairs."""
        if self.weights is None:
            return self.total(per_pair), self.count
        return self.total(per_pair * self.weights), self.total(self.weights)

    def linearised(self, value: float, pull: Floats) -> tuple[Floats, Floats]:
        """Sums that pool into `value`, and vary as it does.

        `pull` is how far `value` would move if each user's pairs weighed more (the infinitesimal
        jackknife). For ROC AUC this gives Obuchowski's (1997) clustered form of DeLong's variance.
        """
        return value * self.count + len(self.owners) * pull, self.count


@kernel
def _add_chosen(owners: Array, values: Array, choices: Array, totals: Array) -> None:
    for pair in range(len(owners)):
        totals[np.uint32(owners[pair])] += values[choices[pair]]
