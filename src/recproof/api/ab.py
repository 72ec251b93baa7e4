"""`recproof.ab`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from recproof.api.runs import Folder, save
from recproof.data.reading.sources import batches, load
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
from recproof.settings import route
from recproof.store.runs import check_writable

EachBucket = Callable[[Callable[[Typed], Any]], list[Any]]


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
        data: A path or a table.
        metrics: Columns, event types, ratios such as `ctr=clicks/views`, `mean(score)`, or ready
            metrics such as `conversion` and `retention@7`. The first one decides.
        by: Columns to give results by.
        out: A folder for the saved run and its `report.html`.
        **settings: Any flag of `recproof ab`, such as `unit`, `variant`, `control`, `shares`,
            `assignments`, `start`, `end`, `cuped` and `test`.
    """
    for_columns, for_design = route(settings, Columns, Design)
    columns, design = Columns(**for_columns), Design(**for_design)
    if out is not None:
        check_writable(Path(out))
    specs = [metrics] if isinstance(metrics, str) else list(metrics or ())
    by = [by] if isinstance(by, str) else list(by)
    with _buckets(data, Reader(columns, specs, by, design.cuped)) as each:
        has = Survey.joined(each(Survey.of))
        measures, period = choose(specs, has, design), _period(has, design, columns.timezone)
        parts = each(lambda typed: roll_up(typed.rows, measures, period, bool(has.listed)))
    del each  # and with it the rows
    record = analyse(Units.joined(parts), measures, period, design, has)
    record["protocol"]["settings"] = as_flags(columns, design) | {"metric": specs, "by": by}
    result = Experiment(record)
    if out is not None:
        save(result, out)
    return result


@contextmanager
def _buckets(data: Any, reader: Reader) -> Iterator[EachBucket]:
    """Gives a function that does some work on each bucket of units."""
    chosen, listing = reader.chosen, None
    if chosen.assignments is not None:
        listing = load(chosen.assignments, "the assignments", chosen.beside())
    typed = reader.read(batches(data, "the table", chosen), listing)
    yield lambda work: [work(bucket) for bucket in typed.buckets()]


def _period(has: Survey, design: Design, timezone: str | None) -> Period | None:
    if not has.rows:
        raise InputError(f"{has.origin.name} has no rows. Export it again.")
    if has.days:
        return Period.of(pl.concat(has.days), design.start, design.end, timezone)
    if design.start:
        raise InputError(f"--start needs times, and {has.origin.name} has none. Give --time.")
    return None
