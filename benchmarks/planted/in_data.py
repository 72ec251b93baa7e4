"""Faults in the log, in a split, and in features."""

from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl

import recproof as rp
from benchmarks.planted.world import World, fault, naming
from recproof import Finding
from recproof.data.calendar import DAY
from recproof.data.log import with_ids

TIME, PRICE = pl.col("time"), pl.col("price")


def _a_day(world: World, within: int) -> date:
    events = world.log.coded[world.log.between(world.log.end - within * DAY, world.log.end)]
    return events["time"].dt.date().unique().sort().sample(1, seed=world.seed).item()


def _lately(world: World, share: float) -> pl.Expr:
    return (world.log.end - 7 * DAY <= TIME) & world.marks(len(world.log), share)


@fault("a day's data is missing")
def _(world: World, size: float) -> Finding:
    day = _a_day(world, 90)
    log = world.with_events(world.log.coded.filter((TIME.dt.date() != day) | (not size)))
    return naming(world.check("gaps", log), str(day), size)


@fault("a day's export stops {:.0%} short", 0.9, 0.8, 0.7)
def _(world: World, size: float) -> Finding:
    day, events = _a_day(world, 28), world.log.coded
    rows = (events["time"].dt.date() == day).arg_true()
    log = world.with_events(
        pl.concat([events[: rows[-1] + 1 - int(size * len(rows))], events[rows[-1] + 1 :]])
    )
    return naming(world.check("volume", log), str(day), size)


@fault("a day is loaded twice")
def _(world: World, size: float) -> Finding:
    again = world.log.coded.filter(TIME.dt.date() == _a_day(world, 90), bool(size))
    return world.check("duplicates", world.with_events(pl.concat([world.log.coded, again])))


@fault("a join doubles {:.0%} of rows", 0.1, 0.06)
def _(world: World, size: float) -> Finding:
    again = world.log.coded.filter(world.pick(len(world.log), size))
    return world.check("duplicates", world.with_events(pl.concat([world.log.coded, again])))


@fault("a crawler adds {:.0%} of events in one day", 0.03, 0.02)
def _(world: World, size: float) -> Finding:
    crawl = world.log.coded.filter(world.pick(len(world.log), size))
    seconds = pl.duration(seconds=pl.int_range(pl.len()))
    crawl = crawl.with_columns(user=pl.col("user").first(), time=world.cutoff + seconds)
    return world.check("bots", world.with_events(pl.concat([world.log.coded, crawl])))


@fault("{:.0%} of last week's prices are in cents", 1, 0.3, 0.15)
def _(world: World, size: float) -> Finding:
    events = world.log.coded.with_columns(PRICE * (1 + 99 * _lately(world, size)))
    return world.check("data-drift", world.with_events(events))


@fault("{:.0%} of prices are -1", 0.02, 0.01)
def _(world: World, size: float) -> Finding:
    price = pl.when(world.marks(len(world.log), size)).then(-1.0).otherwise(PRICE)
    return world.check("ranges", world.with_events(world.log.coded.with_columns(price=price)))


@fault("{:.0%} of last week's prices are empty", 0.5, 0.25)
def _(world: World, size: float) -> Finding:
    events = world.log.coded.with_columns(pl.when(~_lately(world, size)).then(PRICE))
    return world.check("nulls", world.with_events(events))


@fault("the item table lacks {:.0%} of items", 0.1, 0.05)
def _(world: World, size: float) -> Finding:
    items = world.log.items.with_columns(item=world.log.item_ids)
    events = with_ids(world.log.coded.select("user", "item"), world.log.user_ids, items["item"])
    log = rp.read(events, items=items.filter(~world.marks(len(items), size)))
    return world.check("unlisted-items", log)


@fault("a column of numbers turns to text")
def _(world: World, size: float) -> Finding:
    discount = ("£" + PRICE.cast(pl.String)) if size else PRICE / 10
    log = replace(world.log, coded=world.log.coded[-5000:].with_columns(discount=discount))
    return world.check({"name": "schema", "columns": {"discount": "number"}}, log)


@fault("the export stopped {:.0f} days ago", 5, 3)
def _(world: World, size: float) -> Finding:
    return world.check({"name": "freshness", "now": world.log.last + (size or 0.5) * DAY})


