"""A fitted model with its training window and rules, which answers in the user's own ids."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from recproof.arrays import Bools, Floats
from recproof.data.lists import MAX_K, Lists
from recproof.data.rows import Rows
from recproof.data.train import Request, Train
from recproof.errors import InputError, examples
from recproof.models import saving
from recproof.models.asking import VISITOR, Directory, Visits
from recproof.models.base import (
    Embedded,
    Embeddings,
    ItemMatcher,
    Losses,
    PairScorer,
    RatingPredictor,
    Recommender,
)
from recproof.models.ranking import ItemVectors, Picking, best_by_vectors, fill
from recproof.models.wrappers import unwrapped


@dataclass(frozen=True, eq=False, repr=False)
class Fitted:
    """A model that is ready to use. `recproof.fit` makes one, and `Fitted.load` opens one.

    Attributes:
        spec: The model's name and settings.
        recommender: What the model's `fit` returned.
        train: The window that it learnt from.
        exclude_seen: Whether lists leave out what a user has seen.
        fill: Whether empty slots are filled by popularity.
        people: A `user` column and the attributes of every user in the log, if it had any.
        unavailable: Marks the items that could not be recommended at the window's end.
    """

    spec: str
    recommender: Recommender
    train: Train
    exclude_seen: bool = False
    fill: bool = True
    people: pl.DataFrame | None = None
    unavailable: Bools | None = None

    def __repr__(self) -> str:
        users, items = len(self.train.user_ids), len(self.train.item_ids)
        return f"Fitted({self.spec}, {users:,} users, {items:,} items)"

    def recommend(
        self, users: Any = None, k: int = 10, *, history: Any = None, blocked: Any = None
    ) -> pl.DataFrame:
        """A table of user, item, rank and score. A filled slot has no score.

        Args:
            users: One id or several, known or not. By default, all of the window's users.
            k: The length of each list.
            history: Events to go by instead, with no refit: one visitor's items, oldest first,
                a dict of their ratings by item, or a log of several users' events.
            blocked: Items that nobody may be shown.
        """
        request = self.request(users, k, history=history, blocked=blocked)
        return self.lists(request).table(request.users, self.train.item_ids)

    def top(
        self, user: Any = None, k: int = 10, *, history: Any = None, blocked: Any = None
    ) -> list[tuple[str, float | None]]:
        """One user's items and scores: `recommend` without the cost of a table."""
        users = [VISITOR if user is None else user]
        lists = self.lists(self.request(users, k, history=history, blocked=blocked))
        scores = [np.nan] * k if lists.scores is None else lists.scores[0].tolist()
        return [
            (self._items.ids[item], None if score != score else score)
            for item, score in zip(lists.items[0].tolist(), scores, strict=True)
            if item >= 0
        ]

    def request(
        self, users: Any = None, k: int = 10, *, history: Any = None, blocked: Any = None
    ) -> Request:
        """The arguments of `recommend`, in the form that a backtest gives to models."""
        _require_length(k)
        ids, live = None if users is None else self._users.texts(users, "users"), None
        if history is not None:
            ids, live = self._visits.history(history, ids)
        if ids is None:
            ids = self._users.ids
        return Request(
            self.train, pl.Series("user", ids, pl.String), self._users.places(ids), k,
            self.exclude_seen, self.mask(blocked), self._attributes_of(ids), live,
        )  # fmt: skip

    def lists(self, request: Request) -> Lists:
        """The answer to a request, by the same steps as in a backtest."""
        lists = self.recommender.recommend(request)
        return fill(lists, request) if self.fill else lists

    def mask(self, items: Any) -> Bools | None:
        """Marks these items and the `unavailable` ones. A ready mask stands as it is."""
        if items is None:
            return self.unavailable
        if isinstance(items, np.ndarray) and items.dtype == np.bool_:
            return items
        places = self._items.places(self._items.texts(items, "blocked"))
        marked = np.zeros(len(self.train.item_ids), np.bool_)
        marked[places[places >= 0]] = True
        return marked if self.unavailable is None else marked | self.unavailable

    def similar_items(self, items: Any, k: int = 10, *, blocked: Any = None) -> pl.DataFrame:
        """A table of item, similar, rank and score, for one item or several."""
        _require_length(k)
        codes, keys = self._known_items(items), self.train.item_keys
        itself = Rows.single(codes)
        picking = Picking(k, keys[codes], keys, itself, self.mask(blocked))
        if isinstance(self._core.recommender, ItemMatcher):
            lists = self._core.recommender.similar_items(picking, codes)
        else:
            lists = best_by_vectors(picking, self._directions[0][codes], self._directions[1])
        ids = self.train.item_ids
        return lists.table(ids[codes], ids, ("item", "similar"))

    def users_for(self, item: Any, k: int = 10) -> pl.DataFrame:
        """A table of user, rank and score: who scores this item highest, repeats permitting."""
        _require_length(k)
        scorer, everyone = self._able(PairScorer, "score any pair"), self._everyone
        (code,) = self._known_items([item])
        pairs = Rows.single(np.full(len(everyone), code))
        scores = scorer.score_pairs(self._core._everyone, pairs).astype(np.float64)
        if len(scores) > 1 and (scores == scores[0]).all():
            raise InputError(f"{self.spec} scores this item the same for every user.")
        scores[everyone.excluded.owners[everyone.excluded.values == code]] = np.nan
        best = np.lexsort((everyone.user_keys, -scores))[:k]
        best = best[np.isfinite(scores[best])]
        ranks = np.arange(1, len(best) + 1)
        return pl.DataFrame({"user": everyone.users[best], "rank": ranks, "score": scores[best]})

    def predict(self, users: Any, items: Any, *, history: Any = None) -> pl.DataFrame:
        """A table of user, item and predicted rating. A single user goes with every item."""
        predictor = self._able(RatingPredictor, "predict ratings")
        people = self._users.texts(VISITOR if users is None else users, "users")
        things = self._items.texts(items, "items")
        people *= len(things) if len(people) == 1 else 1
        if len(people) != len(things):
            raise InputError(f"Give one user for each item, not {len(people)} for {len(things)}.")
        distinct = Directory(list(dict.fromkeys(people)))
        places = Rows.group(distinct.places(people), len(distinct.ids))
        pairs = places.holding(self._items.places(things)[places.values])
        ratings = np.empty(len(things))
        ratings[places.values] = predictor.predict(
            self._core.request(distinct.ids, history=history), pairs
        )
        return pl.DataFrame({"user": people, "item": things, "prediction": ratings}).fill_nan(None)

    def embeddings(self, of: str = "items") -> pl.DataFrame:
        """A table of ids and their `vector`, for `"items"` or `"users"`."""
        sides = {"items": self.train.item_ids, "users": self.train.user_ids}
        if of not in sides or (vectors := getattr(self._embeddings, of)) is None:
            raise InputError(f"{self.spec} has no embeddings of '{of}'. Try 'items'.")
        return pl.DataFrame([sides[of], pl.Series("vector", np.ascontiguousarray(vectors))])

    def losses(self) -> pl.DataFrame:
        """A table of epoch, training loss and, if some pairs were held out, validation loss."""
        losses = getattr(self._core.recommender, "losses", None)
        if not isinstance(losses, Losses):
            raise InputError(f"{self.spec} is not trained in epochs, so it has no losses.")
        columns = {name: values for name, values in vars(losses).items() if values}
        return pl.DataFrame(columns).with_row_index("epoch", 1)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write `model.zip` in the folder. It holds the training window's events too."""
        saving.save(self, Path(folder))

    @classmethod
    def load(cls, folder: str | os.PathLike[str], trust_code: bool = False) -> Self:
        """Open a saved model. One of your own needs `trust_code`, to import its class."""
        fitted = saving.load(Path(folder), trust_code)
        if not isinstance(fitted, cls):
            raise InputError(f"{folder} holds a {type(fitted).__name__}, not a fitted model.")
        return fitted

    def _attributes_of(self, ids: list[str]) -> pl.DataFrame | None:
        if self.people is None:
            return None
        places = self._people.places(ids)
        return self._attributes.slice(places[0], 1) if len(ids) == 1 else self._attributes[places]

    def _able(self, ability: Any, task: str) -> Any:
        if not isinstance(self._core.recommender, ability):
            raise InputError(
                f"{self.spec} can't {task}. The manual's page on models says which can."
            )
        return self._core.recommender

    def _known_items(self, items: Any) -> Any:
        ids = self._items.texts(items, "items")
        codes = self._items.places(ids)
        if (codes < 0).any():
            raise InputError(
                f"The model doesn't know the item {ids[np.argmin(codes)]!r:.80}.\n"
                f"  Its items include: {examples(self.train.item_ids)}"
            )
        return codes

    @cached_property
    def _core(self) -> "Fitted":
        """The model inside any re-rankers and objectives, with the window that it was given."""
        inner, window = unwrapped(self.recommender, self.train)
        return self if inner is self.recommender else replace(self, recommender=inner, train=window)

    @cached_property
    def _users(self) -> Directory:
        return Directory(self.train.user_ids.to_list())

    @cached_property
    def _items(self) -> Directory:
        return Directory(self.train.item_ids.to_list())

    @cached_property
    def _visits(self) -> Visits:
        return Visits(self.train, self._items)

    @cached_property
    def _people(self) -> Directory:
        return Directory([] if self.people is None else self.people["user"].to_list())

    @cached_property
    def _attributes(self) -> pl.DataFrame:
        """With a last row of nulls, which the place of an unknown user picks."""
        known = pl.DataFrame(self.people).drop("user")
        return pl.concat([known, known.clear(1)], rechunk=True)

    @cached_property
    def _everyone(self) -> Request:
        return self.request()

    @cached_property
    def _embeddings(self) -> Embeddings:
        embeddings: Embeddings = self._able(
            Embedded, "show embeddings or similar items"
        ).embeddings(self._core.train)
        return embeddings

    @cached_property
    def _directions(self) -> tuple[Floats, ItemVectors]:
        vectors = self._embeddings.items
        units = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)
        return units, ItemVectors.of(units)


def _require_length(k: int) -> None:
    if not isinstance(k, int | np.integer) or not 1 <= k <= MAX_K:
        raise InputError(f"Bad k {k!r}: give a whole number from 1 to {MAX_K:,}.")
