"""What checks look at: the log, the backtest, and fitted models with their lists."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from recproof.arrays import Bools
from recproof.data.codes import positions
from recproof.data.lists import OUTSIDE, Lists
from recproof.data.log import Log
from recproof.data.relevance import purchase_types
from recproof.data.splits import Fold
from recproof.data.train import Request, Train
from recproof.errors import InputError, Undefined, unknown
from recproof.evaluation.backtest import Attempt, Watcher
from recproof.evaluation.plan import Plan
from recproof.models.base import Model, Recommender
from recproof.models.fitted import Fitted
from recproof.models.outside.files import StoredLists
from recproof.models.wrappers.base import innermost
from recproof.result.result import Result

if TYPE_CHECKING:
    from recproof.checks.base import ModelCheck

CANDIDATE = "candidate"
# Users stand in the order of their ids' hash, so the first ones are a fair sample.
_SAMPLED_USERS = 20_000


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted model, and its own unfilled lists for some users.

    Attributes:
        model: The settings that it was fitted from, if they are at hand.
        fill: Whether its empty slots are filled from the popularity list when it is served.
        fold: The fold that it was fitted for, in a backtest.
    """

    model: Model | None
    fitted: Recommender
    request: Request
    lists: Lists
    fill: bool = True
    fold: Fold | None = None

    @classmethod
    def of(cls, saved: Fitted, model: Model | None = None, k: int = 10) -> Self:
        """A model outside a backtest, asked for the lists of a sample of its users."""
        request = saved.request(saved.train.user_ids[:_SAMPLED_USERS], k)
        return cls(
            model, saved.recommender, request, saved.recommender.recommend(request), saved.fill
        )

    @property
    def train(self) -> Train:
        return self.request.train

    @property
    def inner(self) -> tuple[Any, Train]:
        """The model inside any wrappers, or the user's own object, and what it was fitted on."""
        return innermost(self.fitted, self.train)

    @property
    def is_built_in(self) -> bool:
        """Whether the inner model is one of recproof's own."""
        return type(self.inner[0]).__module__.startswith("recproof.models.builtin")

    def holding(self, ids: pl.Series) -> tuple[Bools, pl.Series]:
        """Marks the lists that hold any of these items, and gives the items that they hold."""
        items, known, outside = self.lists.items, self.train.item_ids, self.lists.outside_ids
        if isinstance(self.fitted, StoredLists):  # these can tell which slot holds which outsider
            stored, known, outside = self.fitted.rankings, self.fitted.rankings.item_ids, None
            rows, codes = positions(self.request.users, stored.user_ids), np.arange(len(known))
            items = stored.top(rows, codes.astype(np.int32), self.request.k)
        held = np.append(positions(known, ids) >= 0, [False, False])[items]
        found = known.gather(np.unique(items[held]))
        if outside is not None and len(outside := outside.filter(positions(outside, ids) >= 0)):
            held |= items == OUTSIDE
            found = pl.concat([found, outside])
        return np.asarray(held.any(axis=1)), found if held.any() else found.clear()

    def offers(self, name: str) -> Any:
        """An attribute of the inner model, such as `losses`, or `None`."""
        return getattr(self.inner[0], name, None)


