"""Putting events in an order that hangs on their content alone, and finding stray late ones."""

import numpy as np
import polars as pl

from recproof.arrays import Array, Ints, Keys
from recproof.data.ids import pair_keys
from recproof.threads import in_blocks

_STRAY_SHARE = 0.001
_BLOCK = 1 << 16


def event_order(events: pl.DataFrame, user_keys: Keys, item_keys: Keys) -> pl.Series:
    """The rows by time, then position, then a hash of user and item, then their other cells.

    One 64-bit key holds the time and as much of the hash as fits. It settles nearly every row,
    and only those that share a key are compared cell by cell.
    """
    users, items = events["user"].to_numpy(), events["item"].to_numpy()
    leading = [role for role in ("time", "position") if role in events.columns]
    times = events["time"].to_numpy().view(np.int64) if "time" in leading else None
    earliest = 0 if times is None else times.min()
    spare = 63 - (0 if times is None else int(times.max() - earliest).bit_length())
    keys = np.zeros(len(events), np.uint64)

    def hashes(rows: slice | Ints) -> Keys:
        return pair_keys(user_keys[users[rows]], item_keys[items[rows]])

    def fill(start: int, stop: int) -> None:
        if times is not None:
            keys[start:stop] = (times[start:stop] - earliest) << spare
        if "position" not in leading:
            keys[start:stop] |= hashes(slice(start, stop)) >> np.uint64(64 - spare)

    in_blocks(fill, len(keys), _BLOCK)
    order = _argsort(keys)
    same = np.concatenate([[False], keys[1:] == keys[:-1], [False]])
    slots = np.flatnonzero(same[1:] | same[:-1])
    tied = events[order[slots]]
    rest = tied.drop("user", "item", *leading).select(~pl.selectors.nested())
    by = [*tied.select(leading), pl.Series(hashes(order[slots])), *rest]
    numbered = pl.DataFrame({str(place): column for place, column in enumerate(by)})
    order[slots] = order[slots][
        numbered.select(pl.arg_sort_by(numbered.columns)).to_series().to_numpy()
    ]
    return pl.Series(order)


def _argsort(keys: Keys) -> Array:
    """Sorts `keys` in place as well."""
    order = pl.Series(keys).arg_sort().to_numpy(writable=True)
    keys[:] = keys[order]
    return order


def stray_rows(times: Array) -> int:
    """How many last times follow a gap of over a day, and longer than any in the year before."""
    day = np.timedelta64(1, "D")
    first = len(times) - int(np.ceil(_STRAY_SHARE * len(times))) + 1
    for row in first + np.flatnonzero(np.diff(times[first - 1 :]) > day):
        year_before = times[np.searchsorted(times, times[row - 1] - 365 * day) : row]
        if (times[row] - times[row - 1] > np.diff(year_before)).all():
            return len(times) - int(row)
    return 0
