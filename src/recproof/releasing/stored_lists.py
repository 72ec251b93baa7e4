"""The lists that a version keeps, for a later candidate to face once its code or rules are gone."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import polars as pl

from recproof.checks.evidence import CANDIDATE, Evidence
from recproof.data.reading.options import Reading
from recproof.evaluation.backtest import Attempt, Watcher
from recproof.evaluation.plan import Plan
from recproof.models.base import Model
from recproof.models.fitted import Fitted
from recproof.models.outside.files import ListsFile
from recproof.result.result import Result
from recproof.store.runs import write_table

LISTS = "lists.parquet"
_STORED_FOLDS = 3


def stored_lists(folder: Path) -> Model:
    """A version as it was."""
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
        fitted = Fitted("", attempt.fitted, train, request.exclude_seen, False, log.people)
        rest = train.user_ids.filter(~train.user_ids.is_in(request.users.implode()))
        tables = [attempt.lists.table(request.users, train.item_ids)]
        tables += [fitted.recommend(rest, request.k, blocked=request.blocked)] if len(rest) else []
        self.tables += [
            table.select("user", "item", pl.col("rank").cast(pl.Int16), cutoff=pl.lit(fold.cutoff))
            for table in tables
        ]

    def save(self, folder: Path) -> None:
        write_table(pl.concat(self.tables), folder / LISTS)
