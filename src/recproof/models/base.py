"""What a model is: settings that can be fitted, and a fitted object that can recommend."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Protocol, runtime_checkable

from recproof.arrays import Floats
from recproof.data.lists import Lists
from recproof.data.rows import Rows
from recproof.data.train import Request, Train
from recproof.settings import Settings


class Recommender(Protocol):
    """A fitted model. A user's list never depends on who else is in the request."""

    def recommend(self, request: Request) -> Lists: ...


@runtime_checkable
class RatingPredictor(Protocol):
    """A fitted model that predicts ratings."""

    def predict(self, request: Request, items: Rows) -> Floats:
        """A rating for each of `items.values`, which holds catalogue codes, one row per user.

        NaN where the model has no prediction.
        """


@runtime_checkable
class PairScorer(Protocol):
    """A fitted model that can score any pair, as it would in making a list."""

    def score_pairs(self, request: Request, items: Rows) -> Floats:
        """A score for each of `items.values`, laid out as for `predict`. NaN where it has none."""


@dataclass(frozen=True, eq=False)
class Embeddings:
    """One vector for each of a window's `item_ids`, and perhaps for each of its `user_ids`."""

    items: Floats
    users: Floats | None = None


@runtime_checkable
class Embedded(Protocol):
    """A fitted model that can show its vectors."""

    def embeddings(self, train: Train) -> Embeddings: ...


@dataclass(frozen=True)
class Losses:
    """The loss after each epoch. A fitted model that tracks it has it as `losses`."""

    training: list[float]
    validation: list[float]


class Model(Settings):
    """A recommender's settings. Fitting returns a fresh object and leaves these untouched."""

    name: ClassVar[str]

    @abstractmethod
    def fit(self, train: Train) -> Recommender:
        """Learn from one training window."""

    @property
    def spec(self) -> str:
        """The text that would make this model, such as `als:factors=32`."""
        given = [name for name in type(self).model_fields if name in self.model_fields_set]
        settings = ",".join(f"{name}={getattr(self, name)}" for name in given)
        return f"{self.name}:{settings}" if settings else self.name
