"""`recproof.score`."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from recproof.data.buckets import Input
from recproof.data.log import Log
from recproof.data.outline import LOG, Outline, log_input, users_input
from recproof.data.reading.attributes import Attributes, read_attributes
from recproof.data.reading.events import read_log
from recproof.data.reading.lists import is_by_user, read_lists, read_truth
from recproof.data.reading.loading import load
from recproof.data.reading.options import Reading
from recproof.data.reading.roles import find_roles
from recproof.data.reading.source import Source
from recproof.data.reading.urls import redacted, shown_path
from recproof.data.reading.values import as_numbers
from recproof.engine.choosing import bucketed, check_buckets, on_driver, spark_for, streamed_rows
from recproof.engine.saving import destination, saved
from recproof.engine.scoring import TRUTH, ScoreJob, lists_input
from recproof.errors import InputError
from recproof.evaluation.rules import Judging
from recproof.metrics import Asked, Metric, choose
from recproof.result.result import Result
from recproof.settings import one_or_many, route
from recproof.store.saved import Folder

_FIGURES = ("rating", "score", "label", "relevance")
_NO_TRUTH = (
    "There is no truth to judge by.\n"
    "Give a table of it, or one table that has a label or a rating beside each score."
)
# About 2 GB of memory. More rows of Parquet than this are judged in buckets.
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
    for_reading, for_rules = route(settings, Reading, Judging, also=("metrics", "by", "history"))
    for_reading = {name: on_driver(value) for name, value in for_reading.items()}
    asked, reading, rules = choose(metrics), Reading(**for_reading), Judging(**for_rules)
    check_buckets(buckets)
    folder = destination(out)
    by_label = _by_label(recs)
    users, items = read_attributes("user", reading), read_attributes("item", reading)
    job = ScoreJob(list(by_label), asked, one_or_many(by), rules, items, _new_folder(per_user))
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
    return saved(result, folder)


def _inputs(by_label: Mapping[str, Any], truth: Any, reading: Reading) -> dict[str, Input]:
    if truth is None:
        given, *others = by_label.values()
        if others:
            raise InputError(_NO_TRUTH)
        return {TRUTH: Input(given, "the table", partial(_scored_truth, reading=reading))}
    inputs = {}
    for label, given in by_label.items():
        name = Input(given, f"the table {label}").name
        inputs[lists_input(label)] = Input(
            given, name, partial(read_lists, name=name, reading=reading)
        )
    return inputs | {TRUTH: Input(truth, "the truth", partial(read_truth, reading=reading))}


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

    if isinstance(recs, Mapping) and all(map(is_table, recs.values())) and not is_by_user(recs):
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