@dataclass(eq=False)
class Evidence:
    """All that a check may look at. The backtest runs when a check first needs it.

    Attributes:
        events: The log, unless the evidence is a finished run.
        plan: The backtest's models and folds, if there is one.
        backtest: Runs the plan with a watcher.
        fits: By label, the last two fits of each model, oldest first. The backtest fills it; for
            a saved model, give it in place of a plan.
        k: How long a list must be, if not as long as the longest that any metric asks for.
        until: Where the log ends, if not at its last whole day.
        user_data: Whether findings may keep their examples, which name users.
        tables: Small tables that checks leave for the saved run and its report.
        ran: The backtest's result, once there is one.
    """

    events: Log | None
    plan: Plan | None = None
    backtest: Callable[[Watcher], Result] | None = None
    fits: dict[str, list[Fit]] = field(default_factory=dict)
    k: int | None = None
    until: datetime | None = None
    user_data: bool = True
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    observers: Sequence["ModelCheck"] = ()
    ran: Result | None = None
    _error: InputError | None = None
    _observed: dict[tuple[int, str], list[Any]] = field(default_factory=lambda: defaultdict(list))

    @property
    def log(self) -> Log:
        """The events."""
        if self.events is None:
            raise Undefined("it needs the log, which a finished run doesn't hold")
        return self.events

    @property
    def result(self) -> Result:
        """The backtest's figures."""
        if self.ran is not None:
            return self.ran
        if self.backtest is None:
            raise Undefined("it needs models to backtest")
        if self._error:
            raise self._error
        try:
            self.ran = self.backtest(self._watch)
        except InputError as error:
            self._error = error  # under pytest, the next check must not start it again
            raise
        return self.ran

    @property
    def end(self) -> datetime:
        """The midnight at which the log's last whole day ends."""
        if not self.log.has("time"):
            raise Undefined("the log has no times")
        return self.until or self.log.end

    def under_test(self, label: str | None = None) -> list[str]:
        """The model asked for, or else `candidate`, or else every model but the baseline."""
        run = self.plan or self.ran
        labels = list(run.models if run else self.fits)
        if not labels:
            raise Undefined("it needs a model")
        if label is not None and label not in labels:
            raise unknown("model label", label, labels)
        if label or CANDIDATE in labels:
            return [label or CANDIDATE]
        return [one for one in labels if not run or one != run.baseline] or labels

    def recent(self, label: str) -> list[Fit]:
        """A model's last fit, after the one before it if there is one."""
        self.under_test(label)
        if self.plan:
            self.result  # noqa: B018 - the backtest makes the fits
        if label not in self.fits:
            raise Undefined("it needs the model, which a finished run doesn't hold")
        return self.fits[label]

    def latest(self, label: str) -> Fit:
        """A model's last fit."""
        return self.recent(label)[-1]

    def lists(self, label: str = CANDIDATE) -> pl.DataFrame:
        """A model's last lists, unfilled: user, item, rank, and score where it has scores."""
        fit = self.latest(label)
        return fit.lists.table(fit.request.users, fit.train.item_ids)

    def observed(self, check: "ModelCheck", label: str) -> list[Any]:
        """What `check.observe` kept from each fit of a model."""
        latest = self.latest(label)
        return self._observed.get((id(check), label)) or [check.observe(latest, self)]

    def keep(self, name: str, table: pl.DataFrame) -> None:
        """Add rows to a table of the saved run."""
        earlier = [self.tables[name]] if name in self.tables else []
        self.tables[name] = pl.concat([*earlier, table]).unique(maintain_order=True)

    @cached_property
    def daily(self) -> pl.DataFrame:
        """The events, users and perhaps buyers of each whole day, empty days included."""
        end, log = self.end, self.log
        events = log.coded[log.between(log.first, end)]
        figures = {"events": pl.len(), "users": pl.col("user").n_unique()}
        if log.has("event") and (bought := purchase_types(events["event"].unique().drop_nulls())):
            figures["buyers"] = pl.col("user").filter(pl.col("event").is_in(bought)).n_unique()
        counts = events.group_by(day=pl.col("time").dt.date()).agg(**figures)
        days = pl.date_range(log.first.date(), end.date(), closed="left", eager=True)
        frame = days.to_frame("day").join(counts, on="day", how="left", maintain_order="left")
        return frame.fill_null(0)

    @cached_property
    def discoveries(self) -> pl.DataFrame:
        """A sample of users' first events on each item, with the time of the user's `arrival`."""
        events = self.log.coded.select("user", "item", "time")
        events = events.filter(pl.col("user") < _SAMPLED_USERS)
        firsts = events.filter(
            (pl.col("user").cast(pl.Int64) * 2**32 + pl.col("item")).is_first_distinct()
        )
        return firsts.with_columns(arrival=pl.col("time").first().over("user"))

    def _watch(self, attempt: Attempt) -> None:
        assert self.plan
        label, exam, lists = attempt.label, attempt.exam, attempt.lists
        model, fill = self.plan.models[label], self.plan.rules.fill
        fit = Fit(model, attempt.fitted, exam.request, lists, fill, exam.fold)
        self.fits[label] = [*self.fits.get(label, [])[-1:], fit]
        for check in self.observers:
            if label in self.under_test(check.model):
                self._observed[id(check), label].append(check.observe(fit, self))
