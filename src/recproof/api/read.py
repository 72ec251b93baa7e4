"""`recproof.read`."""

from typing import Any

from recproof.data.log import Log
from recproof.data.reading.events import read_log
from recproof.data.reading.options import Reading


def read(source: Any, **settings: Any) -> Log:
    """Read an interaction log.

    Args:
        source: A file, a glob or a folder, or a Polars, pandas or Arrow table.
        **settings: Columns are found by their usual names; `user`, `item`, `time`, `rating`,
            `quantity`, `price`, `event`, `session`, `order` and `position` settle any doubt.
            `items` and `users` are attribute tables. `missing` lists what stands for no user,
            and `timezone` moves midnight.
    """
    return read_log(source, Reading(**settings))
