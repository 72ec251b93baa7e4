"""Faults in a model: its training, its vectors and its answers."""

import time
from collections.abc import Callable
from dataclasses import replace
from types import SimpleNamespace
from typing import Any, ClassVar

import numpy as np

from benchmarks.planted.world import ALS, World, fault, naming
from recproof import Finding
from recproof.data.lists import Lists
from recproof.data.train import Request, Train
from recproof.models.base import Embeddings, Losses, Model
from recproof.models.specs import as_model


class Made(Model):
    """A model whose fit is whatever `make` returns."""

    name: ClassVar[str] = "made"

    make: Callable[[Train], Any]

    def fit(self, train: Train) -> Any:
        return self.make(train)


def _als(world: World, train: Train) -> Any:
    key = "als", train.cutoff, train.seed
    if key not in world.cache:
        world.cache[key] = as_model(ALS).fit(train)
    return world.cache[key]


def _altered(world: World, **parts: Any) -> Made:
    """The healthy model with some parts replaced. Methods get it as their first argument."""

    def make(train: Train) -> Any:
        als = _als(world, train)
        own = {"recommend": als.recommend, "embeddings": als.embeddings, "losses": als.losses}
        bound = {k: v.__get__(als) if callable(v) else v for k, v in parts.items()}
        return SimpleNamespace(**own | bound)

    return Made(make=make)


@fault("the model wins only in the latest season")
def _(world: World, size: float) -> Finding:
    def make(train: Train) -> Any:
        is_spoilt = size and train.cutoff < world.cutoff
        return as_model("random").fit(train) if is_spoilt else _als(world, train)

    return naming(
        world.check("beats", candidate=Made(make=make), current="popular"), "one season", size
    )


@fault("the model wins only because repeats count")
def _(world: World, size: float) -> Finding:
    model = "buy-again" if size else _altered(world)
    return world.check({"name": "robust", "vary": "repeats"}, candidate=model, current="popular")


@fault("{:.0%} of item vectors sit under the wrong id", 0.3, 0.2)
def _(world: World, size: float) -> Finding:
    def embeddings(als: Any, train: Train) -> Embeddings:
        items = als.embeddings(train).items.copy()
        if train.cutoff == world.cutoff and train.seed == world.seed:
            moved = world.pick(len(items), size)
            items[moved] = np.roll(items[moved], 1, axis=0)
        return Embeddings(items)

    model = _altered(world, embeddings=embeddings)
    return world.check("embedding-drift", folds=2, candidate=model)


@fault("a retrain loads last week's vectors")
def _(world: World, size: float) -> Finding:
    old = world.fit(late=-7)

    def embeddings(als: Any, train: Train) -> Embeddings:
        ids = train.item_ids.to_frame()
        stale = ids.join(old.embeddings(), on="item", how="left", maintain_order="left")
        return (
            Embeddings(np.nan_to_num(stale["vector"].to_numpy())) if size else als.embeddings(train)
        )

    check = {"name": "embedding-drift", "earlier": old}
    return world.check(check, candidate=_altered(world, embeddings=embeddings))


@fault("{:.0%} of served vectors are last week's", 1, 0.01)
def _(world: World, size: float) -> Finding:
    fresh, old = world.fit().embeddings(), world.fit(late=-7).embeddings()
    stale = old.filter(world.pick(len(old), size))
    served = fresh.update(stale, on="item")
    return world.check({"name": "fresh-embeddings", "served": served, "trained": fresh})


@fault("a cache serves {:.0%} of sessions their first list", 1, 0.4)
def _(world: World, size: float) -> Finding:
    def recommend(als: Any, request: Request) -> Lists:
        cached = als.recommend(replace(request, live_history=None)).items
        stuck = world.pick(len(request), size)[:, None]
        return Lists(np.where(stuck, cached, als.recommend(request).items))

    return world.check("session-lists", candidate=_altered(world, recommend=recommend))


