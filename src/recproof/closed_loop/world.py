"""One model's own copy of the shop. Every copy has the same visitors and the same luck."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Literal

import numpy as np
import polars as pl
from pydantic import Field

from recproof.arrays import Bools, Floats, Ints
from recproof.data.calendar import DAY, midnight_before
from recproof.data.codes import positions
from recproof.data.reading.events import read_log
from recproof.data.reading.options import Reading
from recproof.data.relevance import choose_relevance
from recproof.data.shop import Shop
from recproof.data.train import cut_window
from recproof.models.base import Model
from recproof.models.ranking import fill
from recproof.settings import Seed, Settings

_VISIT_RATE = 0.3
# An item that holds this share of a customer's interest is half as tempting as any can be.
_HALF_TEMPTED = 0.05
_BEST_CLICK_RATE = 0.6
_PURCHASE_RATE = 0.3
_LEARNT = ("user", "item", "time", "event")


class Looping(Settings):
    """The length of the simulation, and its lists."""

    rounds: Annotated[int, Field(ge=1, le=1000)] = 20
    """How many days to simulate. Models are retrained every night."""
    k: Annotated[int, Field(ge=1, le=100)] = 10
    """The length of each list."""
    repeats: Literal["allow", "exclude"] = "allow"
    """Whether an item that a customer has bought may be recommended to them."""
    seed: Seed = 0
    """The seed for the shop, the visits and the reactions."""


@dataclass(frozen=True, eq=False)
class Round:
    """One day. Users and items are rows of the shop's tables.

    Attributes:
        lists: What each visitor was shown, with -1 for an empty slot.
        chances: The true chance of a click on each slot.
        events: user, item, time, event and value: impressions, clicks and purchases.
    """

    visitors: Ints
    lists: Ints
    chances: Floats
    events: pl.DataFrame


def live(shop: Shop, model: Model, looping: Looping) -> Iterator[Round]:
    """The model starts from the shop's own history, and then learns only from its own lists."""
    history = shop.events.select(_LEARNT)
    opening = midnight_before(shop.log.last) + DAY
    for day in range(looping.rounds):
        random = np.random.default_rng([looping.seed, day])
        visitors = np.flatnonzero(random.random(len(shop.users)) < _VISIT_RATE)
        log = read_log(history, Reading(items=shop.items, users=shop.users))
        cutoff = opening + day * DAY
        train = cut_window(log, slice(None), choose_relevance(log, None), cutoff, looping.seed)[0]
        exclude = looping.repeats == "exclude"
        request = train.request(shop.users["user"].gather(visitors), looping.k, exclude)
        codes = fill(model.fit(train).recommend(request), request).items
        lists = np.where(codes >= 0, positions(train.item_ids, shop.items["item"])[codes], -1)
        chances = click_chances(shop, visitors, lists)
        luck = random.random(lists.shape)
        stages = {
            "impression": lists >= 0,
            "click": luck < chances,
            "purchase": luck < chances * _PURCHASE_RATE,
        }
        events = pl.concat(
            _events(shop, visitors, lists, happened).with_columns(
                time=cutoff + timedelta(hours=12, minutes=step), event=pl.lit(stage)
            )
            for step, (stage, happened) in enumerate(stages.items())
        ).with_columns(value=pl.when(event="purchase").then("value"))
        yield Round(visitors, lists, chances, events)
        history = pl.concat(
            [history, events.filter(pl.col("event") != "impression").select(_LEARNT)]
        )


def click_chances(shop: Shop, users: Ints, lists: Ints) -> Floats:
    """Customers click on what they like, and look less the further down the list it is."""
    liking = shop.affinity(users[:, None], lists) * (lists >= 0)
    attention = 1 / np.log2(np.arange(lists.shape[1]) + 2)
    return np.asarray(_BEST_CLICK_RATE * attention * liking / (liking + _HALF_TEMPTED))


def _events(shop: Shop, visitors: Ints, lists: Ints, happened: Bools) -> pl.DataFrame:
    users = shop.users["user"].gather(visitors[np.nonzero(happened)[0]])
    return shop.items[lists[happened]].select(users, "item", value="price")
