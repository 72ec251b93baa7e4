"""The main loop: for each fold, fit every model afresh, ask for lists, and judge them."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import perf_counter

import polars as pl

from recproof.data.lists import OUTSIDE, Lists
from recproof.data.splits import Fold
from recproof.errors import ModelError, examples
from recproof.evaluation.exam import Exam, Examiner
from recproof.evaluation.plan import Plan
from recproof.evaluation.scoreboard import Scoreboard
from recproof.finding import Finding
from recproof.metrics import Asked, Judged
from recproof.models.base import Recommender
from recproof.models.outside.frozen import Frozen
from recproof.models.ranking import fill
from recproof.result.result import Result


@dataclass(frozen=True, eq=False)
class Attempt:
    """One model on one fold. A watcher that keeps one keeps the whole fold in memory.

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
    plan: Plan, metrics: Sequence[Asked], by: Sequence[str] = (), watchers: Sequence[Watcher] = ()
) -> Result:
    """Run the plan, holding one fold and one fitted model at a time."""
    log, k = plan.log, max(asked.k for asked in metrics)
    examiner = Examiner(log, plan.rules, plan.relevance, plan.exclude_seen, k, list(by))
    board = Scoreboard(metrics, list(plan.models), plan.rules.fill)
    outside: Counter[str] = Counter()

    def attempt(label: str, exam: Exam) -> None:
        started = perf_counter()
        fitted = plan.models[label].fit(exam.request.train)
        lists = fitted.recommend(exam.request)
        seconds = perf_counter() - started
        if lists.outside_ids is not None and len(lists.outside_ids):
            outside[label] += int((lists.items == OUTSIDE).sum())
            if not isinstance(plan.models[label], Frozen):
                _require_known_items(label, lists, exam)
        judged = board.add(label, fill(lists, exam.request) if plan.rules.fill else lists, lists)
        for watcher in watchers:
            watcher(Attempt(label, exam, fitted, lists, judged, seconds))

    def sit(fold: Fold) -> None:
        exam = examiner.exam(fold)
        board.begin(exam)
        if len(exam.request):
            for label in plan.models:
                attempt(label, exam)
            board.end()

    for fold in plan.folds:
        sit(fold)
    users = None if log.users is None else pl.DataFrame([log.user_ids, *log.users])
    findings = [*plan.findings, *(_outside(label, slots) for label, slots in (+outside).items())]
    return board.result(plan.protocol(), log.accounting(), plan.baseline, by, users, findings)


def _require_known_items(label: str, lists: Lists, exam: Exam) -> None:
    if lists.outside_ids is not None and not (lists.items >= 0).any():
        raise ModelError(
            f"None of the items that {label} recommends appears in the training window.\n"
            f"  {label} gave: {examples(lists.outside_ids)}    "
            f"the log has: {examples(exam.request.train.item_ids)}\n"
            "Return item ids, not positions in a matrix."
        )


def _outside(label: str, slots: int) -> Finding:
    return Finding(
        "outside-catalogue",
        "warn",
        f"{slots:,} of the slots from {label} hold an item that the fold's catalogue lacks, "
        "and count as misses.",
        observed=slots,
        remedy="An item table with release dates brings new items into the catalogue.",
    )