@fault("the hidden state saturates in {:.0%} of sessions", 0.2, 0.05)
def _(world: World, size: float) -> Finding:
    def hidden_states(als: Any, request: Request) -> np.ndarray:
        states = np.tanh(als.user_vectors(request))
        return np.where(world.pick(len(request), size)[:, None], 1, states)

    return world.check("hidden-states", candidate=_altered(world, hidden_states=hidden_states))


@fault("a session's likes never reach the model")
def _(world: World, size: float) -> Finding:
    return world.check("session-topic", candidate="popular" if size else _altered(world))


@fault("labels go by completion, which favours short items")
def _(world: World, size: float) -> Finding:
    """The lengths and watch times are generated."""
    random, events = np.random.default_rng(world.seed), world.log.coded
    lengths = random.lognormal(5, 1, len(world.log.item_ids))[events["item"]]
    watched = np.minimum(lengths, random.exponential(120, len(events)))
    log = replace(world.log, coded=events.with_columns(duration=lengths, watch_time=watched))
    model = f"objective:base=popular,watch={'completion' if size else 'relative'}"
    return world.check("length-bias", log, candidate=model)


def _losses(world: World) -> np.ndarray:
    return np.array(world.fit().recommender.losses.training)


@fault("the loss never falls")
def _(world: World, size: float) -> Finding:
    loss = _losses(world)
    noise = np.random.default_rng(world.seed).normal(1, 0.002, len(loss))
    losses = Losses(list(loss[0] * noise if size else loss))
    return world.check("convergence", candidate=_altered(world, losses=losses))


@fault("the loss jumps by {:.0%} in one epoch", 0.5, 0.25)
def _(world: World, size: float) -> Finding:
    loss = _losses(world)
    loss[np.random.default_rng(world.seed).integers(3, len(loss))] *= 1 + size
    return world.check("loss-spikes", candidate=_altered(world, losses=Losses(list(loss))))


@fault("the validation loss climbs {:.0%} from its best", 0.25, 0.15)
def _(world: World, size: float) -> Finding:
    losses = world.fit(f"{ALS},validation=0.1").recommender.losses
    climb = 1 + np.linspace(-size, size, len(losses.training)).clip(0)
    losses = Losses(losses.training, list(losses.validation * climb))
    return world.check("overfitting", candidate=_altered(world, losses=losses))


@fault("{:.0%} of requests take 60 ms, against a limit of 50", 0.1)
def _(world: World, size: float) -> Finding:
    slow = iter([False, *world.pick(20, size)])  # the first request only warms up

    def recommend(als: Any, request: Request) -> Lists:
        if len(request) == 1 and next(slow):
            time.sleep(0.06)
        return als.recommend(request)

    check = {"name": "latency", "limit": 50, "requests": 20}
    return world.check(check, candidate=_altered(world, recommend=recommend))


@fault("{:.0%} of requests fail", 0.05, 0.02)
def _(world: World, size: float) -> Finding:
    def recommend(als: Any, request: Request) -> Lists:
        failed = world.pick(len(request), size)
        return Lists(np.where(failed[:, None], -1, als.recommend(request).items), failed=failed)

    return world.check("availability", candidate=_altered(world, recommend=recommend))


@fault("unknown users get an error")
def _(world: World, size: float) -> Finding:
    def recommend(als: Any, request: Request) -> Lists:
        return replace(als.recommend(request), failed=(request.rows < 0) & bool(size))

    return world.check("cold-users", candidate=_altered(world, recommend=recommend))


@fault("{:.0%} of lists are shuffled without a seed", 0.1, 0.02)
def _(world: World, size: float) -> Finding:
    random = np.random.default_rng(world.seed)

    def recommend(als: Any, request: Request) -> Lists:
        items = als.recommend(request).items
        rows = random.random(len(items)) < size
        items[rows] = random.permuted(items[rows], axis=1)
        return Lists(items)

    return world.check("determinism", candidate=_altered(world, recommend=recommend))
