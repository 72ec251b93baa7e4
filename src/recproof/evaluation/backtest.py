"""The main loop: for each fold, fit every model afresh, ask for lists, and judge them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from time import perf_counter
from typing import Any, Self

import numpy as np
import polars as pl

from recproof.arrays import Floats
from recproof.data.lists import OUTSIDE, Lists
from recproof.data.log import Log
from recproof.data.splits import Fold
from recproof.errors import InputError, ModelError, examples
from recproof.evaluation.dissent import dissent
from recproof.evaluation.exam import Examiner
from recproof.evaluation.marking import Marking
from recproof.evaluation.papers import Exam, PairExam
from recproof.evaluation.plan import Plan
from recproof.evaluation.scoreboard import Scoreboard
from recproof.evaluation.segments import mostly_cold
from recproof.evaluation.tally import Tally
from recproof.finding import Finding
from recproof.metrics import Asked, Judged
from recproof.metrics.registry import list_length, pair_kinds
from recproof.models.base import PairScorer, RatingPredictor, Recommender
from recproof.models.outside.frozen import Frozen
from recproof.models.ranking import fill
from recproof.result.result import Result


@dataclass(frozen=True, eq=False)
class Attempt:
    """One model on one exam. A watcher that keeps one keeps the whole fold in memory.

    Attributes:
        lists: The model's own lists, before any filling.
        judged: The lists that count, with their hits.
        seconds: The time taken to fit and to recommend.
    """

    label: str
    exam: Exam
    fitted: Recommender
    lists: Lists
    judged: Judged
    seconds: float


Watcher = Callable[[Attempt], None]


@dataclass(frozen=True, eq=False)
class Backtest:
    """A plan, ready to run in parts whose tallies add: by fitting, by model, or by bucket."""

    plan: Plan
    examiner: Examiner
    board: Scoreboard

    @classmethod
    def of(cls, plan: Plan, metrics: Sequence[Asked], by: Sequence[str] = ()) -> Self:
        log, rules = plan.log, plan.rules
        reads = pair_kinds(metrics)
        if "ratings" in reads and not log.has("rating"):
            raise InputError(
                f"The rating metrics need ratings, and {log.source} has none.\n"
                "Name their column with --rating."
            )
        k = list_length(metrics)
        examiner = Examiner(log, rules, plan.relevance, plan.exclude_seen, k, by, reads)
        families, repeats = examiner.slicing.families, not plan.exclude_seen
        return cls(
            plan, examiner, Scoreboard(metrics, list(plan.models), rules.fill, families, repeats)
        )

    @property
    def fittings(self) -> list[list[Fold]]:
        """The folds, in runs that share their fitted models."""
        return [list(run) for _, run in groupby(self.plan.folds, lambda one: one.fitted_on or one)]

    def on(self, part: Log, **changes: Any) -> Self:
        """The same backtest for a window of the log or a bucket of its users."""
        plan = replace(self.plan, log=part, **changes)
        return replace(self, plan=plan, examiner=self.examiner.on(part))

    def run(
        self,
        folds: list[Fold],
        tally: Tally,
        watchers: Sequence[Watcher] = (),
        advance: Callable[[str], None] = lambda label: None,
        only: str | None = None,
        last: bool = True,
    ) -> Tally:
        """Add one of `fittings` to the tally, holding one fold at a time.

        Args:
            advance: Is told of each model in each fold.
            only: A model to run without the others.
            last: False if more buckets of users are to come, for which exposure must wait.
        """
        labels = [only] if only else self.board.models
        kept: dict[str, Recommender] = {}
        for _, exams in groupby(self.examiner.exams(folds), lambda exam: exam.fold):
            for turn, exam in enumerate(exams):
                marking = Marking(self.board, exam, tally, labels[0] == self.board.models[0])
                for label in labels:
                    if len(exam.request) or any(len(one.request) for one in exam.pairs.values()):
                        self._sit(label, exam, kept, marking, tally, watchers)
                    if len(folds) == 1 and folds[0].steps is None:
                        kept.clear()  # a fitted model is held only while it is needed
                    if not turn:
                        advance(label)
                marking.end()
            if last:
                marking.exposures.settle()
            if not only:
                self.board.close_days(tally)
        return tally

    def result(self, tally: Tally, accounting: dict[str, Any] | None = None) -> Result:
        """Of a tally that holds every part."""
        plan, log = self.plan, self.plan.log
        findings = [*plan.findings, *_faults(tally)]
        source = accounting or log.accounting()
        result = self.board.result(
            tally, plan.protocol(), source, plan.baseline, log.people, findings
        )
        result.tables |= dissent(log)
        sizes = {one.key["segment"]: one.n for one in result.slices if [*one.key] == ["segment"]}
        if plan.folds[0].steps is None:
            result.findings += mostly_cold(sizes, log.has("session"))
        return result

    def _sit(
        self,
        label: str,
        exam: Exam,
        kept: dict[str, Recommender],
        marking: Marking,
        tally: Tally,
        watchers: Sequence[Watcher],
    ) -> None:
        """Lists are made only for a metric or a watcher that reads them."""
        started, model = perf_counter(), self.plan.models[label]
        if label not in kept:
            kept[label] = model.fit(exam.request.train)
        fitted = kept[label]
        if len(exam.request) and (self.board.judges_lists or watchers):
            lists = fitted.recommend(exam.request)
            seconds = perf_counter() - started
            _count_faults(tally, label, fitted, lists)
            if not isinstance(model, Frozen):
                _require_catalogue_items(label, lists, exam)
            filled = fill(lists, exam.request) if self.plan.rules.fill else lists
            judged = marking.add(label, filled, lists)
            for watcher in watchers:
                watcher(Attempt(label, exam, fitted, lists, judged, seconds))
        for kind, paper in exam.pairs.items():
            if len(paper.request):
                marking.add_pairs(label, kind, _predictions(fitted, kind, paper))


def backtest(plan: Plan, metrics: Sequence[Asked]) -> Result:
    """Run a whole plan, here and unwatched."""
    whole, tally = Backtest.of(plan, metrics), Tally()
    for folds in whole.fittings:
        whole.run(folds, tally)
    return whole.result(tally)


def _predictions(fitted: Recommender, reads: str, paper: PairExam) -> Floats | str:
    """A model's answer to an exam of pairs, or why it has none."""
    if reads == "labels" and isinstance(fitted, PairScorer):
        return np.asarray(fitted.score_pairs(paper.request, paper.asked), np.float64)
    if isinstance(fitted, RatingPredictor):
        return np.asarray(fitted.predict(paper.request, paper.asked), np.float64)
    return f"the model {'predicts no ratings' if reads == 'ratings' else 'scores no pairs'}"


