"""From a table of events to a Log: type each role, set bad rows aside, encode and sort."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from recproof.arrays import Codes, Keys
from recproof.data.codes import compact, encode, positions, rows_at
from recproof.data.ids import encode_ids, id_keys
from recproof.data.log import Log
from recproof.data.names import named_like
from recproof.data.reading.attributes import Attributes, as_attribute, read_attributes, spelt_alike
from recproof.data.reading.loading import load
from recproof.data.reading.nested import one_item_a_row
from recproof.data.reading.options import Reading
from recproof.data.reading.ordering import gathered, in_order, stray_rows
from recproof.data.reading.roles import find_roles, no_column
from recproof.data.reading.source import AmbiguousError, Source
from recproof.data.reading.times import as_times
from recproof.data.reading.values import as_event_types, finite_numbers
from recproof.data.relevance import returns
from recproof.errors import InputError
from recproof.threads import in_parallel

ROLES = (
    "user",
    "item",
    "time",
    "event",
    "session",
    "order",
    "rating",
    "quantity",
    "price",
    "position",
)
STRAY = "stray late date"
_ID_ROLES = ("user", "item", "session", "order")


def read_log(given: Any, reading: Reading, called: str = "the log") -> Log:
    """Read a path, a URL or a table. A Log passes through."""
    if isinstance(given, Log):
        if reading.model_fields_set:
            names = ", ".join(sorted(reading.model_fields_set))
            raise InputError(f"The log is already read. Give {names} to recproof.read instead.")
        return given
    log = typed_log(load(given, called, reading), reading)
    require_rows(log)
    users, items = read_attributes("user", reading), read_attributes("item", reading)
    for attributes, ids in ((users, log.user_ids), (items, log.item_ids)):
        if attributes:
            attributes.require_shared(ids, log.source)
    log = ordered(log, users, items)
    if log.has("time") and (strays := stray_rows(log.coded["time"].to_numpy())):
        return replace(log, coded=log.coded[:-strays], set_aside=log.set_aside | {STRAY: strays})
    return log


def typed_log(source: Source, reading: Reading) -> Log:
    """The usable rows of a table, or of a slice of one. Neither they nor the ids are in order."""
    source = one_item_a_row(source, reading.item, in_text=False)
    roles = _roles(source, reading)
    events, user_ids, item_ids = _typed(source, roles, reading)
    events, set_aside = _usable(events, source)
    return Log(
        events,
        user_ids,
        item_ids,
        source=source.name,
        columns=roles,
        set_aside=dict(set_aside),
        timezone=reading.timezone,
        format=source.kind,
        readings=source.readings,
        settings=reading.given(),
    )


def require_rows(log: Log) -> None:
    """Refuse a log of which every row was set aside."""
    if not len(log):
        reasons = (f"\n  {count:,} set aside: {why}" for why, count in log.set_aside.items())
        raise InputError(f"{log.source} has no usable rows.{''.join(reasons)}")


def ordered(log: Log, users: Attributes | None, items: Attributes | None) -> Log:
    """A typed log with its ids in the order of their hash, and its events in that of time."""
    (user_codes, user_ids, user_keys), (item_codes, item_ids, item_keys) = in_parallel(
        lambda side: _by_hash(*side),
        [(log.coded["user"], log.user_ids, users), (log.coded["item"], log.item_ids, items)],
    )
    events = log.coded.with_columns(user=user_codes, item=item_codes)
    return replace(
        log,
        coded=in_order(events, user_keys, item_keys),
        user_ids=user_ids,
        item_ids=item_ids,
        users=users.of(user_ids) if users else None,
        items=items.of(item_ids) if items else None,
        unlisted={
            role: ids.filter(positions(ids, table.ids) < 0)
            for role, ids, table in (("user", user_ids, users), ("item", item_ids, items))
            if table
        },
    )


def _roles(source: Source, reading: Reading) -> dict[str, str]:
    """Without users, the sessions stand in for them. An empty column plays no role."""
    roles = find_roles(source, {role: getattr(reading, role) for role in ROLES})
    if "user" not in roles and "session" in roles:
        roles = {"user": roles["session"], **roles}
    for role in (role for role in ("user", "item") if role not in roles):
        raise no_column(source, role)
    if source.table.is_empty():
        raise InputError(f"{source.name} has no rows.")
    if reading.event is None and not {"event", "rating"} & set(roles):
        outcomes = named_like("label", [c for c in source.table.columns if c not in roles.values()])
        if outcomes and _is_yes_or_no(source.table[outcomes[0]]):
            roles["event"] = outcomes[0]
    return {
        role: column
        for role, column in roles.items()
        if role in ROLES[:3] or source.table[column].null_count() < len(source.table)
    }


def _is_yes_or_no(column: pl.Series) -> bool:
    """Such as `clicked`, whose zeros must not pass for hits."""
    values = column.unique().drop_nulls()
    plain = len(values) == 2 and not column.dtype.is_nested()
    return (
        plain and values.cast(pl.String).str.contains(r"(?i)^([01](\.0)?|true|false|yes|no)$").all()
    )


def _typed(
    source: Source, roles: dict[str, str], reading: Reading
) -> tuple[pl.DataFrame, pl.Series, pl.Series]:
    """The table with each role under its own name and type, and the ids behind its codes."""
    table = source.table
    others = [name for name in table.columns if name not in (*roles.values(), *ROLES)]
    extras = [_extra(table[name], source, reading) for name in others if _is_plain(table[name])]
    cells = {role: table[column] for role, column in roles.items()}
    # Text takes several times the room of the result, so each column is let go once it is read.
    for name in table.columns:
        table.drop_in_place(name)

    def read(role: str) -> Any:
        column = cells.pop(role)
        own = replace(source, table=column.to_frame())
        if role in _ID_ROLES:
            where = f"the column {column.name} of {source.name}"
            missing = () if role == "item" else reading.missing
            return encode_ids(column, where, missing, joined=source.files > 1)
        if role == "time":
            return as_times(column, own, reading.timezone).rechunk()
        if role == "event":
            return as_event_types(column)
        return finite_numbers(column, own).cast(pl.Float64)

    typed = dict(zip(roles, in_parallel(read, list(roles)), strict=True))
    (typed["user"], user_ids), (typed["item"], item_ids) = typed["user"], typed["item"]
    for role in (role for role in ("session", "order") if role in typed):
        (codes, ids), users = typed[role], typed["user"]
        typed[role] = rows_at(pl.Series(id_keys(ids)), codes)
        if role == "session" and users.min() < 0:
            typed["user"] = np.where((users < 0) & (codes >= 0), codes + len(user_ids), users)
            user_ids = pl.concat([user_ids, "session:" + ids])
    return pl.DataFrame(typed).hstack(extras), user_ids, item_ids


def _is_plain(column: pl.Series) -> bool:
    return column.dtype != pl.Object and column.null_count() < len(column)


def _extra(column: pl.Series, source: Source, reading: Reading) -> pl.Series:
    """Each distinct text is typed, and stored, once. Free text is left as it is."""
    if column.dtype != pl.String:
        return column
    sample = column.head(100_000)
    if sample.n_unique() > 50_000 and not sample.str.contains(r"^[-\d.]+$").all():
        return column
    codes, distinct = encode(column)
    with suppress(AmbiguousError):  # a column that may never be used is not worth a question
        distinct = as_attribute(distinct, source, reading.timezone)
    has_twins = distinct.dtype == pl.String and distinct.str.to_lowercase().is_duplicated().any()
    return spelt_alike(distinct.gather(codes)) if has_twins else distinct.gather(codes)


def _usable(events: pl.DataFrame, source: Source) -> tuple[pl.DataFrame, Counter[str]]:
    faults = {"no user": pl.col("user") < 0, "no item": pl.col("item") < 0}
    if "time" in events.columns:
        faults["no time"] = pl.col("time").is_null()
    if "quantity" in events.columns:
        faults["return"] = returns(events)
    set_aside = source.set_aside.copy()
    for reason, fault in faults.items():
        faulty = events.select(fault.fill_null(False)).to_series()
        if faulty.any():
            events, set_aside[reason] = events.filter(~faulty), int(faulty.sum())
    return events, set_aside


def _by_hash(
    column: pl.Series, ids: pl.Series, attributes: Attributes | None
) -> tuple[Codes, pl.Series, Keys]:
    """Number the ids in use, and those with attributes, in the order of their hash."""
    codes = column.to_numpy()
    used, places = compact(codes, len(ids))
    ids = ids.gather(used)
    if attributes:
        ids = pl.concat([ids, attributes.ids.filter(positions(attributes.ids, ids) < 0)])
    keys = id_keys(ids)
    order = np.argsort(keys)
    ranks = np.empty(len(order), np.int32)
    ranks[order] = np.arange(len(order), dtype=np.int32)
    return gathered(ranks[places], codes), ids.gather(order).alias(column.name), keys[order]
