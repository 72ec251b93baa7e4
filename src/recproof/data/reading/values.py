"""Reading a column's cells as numbers or as times. One reading holds for the whole column."""

from typing import cast

import polars as pl

from recproof.errors import InputError

_MICROSECONDS = pl.Datetime("us")


def as_numbers(column: pl.Series, source: str) -> pl.Series:
    """Numbers, with null for an empty cell."""
    if column.dtype.is_numeric():
        return column
    text = _cells(column)
    return _all_read(text, text.cast(pl.Float64, strict=False), "a number", source)


def as_times(column: pl.Series, source: str, timezone: str | None) -> pl.Series:
    """Naive times: as written if they had no offset, else on the clock of `timezone` or UTC."""
    if not column.dtype.is_temporal():
        column = _parse_times(column, source)
    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
        column = column.dt.convert_time_zone(timezone or "UTC").dt.replace_time_zone(None)
    return column.cast(_MICROSECONDS)


def _parse_times(column: pl.Series, source: str) -> pl.Series:
    if column.dtype.is_numeric():
        return _from_epoch(column)
    text = _cells(column)
    if text.str.contains(r"^\d+(\.\d+)?$").all():
        return _from_epoch(text.cast(pl.Float64))
    iso = text.set(~text.str.contains(r"^\d{4}-").fill_null(False), None)
    has_offset = iso.str.contains(r":\d\d(\.\d+)? ?(Z|[+-]\d\d:?\d\d)$").any()
    if iso.null_count() == len(iso):
        return _all_read(text, iso.cast(_MICROSECONDS), "a time", source)
    times = iso.str.to_datetime(strict=False, time_zone="UTC" if has_offset else None)
    return _all_read(text, times, "a time", source)


def _from_epoch(column: pl.Series) -> pl.Series:
    """The unit is the one that puts the typical value between 1973 and 5138."""
    typical = cast(float, column.median() or 0)
    microseconds = 10.0**6
    while typical * microseconds >= 1e17:
        microseconds /= 1000
    instants = (column.cast(pl.Float64) * microseconds).round().cast(pl.Int64)
    return instants.cast(pl.Datetime("us", "UTC"))


def _cells(column: pl.Series) -> pl.Series:
    return column.cast(pl.String).str.strip_chars().replace("", None)


def _all_read(text: pl.Series, values: pl.Series, kind: str, source: str) -> pl.Series:
    unread = (values.is_null() & text.is_not_null()).arg_true()
    if len(unread):
        raise InputError(
            f"Can't read '{text[unread[0]]}' as {kind}: {source}, row {unread[0] + 1}, "
            f"column {text.name}."
        )
    return values
