"""`recproof.ab`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from recproof.api.runs import Folder, save
from recproof.errors import InputError
from recproof.experiments.analysis import analyse
from recproof.experiments.design import Columns, Design
from recproof.experiments.measures import choose
from recproof.experiments.result import Experiment
from recproof.experiments.rows import read_rows
from recproof.experiments.units import Period, roll_up
from recproof.settings import route
from recproof.store.runs import check_writable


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
    typed = read_rows(data, columns, specs, [by] if isinstance(by, str) else by, design.cuped)
    measures = choose(specs, typed.columns, typed.vocabulary, design)
    events, period = typed.events, None
    if "time" in typed.roles:
        period = Period.of(events["time"], design, columns.timezone)
    elif design.start:
        raise InputError(f"--start needs times, and {typed.source} has none. Give --time.")
    source = {
        "source": typed.source,
        "rows": len(events) + typed.set_aside.total(),
        "set_aside": typed.set_aside,
        "columns": typed.roles,
    }
    units = roll_up(typed.rows, measures, period, design.cuped)
    result = analyse(units, measures, period, design, source)
    if out is not None:
        save(result, out)
    return result
