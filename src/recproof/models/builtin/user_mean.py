"""The floor that any rating predictor should clear."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from recproof.arrays import Floats
from recproof.data.lists import Lists
from recproof.data.rows import Rows
from recproof.data.train import Request, Train
from recproof.models.base import Model
from recproof.models.inputs.signals import Scale, ratings, row_means, training_ratings


@dataclass(frozen=True, eq=False)
class Means:
    """It prefers no item to another, so its lists are empty."""

    scale: Scale

    def recommend(self, request: Request) -> Lists:
        return Lists.blank(len(request), request.k)

    def predict(self, request: Request, items: Rows) -> Floats:
        return np.repeat(row_means(ratings(request.history), self.scale.mean), items.lengths)


class UserMean(Model):
    """Predicts the user's mean rating, or the mean of all ratings for a user with none."""

    name: ClassVar[str] = "user-mean"

    def fit(self, train: Train) -> Means:
        return Means(Scale.of(training_ratings(train, self.spec)))
