"""From a table of events to a Log: type each role, set bad rows aside, encode and sort."""

from typing import Any

import numpy as np
import polars as pl

from recproof.arrays import Codes, Keys
from recproof.data.codes import compact, encode, positions
from recproof.data.ids import encode_ids, id_keys, pair_keys
from recproof.data.log import Log
from recproof.data.reading.attributes import Attributes, read_attributes
from recproof.data.reading.options import Reading
from recproof.data.reading.roles import find_roles
from recproof.data.reading.sources import Source, load
from recproof.data.reading.values import as_numbers, as_times
from recproof.data.relevance import purchase_types
from recproof.errors import InputError

_NUMBER_ROLES = ("rating", "quantity", "price", "position")
ROLES = ("user", "item", "time", "event", "session", "order", *_NUMBER_ROLES)
_STRAY_SHARE = 0.001


def read_log(given: Any, reading: Reading) -> Log:
    """Read a path or a table. A Log passes through."""
    if isinstance(given, Log):
        if reading.model_fields_set:
            names = ", ".join(sorted(reading.model_fields_set))
            raise InputError(f"The log is already read. Give {names} to recproof.read instead.")
        return given
    source = load(given, "the log")
    roles = find_roles(source, {role: getattr(reading, role) for role in ROLES}, ["user", "item"])
    events, user_ids, item_ids = _typed(source, roles, reading)
    events, set_aside = _usable(events, source.name)
    users, items = read_attributes("user", reading), read_attributes("item", reading)
    user_codes, user_ids, user_keys = _by_hash(events["user"], user_ids, users, source.name)
    item_codes, item_ids, item_keys = _by_hash(events["item"], item_ids, items, source.name)
    events = events.with_columns(user=user_codes, item=item_codes)
    events = _in_order(events, pair_keys(user_keys[user_codes], item_keys[item_codes]))
    if strays := _stray_rows(events):
        events, set_aside["stray late date"] = events[:-strays], strays
    return Log(
        events,
        user_ids,
        item_ids,
        users.of(user_ids) if users else None,
        items.of(item_ids) if items else None,
        source.name,
        roles,
        set_aside,
        reading.timezone,
    )


def _typed(
    source: Source, roles: dict[str, str], reading: Reading
) -> tuple[pl.DataFrame, pl.Series, pl.Series]:
    """The table with each role under its own name and type, and the ids behind its codes."""
    cells = {role: source.table[column] for role, column in roles.items()}
    users, user_ids = encode_ids(cells["user"], source.name, reading.missing)
    items, item_ids = encode_ids(cells["item"], source.name)
    typed: dict[str, Any] = {"user": users, "item": items}
    if "time" in cells:
        typed["time"] = as_times(cells["time"], source.name, reading.timezone)
    for role in (role for role in _NUMBER_ROLES if role in cells):
        typed[role] = as_numbers(cells[role], source.name).cast(pl.Float64).fill_nan(None)
    if "event" in cells:
        codes, types = encode(cells["event"])
        types = types.cast(pl.String).str.strip_chars().str.to_lowercase().replace("", None)
        typed["event"] = types.cast(pl.Enum(types.drop_nulls().unique().sort())).gather(codes)
    for role in (role for role in ("session", "order") if role in cells):
        codes, ids = encode_ids(cells[role], source.name, reading.missing)
        typed[role] = pl.Series(id_keys(ids)).gather(pl.Series(codes).replace(-1, None))
        if role == "session":
            typed["user"] = np.where((users < 0) & (codes >= 0), codes + len(user_ids), users)
            user_ids = pl.concat([user_ids, "session:" + ids])
    others = source.table.drop(*roles.values(), *ROLES, strict=False)
    return pl.DataFrame(typed).hstack(others.get_columns()), user_ids, item_ids


def _usable(events: pl.DataFrame, source: str) -> tuple[pl.DataFrame, dict[str, int]]:
    faults = {"no user": pl.col("user") < 0, "no item": pl.col("item") < 0}
    if "time" in events.columns:
        faults["no time"] = pl.col("time").is_null()
    if "quantity" in events.columns:
        faults["return"] = pl.col("quantity") <= 0
        if "event" in events.columns:
            purchases = purchase_types(events["event"].unique().drop_nulls())
            faults["return"] &= pl.col("event").is_in(purchases)
    set_aside = {}
    for reason, fault in faults.items():
        faulty = events.select(fault.fill_null(False)).to_series()
        if faulty.any():
            events, set_aside[reason] = events.filter(~faulty), int(faulty.sum())
    if events.is_empty():
        reasons = "".join(f"\n  {count:,} set aside: {why}" for why, count in set_aside.items())
        raise InputError(f"{source} has no usable rows.{reasons}")
    return events, set_aside


def _by_hash(
    column: pl.Series, ids: pl.Series, attributes: Attributes | None, source: str
) -> tuple[Codes, pl.Series, Keys]:
    """Number the ids in use, and those with attributes, in the order of their hash."""
    codes = column.to_numpy()
    used, places = compact(codes, len(ids))
    ids = ids.gather(used)
    if attributes:
        attributes.require_shared(ids, source)
        ids = pl.concat([ids, attributes.ids.filter(positions(attributes.ids, ids) < 0)])
    keys = id_keys(ids)
    order = np.argsort(keys)
    ranks = np.argsort(order).astype(np.int32)
    return ranks[places][codes], ids.gather(order).alias(column.name), keys[order]


def _in_order(events: pl.DataFrame, ties: Keys) -> pl.DataFrame:
    """By time, then position; the rest of the order hangs on the rows' content alone."""
    leading = [role for role in ("time", "position") if role in events.columns]
    rest = events.drop("user", "item", *leading)
    if rest.width:
        ties = ties + (rest.hash_rows().to_numpy() >> np.uint64(32))
    return events.sort(*leading, pl.Series(ties)).rechunk()


def _stray_rows(events: pl.DataFrame) -> int:
    """How many last rows follow a gap of over a day that is longer than any in the year before."""
    if "time" not in events.columns:
        return 0
    times = events["time"].to_numpy()
    day = np.timedelta64(1, "D")
    first = len(times) - int(np.ceil(_STRAY_SHARE * len(times))) + 1
    for row in first + np.flatnonzero(np.diff(times[first - 1 :]) > day):
        year_before = times[np.searchsorted(times, times[row - 1] - 365 * day) : row]
        if (times[row] - times[row - 1] > np.diff(year_before)).all():
            return len(times) - int(row)
    return 0
