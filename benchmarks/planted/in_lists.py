"""Faults in exported lists: broken, worse than they were, or too good."""

from dataclasses import replace

import polars as pl

import recproof as rp
from benchmarks.planted.world import World, fault, naming
from recproof import Finding
from recproof.data.log import with_ids

ITEM, RANK = pl.col("item"), pl.col("rank")


def _changed(world: World, rows: pl.Expr, item: pl.Expr) -> pl.DataFrame:
    return world.lists.with_columns(item=pl.when(rows).then(item).otherwise(ITEM))


def _chart(world: World, worst: bool = False) -> pl.Expr:
    train = world.fit().train
    order = train.bestsellers[::-1] if worst else train.bestsellers
    return pl.lit(train.item_ids[order[:10].copy()]).gather(RANK - 1)


def _spoilt(world: World, share: float, among: pl.Series | None = None) -> pl.DataFrame:
    """Some users get the worst sellers, so the model loses about that share of its hits."""
    return _changed(world, world.some_users(share, among), _chart(world, worst=True))


@fault("{:.0%} of users have no list", 0.05, 0.03)
def _(world: World, size: float) -> Finding:
    return world.check("missing-lists", candidate=world.lists.filter(~world.some_users(size)))


@fault("{:.0%} of lists are cut in half", 0.1, 0.08)
def _(world: World, size: float) -> Finding:
    lists = world.lists.filter(~world.some_users(size) | (RANK <= 5))
    return world.check("short-lists", candidate=lists)


@fault("{:.1%} of lists hold an item twice", 0.01, 0.005)
def _(world: World, size: float) -> Finding:
    lists = _changed(world, world.some_users(size) & (RANK == 5), ITEM.shift())
    return world.check("repeated-items", candidate=lists)


@fault("{:.0%} of lists hold a mangled id", 0.05, 0.02)
def _(world: World, size: float) -> Finding:
    lists = _changed(world, world.some_users(size) & (RANK == 5), ITEM + "_x")
    return world.check("unknown-items", candidate=lists)


@fault("a blocked item slips into {:.1%} of lists", 0.01, 0.005)
def _(world: World, size: float) -> Finding:
    train = world.fit().train
    blocked = train.item_ids[int(train.bestsellers[-1])]
    lists = _changed(world, world.some_users(size) & (RANK == 5), pl.lit(blocked))
    return world.check({"name": "blocked-items", "items": [blocked]}, candidate=lists)


@fault("{:.0%} of known users get the bestsellers", 0.5, 0.3)
def _(world: World, size: float) -> Finding:
    lists = _changed(world, world.some_users(size), _chart(world))
    return world.check("same-list", candidate=lists)


@fault("the candidate is the baseline under another name")
def _(world: World, size: float) -> Finding:
    return world.check("beats", candidate=world.lists, current=world.lists if size else "popular")


@fault("a loss of {:.0%} among known users", 0.1, 0.05)
def _(world: World, size: float) -> Finding:
    return world.check("no-worse", candidate=_spoilt(world, size), current=world.lists)


@fault("a loss of {:.0%} in the vip segment", 0.2, 0.15, 0.1)
def _(world: World, size: float) -> Finding:
    train = world.fit().train
    lists = _spoilt(world, size, train.user_ids.filter(train.history.items.lengths >= 11))
    return naming(
        world.check("no-worse", candidate=lists, current=world.lists), "segment=vip (-", size
    )


@fault("lists draw on only {:.0%} of the catalogue", 0.05)
def _(world: World, size: float) -> Finding:
    train = world.fit().train
    head = train.item_ids[train.bestsellers[: int((size or 1) * len(train.item_ids))]]
    check = {"name": "floor", "metric": "coverage@10", "limit": 0.1}
    return world.check(check, candidate=world.lists.filter(ITEM.is_in(head.implode())))


def _leaked(world: World, days: float) -> Finding:
    lists = world.fit(late=int(days)).recommend(world.log.user_ids)
    return world.check("foresight", candidate=lists.drop("score"))


@fault("training takes in {:.0f} day of the future", 1)
def _(world: World, size: float) -> Finding:
    later = world.log.coded["time"][world.log.between(world.cutoff, world.log.end).start]
    return _leaked(world, size and (later - world.cutoff).days + 1)  # the next trading day


@fault("training takes in the whole test window")
def _(world: World, size: float) -> Finding:
    return _leaked(world, 30 * size)


@fault("{:.0%} of lists are the users' own future purchases", 1, 0.5)
def _(world: World, size: float) -> Finding:
    log = world.log
    future = with_ids(log.coded[log.between(world.cutoff, log.end)], log.user_ids, log.item_ids)
    future = future.select("user", "item").unique(maintain_order=True)
    future = future.with_columns(rank=pl.int_range(1, pl.len() + 1).over("user"))
    peeking = world.some_users(size)
    lists = pl.concat([world.lists.filter(~peeking), future.filter(peeking, RANK <= 10)])
    return world.check("foresight", candidate=lists)


@fault("everyone gets the test window's bestsellers")
def _(world: World, size: float) -> Finding:
    chart = rp.fit(world.log, "popular", train=30, until=world.log.end if size else world.cutoff)
    lists = chart.recommend(world.log.user_ids).drop("score")
    return world.check("foresight", candidate=lists)


@fault("an unreleased item is in {:.1%} of lists", 0.01, 0.005)
def _(world: World, size: float) -> Finding:
    newest = world.log.item_ids[world.log.items["released"].arg_max()]
    lists = _changed(world, world.some_users(size) & (RANK == 5), pl.lit(newest))
    return world.check("unreleased-items", candidate=lists)


@fault("one group of users loses {:.0%} of its hits", 0.5, 0.4)
def _(world: World, size: float) -> Finding:
    """The groups are a random half each of the users who have lists."""
    ids, half = world.log.user_ids, world.some_users(0.5)
    group = pl.when(half).then(pl.lit("a")).when(world.some_users(1)).then(pl.lit("b"))
    log = replace(world.log, users=ids.to_frame("user").select(group=group))
    lists = _spoilt(world, size / 2)  # seeded alike, so they fall within the first half
    return world.check("parity", log, settings={"protected": "group"}, candidate=lists)


@fault("{:.0%} of lists collapse onto the bestsellers", 0.8, 0.6, 0.5)
def _(world: World, size: float) -> Finding:
    lists = _changed(world, world.some_users(size), _chart(world))
    return world.check("amplification", candidate=lists, current=world.lists)
