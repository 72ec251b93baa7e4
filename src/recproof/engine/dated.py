"""Backtesting lists made elsewhere, on a log that is never in one place.

Three passes go over the buckets: for the log's outline, which settles the folds; for each window's
popularity; and to judge.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from recproof.data.buckets import Bucket, Buckets, Input
from recproof.data.ids import encode_ids
from recproof.data.log import Log
from recproof.data.outline import LOG, USERS, Outline, census, log_input, users_input
from recproof.data.overlap import Overlap
from recproof.data.reading.attributes import read_attributes
from recproof.data.reading.lists import read_lists
from recproof.data.reading.options import Reading
from recproof.data.repeats import repeat_counts
from recproof.data.splits import Split
from recproof.engine.choosing import bucketed
from recproof.engine.scoring import lists_input
from recproof.errors import InputError
from recproof.evaluation.backtest import Backtest
from recproof.evaluation.plan import Plan
from recproof.evaluation.rules import Rules
from recproof.evaluation.tally import Tally, merge
from recproof.metrics import Asked
from recproof.models.base import Model
from recproof.models.builtin.buy_again import BuyAgain
from recproof.models.builtin.popular import Popular
from recproof.models.outside.files import ListsFile, ListsPart
from recproof.report.sampling import Sampler
from recproof.result.result import Result


def fits_in_buckets(log: Any, models: Mapping[str, Model], metrics: Sequence[Asked]) -> bool:
    """Whether the models are lists, beside any that need only popularity and a user's own past."""
    kinds = {type(model) for model in models.values()}
    of_lists = not any(asked.metric.of_pairs or not asked.metric.merges for asked in metrics)
    return kinds - {Popular, BuyAgain} == {ListsFile} and of_lists and not isinstance(log, Log)


def backtest_in_buckets(
    log: Any,
    models: dict[str, Model],
    reading: Reading,
    split: Split,
    rules: Rules,
    metrics: Sequence[Asked],
    by: Sequence[str],
    spark: Any,
    count: int | None,
) -> Result:
    """The result of a local backtest, less the tables that have a row for each user."""
    users, items = read_attributes("user", reading), read_attributes("item", reading)
    alone = reading.model_copy(update={"users": None, "items": None})
    inputs = {LOG: log_input(log, "the log", alone, by)} | users_input(users)
    for label, model in models.items():
        if isinstance(model, ListsFile):
            own = model.reading if "reading" in model.model_fields_set else alone
            read = partial(read_lists, name=model.spec, reading=own)
            inputs[lists_input(label)] = Input(model.lists, model.spec, read)
    with bucketed(inputs, spark, count) as buckets:
        outline = Outline.of(buckets, reading, items)
        models, nobody = _dated(buckets, models)
        # The plan reads the user table only for its bins, and the outline's users not at all.
        sketch = (
            replace(outline.log, user_ids=users.ids, users=users.table) if users else outline.log
        )
        outline, share = _surveyed(buckets, outline, Plan.of(sketch, models, split, rules, metrics))
        whole = Backtest.of(Plan.of(sketch, models, split, rules, metrics, share), metrics, by)
        _require_edges(whole)
        whole = whole.on(outline.part(nobody))

        def judge(bucket: Bucket) -> Tally:
            return whole.board.close(_judged(whole, outline, bucket, Tally()))

        total = Tally()
        for tally in buckets.map(judge):
            total += tally
    result = whole.result(_judged(whole, outline, nobody, total), outline.accounting())
    sampler = Sampler(whole.plan)
    sampler.kept = total.samples
    result.tables |= sampler.tables()
    return result


def _dated(buckets: Buckets, models: dict[str, Model]) -> tuple[dict[str, Model], Bucket]:
    """The models, with each file of lists known only by its cutoffs, and a bucket of no users."""
    labels = [label for label, model in models.items() if isinstance(model, ListsFile)]

    def cutoffs(bucket: Bucket) -> tuple[dict[str, pl.Series], Bucket]:
        tables = {label: bucket.sources[lists_input(label)].table for label in labels}
        dated = {label: one["cutoff"].unique() for label, one in tables.items() if "cutoff" in one}
        return dated, bucket.emptied()

    moments: dict[str, pl.Series] = {}
    for found, nobody in buckets.map(cutoffs, again=True):  # noqa: B007 - any one of them will do
        merge(moments, found, lambda ours, theirs: ours.append(theirs).unique())
    parts = {
        label: ListsPart(
            lists=nobody.sources[lists_input(label)],
            reading=Reading(),
            moments=moments.get(label),
            trained_until=getattr(models[label], "trained_until", None),
        )
        for label in labels
    }
    return models | parts, nobody


def _surveyed(buckets: Buckets, outline: Outline, plan: Plan) -> tuple[Outline, float]:
    """The outline with a census of each window, and the first window's share of repeats."""
    folds, relevance = plan.folds, plan.relevance

    def survey(bucket: Bucket) -> dict[Any, Any]:
        part = outline.part(bucket)
        windows = [outline.fold_in(part, fold).train for fold in folds]
        found: dict[Any, Any] = {
            fold.cutoff: census(part, rows) for fold, rows in zip(folds, windows, strict=True)
        }
        found["repeats"] = np.array(repeat_counts(part.coded[windows[0]], relevance))
        theirs = {"user": bucket.sources[LOG].table["user"].unique(), "item": part.item_ids}
        for label, source in bucket.sources.items():
            for role in {LOG: (), USERS: ["user"]}.get(label, theirs):
                ours = encode_ids(source.table[role], source.name)[1]
                found[label, role, source.name] = Overlap.of(ours, theirs[role])
        return found

    total: dict[Any, Any] = {}
    for found in buckets.map(survey, again=True):
        merge(total, found)
    for key, overlap in total.items():
        if isinstance(overlap, Overlap):
            _, role, source = key
            overlap.require(role, source, outline.log.source)
    censuses: dict[datetime | None, Any] = {fold.cutoff: total[fold.cutoff] for fold in folds}
    repeats, events = total["repeats"].tolist()
    return replace(outline, log=replace(outline.log, census=censuses)), repeats / max(events, 1)


def _require_edges(whole: Backtest) -> None:
    for grouping in whole.examiner.slicing.of_events:
        if grouping.edges is not None and grouping.name == grouping.column:
            raise InputError(
                f"The fifths of {grouping.name} can't be found over buckets of users.\n"
                f"Say where to cut it, as in --by {grouping.name}:25,40."
            )


def _judged(whole: Backtest, outline: Outline, bucket: Bucket, tally: Tally) -> Tally:
    """Add a bucket to the tally. The one of no users comes last, and settles exposure."""
    log, models = outline.part(bucket), dict(whole.plan.models)
    for label, model in models.items():
        if isinstance(model, ListsPart):
            models[label] = model.replace(lists=bucket.sources[lists_input(label)])
    part = whole.on(log, models=models)
    sampler = Sampler(part.plan)
    for fold in whole.plan.folds:
        folds, watchers = [outline.fold_in(log, fold)], [sampler] * (bucket.number == 0)
        part.run(folds, tally, watchers, last=bucket.number < 0)
    tally.samples |= sampler.kept
    return tally