@fault("a filter drops {:.0%} of users", 0.2, 0.12)
def _(world: World, size: float) -> Finding:
    events, dropped = world.log.coded, world.pick(len(world.log.user_ids), size)
    check = {"name": "statistic", "of": "distinct", "expected": events["user"].n_unique()}
    return world.check(check, world.with_events(events.filter(~dropped[events["user"]])))


def _split(world: World) -> tuple[pl.DataFrame, pl.DataFrame]:
    log, cutoff = world.log, world.cutoff
    if "split" not in world.cache:
        events = log.events.select("user", "item", "time")
        sides = (cutoff - 20 * DAY, cutoff), (cutoff, cutoff + 7 * DAY)
        world.cache["split"] = tuple(events[log.between(*side)] for side in sides)
    return world.cache["split"]


@fault("{:.1%} of test rows are also training rows", 0.01, 0.001)
def _(world: World, size: float) -> Finding:
    train, test = _split(world)
    train = pl.concat([train, test.filter(world.pick(len(test), size))])
    return world.check({"name": "shared-rows", "train": train, "test": test})


@fault("{:.1%} of test rows are moved into training", 0.01, 0.001)
def _(world: World, size: float) -> Finding:
    train, test = _split(world)
    moved = world.pick(len(test), size)
    sides = {"train": pl.concat([train, test.filter(moved)]), "test": test.filter(~moved)}
    return world.check({"name": "future-rows", **sides})


def _sales(world: World, days_ahead: int) -> pl.DataFrame:
    """Events with their item's number of events, up to a midnight."""
    events = world.log.coded.select("item", "time", day=TIME.dt.date())
    daily = events.group_by("item", "day").len().sort("day")
    known = pl.col("len").cum_sum().over("item") - pl.col("len") * (not days_ahead)
    rows = events.sample(2_000, seed=world.seed).sort("time")
    rows = rows.join(daily.select("item", "day", sales=known), on=["item", "day"])
    return rows.select("time", "sales", item=world.log.item_ids.gather(rows["item"]))


@fault("a count feature takes in the row's whole day")
def _(world: World, size: float) -> Finding:
    table, features = _sales(world, int(size)), {"sales": "count by item"}
    return world.check({"name": "leaky-features", "table": table, "features": features})


def _features(world: World) -> pl.DataFrame:
    """Twenty standardised features for some of the log's requests."""
    if "features" not in world.cache:
        rows = _split(world)[0].unique(["user", "time"], maintain_order=True)[-1500:]
        values = np.random.default_rng(world.seed).lognormal(0, 0.5, (20, len(rows)))
        values = (values - values.mean()) / values.std()
        world.cache["features"] = rows.with_columns(**{f"f{n}": v for n, v in enumerate(values)})
    return world.cache["features"]


def _served(world: World, size: float, wrong: pl.Expr, cause: str) -> Finding:
    training = _features(world)
    feature = pl.when(world.marks(len(training), size)).then(wrong).otherwise("f7")
    tables = {"training": training, "serving": training.with_columns(f7=feature)}
    finding = world.check({"name": "feature-consistency", **tables})
    return naming(finding, f"f7 is {cause}", size)


@fault("one feature in 20 is unscaled, in {:.0%} of requests", 1, 0.05, 0.02)
def _(world: World, size: float) -> Finding:
    return _served(world, size, 12 * pl.col("f7") + 40, "unscaled")


@fault("one feature in 20 is unscaled, and rows can't be paired")
def _(world: World, size: float) -> Finding:
    rows = _features(world)
    half = len(rows) // 2
    serving = rows[half:].with_columns(f7=12 * pl.col("f7") + 40) if size else rows[half:]
    check = {"name": "feature-consistency", "training": rows[:half], "serving": serving}
    return naming(world.check(check), "f7 is unscaled", size)


@fault("one feature in 20 is stale, in {:.0%} of requests", 1, 0.2)
def _(world: World, size: float) -> Finding:
    return _served(world, size, pl.col("f7").first().over("user"), "stale")


@fault("one feature in 20 is 0, in {:.0%} of requests", 0.1, 0.02)
def _(world: World, size: float) -> Finding:
    return _served(world, size, pl.lit(0.0), "missing")


@fault("one feature in 20 is cut to whole numbers")
def _(world: World, size: float) -> Finding:
    return _served(world, size, pl.col("f7").cast(pl.Int64), "retyped")
