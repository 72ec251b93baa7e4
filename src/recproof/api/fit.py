"""`recproof.fit`."""

from datetime import datetime
from typing import Any, Literal

import polars as pl
from pydantic import Field

from recproof.data.calendar import DAY, Days, Moment, days, midnight_before, on_clock
from recproof.data.eligibility import blocked_items
from recproof.data.log import Log
from recproof.data.reading.events import read_log
from recproof.data.reading.options import Reading
from recproof.data.relevance import choose_relevance
from recproof.data.train import cut_window
from recproof.errors import InputError
from recproof.evaluation.plan import REPEAT_SHARE, repeat_share
from recproof.models.base import Model
from recproof.models.fitted import Fitted
from recproof.models.specs import as_model
from recproof.settings import Settings, route


class Fitting(Settings):
    """What to learn from, and the rules that the lists will follow."""

    train: Days | None = None
    """How much of the latest history to learn from. By default, all of it."""
    until: Moment | None = None
    """Learn only from the events before this day."""
    repeats: Literal["auto", "allow", "exclude"] = "auto"
    """Whether items that a user has seen may be recommended."""
    relevant: str | None = None
    """The event types that make an item seen, as for `evaluate`."""
    fill: bool = True
    """Fill empty slots from the popularity list."""
    seed: int = Field(0, ge=0, lt=2**63)
    """The seed for ties and random draws."""


def fit(log: Any, model: Any, **settings: Any) -> Fitted:
    """Fit one model, to ask it for lists or to save it.

    Args:
        log: A `Log`, or anything that `read` takes.
        model: A spec such as `"als:factors=32"`, or a model object.
        **settings: Those of `read`, and `train`, `until`, `repeats`, `relevant`, `fill` and
            `seed` as for `evaluate`. By default it learns from the whole log.
    """
    for_reading, for_fitting = route(settings, Reading, Fitting)
    model, fitting = as_model(model), Fitting(**for_fitting)
    return fit_model(read_log(log, Reading(**for_reading)), model, fitting)


def fit_model(log: Log, model: Model, fitting: Fitting) -> Fitted:
    """`fit`, with the log read and the settings checked."""
    rows, cutoff = _window(log, fitting)
    relevance = choose_relevance(log, fitting.relevant)
    train = cut_window(log, rows, relevance, cutoff, fitting.seed)[0]
    exclude = fitting.repeats == "exclude" or (
        fitting.repeats == "auto" and repeat_share(train.coded, relevance) < REPEAT_SHARE
    )
    people = None if log.users is None else pl.DataFrame([log.user_ids.alias("user"), *log.users])
    repeats = "exclude" if exclude else "allow"
    train.judging.update(relevant=fitting.relevant, repeats=repeats, fill=fitting.fill)
    unavailable = blocked_items(train.item_ids, train.items, (), cutoff)
    return Fitted(model.spec, model.fit(train), train, exclude, fitting.fill, people, unavailable)


def _window(log: Log, fitting: Fitting) -> tuple[slice, datetime | None]:
    if not log.has("time"):
        if fitting.train or fitting.until:
            raise InputError(f"train and until need times. Name their column in {log.source}.")
        return slice(None), None
    cutoff = midnight_before(
        on_clock(fitting.until, log.timezone) if fitting.until else log.last + DAY
    )
    rows = log.between(cutoff - days(fitting.train) if fitting.train else log.first, cutoff)
    if rows.start >= rows.stop:
        raise InputError(
            f"{log.source} has no events in the window that ends on {cutoff:%Y-%m-%d}: it runs "
            f"from {log.first:%Y-%m-%d} to {log.last:%Y-%m-%d}.\nChange train or until."
        )
    return rows, cutoff
