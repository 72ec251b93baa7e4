"""Generated logs of several sizes, and of shapes that nothing was tuned on."""

import uuid
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

import recproof as rp
from recproof.data.shop import Shop

USUAL = 200_000


def shop(events: int, users: int | None = None, items: int = 3_000) -> Shop:
    """By default a user for every 20 events."""
    return rp.simulate(users=users or events // 20, items=items, events=events, seed=7)


def _renamed(rename: Callable[[str], str]) -> Shop:
    usual = shop(USUAL)
    ids = pl.concat([usual.users["user"], usual.items["item"]])
    new = pl.selectors.by_name("user", "item", require_all=False).replace_strict(
        ids, [rename(one) for one in ids]
    )
    tables = {name: getattr(usual, name).with_columns(new) for name in ("events", "users", "items")}
    return replace(usual, **tables)


def _one_event_each() -> Shop:
    """Nine events in ten come from a user who has no other."""
    usual = shop(USUAL)
    row = pl.int_range(pl.len())
    user = pl.when(row % 10 == 0).then("user").otherwise(pl.format("guest{}", row))
    events = usual.events.with_columns(user=user, session=row)
    users = events.select(pl.col("user").unique()).join(usual.users, on="user", how="left")
    return replace(usual, events=events, users=users)


def _one_huge_user() -> Shop:
    usual = shop(USUAL)
    theirs = pl.Series(np.random.default_rng(0).permutation(USUAL) < 100_000)
    user = pl.when(theirs).then(pl.lit("u1")).otherwise("user")
    return replace(usual, events=usual.events.with_columns(user=user))


SIZES: dict[str, Callable[[], Shop]] = {
    "small": lambda: shop(USUAL // 10),
    "usual": lambda: shop(USUAL),
    "ten times": lambda: shop(USUAL * 10),
}
SHAPES: dict[str, Callable[[], Shop]] = {
    "text ids": lambda: _renamed(lambda name: f"Ünïcode shop / department 12 / {name}"),
    "UUID ids": lambda: _renamed(lambda name: str(uuid.uuid5(uuid.NAMESPACE_OID, name))),
    "100 users": lambda: shop(USUAL, users=100),
    "one event each": _one_event_each,
    "1M items": lambda: shop(USUAL, items=1_000_000),
    "one huge user": _one_huge_user,
    "k=100": lambda: shop(USUAL),
}
