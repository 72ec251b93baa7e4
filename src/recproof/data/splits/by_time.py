"""Splits at one moment."""

from dataclasses import replace
from datetime import datetime
from typing import ClassVar

from pydantic import Field

from recproof.data.calendar import DAY, Moment, midnight_before, on_clock
from recproof.data.log import Log
from recproof.data.repeats import Repeats
from recproof.data.splits.base import Fold, Share, Split
from recproof.errors import InputError


class Time(Split):
    """Train on all that came before one cutoff, and judge on all from it on."""

    name: ClassVar[str] = "time"

    test_share: Share = 0.2
    """The share of events to hold out."""
    cutoff: Moment | None = None
    """Where the time and next-item splits cut. By default, a midnight set by `--test-share`."""

    def plan(self, log: Log, seed: int = 0) -> list[Fold]:
        self._require_time(log)
        cutoff, end = self._cutoff(log), midnight_before(log.last) + DAY
        if not log.first < cutoff <= log.last:
            raise InputError(
                f"A cutoff at {cutoff} leaves one side empty: {log.source} runs from {log.first} "
                f"to {log.last}.\nGive a --cutoff between the two."
            )
        name = str(cutoff).removesuffix(" 00:00:00")
        return [Fold(name, log.between(log.first, cutoff), log.between(cutoff, end), cutoff, end)]

    def describe(self, folds: list[Fold]) -> str:
        return f"Split by time: train on all before {folds[0].name}, judge on the rest."

    def _cutoff(self, log: Log) -> datetime:
        if self.cutoff:
            return on_clock(self.cutoff, log.timezone)
        held_out = max(1, round(self.test_share * len(log)))
        moment: datetime = log.coded["time"][len(log) - held_out]
        # In a log of a few days, going back to midnight would hold out far more than was asked.
        midnight = midnight_before(moment)
        return (
            midnight
            if log.between(midnight, moment).start >= 0.9 * (len(log) - held_out)
            else moment
        )


class NextItem(Time):
    """Train before a cutoff, then step through later sessions, predicting each next event.

    A model is told the session so far, and nothing else from after the cutoff. Where the log has
    no sessions, a user's events count as one.
    """

    name: ClassVar[str] = "next-item"

    repeats: Repeats = "allow"
    """Whether items from earlier in the session may be recommended and count as hits."""
    steps: int = Field(200, ge=1, le=10_000)
    """The most steps that next-item judges for one user."""

    def plan(self, log: Log, seed: int = 0) -> list[Fold]:
        return [replace(fold, steps=self.steps) for fold in super().plan(log)]

    def describe(self, folds: list[Fold]) -> str:
        return (
            f"Next item: train on all before {folds[0].name}, then predict each later event from "
            "its session so far."
        )
