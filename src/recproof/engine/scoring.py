"""Running `score` on tables that are in memory, or in buckets of users."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np
import polars as pl

from recproof.data.buckets import NUMBERED, Bucket, Buckets
from recproof.data.log import Log
from recproof.data.outline import Outline, census, users_in
from recproof.data.reading.attributes import Attributes
from recproof.data.reading.source import Source
from recproof.data.reading.urls import redacted
from recproof.data.relevance import Relevance
from recproof.data.train import Train, cut_window
from recproof.errors import InputError
from recproof.evaluation.given import rating_range
from recproof.evaluation.rules import Judging
from recproof.evaluation.scoring import Batch, Scoring
from recproof.evaluation.tally import Tally
from recproof.metrics import Asked
from recproof.result.result import Result

TRUTH = "truth"
_ROWS_KEPT_APART = 250_000
_GROUPS = 2**14


def lists_input(label: str) -> str:
    """What a model's lists go by among the inputs, where the truth and the log have names too."""
    return f"lists {label}"


@dataclass(frozen=True, eq=False)
class ScoreJob:
    """The arguments of `score`, other than the tables that are shared out by user."""

    labels: list[str]
    metrics: Sequence[Asked]
    by: Sequence[str]
    rules: Judging
    items: Attributes | None
    per_user: str | None

    def in_memory(
        self, sources: dict[str, Source], log: Log | None, users: Attributes | None
    ) -> Result:
        scoring = self._scoring(users, log is not None, rating_range(sources[TRUTH].table))
        dealt = self._dealt(sources[TRUTH]) if users is None and log is None else None
        batch = self._batch({TRUTH: dealt} if dealt else sources, log, users)
        tally = scoring.judge(batch, Tally())
        self._write(scoring, tally, 0)
        result = scoring.result(batch, tally)
        if dealt:
            result.population |= dict.fromkeys(("n", "users"), result.input["used"])
            del result.tables["sums"]
        return result

    def in_buckets(
        self, buckets: Buckets, outline: Outline | None, users: Attributes | None
    ) -> Result:
        if outline:
            part = outline.part
            counts = buckets.map(lambda bucket: census(part(bucket), slice(None)), again=True)
            outline = replace(outline, log=replace(outline.log, census={None: reduce(add, counts)}))
        ratings = rating_range(pl.DataFrame())
        if "rating" in buckets.columns(TRUTH):
            ranges = buckets.map(lambda one: rating_range(one.sources[TRUTH].table), again=True)
            ratings = rating_range(pl.concat(ranges).to_frame())
        scoring = self._scoring(users, outline is not None, ratings)

        def batch_of(bucket: Bucket) -> Batch:
            log = outline.part(bucket) if outline else None
            return self._batch(bucket.sources, log, users_in(bucket))

        def judge(bucket: Bucket) -> tuple[Tally, Bucket]:
            tally = scoring.judge(batch_of(bucket), Tally(), last=False)
            self._write(scoring, tally, bucket.number)
            return scoring.board.close(tally), bucket.emptied()

        total = Tally()
        for tally, nobody in buckets.map(judge):  # noqa: B007 - any one of them will do
            total += tally
        batch = batch_of(nobody)
        return scoring.result(batch, scoring.judge(batch, total))

    def _dealt(self, truth: Source) -> Source | None:
        """Many rows with no users, dealt at random into groups that stand in for them.

        A figure over all pairs stays exact, and its interval holds, since groups of independent
        rows are independent too. Sums for each row would take four times as long.
        """
        pooled = all(one.metric.of_pairs and one.name != "user_auc" for one in self.metrics)
        if (
            truth.readings.get("user") != NUMBERED
            or len(truth.table) <= _ROWS_KEPT_APART
            or not pooled
            or self.per_user
            # These would no longer agree to the last digit with a run in buckets.
            or all(one.metric.merges for one in self.metrics)
        ):
            return None
        groups = np.random.default_rng(self.rules.seed).integers(
            _GROUPS, size=len(truth.table), dtype=np.uint16
        )
        return replace(truth, table=truth.table.with_columns(user=groups), readings={})

    def _scoring(self, users: Attributes | None, has_history: bool, ratings: pl.Series) -> Scoring:
        return Scoring.of(
            self.labels, self.metrics, self.by, self.rules, users, self.items, has_history, ratings
        )

    def _batch(
        self, sources: dict[str, Source], log: Log | None, users: Attributes | None
    ) -> Batch:
        lists = {label: sources.get(lists_input(label), sources[TRUTH]) for label in self.labels}
        items, seed = self.items, self.rules.seed
        if log is not None:
            train = cut_window(log, slice(None), Relevance("every event"), None, seed, True)[0]
        elif items:
            train = Train.without_events(items.ids, items.table, seed)
        else:
            train = Train.without_events(pl.Series("item", [], pl.String), None, seed)
        return Batch(lists, sources[TRUTH], train, users)

    def _write(self, scoring: Scoring, tally: Tally, bucket: int) -> None:
        """A task that runs twice writes the same file twice, so no user is there twice."""
        if self.per_user and () in tally.ledgers:
            path = f"{self.per_user}/part-{bucket:05}.parquet"
            try:
                scoring.board.per_user(tally).lazy().sink_parquet(path, mkdir=True)
            except (OSError, pl.exceptions.PolarsError) as error:
                raise InputError(f"Can't write {redacted(path)}: {error}") from error
