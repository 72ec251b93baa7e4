"""`recproof.inspect`."""

from pathlib import Path
from typing import Any

from recproof.api.evaluate import settle
from recproof.api.runs import Folder, save
from recproof.data.reading.events import read_log
from recproof.data.splits import Split
from recproof.inspection.inspection import Inspection
from recproof.store.runs import check_writable


def inspect(
    log: Any, *, split: Split | str = "rolling", out: Folder | None = None, **settings: Any
) -> Inspection:
    """Show how a log was read, what is in it, and what looks wrong.

    Args:
        log: A `Log`, or anything that `read` takes.
        split: The split to count the segments for, or its name.
        out: A folder for the saved inspection and its `report.html`.
        **settings: Those of `read`, and those of `evaluate` that decide who is scored.
    """
    reading, split, rules = settle(split, settings)
    if out is not None:
        check_writable(Path(out))
    inspection = Inspection.of(log, read_log(log, reading), split, rules)
    if out is not None:
        save(inspection if rules.user_data else inspection.without_user_data(), out)
    return inspection
