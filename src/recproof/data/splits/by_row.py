"""Splits that hold out chosen rows, wherever in time they fall."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from recproof.arrays import Bools, Ints
from recproof.data.ids import id_keys, pair_keys
from recproof.data.log import Log
from recproof.data.rows import Rows
from recproof.data.splits.base import MAX_FOLDS, Fold, Share, Split
from recproof.display import counted
from recproof.errors import InputError
from recproof.finding import Finding


class Random(Split):
    """Hold out a random share of all events."""

    name: ClassVar[str] = "random"

    test_share: Share = 0.2
    """The share of events to hold out."""

    def plan(self, log: Log, seed: int = 0) -> list[Fold]:
        held_out = _shuffled(log, seed)[: round(self.test_share * len(log))]
        return [holding_out(log, held_out, self.name)]

    def describe(self, folds: list[Fold]) -> str:
        return f"Random split: {100 * self.test_share:g}% of events are held out."


class KFold(Split):
    """Deal the events at random into `folds` parts, and hold out each part in turn."""

    name: ClassVar[str] = "kfold"

    folds: int = Field(5, ge=2, le=MAX_FOLDS)
    """The number of folds."""

    def plan(self, log: Log, seed: int = 0) -> list[Fold]:
        parts = np.array_split(_shuffled(log, seed), self.folds)
        return [holding_out(log, rows, f"fold {n}") for n, rows in enumerate(parts, start=1)]

    def describe(self, folds: list[Fold]) -> str:
        return f"Cross-validation: {len(folds)} random folds of events."


class PerUser(Split):
    """Hold out a random share of each user's events, rounded, and always leave one to train on."""

    name: ClassVar[str] = "per-user"

    test_share: Share = 0.2
    """The share of events to hold out."""

    def plan(self, log: Log, seed: int = 0) -> list[Fold]:
        events = _by_user(log, _shuffled(log, seed))
        counts = np.floor(self.test_share * events.lengths + 0.5)
        return [holding_out(log, events.values[_last(events, counts)], self.name)]

    def describe(self, folds: list[Fold]) -> str:
        return f"A random {100 * self.test_share:g}% of each user's events is held out."


class Last(Split):
    """Hold out each user's last events, and always leave one to train on."""

    name: ClassVar[str] = "last"

    last: int = Field(1, ge=1, le=10**9)
    """How many of each user's events the last split holds out."""

    def plan(self, log: Log, seed: int = 0) -> list[Fold]:
        if not log.has("position"):
            self._require_time(log)
        events = _by_user(log, np.arange(len(log)))
        return [holding_out(log, events.values[_last(events, self.last)], self.name)]

    def describe(self, folds: list[Fold]) -> str:
        return f"Each user's last {counted(self.last, 'event')} held out."

    def findings(self, log: Log, folds: list[Fold]) -> list[Finding]:
        """Also how often the log can't tell which events were the last."""
        events = _by_user(log, np.arange(len(log)))
        firsts = np.flatnonzero(np.diff(_last(events, self.last).astype(np.int8)) == 1)
        order = log.coded.select(role for role in ("time", "position") if log.has(role))
        before, after = (order[events.values[firsts + step]].hash_rows() for step in (0, 1))
        found, share = super().findings(log, folds), float((before == after).to_numpy().mean())
        if not share:
            return found
        message = (
            f"For {share:.1%} of users, a held-out event has the same time as one that trains, "
            "and a hash of the ids chose between them."
        )
        remedy = "Name a column that orders them with --position, or use --split time."
        return [*found, Finding("tied-times", "warn", message, observed=share, remedy=remedy)]


def holding_out(log: Log, rows: Ints, name: str) -> Fold:
    """The fold that is judged on `rows` and trains on the rest."""
    if not 0 < len(rows) < len(log):
        raise InputError(
            f"This split holds out {len(rows):,} of the {len(log):,} events in {log.source}, which "
            "leaves one side empty.\nUse a larger log or another split."
        )
    held = np.zeros(len(log), np.bool_)
    held[rows] = True
    return Fold(name, np.flatnonzero(~held), np.flatnonzero(held))


def _shuffled(log: Log, seed: int) -> Ints:
    users, items = (log.coded[role].to_numpy() for role in ("user", "item"))
    pairs = pair_keys(id_keys(log.user_ids, seed)[users], id_keys(log.item_ids, seed)[items])
    return np.argsort(pair_keys(pairs, np.arange(len(log), dtype=np.uint64)))


def _by_user(log: Log, rows: Ints) -> Rows:
    return Rows.group(log.coded["user"].to_numpy()[rows], len(log.user_ids), rows)


def _last(events: Rows, counts: Ints | int) -> Bools:
    """Marks the last `counts` values of each row, but never its first."""
    firsts = events.starts[1:] - np.minimum(counts, events.lengths - 1)
    return np.arange(len(events.values)) >= firsts[events.owners]
