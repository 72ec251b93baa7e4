"""Putting events in an order that hangs on their content alone, and finding stray late ones."""

from collections.abc import Callable

import numpy as np
import polars as pl

from recproof.arrays import Array, Ints, Keys
from recproof.data.ids import pair_keys
from recproof.threads import in_blocks

_STRAY_SHARE = 0.001
_BLOCK = 1 << 16
_TICKS = (86_400_000_000, 1_000_000, 1_000, 1)  # a day, a second and so on, in microseconds


def in_order(events: pl.DataFrame, user_keys: Keys, item_keys: Keys) -> pl.DataFrame:
    """The rows by time, then position, then a hash of user and item, then their other cells.

    A quick sort settles nearly every row, and only those that it leaves tied are compared in full.
    """
    if events.is_empty():
        return events
    users, items = events["user"].to_numpy(), events["item"].to_numpy()

    def hashes(rows: slice | Ints) -> Keys:
        return pair_keys(user_keys[users[rows]], item_keys[items[rows]])

    leading = [role for role in ("time", "position") if role in events.columns]
    times = events["time"].to_numpy() if "time" in leading else np.zeros(len(events))
    order, slots = _rough_order(times.view(np.int64), None if "position" in leading else hashes)
    tied = events[order[slots]]
    rest = tied.select(~pl.selectors.nested()).drop("user", "item", *leading)
    by = [*tied.select(leading), pl.Series(hashes(order[slots])), *rest]
    numbered = pl.DataFrame({str(place): column for place, column in enumerate(by)})
    order[slots] = order[slots][numbered.select(pl.arg_sort_by(numbered.columns)).to_series()]
    quick = {"user": pl.Series(gathered(users, order)), "item": pl.Series(gathered(items, order))}
    if "time" in leading:
        quick["time"] = pl.Series(gathered(times.view(np.int64), order)).cast(events["time"].dtype)
    others = events.drop(*quick).rechunk().select(pl.all().gather(order)).to_dict()
    return pl.DataFrame(quick | others).select(events.columns)


def gathered(values: Array, places: Array) -> Array:
    """`values[places]`, on every core."""
    out = np.empty(len(places), values.dtype)
    in_blocks(lambda a, b: values.take(places[a:b], out=out[a:b], mode="clip"), len(out), _BLOCK)
    return out


def _rough_order(times: Ints, hashes: Callable[[slice], Keys] | None) -> tuple[Array, Ints]:
    """The rows in order, and the places in that order of those that tie.

    The time, what fits of the hash, and the row's number share one 64-bit key, because sorting
    plain numbers is several times faster than `argsort`.
    """
    blocks = [times[start : start + _BLOCK] for start in range(0, len(times), _BLOCK)]
    tick = next(t for t in _TICKS if all((block // t * t == block).all() for block in blocks))
    earliest, row_bits = times.min(), len(times).bit_length()
    spare = 63 - row_bits - int((times.max() - earliest) // tick).bit_length()
    keys = np.empty(len(times), np.int64)

    def fill(start: int, stop: int) -> None:
        ticks = (times[start:stop] - earliest) // tick
        ticks = ticks << spare if spare > 0 else ticks >> -spare
        if hashes and spare > 0:
            ticks |= (hashes(slice(start, stop)) >> np.uint64(64 - spare)).view(np.int64)
        keys[start:stop] = ticks << row_bits | np.arange(start, stop)

    in_blocks(fill, len(keys), _BLOCK)
    keys = pl.Series(keys).sort().to_numpy()  # on every core, unlike NumPy
    order = keys.astype(np.uint32)
    order &= np.uint32((1 << row_bits) - 1)
    keys = keys >> row_bits
    same = np.concatenate([[False], keys[1:] == keys[:-1], [False]])
    return order, np.flatnonzero(same[1:] | same[:-1])


def stray_rows(times: Array, counts: Ints | None = None) -> int:
    """How many last times follow a gap of over a day, and longer than any in the year before.

    They must stand for under 0.1% of the rows: one each, or as many as `counts` says.
    """
    day = np.timedelta64(1, "D")
    few = int(np.ceil(_STRAY_SHARE * (len(times) if counts is None else counts.sum())))
    last = few - 1 if counts is None else int(np.count_nonzero(np.cumsum(counts[::-1]) < few))
    first = len(times) - last
    for row in first + np.flatnonzero(np.diff(times[first - 1 :]) > day):
        year_before = times[np.searchsorted(times, times[row - 1] - 365 * day) : row]
        if (times[row] - times[row - 1] > np.diff(year_before)).all():
            return len(times) - int(row)
    return 0
