"""Setting exams from folds: who is asked, what they went on to choose, and their slices."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from recproof.arrays import Array, Bools, Floats, Ints
from recproof.data.calendar import DAY
from recproof.data.codes import compact, rows_at
from recproof.data.grouping import Grouping
from recproof.data.lists import Truth
from recproof.data.log import RELEASED, Log
from recproof.data.relevance import Relevance
from recproof.data.rows import Rows
from recproof.data.splits import Fold
from recproof.data.splits.given import HELD_OUT
from recproof.data.train import Request
from recproof.errors import InputError
from recproof.evaluation.papers import Exam, PairExam
from recproof.evaluation.rules import Rules
from recproof.evaluation.segments import segments_of
from recproof.evaluation.slicing import Slicing, by_item, either, protected_groups
from recproof.evaluation.steps import Step, steps_of
from recproof.evaluation.window import FoldItems, Window
from recproof.metrics.context import Context, Protected

DRAWN_NEGATIVES = 100
_OWN_SLICES = ("segment", "cold", "day", "user", "item", "popularity", "new_item", "repeat")
_NEW_FOR = 30 * DAY


@dataclass(frozen=True, eq=False)
class Examiner:
    """Sets the exams for each fold of one log. `reads` names the exams of pairs that are wanted."""

    log: Log
    rules: Rules
    relevance: Relevance
    exclude_seen: bool
    k: int
    by: Sequence[str]
    reads: Collection[str] = ()

    def on(self, part: Log) -> Self:
        """For a window of the log, or a bucket of its users. What the whole log settles stays."""
        settled = ["slicing", "item_table", "_protected"]
        if part.has("time"):
            settled += ["item_arrivals", *["user_arrivals"] * (part.user_ids is self.log.user_ids)]
        examiner = replace(self, log=part)
        vars(examiner).update({name: getattr(self, name) for name in settled})
        return examiner

    def exam(self, fold: Fold) -> Exam:
        """The fold's first exam, which is its only one unless it steps through sessions."""
        return next(self.exams([fold]))

    def exams(self, folds: Iterable[Fold]) -> Iterator[Exam]:
        """The exams of some folds that all share one fitting."""
        window = None
        for fold in folds:
            window = window or self._window(fold.fitted_on or fold)
            named = FoldItems.of(self.log, fold, window, self.rules)
            blocked = None if named.blocked is None else named.blocked[: named.size]
            context = Context(window.train, self.rules, blocked, self._protected)
            current = self._window(fold) if fold.fitted_on else window
            sitting = _Sitting(self, fold, window, current, named, context)
            yield from map(sitting.exam, steps_of(self.log, fold, self.relevance))

    @cached_property
    def slicing(self) -> Slicing:
        others = self._further_columns.drop(pl.DataFrame(self.item_table).columns, strict=False)
        return Slicing.of(self.by, _OWN_SLICES, self.log.users, self.item_table, others)

    @cached_property
    def item_table(self) -> pl.DataFrame | None:
        """The item table, with any column of the log that is sliced by and describes items."""
        log, asked = self.log, " ".join(self.by).lower()
        own = pl.DataFrame(log.items)
        named = (one for one in self._further_columns if one.name.lower() in asked)
        found = (by_item(log, one) for one in named if one.name not in own.columns)
        columns = [*own, *(one for one in found if one is not None)]
        return pl.DataFrame(columns) if columns else log.items

    @property
    def _further_columns(self) -> pl.DataFrame:
        return self.log.coded.drop("user", "item", *self.log.columns, HELD_OUT, strict=False)

    @cached_property
    def user_arrivals(self) -> Array:
        """The time of each user's first event."""
        return self._arrivals("user", len(self.log.user_ids))

    @cached_property
    def item_arrivals(self) -> Array:
        """The time of each item's first event."""
        return self._arrivals("item", len(self.log.item_ids))

    def _arrivals(self, role: str, count: int) -> Array:
        times, first = self.log.coded["time"].to_numpy(), np.full(count, np.iinfo(np.int64).max)
        np.minimum.at(first, self.log.coded[role].to_numpy(), times.view(np.int64))
        return first.astype(times.dtype)

    @cached_property
    def _protected(self) -> Protected | None:
        return protected_groups(self.rules.protected, self.log.users, self.log.items)

    def _window(self, fold: Fold) -> Window:
        if not fold.cutoff and (
            dated := [name for name in ("day", "cold") if name in self.slicing]
        ):
            raise InputError(f"Slicing by {dated[0]} needs cutoffs. Use --split rolling or time.")
        return Window.of(self.log, fold, self.relevance, self.rules, self.exclude_seen)


