"""Whom the candidate faces in the backtest, and which checks it must pass."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import polars as pl

from recproof.checks.base import Check
from recproof.checks.evidence import CANDIDATE, Evidence
from recproof.checks.gate import Case, default_suite
from recproof.checks.quality import Beats, Comparison, NoWorse
from recproof.data.reading.options import Reading
from recproof.evaluation.backtest import Attempt, Watcher
from recproof.evaluation.plan import Plan
from recproof.models.base import Model
from recproof.models.fitted import Fitted
from recproof.models.outside.files import ListsFile
from recproof.models.specs import as_model
from recproof.releasing.options import Job
from recproof.result.result import Result
from recproof.store.runs import write_table

CHAMPION, POPULAR = "champion", "popular"
LISTS = "lists.parquet"
_INCUMBENTS = ("current", CHAMPION, "baseline")
_STORED_FOLDS = 3


def with_defaults(asked: Sequence[Case]) -> list[Case]:
    """The checks asked for, and every default one that they don't replace, comparisons aside."""
    kinds = {case.kind for case in asked}
    usual = (case for case in default_suite() if case.check and case.kind not in kinds)
    return [*asked, *(case for case in usual if not isinstance(case.check, Comparison))]


def incumbent(job: Job) -> tuple[str, Model]:
    """Whom a first release faces: the file's baseline or `current`, or else `popular`."""
    labels = (label for label in (job.rules.baseline, *_INCUMBENTS) if label in job.models)
    label = next(labels, POPULAR)
    return label, job.models.get(label) or as_model(POPULAR)


def contest(
    job: Job, candidate: Model, rival: tuple[str, Model] | None, must_beat: bool
) -> tuple[list[Case], dict[str, Model]]:
    """The backtest's checks, and its models with the baseline first.

    A routine refresh has no `rival`. A candidate with the rival's own settings can't be expected
    to beat it, so it must only be no worse. Every candidate must be no worse than `popular`.
    """
    stand_ins = {None, *_INCUMBENTS, job.rules.baseline} - {POPULAR}
    facing, others = [], []
    for case in with_defaults(job.cases):
        check = case.check
        named = isinstance(check, Comparison) and check.model in (None, CANDIDATE)
        if isinstance(check, Comparison) and named and check.baseline in stand_ins:
            facing.append(check.replace(baseline=None))
        elif case.kind.group != "data":
            others.append(case)
    checks: list[Check] = [] if rival is None else list(_against_rival(facing, must_beat))
    floors = (case.check for case in others if isinstance(case.check, Beats | NoWorse))
    if (rival is None or rival[0] != POPULAR) and all(one.baseline != POPULAR for one in floors):
        checks.append(NoWorse(baseline=POPULAR, by=[]))
    cases = [*(Case(type(check), check, True) for check in checks), *others]
    named_models = {
        getattr(case.check, key, None) for case in cases for key in ("model", "baseline")
    }
    models = dict([rival or (POPULAR, job.models.get(POPULAR) or as_model(POPULAR))])
    models |= {
        label: job.models[label] for label in job.models if label in named_models - {*models}
    }
    return cases, models | {CANDIDATE: candidate}


def _against_rival(asked: list[Comparison], must_beat: bool) -> list[Comparison]:
    if not must_beat:
        kept: list[Comparison] = [check for check in asked if isinstance(check, NoWorse)]
        return kept or [NoWorse(metric=next((check.metric for check in asked), None))]
    if any(isinstance(check, Beats | NoWorse) and not check.warn for check in asked):
        return asked
    return asked + [kind() for kind in (Beats, NoWorse) if kind not in map(type, asked)]


def stored_lists(folder: Path) -> Model:
    """A version as it was, for when its code or its rules are gone."""
    return ListsFile(lists=folder / LISTS, reading=Reading(missing=()))


@dataclass(eq=False)
class Keeper:
    """Watches a backtest, and keeps the candidate's lists on a few folds spread over its period.

    Users who were not scored get a list too, since a later release may count other hits.
    """

    plan: Plan
    tables: list[pl.DataFrame] = field(default_factory=list)
    k: int = 0

    @classmethod
    def watching(cls, evidence: Evidence) -> Self:
        plan, backtest = evidence.plan, evidence.backtest
        assert plan
        assert backtest
        keeper = cls(plan)

        def watched(watch: Watcher) -> Result:
            def both(attempt: Attempt) -> None:
                watch(attempt)
                keeper.keep(attempt)

            return backtest(both)

        evidence.backtest = watched
        return keeper

    def keep(self, attempt: Attempt) -> None:
        folds, fold, request = self.plan.folds, attempt.exam.fold, attempt.exam.request
        assert fold
        last = len(folds) - 1
        chosen = {folds[last * step // (_STORED_FOLDS - 1)].name for step in range(_STORED_FOLDS)}
        if attempt.label != CANDIDATE or (fold.name not in chosen and self.tables):
            return
        log, train, self.k = self.plan.log, request.train, request.k
        people = (
            None if log.users is None else pl.DataFrame([log.user_ids.alias("user"), *log.users])
        )
        fitted = Fitted("", attempt.fitted, train, request.exclude_seen, False, people)
        rest = train.user_ids.filter(~train.user_ids.is_in(request.users.implode()))
        tables = [attempt.lists.table(request.users, train.item_ids)]
        tables += [fitted.recommend(rest, request.k, blocked=request.blocked)] if len(rest) else []
        self.tables += [
            table.select("user", "item", pl.col("rank").cast(pl.Int16), cutoff=pl.lit(fold.cutoff))
            for table in tables
        ]

    def save(self, folder: Path) -> None:
        write_table(pl.concat(self.tables), folder / LISTS)
