"""What a model is: settings that can be fitted, and a fitted object that can recommend."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol, Self, runtime_checkable

import numpy as np

from recproof.arrays import Codes, Floats
from recproof.data.lists import Lists
from recproof.data.rows import Rows
from recproof.data.train import Request, Train
from recproof.models.guards import require_convergence
from recproof.models.ranking import Picking
from recproof.settings import Settings


class Recommender(Protocol):
    """A fitted model. A user's list never depends on who else is in the request."""

    def recommend(self, request: Request) -> Lists: ...


@runtime_checkable
class RatingPredictor(Protocol):
    """A fitted model that predicts ratings."""

    def predict(self, request: Request, items: Rows) -> Floats:
        """A rating for each of `items.values`, which holds catalogue codes, one row per user.

        A negative code is an item that the catalogue lacks. NaN where there is no prediction.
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


@runtime_checkable
class ItemMatcher(Protocol):
    """A fitted model with its own idea of similar items. Others use their embeddings' cosine."""

    def similar_items(self, picking: Picking, items: Codes) -> Lists:
        """One list for each of `items`."""


@dataclass(frozen=True)
class Losses:
    """The loss after each epoch. A fitted model that tracks it has it as `losses`."""

    training: list[float] = field(default_factory=list)
    validation: list[float] = field(default_factory=list)

    @classmethod
    def of(cls, fitted: Any) -> Self:
        """From a fitted model's `losses`. A user's own may be a list, or anything else."""

        def curve(given: Any) -> list[float]:
            values = given if isinstance(given, list | tuple | np.ndarray) else ()
            return [float(one) for one in values if hasattr(one, "__float__") and not np.ndim(one)]

        losses = getattr(fitted, "losses", None)
        return cls(
            curve(getattr(losses, "training", losses)), curve(getattr(losses, "validation", ()))
        )

    def rows(self, label: str) -> list[dict[str, Any]]:
        """The model, kind, epoch and loss of each finite loss."""
        return [
            {"model": label, "kind": kind, "epoch": epoch, "loss": loss}
            for kind, curve in vars(self).items()
            for epoch, loss in enumerate(curve, 1)
            if math.isfinite(loss)
        ]

    def add(self, model: "Model", training: float, validation: float | None = None) -> None:
        """Record an epoch, and raise `ModelError` if training has diverged."""
        self.training.append(float(training))
        if validation is not None:
            self.validation.append(float(validation))
        require_convergence(model.spec, self.training)


@dataclass(frozen=True)
class Range:
    """Values for a tuner to try: whole numbers if both ends are."""

    low: float
    high: float
    log: bool = False


# For each setting worth tuning, a range or a list of choices.
Space = dict[str, Range | list[Any]]


class Model(Settings):
    """A recommender's settings. Fitting returns a fresh object and leaves these untouched."""

    name: ClassVar[str]
    space: ClassVar[Space] = {}

    @abstractmethod
    def fit(self, train: Train) -> Recommender:
        """Learn from one training window."""

    def with_settings(self, settings: Mapping[str, Any]) -> "Model":
        """A copy with some settings changed, named as in `search_space`."""
        return self.replace(**settings)

    def search_space(self) -> Space:
        """`space`, less the settings that were given."""
        fixed = {name.rstrip("_") for name in self.model_fields_set}
        return {name: values for name, values in self.space.items() if name not in fixed}

    @property
    def spec(self) -> str:
        """The text that would make this model, such as `als:factors=32`."""
        given = [name for name in type(self).model_fields if name in self.model_fields_set]
        settings = ",".join(f"{name}={getattr(self, name)}" for name in given)
        return f"{self.name}:{settings}" if settings else self.name
