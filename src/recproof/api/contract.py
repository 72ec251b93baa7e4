"""`recproof.ModelContract`: the tests that every model must pass, built in or not."""

import os
import tempfile
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache
from typing import Any, Literal
from unittest.mock import patch

import numpy as np
import polars as pl

from recproof.api.fit import fit
from recproof.api.read import read
from recproof.data.lists import EMPTY
from recproof.data.log import Log
from recproof.errors import unknown
from recproof.models.base import RatingPredictor
from recproof.models.fitted import Fitted

_USERS, _TASTES, _ITEMS_PER_TASTE = 300, 4, 20
_LIKED, _DISLIKED, _DAYS = 10, 4, 20
_HITS = ["hit-1", "hit-2", "hit-3"]
_START, _CUTOFF = datetime(2024, 1, 1), datetime(2024, 1, 1 + _DAYS)
_ASKED = [*(f"user-{number}" for number in range(0, _USERS, 7)), "stranger"]
# The model that was fitted last, with its fit. A model need not be hashable.
_latest: list[Any] = [None, None]


class ModelContract:
    """Subclass it in a pytest file, under a name that starts with `Test`, and set `model`.

    The tests run on a small generated log with times, sessions, ratings, prices and attributes.

    Attributes:
        model: Anything that `recproof.fit` takes.
        learns: The planted pattern to recover. `taste`: users keep to one group of items, and
            rate it highly. `popularity`: three items have the most users and the best ratings.
            `habit`: each user buys one item again and again. `generosity`: half the users rate
            higher. `nothing`: the lists must be no better than chance.
    """

    model: Any
    learns: Literal["taste", "popularity", "habit", "generosity", "nothing"] = "taste"

    @property
    def fitted(self) -> Fitted:
        """The model fitted on the planted log, with repeats excluded and no filling."""
        if _latest[0] is not self.model:
            _latest[:] = self.model, self._fit(_log())
        fitted: Fitted = _latest[1]
        return fitted

    def test_recovers_the_planted_pattern(self) -> None:
        if self.learns not in _PATTERNS:
            raise unknown("pattern", self.learns, _PATTERNS)
        found = _PATTERNS[self.learns](self.fitted)
        assert found >= 0.6, f"It recovers {found:.0%} of the pattern '{self.learns}', not 60%."

    def test_honours_exclusions_and_k(self) -> None:
        filling, width = replace(self.fitted, fill=True), len(self.fitted.train.item_ids)
        blocked = {_HITS[0], *self.fitted.recommend(_ASKED, 1)["item"][:5]}
        for k in (1, 7, width + 5):
            request = filling.request(_ASKED, k, blocked=blocked)
            lists, ids = filling.lists(request), filling.train.item_ids
            for row, user in enumerate(_ASKED):
                barred = blocked | set(ids.gather(request.excluded[row]))
                slots = lists.items[row][lists.items[row] != EMPTY]
                assert (slots >= 0).all(), f"{user} got an item that the log lacks."
                items = set(ids.gather(slots))
                assert not items & barred, f"{user} got a seen or blocked item: {items & barred}"
                assert len(items) == len(slots), f"{user} got an item twice."
                wanted = min(k, width - len(barred))
                assert len(items) == wanted, f"{user} got {len(items)} items, not {wanted}."

    def test_handles_unknown_ids(self) -> None:
        fitted = replace(self.fitted, fill=True)
        assert len(fitted.top("stranger", 5)) == 5, "An unknown user got a short list."
        clean = fitted.top(history={"item-1": 5, "item-5": 4})
        mixed = fitted.top(history={"item-1": 5, "unheard-of": 1, "item-5": 4})
        assert clean == mixed, "An unknown item in a history changed the list."
        if isinstance(fitted.recommender, RatingPredictor):
            users, items = ["stranger", "user-0", "stranger"], ["item-1", "unheard-of", "other"]
            ratings = fitted.predict(users, items)["prediction"].drop_nulls()
            assert ratings.is_finite().all(), f"Unknown ids got the ratings {ratings.to_list()}."

    def test_a_list_does_not_depend_on_who_else_is_asked(self) -> None:
        together = self.fitted.recommend().filter(pl.col("user").is_in(_ASKED[:6]))
        alone = pl.concat(self.fitted.recommend(user) for user in _ASKED[:6])
        _same_lists(together, alone, "asking for one user at a time")

    def test_is_deterministic(self) -> None:
        for threads, log in (("1", _log()), ("3", _log(shuffled=True))):
            with patch.dict(os.environ, RECPROOF_THREADS=threads):
                again = self._fit(log).recommend()
            _same_lists(self.fitted.recommend(), again, f"a refit with {threads} of our threads")

    def test_sees_no_future(self) -> None:
        """Once fitted on later events too, it must forget them in a fit on the past alone."""
        before = self.fitted.recommend()
        whole = _log(with_future=True)
        self._fit(whole, until=_CUTOFF + timedelta(days=_DAYS))
        _same_lists(before, self._fit(whole).recommend(), "adding events after the cutoff")

    def test_survives_saving_and_loading(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            self.fitted.save(folder)
            loaded = Fitted.load(folder, trust_code=True)
        for asked in ({"users": _ASKED}, {"history": {"item-1": 5, "item-5": 4}}):
            before, after = self.fitted.recommend(**asked), loaded.recommend(**asked)
            _same_lists(before, after, "saving and loading")

    def _fit(self, log: Log, until: datetime = _CUTOFF) -> Fitted:
        return fit(log, self.model, until=until, repeats="exclude", fill=False)


def _same_lists(first: pl.DataFrame, second: pl.DataFrame, change: str) -> None:
    one, other = (set(lists.select("user", "rank", "item").rows()) for lists in (first, second))
    assert one == other, f"The lists changed on {change}, first at {min(one ^ other)}."


def _number(column: str) -> pl.Expr:
    return pl.col(column).str.extract(r"-(\d+)").cast(pl.Int64)


def _taste(fitted: Fitted) -> float:
    lists = fitted.recommend(k=5).filter(~pl.col("item").is_in(_HITS))
    matches = lists.filter(_number("user") % _TASTES == _number("item") % _TASTES)
    return len(matches) / max(len(lists), _USERS)


def _popularity(fitted: Fitted) -> float:
    lists = replace(fitted, exclude_seen=False).recommend(k=len(_HITS))
    return len(lists.filter(pl.col("item").is_in(_HITS))) / (len(_HITS) * _USERS)


def _habit(fitted: Fitted) -> float:
    habits = _events().group_by("user").agg(pl.col("item").mode().first())
    lists = replace(fitted, exclude_seen=False).recommend(k=1)
    return len(lists.join(habits, on=["user", "item"])) / _USERS


def _generosity(fitted: Fitted) -> float:
    """The gap between the two halves' predictions, of which 1 was planted."""
    predicted = fitted.predict(fitted.train.user_ids, ["item-1"] * _USERS)
    signs = pl.when(_number("user") < _USERS // 2).then(2).otherwise(-2)
    return float(predicted.select((signs * pl.col("prediction")).mean()).item())


_PATTERNS: dict[str, Callable[[Fitted], float]] = {
    "taste": _taste,
    "popularity": _popularity,
    "habit": _habit,
    "generosity": _generosity,
    "nothing": lambda fitted: 1 - _taste(fitted),
}


@cache
def _events() -> pl.DataFrame:
    """A user tries a few items of other tastes, then the hits, and then keeps to their own."""
    random, rows = np.random.default_rng(0), []
    numbers = np.arange(_TASTES * _ITEMS_PER_TASTE)
    for user in range(_USERS):
        own = numbers % _TASTES == user % _TASTES
        disliked = random.choice(numbers[~own], _DISLIKED, replace=False)
        liked = random.choice(numbers[own], _LIKED, replace=False)
        rated = [(f"item-{item}", 1.0) for item in disliked]
        rated += [(hit, 4.0) for hit in _HITS if random.random() < 0.7]
        rated += [(f"item-{item}", 4.0) for item in (*liked, liked[-1], liked[-1])]
        for step, (item, rating) in enumerate(rated):
            time = _START + timedelta(days=user % _DAYS, minutes=step)
            rows.append(
                (f"user-{user}", item, time, rating + (user < _USERS // 2), f"visit-{user}")
            )
    events = pl.DataFrame(rows, ["user", "item", "time", "rating", "session"], orient="row")
    return events.with_columns(price=_number("item") + 1.0, quantity=1)


@cache
def _log(shuffled: bool = False, with_future: bool = False) -> Log:
    events = _events()
    users, items = (events.select(pl.col(role).unique().sort()) for role in ("user", "item"))
    users = users.with_columns(club=pl.format("club-{}", _number("user") % _TASTES))
    taste = pl.format("taste-{}", _number("item") % _TASTES)
    items = items.with_columns(category=pl.when(~pl.col("item").is_in(_HITS)).then(taste))
    if with_future:
        later = events.with_columns(
            pl.col("time") + timedelta(days=_DAYS), item=pl.col("item").shuffle(0)
        )
        strangers = later.with_columns(user="new " + pl.col("user"), item="new " + pl.col("item"))
        events = pl.concat([strangers, later, events])
    return read(events.sample(fraction=1, shuffle=shuffled, seed=0), users=users, items=items)
