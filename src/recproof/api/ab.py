"""`recproof.ab`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import polars as pl

from recproof.data.buckets import Bucket, Input
from recproof.data.reading.loading import batches, load
from recproof.data.reading.source import Source
from recproof.engine.choosing import bucketed, is_spark, on_driver
from recproof.engine.saving import destination, saved
from recproof.errors import InputError
from recproof.experiments.analysis import analyse
from recproof.experiments.design import Columns, Design
from recproof.experiments.measures import choose
from recproof.experiments.period import Period
from recproof.experiments.record import as_flags
from recproof.experiments.result import Experiment
from recproof.experiments.rows import Reader, Typed
from recproof.experiments.survey import Survey
from recproof.experiments.units import Units, roll_up
from recproof.settings import one_or_many, route
from recproof.store.saved import Folder

Work = Callable[[Typed], Any]
# Does some work on each bucket of units. The flag says whether another pass will follow.
EachBucket = Callable[[Work, bool], list[Any]]
_TABLE, _LISTING = "the table", "the assignments"


def ab(
    data: Any,
    *,
    metrics: str | Sequence[str] | None = None,
    by: str | Sequence[str] = (),
    out: Folder | None = None,
    **settings: Any,
) -> Experiment:
    """Analyse an online experiment, from one row per user or from raw events.

    Args:
        data: A path, a table, or a Spark DataFrame, which is rolled up to units on Spark.
        metrics: Columns, event types, ratios such as `ctr=clicks/views`, `mean(score)`, or ready
            metrics such as `conversion` and `retention@7`. The first one decides.
        by: Columns to give results by.
        out: A folder for the saved run and its `report.html`.
        **settings: Any flag of `recproof ab`, such as `unit`, `variant`, `control`, `shares`,
            `assignments`, `start`, `end`, `cuped` and `test`.
    """
    for_columns, for_design = route(settings, Columns, Design, also=("metrics", "by"))
    columns, design = Columns(**for_columns), Design(**for_design)
    folder = destination(out)
    specs, by = one_or_many(metrics), one_or_many(by)
    engine = _on_spark if is_spark(data) else _here
    with engine(data, Reader(columns, specs, by, design.cuped)) as each:
        has = Survey.joined(each(Survey.of, True))
        period, measures = _period(has, design, columns.timezone), choose(specs, has, design)
        parts = each(lambda typed: roll_up(typed.rows, measures, period, bool(has.listed)), False)
    record = analyse(Units.joined(parts), measures, period, design, has)
    record["protocol"]["settings"] = as_flags(columns, design) | {"metric": specs, "by": by}
    result = Experiment(record)
    return saved(result, folder)


@contextmanager
def _here(data: Any, reader: Reader) -> Iterator[EachBucket]:
    """The last pass frees each bucket as it goes."""
    listing = _listing(on_driver(reader.chosen.assignments), reader.chosen)
    left = reader.read(batches(data, _TABLE, reader.chosen), listing)
    yield lambda work, again: [work(left[n] if again else left.pop(0)) for n in range(len(left))]


@contextmanager
def _on_spark(frame: Any, reader: Reader) -> Iterator[EachBucket]:
    """Only the columns that are needed are shuffled, and only once."""
    from recproof.spark.frames import no_rows

    assignments = reader.chosen.assignments
    listing = _listing(
        no_rows(assignments) if is_spark(assignments) else assignments, reader.chosen
    )
    needed, listed = reader.needs(load(no_rows(frame), _TABLE), listing)
    inputs = {_TABLE: _input(frame, _TABLE, needed)}
    if listing is not None:
        whole = assignments if is_spark(assignments) else listing.table
        inputs[_LISTING] = _input(whole, listing.name, listed)
    columns = frame.columns
    reader = replace(reader, chosen=reader.chosen.replace(assignments=None))

    def on_bucket(work: Work, bucket: Bucket) -> list[Any]:
        sources = {name: replace(one, format=reader.chosen) for name, one in bucket.sources.items()}
        read = reader.read([sources[_TABLE]], sources.get(_LISTING))
        return [work(replace(one, origin=replace(one.origin, columns=columns))) for one in read]

    with bucketed(inputs) as buckets:
        yield lambda work, again: [*chain(*buckets.map(partial(on_bucket, work), again))]


def _listing(assignments: Any, chosen: Columns) -> Source | None:
    return None if assignments is None else load(assignments, _LISTING, chosen.beside())


def _input(table: Any, name: str, needed: dict[str, str]) -> Input:
    """A column that Spark holds inside a struct has to travel whole."""
    wanted = {part for column in needed.values() for part in (column, column.partition(".")[0])}
    spare = [column for column in table.columns if column not in wanted]
    return Input(table.drop(*spare), name, key=needed.get("unit", "row number"))


def _period(has: Survey, design: Design, timezone: str | None) -> Period | None:
    if not has.rows:
        raise InputError(f"{has.origin.name} has no rows. Export it again.")
    if has.days:
        return Period.of(pl.concat(has.days), design.start, design.end, timezone)
    if design.start:
        raise InputError(f"--start needs times, and {has.origin.name} has none. Give --time.")
    return None
