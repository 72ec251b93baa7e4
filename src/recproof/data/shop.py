"""A generated shop whose customers' tastes are known."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
import polars as pl
from pydantic import Field, NonNegativeInt

from recproof.arrays import Array, Bools, Floats, Ints
from recproof.data.log import Log
from recproof.data.reading.events import read_log
from recproof.data.reading.options import Reading
from recproof.settings import Settings

OPENING = np.datetime64("2024-01-01", "us")
_SECOND, _DAY = np.timedelta64(1, "s"), np.timedelta64(1, "D")
_CATEGORIES = ("Books", "Games", "Garden", "Home", "Kitchen", "Music", "Outdoors", "Toys")
_COUNTRIES = {"UK": 0.45, "Germany": 0.25, "France": 0.2, "Spain": 0.1}
# The share of sessions spent in a customer's first, second and third taste; the rest roam.
_TASTE_SHARES = np.array([0.4, 0.22, 0.13])
_SESSION_LENGTH = 3.0
_FOLLOW_ON = 0.25
_CART_RATE = {True: 0.5, False: 0.2}
_CHECKOUT_RATE = 0.7
_RATING_RATE = 0.3


class ShopPlan(Settings):
    """The size and habits of a generated shop."""

    users: Annotated[int, Field(ge=1, le=10**8)]
    items: Annotated[int, Field(ge=4, le=10**7)]
    events: Annotated[int, Field(ge=1, le=10**9)]
    days: Annotated[int, Field(ge=1, le=36_500)]
    repeats: Annotated[float, Field(ge=0, le=1)]
    funnel: bool
    seed: NonNegativeInt


@dataclass(frozen=True, eq=False, repr=False)
class Shop:
    """Generated tables, as a shop would export them, with the tastes behind them.

    Attributes:
        events: user, item, time, event, session, quantity, price and rating, oldest first.
        items: item, title, category, creator, price and released.
        users: user, country and age.
        tastes: For each row of `users`, three favourite niches, strongest first.
        niches: For each row of `items`, its niche. A niche lies within one category.
        appeal: For each row of `items`, its share of the interest in its niche, trends aside.
    """

    events: pl.DataFrame
    items: pl.DataFrame
    users: pl.DataFrame
    tastes: Ints
    niches: Ints
    appeal: Floats

    @cached_property
    def log(self) -> Log:
        """The tables, read."""
        return read_log(self.events, Reading(items=self.items, users=self.users))

    def affinity(self, users: Ints, items: Ints) -> Floats:
        """How much users like items, both given by row: the share of their interest, 0 to 1."""
        favoured = self.tastes[users] == self.niches[items][..., None]
        roaming = (1 - _TASTE_SHARES.sum()) / (self.niches.max() + 1)
        return np.asarray((favoured @ _TASTE_SHARES + roaming) * self.appeal[items])


def generate(plan: ShopPlan) -> Shop:
    """Stock a shop, then let its customers browse it."""
    random = np.random.default_rng(plan.seed)
    stock = _Stock(plan, random)
    tastes = random.choice(stock.niche_count, (plan.users, 3), p=stock.niche_shares)
    users = pl.DataFrame(
        {
            "user": _numbered("u", plan.users),
            "country": random.choice(list(_COUNTRIES), plan.users, p=list(_COUNTRIES.values())),
            "age": random.integers(18, 80, plan.users),
        }
    )
    items = stock.table(random)
    events = _shop(plan, stock, tastes, random)
    events = events.select(
        users["user"].gather(events["user"]),
        items["item"].gather(events["item"]),
        pl.exclude("user", "item"),
        items["price"].gather(events["item"]),
    )
    appeal = stock.weights / np.bincount(stock.niches, stock.weights)[stock.niches]
    return Shop(events, items, users, tastes, stock.niches, appeal)


class _Stock:
    """Items in niches, with a long tail, fashions that come and go, and weekly new releases."""

    def __init__(self, plan: ShopPlan, random: np.random.Generator) -> None:
        count = plan.items
        self.niche_count = max(2, int(np.sqrt(count)))
        self.niches = np.arange(count) * self.niche_count // count
        self.bounds = np.searchsorted(self.niches, np.arange(self.niche_count + 1))
        shares = random.lognormal(0, 0.7, self.niche_count)
        self.niche_shares = shares / shares.sum()
        self.weights = random.lognormal(0, 1.3, count)
        weeks = -(-plan.days // 7)
        self.release_week = np.where(
            random.random(count) < 0.2, random.integers(weeks, size=count), 0
        )
        self.release_week[self.bounds[:-1]] = 0  # no niche is ever empty
        self.peak_week = random.uniform(0, weeks, count)
        self.fashion = np.where(random.random(count) < 0.15, 4.0, 0.0)
        self.quality = random.normal(0, 0.5, count)
        self.companion = self.draw(self.niches, np.zeros(count, np.int64), random)

    def draw(self, niches: Ints, weeks: Ints, random: np.random.Generator) -> Ints:
        """An item from each niche, by its pull in that week."""
        items = np.empty(len(niches), np.int64)
        order = np.argsort(weeks, kind="stable")
        for week, rows in enumerate(np.split(order, np.cumsum(np.bincount(weeks))[:-1])):
            trend = 1 + self.fashion * np.exp(-(((week - self.peak_week) / 3) ** 2))
            pull = np.append(0, np.cumsum(self.weights * trend * (self.release_week <= week)))
            low, high = pull[self.bounds[niches[rows]]], pull[self.bounds[niches[rows] + 1]]
            items[rows] = np.searchsorted(pull, random.uniform(low, high), side="right") - 1
        return items

    def table(self, random: np.random.Generator) -> pl.DataFrame:
        count = len(self.niches)
        category = pl.Series(_CATEGORIES).gather(self.niches % len(_CATEGORIES))
        creators = self.niches * 3 + random.integers(3, size=count)
        return pl.DataFrame(
            {
                "item": _numbered("i", count),
                "title": category + _numbered(" no. ", count),
                "category": category,
                "creator": _numbered("maker ", 3 * self.niche_count).gather(creators),
                "price": random.lognormal(2.7, 0.7, count).round(2),
                "released": OPENING
                + np.where(self.release_week, self.release_week * 7, -365) * _DAY,
            }
        )


def _shop(plan: ShopPlan, stock: _Stock, tastes: Ints, random: np.random.Generator) -> pl.DataFrame:
    """Exactly `plan.events` events: sessions of views, of which some lead to a purchase."""
    session, step, user, second = _visits(plan, random)
    count = len(session)
    choice = np.searchsorted(np.cumsum(_TASTE_SHARES), random.random(session[-1] + 1))[session]
    roaming = random.choice(stock.niche_count, session[-1] + 1, p=stock.niche_shares)[session]
    niche = np.where(choice < 3, tastes[user, np.minimum(choice, 2)], roaming)
    item = stock.draw(niche, second // (7 * 86_400), random)
    follows = np.flatnonzero((step > 0) & (random.random(count) < _FOLLOW_ON))
    for depth in np.unique(step[follows]):
        rows = follows[step[follows] == depth]
        item[rows] = stock.companion[item[rows - 1]]
    staples = stock.draw(tastes.ravel(), np.zeros(tastes.size, np.int64), random)
    again = np.flatnonzero(random.random(count) < plan.repeats)
    item[again] = staples[3 * user[again] + random.integers(3, size=len(again))]

    liked = (tastes[user] == stock.niches[item][:, None]).any(axis=1)
    row, stage = _funnel(liked, plan, random)
    bought = stage == 2
    generosity = random.normal(0, 0.4, plan.users)
    stars = 3 + liked[row] + stock.quality[item[row]] + generosity[user[row]]
    stars = (stars + random.normal(0, 0.5, len(row))).round().clip(1, 5)
    rated = bought & (random.random(len(row)) < _RATING_RATE)
    events = {
        "user": user[row],
        "item": item[row],
        "time": OPENING + (second[row] + 10 * stage) * _SECOND,
        "event": pl.Series(["view", "cart", "purchase"]).gather(stage),
        "session": session[row] + 1,
        "quantity": np.where(bought, random.geometric(0.7, len(row)), 1),
        "rating": pl.Series(np.where(rated, stars, np.nan), nan_to_null=True),
    }
    return pl.DataFrame(events).sort("time", maintain_order=True)


def _visits(plan: ShopPlan, random: np.random.Generator) -> tuple[Ints, Ints, Ints, Ints]:
    """For each view: its session, its step in that session, its user, and its second."""
    session = np.cumsum(random.random(plan.events) < 1 / _SESSION_LENGTH, dtype=np.int64)
    session -= session[0]
    count = session[-1] + 1
    step = np.arange(plan.events) - np.searchsorted(session, session)
    joined = np.where(
        random.random(plan.users) < 0.3, random.integers(plan.days, size=plan.users), 0
    )
    activity = random.lognormal(0, 1.0, plan.users) * (plan.days - joined)
    visitor = random.choice(plan.users, count, p=activity / activity.sum())
    day = random.integers(joined[visitor], plan.days)
    start = day * 86_400 + random.integers(6 * 3600, 22 * 3600, count)
    return session, step, visitor[session], start[session] + 60 * step


def _funnel(liked: Bools, plan: ShopPlan, random: np.random.Generator) -> tuple[Array, Array]:
    """For each event: the view that it stems from, and 0, 1 or 2 for view, cart or purchase."""
    views = np.arange(len(liked))
    if not plan.funnel:
        return views, np.full(len(views), 2)
    carted = random.random(len(views)) < np.where(liked, _CART_RATE[True], _CART_RATE[False])
    stages = 1 + carted + (carted & (random.random(len(views)) < _CHECKOUT_RATE))
    row = np.repeat(views, stages)[: plan.events]
    return row, np.arange(len(row)) - np.searchsorted(row, row)


def _numbered(prefix: str, count: int) -> pl.Series:
    return prefix + pl.int_range(1, count + 1, eager=True).cast(pl.String)
