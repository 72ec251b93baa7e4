"""Faults in a model's own lists, before any filling, on every fold."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
import polars as pl

from recproof.arrays import Bools, Ints
from recproof.checks.base import Data, ModelCheck, Share
from recproof.checks.evidence import Evidence, Fit
from recproof.data.codes import positions
from recproof.data.reading.lists import read_item_ids
from recproof.data.rows import Rows
from recproof.display import percent
from recproof.errors import Undefined
from recproof.finding import Finding
from recproof.models.outside.frozen import Frozen

# A model can't be expected to relate an item to others until this many users have chosen it.
_WELL_KNOWN = 5
_FEWEST_LISTS = 10
_IMPERSONAL = ("popular", "recent-popular")


@dataclass(frozen=True)
class Faults:
    """How many of some lists are at fault, with examples."""

    faulty: int
    total: int
    examples: list[str]

    @classmethod
    def of(cls, faulty: Bools, among: Bools, fit: Fit) -> "Faults":
        rows = np.flatnonzero(faulty & among)
        when = f" on {fit.fold.name}" if fit.fold and fit.fold.cutoff else ""
        users = [f"user {user}{when}" for user in fit.request.users.gather(rows[:3])]
        return cls(len(rows), int(among.sum()), users)

    @classmethod
    def of_items(cls, ids: pl.Series, fit: Fit) -> "Faults":
        """The lists that hold any of these items."""
        listed = int(np.count_nonzero(fit.lists.lengths))
        if ids.is_empty():
            return cls(0, listed, [])
        faulty, found = fit.holding(ids)
        return cls(int(faulty.sum()), listed, [f"item {item}" for item in found[:5]])


class ListCheck(ModelCheck):
    """A limit on the share of lists that have some fault."""

    group: ClassVar[str] = "lists"
    by_default = "blocks"
    fault: ClassVar[str]

    limit: Share = 0.0
    """The share of lists that may be at fault."""

    @abstractmethod
    def observe(self, fit: Fit, evidence: Evidence) -> Faults: ...

    def judge(self, label: str, evidence: Evidence) -> Finding:
        folds: list[Faults] = evidence.observed(self, label)
        faulty, total = sum(one.faulty for one in folds), sum(one.total for one in folds)
        if not total:
            raise Undefined("it has no lists that this applies to")
        share = faulty / total
        message = (
            f"{faulty:,} of {total:,} {self.fault} ({percent(share)}; limit {percent(self.limit)})."
        )
        worst_first = sorted(folds, key=lambda one: -one.faulty)
        examples = dict.fromkeys(example for one in worst_first for example in one.examples)
        return self.at_most(share, self.limit, message, examples)


class FullnessCheck(ListCheck):
    """A built-in model leaves slots empty by design, so it only warns if they are filled."""

    def judge(self, label: str, evidence: Evidence) -> Finding:
        finding, fit = super().judge(label, evidence), evidence.latest(label)
        lenient = fit.is_built_in and fit.fill and "limit" not in self.model_fields_set
        return replace(finding, status="warn") if lenient and finding.status == "fail" else finding


class MissingLists(FullnessCheck):
    """Users with a history get a list.

    A model that is fitted here is excused for users whose items have fewer than five users each.
    A built-in one whose lists are filled only warns, unless `limit` is set.
    """

    name: ClassVar[str] = "missing-lists"
    fault = "users with a history have no list"
    remedy = "Look for users lost in a join, a filter or a failed batch."

    limit: Share = 0.02
    """The share of lists that may be at fault."""
    cold: bool = False
    """Count users with no history too."""

    def observe(self, fit: Fit, evidence: Evidence) -> Faults:
        return Faults.of(fit.lists.lengths == 0, _owed_a_list(fit) | self.cold, fit)


class ShortLists(FullnessCheck):
    """Lists are full, where the catalogue has enough to offer.

    It excuses what `missing-lists` does, and a list of all the user's past purchases.
    """

    name: ClassVar[str] = "short-lists"
    fault = "lists are short"
    remedy = "Filter before cutting to k, and retrieve more candidates."

    limit: Share = 0.05
    """The share of lists that may be at fault."""

    def observe(self, fit: Fit, evidence: Evidence) -> Faults:
        request, lengths = fit.request, fit.lists.lengths
        blocked = 0 if request.blocked is None else request.blocked.sum()
        available = len(fit.train.item_ids) - blocked - request.excluded.lengths
        short = (lengths > 0) & (lengths < np.minimum(evidence.k or request.k, available))
        if short.any():
            seen = request.history.seen
            short &= (lengths != seen.lengths) | (lengths != _held(fit, seen))
        return Faults.of(short, _owed_a_list(fit) & (lengths > 0), fit)


class RepeatedItems(ListCheck):
    """No list holds an item twice."""

    name: ClassVar[str] = "repeated-items"
    fault = "lists hold an item twice"
    remedy = "Remove duplicates after merging candidate sources, and before cutting to k."

    def observe(self, fit: Fit, evidence: Evidence) -> Faults:
        items = np.sort(fit.lists.items, axis=1)
        twice = ((items[:, 1:] == items[:, :-1]) & (items[:, 1:] >= 0)).any(axis=1)
        return Faults.of(twice, fit.lists.lengths > 0, fit)


class UnknownItems(ListCheck):
    """Lists hold only items that the log or the item table knows."""

    name: ClassVar[str] = "unknown-items"
    fault = "lists hold an item that appears nowhere in the data"
    remedy = "Check the mapping back to item ids, or give the whole catalogue as `items`."

    limit: Share = 0.01
    """The share of lists that may be at fault."""

    def observe(self, fit: Fit, evidence: Evidence) -> Faults:
        ids = fit.lists.outside_ids if fit.lists.outside_ids is not None else pl.Series()
        return Faults.of_items(ids.filter(positions(ids, evidence.log.item_ids) < 0), fit)


class BlockedItems(ListCheck):
    """No list holds an item that must not be shown."""

    name: ClassVar[str] = "blocked-items"
    fault = "lists hold a blocked item"
    remedy = "Apply the block list in the model, and in its fallback."

    items: Data = None
    """Their ids, or a table with an item column. By default, those that the run ignores or that
    the item table says are unavailable."""

    def observe(self, fit: Fit, evidence: Evidence) -> Faults:
        if self.items is not None:
            return Faults.of_items(self._ids, fit)
        blocked = False if fit.request.blocked is None else fit.request.blocked
        return Faults.of_items(fit.train.item_ids.gather(np.flatnonzero(blocked)), fit)

    def judge(self, label: str, evidence: Evidence) -> Finding:
        if self.items is None:
            if evidence.latest(label).request.blocked is None:
                raise Undefined("no items are blocked")
            return super().judge(label, evidence)
        blocked, finding = self._ids, super().judge(label, evidence)
        if finding.status == "pass" and (positions(blocked, evidence.log.item_ids) < 0).all():
            raise Undefined("none of the blocked ids appears in the log or the item table")
        return finding

    @cached_property
    def _ids(self) -> pl.Series:
        return read_item_ids(self.items, "the blocked items")


class SameList(ListCheck):
    """Users with a history don't all get the same items, apart from those that they have seen."""

    name: ClassVar[str] = "same-list"
    fault = "users with a history get the most common list"
    remedy = "See that user ids reach the model, and that it isn't falling back to bestsellers."

    limit: Share = 0.25
    """The share of lists that may be at fault."""

    def observe(self, fit: Fit, evidence: Evidence) -> Faults:
        items, lengths, width = fit.lists.items, fit.lists.lengths, len(fit.train.item_ids)
        among, length = (fit.request.rows >= 0) & (lengths > 0), lengths.max()
        impersonal = fit.model is not None and fit.model.name in _IMPERSONAL
        if impersonal or width < 2 * length or among.sum() < _FEWEST_LISTS:
            return Faults(0, 0, [])
        # Ranks count, so that the top of a list outweighs what exclusions pull into its end.
        rows, slots = np.nonzero((items >= 0) & among[:, None])
        pull = np.bincount(items[rows, slots], length - slots, width)
        common, excluded = np.zeros(width + 2, np.bool_), fit.request.excluded
        common[np.argsort(-pull, kind="stable")[:length]] = True
        held = common[items].sum(axis=1) + excluded.totals(common[excluded.values])
        return Faults.of(held >= length, among, fit)


def _owed_a_list(fit: Fit) -> Bools:
    seen = fit.request.history.seen
    if isinstance(fit.model, Frozen):
        return seen.lengths > 0
    return seen.totals(fit.train.popularity[seen.values] >= _WELL_KNOWN) > 0


def _held(fit: Fit, items: Rows) -> Ints:
    """How many of each user's `items` their list holds."""
    found = (fit.lists.items[items.owners] == items.values[:, None]).any(axis=1)
    return items.totals(found).astype(np.int64)
