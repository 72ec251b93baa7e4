"""`recproof.score`."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from recproof.api.engine import bucketed, check_buckets, on_driver, spark_for, streamed_rows
from recproof.api.runs import Folder, save
from recproof.data.buckets import NUMBERED, Bucket, Buckets, Input
from recproof.data.log import Log
from recproof.data.outline import LOG, Outline, census, log_input, users_in, users_input
from recproof.data.reading.attributes import Attributes, read_attributes
from recproof.data.reading.events import read_log
from recproof.data.reading.lists import read_lists, read_truth
from recproof.data.reading.options import Reading
from recproof.data.reading.roles import find_roles
from recproof.data.reading.sources import Source, load
from recproof.data.reading.urls import redacted, shown_path
from recproof.data.reading.values import as_numbers
from recproof.data.relevance import Relevance
from recproof.data.train import Train, cut_window
from recproof.errors import InputError
from recproof.evaluation.given import rating_range
from recproof.evaluation.rules import Judging
from recproof.evaluation.scoring import Batch, Scoring
from recproof.evaluation.tally import Tally
from recproof.metrics import Asked, Metric, choose
from recproof.result.result import Result
from recproof.settings import route
from recproof.store.runs import check_writable

_FIGURES = ("rating", "score", "label", "relevance")
_TRUTH = "truth"
_NO_TRUTH = (
    "There is no truth to judge by.\n"
    "Give a table of it, or one table that has a label or a rating beside each score."
)
# About 2 GB of memory. More rows of Parquet than this are judged in buckets.
_ROWS_KEPT_APART = 250_000
_GROUPS = 2**14
_ROWS_IN_MEMORY = 40_000_000


def score(
    recs: Any,
    truth: Any = None,
    *,
    metrics: str | Iterable[str | Metric] | None = None,
    by: str | Sequence[str] = (),
    history: Any = None,
    out: Folder | None = None,
    per_user: Folder | None = None,
    spark: Any = None,
    buckets: int | None = None,
    **settings: Any,
) -> Result:
    """Judge lists or predictions that already exist. Nothing is filled: a missing list scores 0.

    Args:
        recs: A path or table of user, item, and rank or score; or a dict of those by label,
            of which the first is the baseline.
        truth: A path or table of user, item, and perhaps relevance, rating or label. Leave it
            out if `recs` has a label or rating beside each score; ids are then optional.
        metrics: Such as `["ndcg@10", "recall@20"]`. The first one decides the verdict.
        by: Attributes of users or items to slice by.
        history: The training events, which segments, coverage and novelty need.
        out: A folder for the saved run and its `report.html`.
        per_user: A new folder for each user's figures, as Parquet.
        spark: A SparkSession, a master or a Connect URL. A Spark DataFrame brings its own.
        buckets: Into how many parts users are hashed. By default one for every 4M rows on Spark
            or past 40M rows of Parquet, and otherwise 1, which keeps everything in memory.
        **settings: Any flag of `recproof score`: those of `read`, and those of judging, such as
            `baseline`, `relevant` and `convention`. Without `history`, `items` is the catalogue.
    """
    for_reading, for_rules = route(settings, Reading, Judging)
    for_reading = {name: on_driver(value) for name, value in for_reading.items()}
    asked, reading, rules = choose(metrics), Reading(**for_reading), Judging(**for_rules)
    check_buckets(buckets)
    if out is not None:
        check_writable(Path(out))
    by_label = _by_label(recs)
    users, items = read_attributes("user", reading), read_attributes("item", reading)
    job = _Job(
        list(by_label),
        asked,
        [by] if isinstance(by, str) else by,
        rules,
        items,
        _new_folder(per_user),
    )
    # Slices of a table are read on workers, which have no need of these tables.
    alone = reading.model_copy(update={"users": None, "items": None})
    inputs = _inputs(by_label, truth, alone)
    events = {} if history is None else {LOG: log_input(history, "the history", alone)}
    spark = spark_for(spark, (one.given for one in (inputs | events).values()))
    with _unwritten_on_failure(job.per_user):
        if spark or _needs_buckets(buckets, asked, inputs | events):
            _require_merging(asked)
            with bucketed(inputs | events | users_input(users), spark, buckets) as shared:
                outline = Outline.of(shared, alone, _items_of(history, items)) if events else None
                result = job.in_buckets(shared, outline, users)
        else:
            sources = {label: one.typed(one.given) for label, one in inputs.items()}
            unread = events and not isinstance(history, Log)
            result = job.in_memory(
                sources, read_log(history, reading) if unread else history, users
            )
    shown = {} if history is None else {"history": shown_path(history) or "the history"}
    missing = {"missing": ",".join(reading.missing)} if "missing" in settings else {}
    result.input["settings"] = reading.given() | missing | shown
    if out is not None:
        save(result, out)
    return result


@dataclass(frozen=True, eq=False)
class _Job:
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
        scoring = self._scoring(users, log is not None, rating_range(sources[_TRUTH].table))
        dealt = self._dealt(sources[_TRUTH]) if users is None and log is None else None
        batch = self._batch({_TRUTH: dealt} if dealt else sources, log, users)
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
        if "rating" in buckets.columns(_TRUTH):
            ranges = buckets.map(lambda one: rating_range(one.sources[_TRUTH].table), again=True)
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
        return replace(truth, table=truth.table.with_columns(user=groups))

    def _scoring(self, users: Attributes | None, has_history: bool, ratings: pl.Series) -> Scoring:
        return Scoring.of(
            self.labels, self.metrics, self.by, self.rules, users, self.items, has_history, ratings
        )

    def _batch(
        self, sources: dict[str, Source], log: Log | None, users: Attributes | None
    ) -> Batch:
        lists = {label: sources.get(f"lists {label}", sources[_TRUTH]) for label in self.labels}
        items, seed = self.items, self.rules.seed
        if log is not None:
            train = cut_window(log, slice(None), Relevance("every event"), None, seed, True)[0]
        elif items:
            train = Train.without_events(items.ids, items.table, seed)
        else:
            train = Train.without_events(pl.Series("item", [], pl.String), None, seed)
        return Batch(lists, sources[_TRUTH], train, users)

    def _write(self, scoring: Scoring, tally: Tally, bucket: int) -> None:
        """A task that runs twice writes the same file twice, so no user is there twice."""
        if self.per_user and () in tally.ledgers:
            path = f"{self.per_user}/part-{bucket:05}.parquet"
            try:
                scoring.board.per_user(tally).lazy().sink_parquet(path, mkdir=True)
            except (OSError, pl.exceptions.PolarsError) as error:
                raise InputError(f"Can't write {redacted(path)}: {error}") from error


def _inputs(by_label: Mapping[str, Any], truth: Any, reading: Reading) -> dict[str, Input]:
    if truth is None:
        given, *others = by_label.values()
        if others:
            raise InputError(_NO_TRUTH)
        return {_TRUTH: Input(given, "the table", partial(_scored_truth, reading=reading))}
    inputs = {}
    for label, given in by_label.items():
        name = Input(given, f"the table {label}").name
        inputs[f"lists {label}"] = Input(
            given, name, partial(read_lists, name=name, reading=reading)
        )
    return inputs | {_TRUTH: Input(truth, "the truth", partial(read_truth, reading=reading))}


def _needs_buckets(
    buckets: int | None, metrics: Sequence[Asked], inputs: Mapping[str, Input]
) -> bool:
    if buckets is not None:
        return buckets > 1
    return all(one.metric.merges for one in metrics) and streamed_rows(inputs) > _ROWS_IN_MEMORY


def _require_merging(metrics: Sequence[Asked]) -> None:
    if names := [asked.name for asked in metrics if not asked.metric.merges]:
        raise InputError(
            f"{' and '.join(names)} can't be merged exactly over buckets of users, since each "
            "user's part depends on all the others.\nLeave it out (user_auc and pearson do merge), "
            "or score on one machine with --buckets 1."
        )


def _items_of(history: Any, items: Attributes | None) -> Attributes | None:
    """A log that is already read has its own item table."""
    if isinstance(history, Log) and history.items is not None:
        return Attributes(history.item_ids, history.items, history.source)
    return items


def _new_folder(given: Folder | None) -> str | None:
    """Files from an earlier run would be read as part of this one's."""
    if given is None:
        return None
    if "://" in os.fspath(given):
        return os.fspath(given).rstrip("/")
    folder = Path(given).expanduser().absolute()
    if folder.is_file() or any(folder.glob("*")):
        raise InputError(f"{given} is not empty. Give --per-user a new folder.")
    return str(folder)


