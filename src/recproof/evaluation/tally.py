"""All that judging has added up so far. The tallies of folds, models and buckets of users add."""

import operator
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl

from recproof.arrays import Array, Ints
from recproof.data.grouping import UNKNOWN
from recproof.data.overlap import Overlap
from recproof.result.sums import Ledger, SliceSums

Key = tuple[tuple[str, str], ...]


@dataclass(frozen=True, eq=False)
class Shown:
    """How often each item is in the lists of some users. Items that never are take no room."""

    items: Ints
    counts: Ints
    users: int

    @classmethod
    def of(cls, counts: Ints, users: int) -> Self:
        items = np.flatnonzero(counts)
        return cls(items, counts[items], users)

    def by_item(self, size: int) -> Ints:
        return np.bincount(self.items, self.counts, size).astype(np.int64)

    def __add__(self, other: "Shown") -> "Shown":
        size = 1 + max(self.items.max(initial=0), other.items.max(initial=0))
        return Shown.of(self.by_item(size) + other.by_item(size), self.users + other.users)


@dataclass(eq=False)
class Tally:
    """While more may be added for a user, their sums are in `ledgers` or `days`. After that they
    become moments in `slices`, whose size doesn't depend on the number of users.

    Attributes:
        ledgers: Per-user sums: overall, and for each slice that those can't be cut down to.
        days: Per-user sums, by fold.
        slices: Moments, by slice.
        sizes: The pairs of user and item judged, overall and in each slice of items.
        counts: Whatever is counted beside the figures, by kind and then reason or model.
        shown: Exposure that awaits more users, by fold, model, k, filling and slice of users.
        wholes: The figures made from exposure, one for each fold, by slice, metric and model.
        reasons: Why a figure is undefined, by metric and model.
        terms: How many sums each metric keeps, its weight included.
        drawings: By chart, metric and model: the sum of the points, and how many were added.
        orders: The labels of each name of a slice that has an order of its own; `None` for numbers.
        overlaps: Whether two tables have ids in common, by role and the tables' names.
        samples: What the report's sampler kept, by model.
    """

    ledgers: dict[Key, Ledger] = field(default_factory=lambda: defaultdict(Ledger))
    days: dict[str, Ledger] = field(default_factory=lambda: defaultdict(Ledger))
    slices: dict[Key, SliceSums] = field(default_factory=dict)
    sizes: Counter[Key] = field(default_factory=Counter)
    counts: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    shown: dict[tuple[str, str, int, bool, Key], Shown] = field(default_factory=dict)
    wholes: dict[tuple[Key, str, str], list[float]] = field(default_factory=dict)
    reasons: dict[tuple[str, str], str] = field(default_factory=dict)
    terms: dict[str, int] = field(default_factory=dict)
    drawings: dict[tuple[str, str, str], tuple[Array, int]] = field(default_factory=dict)
    orders: dict[str, list[str] | None] = field(default_factory=dict)
    overlaps: dict[tuple[str, str, str], Overlap] = field(default_factory=dict)
    samples: dict[str, Any] = field(default_factory=dict)

    def __iadd__(self, other: "Tally") -> Self:
        for key, ledger in other.ledgers.items():
            self.ledgers[key].add(ledger.table())
        for day, ledger in other.days.items():
            self.days[day].add(ledger.table())
        for kind, counts in other.counts.items():
            self.counts[kind].update(counts)
        for name, (points, count) in other.drawings.items():
            self.draw(*name, points, count)
        self.sizes.update(other.sizes)
        self.reasons |= other.reasons
        self.terms |= other.terms
        self.orders |= other.orders
        self.samples |= other.samples
        merge(self.slices, other.slices, _of_both)
        merge(self.shown, other.shown)
        merge(self.wholes, other.wholes)
        merge(self.overlaps, other.overlaps)
        return self

    def draw(self, chart: str, metric: str, model: str, points: Array, count: int = 1) -> None:
        total, before = self.drawings.get((chart, metric, model), (0, 0))
        self.drawings[chart, metric, model] = total + points, before + count

    def note_orders(self, labels: pl.DataFrame) -> None:
        """Labels become text, so the order that their type gives them is kept here."""
        for name, kind in labels.schema.items():
            kind = getattr(kind, "inner", kind)
            if isinstance(kind, pl.Enum):
                self.orders[name] = kind.categories.to_list()
            elif kind.is_numeric():
                self.orders[name] = None

    def place(self, key: Key) -> list[tuple[bool, float, str]]:
        """Where a slice stands in its family, whichever fold or bucket met it first."""

        def rank(name: str, label: str) -> float:
            if label == UNKNOWN or name not in self.orders:
                return 0
            return float(label) if (order := self.orders[name]) is None else order.index(label)

        return [(label == UNKNOWN, rank(name, label), label) for name, label in key]


def merge(
    ours: dict[Any, Any], theirs: dict[Any, Any], add: Callable[[Any, Any], Any] = operator.add
) -> None:
    """Add each of their values to ours of the same key, if we have one."""
    for key, value in theirs.items():
        ours[key] = add(ours[key], value) if key in ours else value


def _of_both(ours: SliceSums, theirs: SliceSums) -> SliceSums:
    """One slice of two disjoint sets of users."""
    moments = dict(ours.moments)
    merge(moments, theirs.moments)
    return replace(ours, n=ours.n + theirs.n, users=ours.users + theirs.users, moments=moments)
