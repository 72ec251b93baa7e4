"""Fitting one model for use, under the rules that a backtest would apply."""

from datetime import datetime

from recproof.data.calendar import DAY, Days, Moment, days, midnight_before, midnight_of
from recproof.data.eligibility import blocked_items
from recproof.data.log import Log
from recproof.data.relevance import choose_relevance
from recproof.data.repeats import Repeats, excludes_seen, repeat_share
from recproof.data.train import cut_window
from recproof.errors import InputError
from recproof.models.base import Model
from recproof.models.fitted import Fitted
from recproof.settings import Seed, Settings


class Fitting(Settings):
    """What to learn from, and the rules that the lists will follow."""

    train: Days | None = None
    """How much of the latest history to learn from. By default, all of it."""
    until: Moment | None = None
    """Learn only from the events before this day."""
    repeats: Repeats = "auto"
    """Whether items that a user has seen may be recommended."""
    relevant: str | None = None
    """The event types that make an item seen, as for `evaluate`."""
    fill: bool = True
    """Fill empty slots from the popularity list."""
    seed: Seed = 0
    """The seed for ties and random draws."""


def fit_model(log: Log, model: Model, fitting: Fitting) -> Fitted:
    """Learn from the window that `fitting` describes."""
    rows, cutoff = _window(log, fitting)
    relevance = choose_relevance(log, fitting.relevant)
    train = cut_window(log, rows, relevance, cutoff, fitting.seed)[0]
    share = repeat_share(train.coded, relevance) if fitting.repeats == "auto" else 0
    exclude = excludes_seen(fitting.repeats, share)
    repeats = "exclude" if exclude else "allow"
    train.judging.update(relevant=fitting.relevant, repeats=repeats, fill=fitting.fill)
    unavailable = blocked_items(train.item_ids, train.items, (), cutoff)
    return Fitted(
        model.spec, model.fit(train), train, exclude, fitting.fill, log.people, unavailable
    )


def _window(log: Log, fitting: Fitting) -> tuple[slice, datetime | None]:
    if not log.has("time"):
        if fitting.train or fitting.until:
            raise InputError(f"train and until need times. Name their column in {log.source}.")
        return slice(None), None
    until = fitting.until
    cutoff = midnight_of(until, log.timezone) if until else midnight_before(log.last + DAY)
    rows = log.between(cutoff - days(fitting.train) if fitting.train else log.first, cutoff)
    if rows.start >= rows.stop:
        raise InputError(
            f"{log.source} has no events in the window that ends on {cutoff:%Y-%m-%d}: it runs "
            f"from {log.first:%Y-%m-%d} to {log.last:%Y-%m-%d}.\nChange train or until."
        )
    return rows, cutoff
