"""What a history says of each (user, item) pair: how strong it is, or how it was rated."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from recproof.arrays import Array, Bools, Floats
from recproof.data.history import History
from recproof.data.ids import pair_keys
from recproof.data.labels import WEIGHT
from recproof.data.train import Train
from recproof.errors import InputError
from recproof.models.inputs.links import Links


def is_weighted(history: History) -> bool:
    """Whether an objective has given the events weights."""
    return WEIGHT in history.source.columns


def event_weights(history: History) -> Floats:
    """What an objective gives each event, or else 1."""
    if not is_weighted(history):
        return np.ones(len(history.events.values), np.float32)
    return history.column(WEIGHT).astype(np.float32)


def strengths(history: History) -> Links:
    """Each user's distinct items, at the highest weight among their events, or else at 1."""
    if not is_weighted(history):
        return Links.of(history.items)
    highest = np.zeros(len(history.items.values), np.float32)
    np.maximum.at(highest, history.item_places, event_weights(history))
    return Links(history.items, highest)


def ratings(history: History) -> Links:
    """Each user's rated items, with the latest rating of each."""
    given = history.column("rating")
    rated = np.flatnonzero(~np.isnan(given))
    latest = np.full(len(history.items.values), -1)
    np.maximum.at(latest, history.item_places[rated], rated)
    return Links.of(history.items.where(latest >= 0), given[latest[latest >= 0]])


def training_ratings(train: Train, spec: str) -> Links:
    """A window's `ratings`, for a model that can't do without them."""
    if "rating" not in train.coded.columns or train.coded["rating"].is_null().all():
        raise InputError(
            f"{spec} learns from ratings, and the training events have none.\n"
            "Name their column with --rating, or choose a model for implicit feedback, such as als."
        )
    return ratings(train.history)


@dataclass(frozen=True)
class Scale:
    """The range and the mean of the training ratings."""

    low: float
    high: float
    mean: float

    @classmethod
    def of(cls, rated: Links) -> Self:
        values = rated.weights
        return cls(float(values.min()), float(values.max()), float(values.mean(dtype=np.float64)))

    @property
    def middle(self) -> float:
        """Above this, a rating speaks for an item. Where all ratings are equal, they all do."""
        return self.high - 2 * self.star

    @property
    def star(self) -> float:
        """What one star in five is on this scale."""
        return (self.high - self.low) / 4 or 1.0

    def clip(self, predictions: Array) -> Floats:
        return np.clip(predictions.astype(np.float64), self.low, self.high)


def held_out(train: Train, pairs: Links, share: float) -> Bools:
    """Marks about `share` of the pairs for validation, by a hash of their ids and the seed."""
    users = train.user_keys[pairs.rows.owners]
    return pair_keys(train.item_keys[pairs.rows.values], users) / 2.0**64 < share


def row_means(links: Links, otherwise: float) -> Floats:
    """Each row's mean weight, or `otherwise` for an empty row."""
    counts = links.rows.lengths
    return np.where(counts > 0, links.rows.totals(links.weights) / np.maximum(counts, 1), otherwise)


def centred(links: Links) -> Links:
    """Each weight less its row's mean."""
    return links.weighted(links.weights - np.repeat(row_means(links, 0), links.rows.lengths))