@contextmanager
def _unwritten_on_failure(per_user: str | None) -> Iterator[None]:
    """Some of the buckets' files would pass for all of them. The folder was empty before."""
    try:
        yield
    except BaseException:
        for file in Path(per_user).glob("part-*.parquet") if per_user else ():
            file.unlink(missing_ok=True)
        raise


def _by_label(recs: Any) -> Mapping[str, Any]:
    """A dict is one table's columns if it holds plain lists, and otherwise tables by label."""

    def is_table(value: Any) -> bool:
        return isinstance(value, str | os.PathLike | Mapping) or hasattr(value, "columns")

    if isinstance(recs, Mapping) and recs and all(map(is_table, recs.values())):
        return recs
    return {redacted(os.fspath(recs)) if isinstance(recs, str | os.PathLike) else "recs": recs}


def _scored_truth(given: Any, reading: Reading) -> Source:
    """One table of scores and outcomes, which may have no ids."""
    source = load(given, "the table", reading)
    chosen = {role: getattr(reading, role, None) for role in ("user", "item", *_FIGURES)}
    roles = find_roles(source, chosen, ["score"], flagless=["score", "label", "relevance"])
    if len(roles.keys() & _FIGURES) < 2:
        raise InputError(_NO_TRUTH)
    columns = {role: source.table[column] for role, column in roles.items()}
    table = pl.DataFrame(
        {
            role: as_numbers(one, source) if role in _FIGURES else one
            for role, one in columns.items()
        }
    )
    if "item" not in roles:
        table = table.with_columns(item=pl.lit(0, pl.Int64))
    return Source(table, source.name, set_aside=source.set_aside)
