"""Adding the server's feedback to a log."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

import polars as pl

from recproof.checks.days import HUMAN_ACTIONS
from recproof.data.codes import positions
from recproof.data.log import Log
from recproof.data.reading.options import NO_ID
from recproof.data.relevance import purchase_types, usual_minimum

# An export may have only dates, and a clock up to 14 hours from the server's.
_SAME_EVENT = timedelta(hours=24 + 14)


def with_feedback(log: Log, feedback: pl.DataFrame, types: Sequence[str] | None) -> Log:
    """The log with the events of some types, on items that it knows.

    An event that the log already has at about that time came by both roads, and counts once.
    """
    feedback = _credible(log, feedback)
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
    same = ["user", "item", *["event"] * log.has("event")]
    events = events.join_asof(
        coded.select(*same, "time", exported=True),
        on="time", by=same, strategy="nearest", tolerance=_SAME_EVENT, check_sortedness=False,
    )  # fmt: skip
    events = events.filter(pl.col("exported").is_null()).drop("exported")
    joined = pl.concat([coded, events], how="diagonal").sort("time", maintain_order=True)
    return replace(log, coded=joined.rechunk())


def _credible(log: Log, feedback: pl.DataFrame) -> pl.DataFrame:
    """Stored feedback can't be exported again, so one bad caller must not spoil every release."""
    user, rating, scale = (
        pl.col("user"),
        pl.col("rating"),
        log.coded.get_column("rating", default=None),
    )
    if scale is not None:
        feedback = feedback.with_columns(
            pl.when(rating.is_between(scale.min(), scale.max())).then(rating)
        )
    busy = feedback.filter(pl.len().over(user, pl.col("time").dt.date()) > HUMAN_ACTIONS)
    return feedback.filter(
        ~user.is_in([*log.settings.get("missing", NO_ID), *busy["user"].unique()])
    )


def _wanted(log: Log, feedback: pl.DataFrame, types: Sequence[str] | None) -> pl.Expr:
    """In a log with no event types every row is a hit, so a click would pass for a purchase."""
    event = pl.col("event")
    if types is not None:
        return event.is_in([name.lower() for name in types])
    purchases = purchase_types(feedback["event"].unique())
    rated = pl.col("rating").is_not_null() & log.has("rating")
    if log.has("event"):
        # Most models take any event for a liking, so a dislike of a type of its own is left out.
        minimum = usual_minimum(log.coded["rating"]) if log.has("rating") else 0
        return (rated & (pl.col("rating") >= minimum)) | event.is_in(
            [*purchases, "click", *_types(log)]
        )
    return rated if log.has("rating") else event.is_in(purchases)


def _types(log: Log) -> list[str]:
    return log.coded["event"].unique().drop_nulls().to_list()
