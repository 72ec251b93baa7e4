"""`recproof.inspect`."""

from typing import Any

from recproof.api.evaluate import settle
from recproof.data.reading.events import read_log
from recproof.data.splits import Split
from recproof.inspection.inspection import Inspection


def inspect(log: Any, *, split: Split | str = "rolling", **settings: Any) -> Inspection:
    """Show how a log was read, what is in it, and what looks wrong.

    Args:
        log: A `Log`, or anything that `read` takes.
        split: The split to count the segments for, or its name.
        **settings: Those of `read`, and those of `evaluate` that decide who is scored.
    """
    reading, split, rules = settle(split, settings)
    return Inspection.of(log, read_log(log, reading), split, rules)