@dataclass(frozen=True, eq=False)
class _Sitting:
    """One fold. Models were fitted on `window`, and `current` is the one ending at its cutoff."""

    examiner: Examiner
    fold: Fold
    window: Window
    current: Window
    named: FoldItems
    context: Context

    def exam(self, step: Step) -> Exam:
        examiner, named = self.examiner, self.named
        log, relevance = examiner.log, examiner.relevance
        test = log.coded[step.judged]
        users, user_rows = compact(test["user"].to_numpy(), len(log.user_ids))
        request = Request(
            self.window.train,
            log.user_ids.gather(users),
            self.window.user_map[users],
            examiner.k,
            examiner.exclude_seen,
            self.context.blocked,
            None if log.users is None else log.users[users],
        )
        if step.known is None:
            seen = request.excluded
        else:
            known = named.history(log.coded[step.known], user_rows, relevance)
            request = replace(request, live_history=named.in_catalogue(known))
            seen = known.seen if examiner.exclude_seen else request.excluded
        labels, left_out = self._labels(request, users), step.left_out.copy()
        test = test.with_columns(
            user=user_rows[test["user"].to_numpy()], item=named.places[test["item"].to_numpy()]
        )
        if named.blocked is not None:
            blocked = named.blocked[test["item"].to_numpy()]
            test, left_out["events on ineligible items"] = test.filter(~blocked), int(blocked.sum())

        hits = test if relevance.hit is None else test.filter(relevance.hit)
        if graded_by := examiner.rules.graded_by:
            hits = hits.filter(pl.col(graded_by).fill_null(1) > 0)
        events = Rows.group(hits["user"].to_numpy(), len(users))
        chosen = events.holding(hits["item"].to_numpy()[events.values])
        gains, spend = (None if one is None else one[events.values] for one in self._worth(hits))
        truth = Truth.of(chosen, named.ids, gains, seen, spend)
        scored = truth.counts > 0
        left_out["user-days with nothing relevant"] = int((~scored).sum())
        if examiner.exclude_seen:
            distinct = len(chosen.merged(len(named.ids))[0].values)
            left_out["repeats of seen items"] = distinct - len(truth.items.values)
        misses = Counter(
            {"items outside the catalogue": int((truth.items.values >= named.size).sum())}
        )
        pairs = {
            reads: self._ratings(request, labels, test)
            if reads == "ratings"
            else self._labelled(request, labels, test, seen)
            for reads in examiner.reads
        }
        request, labels = request.take(np.flatnonzero(scored)), labels.filter(scored)
        return Exam(
            request, truth.of_users(scored), labels, self._item_labels, self.context,
            left_out, misses, self.fold, pairs,
        )  # fmt: skip

    def _worth(self, hits: pl.DataFrame) -> tuple[Floats | None, Floats | None]:
        """The gain of each event, and what was spent in it."""
        items, gain = self.examiner.log.items, self.examiner.rules.graded_by
        grades = hits[gain].fill_null(1).to_numpy() if gain else None
        if "price" in hits.columns:
            prices = hits["price"]
        elif items is not None and "price" in items.columns and items["price"].dtype.is_numeric():
            prices = items["price"].gather(self.named.items[hits["item"].to_numpy()])
        else:
            return grades, None
        quantity = hits["quantity"].fill_null(1) if "quantity" in hits.columns else 1
        return grades, (prices.fill_null(0) * quantity).to_numpy()

    def _ratings(self, request: Request, labels: pl.DataFrame, test: pl.DataFrame) -> PairExam:
        rated, known = test.drop_nulls("rating"), request.train.coded["rating"].drop_nulls()
        events = Rows.group(rated["user"].to_numpy(), len(request))
        items, ratings = (rated[role].to_numpy()[events.values] for role in ("item", "rating"))
        scale = float(np.ptp(known.to_numpy())) if len(known) else 0.0
        return replace(PairExam.of(request, labels, events.holding(items), ratings), scale=scale)

    def _labelled(
        self, request: Request, labels: pl.DataFrame, test: pl.DataFrame, seen: Rows
    ) -> PairExam:
        """Each pair that was met, with whether it was a hit.

        If all are hits, the misses are a sample, weighted to stand for the whole catalogue.
        """
        owners, items = test["user"].to_numpy(), test["item"].to_numpy()
        if (hit := self.examiner.relevance.hit) is not None:
            hits, chance = test.select(hit).to_series().to_numpy(), 1.0
        else:
            others, eligible = np.unique(owners).repeat(DRAWN_NEGATIVES), self.context.eligible
            chance = 1 - (1 - 1 / len(eligible)) ** DRAWN_NEGATIVES
            random = np.random.default_rng(self.examiner.rules.seed)
            hits = np.arange(len(owners) + len(others)) < len(owners)
            owners = np.append(owners, others)
            items = np.append(items, random.choice(eligible, len(others)))
        events = Rows.group(owners, len(seen))
        met = Truth.of(
            events.holding(items[events.values]), self.named.ids, hits[events.values], seen
        )
        paper = PairExam.of(request, labels, met.items, np.asarray(met.gains))
        return replace(paper, miss_weight=1 / chance)

    def _labels(self, request: Request, users: Ints) -> pl.DataFrame:
        examiner, cutoff = self.examiner, self.fold.cutoff
        slicing, rows = examiner.slicing, self.current.user_map[users]
        labels = [
            segments_of(replace(request, train=self.current.train, rows=rows), examiner.rules)
        ]
        if cutoff:
            first = examiner.user_arrivals[users] >= np.datetime64(cutoff)
            labels.append(
                either("cold", first, "first-time", "lapsed").set(pl.Series(rows >= 0), None)
            )
        if any("day" in names for names in slicing.families if len(names) > 1):
            labels.append(pl.repeat(self.fold.name, len(users), eager=True).alias("day"))
        labels += slicing.user_labels(request.users, request.attributes)
        return pl.DataFrame(labels + [self._from_events(one, users) for one in slicing.of_events])

    def _from_events(self, grouping: Grouping, users: Ints) -> pl.Series:
        """From each user's last event before the cutoff."""
        log, fold = self.examiner.log, self.fold
        before = log.coded[log.between(datetime.min, fold.cutoff) if fold.cutoff else fold.train]
        latest = np.full(len(log.user_ids), -1)
        np.maximum.at(latest, before["user"].to_numpy(), np.arange(len(before)))
        values = rows_at(before[grouping.column], latest[users])
        return grouping.labels(values.to_frame())

    @cached_property
    def _item_labels(self) -> pl.DataFrame:
        slicing, items = self.examiner.slicing, self.examiner.item_table
        attributes = items[self.named.items] if items is not None and slicing.of_items else None
        labels = slicing.item_labels(self.named.ids, attributes, self.context)
        if "new_item" in slicing:
            labels.append(either("new_item", self._new_items(), "new", "established"))
        return pl.DataFrame(labels)

    def _new_items(self) -> Bools:
        """Those released or first chosen lately, or not yet. With no cutoff, the untrained."""
        log, items, cutoff = self.examiner.log, self.named.items, self.fold.cutoff
        if cutoff is None:
            return np.arange(len(items)) >= self.named.size
        firsts = self.examiner.item_arrivals[items]
        if log.items is not None and RELEASED in log.items.columns:
            firsts = np.fmin(firsts, log.items[RELEASED].to_numpy()[items])
        return np.asarray(firsts >= np.datetime64(cutoff - _NEW_FOR))
