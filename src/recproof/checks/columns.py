"""Finding columns in the tables that checks read, and telling what their cells hold."""

from typing import Any, Literal

import numpy as np
import polars as pl

from recproof.arrays import Bools, Floats
from recproof.data.ids import as_text
from recproof.data.log import Log
from recproof.data.reading.attributes import as_attribute
from recproof.data.reading.events import read_log
from recproof.data.reading.loading import load
from recproof.data.reading.options import Reading
from recproof.data.reading.roles import find_roles
from recproof.data.reading.times import as_times
from recproof.errors import InputError, unknown

Kind = Literal["integer", "number", "time", "text"]


def column_of(log: Log, name: str) -> pl.Series:
    """A column by its role or by its name in the source."""
    role = next((role for role, column in log.columns.items() if column == name), name)
    if not log.has(role):
        raise unknown("column", name, dict.fromkeys([*log.columns.values(), *log.coded.columns]))
    ids = {"user": log.user_ids, "item": log.item_ids}
    return ids[role].gather(log.coded[role]) if role in ids else log.coded[role]


def numbers(cells: pl.Series) -> pl.Series:
    """The cells as floats, with null for whatever is not a number."""
    if cells.dtype.is_nested() or cells.dtype.is_temporal():
        return pl.repeat(None, len(cells), dtype=pl.Float64, eager=True)
    if not (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
        cells = cells.cast(pl.String).str.strip_chars()
    return cells.cast(pl.Float64, strict=False).fill_nan(None)


def kind_of(cells: pl.Series) -> Kind:
    """The narrowest kind that holds every value."""
    cells = cells.drop_nulls()
    if cells.dtype.is_temporal():
        return "time"
    values = numbers(cells)
    if cells.dtype.is_float() or not values.has_nulls():
        return "integer" if (values == values.round()).all() else "number"
    is_time = cells.dtype == pl.String and cells.str.contains(r"^\d{4}-\d\d-\d\d").all()
    return "time" if is_time else "text"


def read_like(log: Log, events: Any) -> Log:
    """More events, whose columns are named as the log's or else by their usual names."""
    if isinstance(events, Log):
        return events
    source = load(events, "the table")
    roles = {role: name for role, name in log.columns.items() if name in source.table.columns}
    return read_log(events, Reading(timezone=log.timezone).replace(**roles))


def keyed(log: Log, given: Any, name: str) -> tuple[pl.DataFrame, list[str]]:
    """A table of features, and which of `user`, `item` and `time` it has, named and typed so."""
    source = load(given, name)
    chosen = {
        role: column if (column := log.columns.get(role)) in source.table.columns else None
        for role in ("user", "item", "time")
    }
    roles = find_roles(source, chosen, flagless=chosen)
    keys = [
        as_times(source.table[column], source, log.timezone).alias(role)
        if role == "time"
        else as_text(source.table[column], source.name).alias(role)
        for role, column in roles.items()
    ]
    if source.table.is_empty():
        raise InputError(f"{source.name} has no rows.")
    cells = [as_attribute(one, source, log.timezone) for one in source.table.drop(roles.values())]
    return pl.DataFrame([*keys, *cells]).fill_nan(None), list(roles)


def agree(ours: Floats, theirs: Floats) -> Bools:
    """Whether numbers are the same, but for single precision or a text file's rounding."""
    return np.isclose(ours, theirs, rtol=1e-4, atol=1e-4, equal_nan=True)