def _require_catalogue_items(label: str, lists: Lists, exam: Exam) -> None:
    """Where ids are numbers, some positions in a matrix pass for ids, but none is a high one."""
    known = exam.request.train.item_ids
    if lists.outside_ids is None or lists.outside_ids.is_empty():
        return
    listed = known.gather(np.unique(lists.items[lists.items >= 0]))
    numbers = pl.concat([lists.outside_ids, listed]).cast(pl.Int64, strict=False)
    if listed.is_empty() or numbers.is_between(0, len(known) - 1).fill_null(False).all():
        raise ModelError(
            f"{label} recommends items that don't appear in the training window.\n"
            f"  {label} gave: {examples(lists.outside_ids)}    the log has: {examples(known)}\n"
            "Return item ids, not positions in a matrix."
        )


def _count_faults(tally: Tally, label: str, fitted: Recommender, lists: Lists) -> None:
    tally.counts["requests"][label] += len(lists.items)
    if lists.failed is not None:
        tally.counts["failed"][label] += int(lists.failed.sum())
        tally.counts[f"failures of {label}"].update(set(getattr(fitted, "failures", ())))
    if lists.outside_ids is not None and len(lists.outside_ids):
        tally.counts["outside"][label] += int((lists.items == OUTSIDE).sum())


def _faults(tally: Tally) -> Iterator[Finding]:
    """What went wrong with each model's lists."""
    for label, slots in sorted((+tally.counts["outside"]).items()):
        yield Finding(
            "outside-catalogue",
            "warn",
            f"{slots:,} of the slots from {label} hold an item that the fold's catalogue "
            "lacks, and count as misses.",
            observed=slots,
            remedy="An item table with release dates brings new items into the catalogue.",
        )
    for label, failed in sorted((+tally.counts["failed"]).items()):
        reasons = "; ".join(sorted(tally.counts[f"failures of {label}"])[:5])
        message = (
            f"{failed:,} of the {tally.counts['requests'][label]:,} requests to {label} failed "
            f"and score 0{': ' * bool(reasons)}{reasons}."
        )
        yield Finding("failed-requests", "warn", message, observed=failed)
