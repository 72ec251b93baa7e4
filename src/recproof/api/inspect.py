"""`recproof.inspect`."""

from typing import Any

from recproof.data.reading.events import read_log
from recproof.data.splits import Split
from recproof.engine.planning import settle
from recproof.engine.saving import destination, saved
from recproof.inspection.inspection import Inspection
from recproof.store.saved import Folder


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
    folder = destination(out)
    inspection = Inspection.of(log, read_log(log, reading), split, rules)
    saved(inspection if rules.user_data else inspection.without_user_data(), folder)
    return inspection
