"""The rolling backtest: train, recommend, see what followed, and move on a day."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Annotated, ClassVar, Self, cast

from pydantic import Field

from recproof.data.calendar import DAY, Days, Moment, days, midnight_before, midnight_of
from recproof.data.log import Log
from recproof.data.splits.base import MAX_FOLDS, Fold, Split
from recproof.display import counted
from recproof.errors import InputError


class Rolling(Split):
    """Each fold trains on `[cutoff - train, cutoff)` and is judged on `[cutoff, cutoff + horizon)`.

    Cutoffs fall at midnight, the last of them one horizon before the log's end.
    """

    name: ClassVar[str] = "rolling"

    train: Days = "90d"
    """How much history each fold trains on."""
    horizon: Days = "30d"
    """How long after the cutoff an event still counts."""
    every: Days = "1d"
    """The step from one cutoff to the next."""
    folds: Annotated[int, Field(ge=1, le=MAX_FOLDS)] = 30
    """The number of folds."""
    until: Moment | None = None
    """Where the log ends. By default, its last day is left out as partial."""
    expanding: bool = False
    """Train on all that came before each cutoff. `--train` is then the least that will do."""
    refit: Days | None = None
    """Refit only this often. In between, the last models answer from users' newer history."""

    def plan(self, log: Log, seed: int = 0) -> list[Fold]:
        start, end = self._span(log)
        if self._needed > (whole := max((end - start).days, 0)):
            fit = self.fitting(log)
            flags = f"--train {fit.train} --horizon {fit.horizon} " * (
                fit.train != self.train or fit.horizon != self.horizon
            )
            raise InputError(
                f"{log.source} is too short: it has {counted(whole, 'whole day')}"
                f" from {start:%Y-%m-%d}, and --train {self.train} --horizon {self.horizon} "
                f"--folds {self.folds} --every {self.every} needs {self._needed:,}.\n"
                f"Try {flags}--folds {fit.folds}."
            )
        last = end - days(self.horizon)
        cutoffs = [last - back * days(self.every) for back in reversed(range(self.folds))]
        folds = [self._fold(log, cutoff) for cutoff in cutoffs]
        if self.refit is None:
            return folds
        cycle = -(-days(self.refit) // days(self.every))
        return [
            replace(fold, fitted_on=folds[place - place % cycle]) if place % cycle else fold
            for place, fold in enumerate(folds)
        ]

    def fitting(self, log: Log) -> Self:
        """The same split if the log has room for it, and otherwise a shorter one."""
        start, end = self._span(log)
        span, every = end - start, days(self.every)
        if (spare := span - days(self.train) - days(self.horizon)) >= timedelta(0):
            return self.replace(folds=min(self.folds, spare // every + 1))
        if span < 2 * DAY:
            raise InputError(
                f"{log.source} is too short: a backtest needs at least two whole days.\n"
                "Try --split time."
            )
        horizon = max(1, min(days(self.horizon).days, span.days // 5))
        folds = max(1, min(self.folds, span.days // 5 // every.days))
        train = span.days - horizon - (folds - 1) * every.days
        return self.replace(train=train, horizon=horizon, folds=folds)

    def plan_at(self, log: Log, cutoffs: Sequence[datetime]) -> list[Fold]:
        """Folds at those of the given cutoffs that the log has room for."""
        start, end = self._span(log)
        earliest, latest = start + days(self.train), end - days(self.horizon)
        if fitting := [cutoff for cutoff in cutoffs if earliest <= cutoff <= latest]:
            return [self._fold(log, cutoff) for cutoff in fitting]
        cutoff = next((cutoff for cutoff in cutoffs if start < cutoff < end), cutoffs[0])
        train = min(days(self.train), cutoff - start).days
        horizon = min(days(self.horizon), end - cutoff).days
        advice = f"Try --train {train}d --horizon {horizon}d."
        raise InputError(
            f"The lists date from {cutoff:%Y-%m-%d} and {log.source} runs from {start:%Y-%m-%d} to "
            f"{end:%Y-%m-%d}: no room for --train {self.train} and --horizon {self.horizon}.\n"
            + (advice if min(train, horizon) > 0 else "Use a log that spans that date.")
        )

    def describe(self, folds: list[Fold]) -> str:
        cutoffs = f"cutoffs {folds[0].name} to {folds[-1].name}"
        history = "all earlier days" if self.expanding else self.train
        refit = f", refit every {self.refit}" * any(fold.fitted_on for fold in folds)
        return (
            f"Rolling backtest, {counted(len(folds), 'fold')} "
            f"({cutoffs if len(folds) > 1 else f'cutoff {folds[0].name}'}): "
            f"train on {history}{refit}, judge on the next {self.horizon}."
        )

    def _span(self, log: Log) -> tuple[datetime, datetime]:
        self._require_time(log)
        end = midnight_of(self.until, log.timezone) if self.until else log.end
        if end > log.last + DAY and end - log.last > DAY + _longest_gap(log):
            raise InputError(
                f"--until {self.until} is past the end of {log.source}, whose last event is on "
                f"{log.last:%Y-%m-%d}.\nGive an earlier day, or leave --until out."
            )
        return midnight_before(log.first), end

    def _fold(self, log: Log, cutoff: datetime) -> Fold:
        end = cutoff + days(self.horizon)
        start = log.first if self.expanding else cutoff - days(self.train)
        train, test = log.between(start, cutoff), log.between(cutoff, end)
        return Fold(f"{cutoff:%Y-%m-%d}", train, test, cutoff, end)

    @property
    def _needed(self) -> int:
        return (days(self.train) + (self.folds - 1) * days(self.every) + days(self.horizon)).days


def _longest_gap(log: Log) -> timedelta:
    return cast(timedelta, log.coded["time"].diff().max() or timedelta(0))
