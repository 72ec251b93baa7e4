"""Adding the server's feedback to a log."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from recproof.data.codes import positions
from recproof.data.log import Log
from recproof.data.relevance import purchase_types


def with_feedback(log: Log, feedback: pl.DataFrame, types: Sequence[str] | None) -> Log:
    """The log with the events of some types, on items that it knows.

    An event that the log already has for that day came by both roads, and counts once.
    """
    events = feedback.filter(_wanted(log, feedback, types)).unique()
    local = pl.col("time").dt.convert_time_zone(log.timezone or "UTC").dt.replace_time_zone(None)
    events = events.with_columns(local, item=positions(events["item"], log.item_ids))
    events = events.filter(pl.col("item") >= 0).sort(pl.all())
    if events.is_empty():
        return log
    log = log.including("user", events["user"].unique())
    events = events.with_columns(user=positions(events["user"], log.user_ids), quantity=1)
    coded = log.coded
    if log.has("event"):
        kinds = pl.Enum(sorted({*_types(log), *events["event"].unique()}))
        coded, events = (
            one.cast({"event": pl.String}).cast({"event": kinds}) for one in (coded, events)
        )
    shared = {name: kind for name, kind in coded.schema.items() if name in events.columns}
    events = events.select(list(shared)).cast(pl.Schema(shared))
    same: list[str | pl.Expr] = ["user", "item", *["event"] * log.has("event")]
    same += [pl.col("time").dt.date()]
    recent = coded.filter(pl.col("time").dt.date() >= events["time"].dt.date().min())
    events = events.join(recent, on=same, how="anti", maintain_order="left")
    joined = pl.concat([coded, events], how="diagonal").sort("time", maintain_order=True)
    return replace(log, coded=joined.rechunk())


def _wanted(log: Log, feedback: pl.DataFrame, types: Sequence[str] | None) -> pl.Expr:
    """In a log with no event types every row is a hit, so a click would pass for a purchase."""
    event = pl.col("event")
    if types is not None:
        return event.is_in([name.lower() for name in types])
    purchases = purchase_types(feedback["event"].unique())
    rated = pl.col("rating").is_not_null() & log.has("rating")
    if log.has("event"):
        return rated | event.is_in([*purchases, "click", *_types(log)])
    return rated if log.has("rating") else event.is_in(purchases)


def _types(log: Log) -> list[str]:
    return log.coded["event"].unique().drop_nulls().to_list()
