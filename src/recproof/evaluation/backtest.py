"""The main loop: for each fold, fit every model afresh, ask for lists, and judge them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from time import perf_counter

import numpy as np
import polars as pl

from recproof.arrays import Floats
from recproof.data.lists import OUTSIDE, Lists
from recproof.data.splits import Fold
from recproof.errors import InputError, ModelError, examples
from recproof.evaluation.dissent import dissent
from recproof.evaluation.exam import DRAWN_NEGATIVES, Examiner
from recproof.evaluation.papers import Exam, PairExam
from recproof.evaluation.plan import Plan
from recproof.evaluation.scoreboard import Scoreboard
from recproof.finding import Finding
from recproof.metrics import Asked, Judged
from recproof.metrics.registry import list_length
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


def backtest(
    plan: Plan,
    metrics: Sequence[Asked],
    by: Sequence[str] = (),
    watchers: Sequence[Watcher] = (),
    advance: Callable[[str], None] = lambda label: None,
) -> Result:
    """Run the plan, holding one fold at a time, and a fitted model only while it is needed.

    Lists are made only for a metric or a watcher that reads them. `advance` is told of each model
    in each fold.
    """
    log = plan.log
    reads = list(dict.fromkeys(asked.metric.reads for asked in metrics if asked.metric.of_pairs))
    if "ratings" in reads and not log.has("rating"):
        raise InputError(
            f"The rating metrics need ratings, and {log.source} has none.\n"
            "Name their column with --rating."
        )
    examiner = Examiner(
        log, plan.rules, plan.relevance, plan.exclude_seen, list_length(metrics), by, reads
    )
    stepping = plan.folds[0].steps is not None
    families = examiner.slicing.families
    board = Scoreboard(
        metrics, list(plan.models), plan.rules.fill, families, not plan.exclude_seen, stepping
    )
    faults = _Faults()

    def sit(label: str, exam: Exam, kept: dict[str, Recommender] | None) -> None:
        started = perf_counter()
        fitted = (
            kept[label] if kept and label in kept else plan.models[label].fit(exam.request.train)
        )
        if kept is not None:
            kept[label] = fitted
        if len(exam.request) and (board.judges_lists or watchers):
            lists = fitted.recommend(exam.request)
            seconds = perf_counter() - started
            faults.count(label, fitted, lists, exam, isinstance(plan.models[label], Frozen))
            judged = board.add(
                label, fill(lists, exam.request) if plan.rules.fill else lists, lists
            )
            for watcher in watchers:
                watcher(Attempt(label, exam, fitted, lists, judged, seconds))
        for kind, paper in exam.pairs.items():
            if len(paper.request):
                board.add_pairs(label, kind, _predictions(fitted, kind, paper))

    def share_a_fitting(folds: list[Fold]) -> None:
        kept: dict[str, Recommender] | None = {} if stepping or len(folds) > 1 else None
        for turn, exam in enumerate(examiner.exams(folds)):
            board.begin(exam)
            for label in plan.models:
                if len(exam.request) or any(len(one.request) for one in exam.pairs.values()):
                    sit(label, exam, kept)
                if not (stepping and turn):
                    advance(label)
            board.end()

    for _, folds in groupby(plan.folds, lambda fold: fold.fitted_on or fold):
        share_a_fitting(list(folds))
    users = None if log.users is None else pl.DataFrame([log.user_ids, *log.users])
    findings = [*plan.findings, *faults.findings()]
    if "labels" in reads and plan.relevance.hit is None:
        message = (
            f"Every event is a hit, so {DRAWN_NEGATIVES} draws from the catalogue stand for each "
            "user's pairs labelled 0. Only roc_auc and user_auc don't depend on that number."
        )
        findings.append(Finding("drawn-negatives", "warn", message))
    result = board.result(plan.protocol(), log.accounting(), plan.baseline, users, findings)
    result.tables |= dissent(log)
    return result


def _predictions(fitted: Recommender, reads: str, paper: PairExam) -> Floats | str:
    """A model's answer to an exam of pairs, or why it has none."""
    if reads == "labels" and isinstance(fitted, PairScorer):
        return np.asarray(fitted.score_pairs(paper.request, paper.asked), np.float64)
    if isinstance(fitted, RatingPredictor):
        return np.asarray(fitted.predict(paper.request, paper.asked), np.float64)
    return f"the model {'predicts no ratings' if reads == 'ratings' else 'scores no pairs'}"


class _Faults:
    """What went wrong with each model's lists."""

    def __init__(self) -> None:
        self._outside: Counter[str] = Counter()
        self._requests: Counter[str] = Counter()
        self._failed: Counter[str] = Counter()
        self._reasons: dict[str, set[str]] = defaultdict(set)

    def count(
        self, label: str, fitted: Recommender, lists: Lists, exam: Exam, frozen: bool
    ) -> None:
        self._requests[label] += len(lists.items)
        if lists.failed is not None:
            self._failed[label] += int(lists.failed.sum())
            self._reasons[label] |= set(getattr(fitted, "failures", ()))
        if lists.outside_ids is None or not len(lists.outside_ids):
            return
        self._outside[label] += int((lists.items == OUTSIDE).sum())
        if not frozen and not (lists.items >= 0).any():
            raise ModelError(
                f"None of the items that {label} recommends appears in the training window.\n"
                f"  {label} gave: {examples(lists.outside_ids)}    "
                f"the log has: {examples(exam.request.train.item_ids)}\n"
                "Return item ids, not positions in a matrix."
            )

    def findings(self) -> Iterator[Finding]:
        for label, slots in (+self._outside).items():
            yield Finding(
                "outside-catalogue",
                "warn",
                f"{slots:,} of the slots from {label} hold an item that the fold's catalogue "
                "lacks, and count as misses.",
                observed=slots,
                remedy="An item table with release dates brings new items into the catalogue.",
            )
        for label, failed in (+self._failed).items():
            reasons = "; ".join(sorted(self._reasons[label])[:5])
            message = (
                f"{failed:,} of the {self._requests[label]:,} requests to {label} failed and "
                f"score 0{': ' * bool(reasons)}{reasons}."
            )
            yield Finding("failed-requests", "warn", message, observed=failed)
