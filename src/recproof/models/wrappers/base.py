"""What wrappers share: naming their parts, and asking a part for more candidates than fit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import AfterValidator, Field

from recproof.arrays import Array, Codes, Floats, Ints
from recproof.data.lists import EMPTY, MAX_K, Lists
from recproof.data.train import Request, Train
from recproof.models.base import Model, Recommender, Space
from recproof.models.outside.frozen import Frozen
from recproof.models.outside.python import FittedObject

BATCH = 20_000


def _refittable(model: Model) -> Model:
    if isinstance(model, Frozen):
        raise ValueError("a wrapper refits its models, so it can't hold a file or an endpoint")
    return model


Part = Annotated[Model, AfterValidator(_refittable)]
Parts = Annotated[tuple[Part, ...], Field(min_length=1)]
Depth = Annotated[int, Field(ge=1, le=MAX_K)]


class Wrapper(Model):
    """A model made of others: one as `base`, or several as `models`."""

    @property
    def spec(self) -> str:
        given = [name for name in type(self).model_fields if name in self.model_fields_set]
        given.sort(key=lambda name: name != "base")
        settings = ",".join(f"{name.rstrip('_')}={_typed(getattr(self, name))}" for name in given)
        return f"{self.name}:{settings}"


class Around(Wrapper):
    """A wrapper around one model, whose settings it offers as `base.NAME`."""

    base: Part
    """The model to wrap."""

    def with_settings(self, settings: Mapping[str, Any]) -> Model:
        own = {name: one for name, one in settings.items() if not name.startswith("base.")}
        inner = {name.removeprefix("base."): settings[name] for name in settings if name not in own}
        return self.replace(**{"base": self.base.with_settings(inner)} | own)

    def search_space(self) -> Space:
        inner = {f"base.{name}": values for name, values in self.base.search_space().items()}
        return super().search_space() | inner


def _typed(value: Any) -> str:
    if isinstance(value, tuple):
        return "+".join(map(_typed, value))
    if isinstance(value, Mapping):
        value = ",".join(f"{key}={one}" for key, one in value.items())
    text = value.spec if isinstance(value, Model) else str(value)
    return f"({text})" if set(text) & set(",=+") else text


@dataclass(frozen=True, eq=False)
class Wrapped:
    """A fitted wrapper around one fitted model."""

    base: Recommender

    def base_window(self, train: Train) -> Train:
        """What `base` was fitted on."""
        return train


def unwrapped(fitted: Recommender, train: Train) -> tuple[Recommender, Train]:
    """The model inside any re-rankers and objectives, which has the embeddings and the losses."""
    while isinstance(fitted, Wrapped):
        train, fitted = fitted.base_window(train), fitted.base
    return fitted, train


def innermost(fitted: Recommender, train: Train) -> tuple[Any, Train]:
    """As `unwrapped`, but a model of the user's is their own object."""
    inner, window = unwrapped(fitted, train)
    return inner.fitted if isinstance(inner, FittedObject) else inner, window


@dataclass(frozen=True, eq=False)
class Candidates:
    """A model's long lists, with its scores on one scale for every model and user.

    `relevance` is 1 for the best candidate and 0 for the last of a full list. A model with no
    scores gets even steps.
    """

    items: Codes
    relevance: Floats

    @classmethod
    def of(cls, fitted: Recommender, request: Request, depth: int) -> Self:
        depth = min(max(depth, request.k), max(len(request.train.item_ids), request.k))
        lists = fitted.recommend(replace(request, k=depth))
        used = lists.items >= 0
        steps = np.linspace(1, 1 / depth, depth)
        scores = steps if lists.scores is None else lists.scores
        scores = np.where((used & ~np.isfinite(scores)).any(axis=1, keepdims=True), steps, scores)
        best = np.where(used, scores, -np.inf).max(axis=1, keepdims=True)
        worst = np.where(used, scores, np.inf).min(axis=1, keepdims=True)
        # Whatever a short list leaves out scored nothing.
        worst = np.where(used[:, -1:], worst, np.minimum(worst, 0))
        with np.errstate(invalid="ignore", divide="ignore"):
            relevance = np.where(best > worst, (scores - worst) / (best - worst), 1.0)
        return cls(np.where(used, lists.items, np.int32(EMPTY)), np.where(used, relevance, 0.0))

    def best(self, scores: Array, k: int) -> Lists:
        """The `k` with the highest new scores. Ties keep the model's order."""
        scores = np.where(self.items >= 0, scores, np.nan)
        order = np.argsort(-scores, axis=1, kind="stable")[:, :k]
        return Lists(np.take_along_axis(self.items, order, 1), np.take_along_axis(scores, order, 1))


def in_batches(recommend: Callable[[Request], Lists], request: Request) -> Lists:
    """Candidates take many times the room of the lists, so users come in batches."""
    if len(request) <= BATCH:
        return recommend(request)
    batches = np.arange(len(request)) // BATCH
    return in_groups([recommend] * (batches[-1] + 1), batches, request)


def in_groups(
    recommenders: Sequence[Callable[[Request], Lists]], groups: Ints, request: Request
) -> Lists:
    """Each user's list from the recommender at their place in `groups`."""
    items = np.full((len(request), request.k), EMPTY, np.int32)
    scores = np.full(items.shape, np.nan)
    for group, recommend in enumerate(recommenders):
        if len(users := np.flatnonzero(groups == group)):
            lists = recommend(request.take(users))
            items[users] = lists.items
            scores[users] = np.nan if lists.scores is None else lists.scores
    return Lists(items, scores)
