"""Reading a column's cells as times."""

import re
from datetime import datetime
from typing import cast

import polars as pl

from recproof.data.reading.source import AmbiguousError, Source
from recproof.errors import InputError

BLANKS = ("", "-", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n")
_MICROSECONDS = pl.Datetime("us")
_UNITS = {"seconds": 10**9, "milliseconds": 10**6, "microseconds": 10**3, "nanoseconds": 1}
_BLOCK = 1 << 17
_SERIAL_OF_1970 = 25_569
_ORDERS = {"dmy": "%d %m %y", "mdy": "%m %d %y", "ymd": "%y %m %d"}
_TIME = re.compile(
    r"(?P<date>.+?)(?:(?P<gap>T|,? {1,2}| at )\d\d?:\d\d(?P<seconds>:\d\d)?(?P<fraction>\.\d+)?"
    r"(?P<half> ?[AaPp][Mm])?(?P<zone> ?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?))?)?"
)
_WEEKDAY = r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*"
# Each kind of date: its shape, where 9 is a number, 4 a year and a a word, and its fields.
_DATES = {
    "dates, year first": {"499": "%Y %m %d", "4a9": "%Y %B %d"},
    "dates with month names": {"9a4": "%d %B %Y", "a94": "%B %d %Y", "9a9": "%d %B %y"},
}


def as_times(column: pl.Series, source: Source, timezone: str | None) -> pl.Series:
    """Naive times: as written if they had no offset, else on the clock of `timezone` or UTC."""
    if column.dtype in (pl.Date, pl.Datetime) or column.null_count() == len(column):
        return _on_clock(column, timezone)
    if column.dtype.is_nested() or column.dtype.is_temporal():
        raise InputError(f"The column {column.name} of {source.name} holds no dates.")
    if not column.dtype.is_numeric():
        column = column.cast(pl.String)
    numbers = _numbers(column)
    if numbers is None:
        times, how = _from_text(column, source, timezone)
    else:
        times, how = _from_numbers(numbers)
        unread = times.is_null() & numbers.is_not_null()
        if unread.any():
            raise source.unreadable(column, unread.arg_true()[0], f"a time, among {how}")
    source.readings[column.name] = how
    return _on_clock(times, timezone).alias(column.name)


def cells(column: pl.Series) -> pl.Series:
    """Text without the spaces round it, and null for a blank or a marker such as `NA`."""
    text = column.cast(pl.String).str.strip_chars()
    return text.set(text.str.to_lowercase().is_in(BLANKS).fill_null(False), None)


def _on_clock(times: pl.Series, timezone: str | None) -> pl.Series:
    if isinstance(times.dtype, pl.Datetime) and times.dtype.time_zone:
        times = times.dt.convert_time_zone(timezone or "UTC").dt.replace_time_zone(None)
    return times.cast(_MICROSECONDS)


def _numbers(column: pl.Series) -> pl.Series | None:
    """The column as numbers, if it starts with one. Integers keep every digit."""
    if column.dtype.is_numeric():
        return column if column.dtype.is_integer() else column.cast(pl.Float64).fill_nan(None)
    start = cells(column.drop_nulls().head(100)).drop_nulls()
    if not start.str.contains(r"^-?\d+([.,]\d*)?([eE]\+?\d+)?$").any():
        return None
    whole = column.cast(pl.Int64, strict=False)
    if whole.null_count() == column.null_count():
        return whole
    text = cells(column)
    # A spreadsheet's 1.70E+09 has lost the time; a stand-in that no reading takes gets it named.
    kept = text.str.replace(r"^\d(\.\d{1,7})?[eE]", "x").str.replace(",", ".")
    numbers = kept.cast(pl.Float64, strict=False)
    return numbers.set(numbers.is_null() & text.is_not_null(), float("inf"))


def _from_numbers(numbers: pl.Series) -> tuple[pl.Series, str]:
    """An epoch's unit is the one that puts the typical value between 1973 and 5138."""
    sample = numbers.drop_nulls().gather_every(len(numbers) // 10_000 + 1)
    sample = sample.filter(sample.is_finite())
    low, typical, high = (cast(float, sample.quantile(q) or 0) for q in (0.1, 0.5, 0.9))
    for digits, format in ((10**4, "%Y%m%d"), (10**10, "%Y%m%d%H%M%S")):
        if 1900 * digits <= low and high < 2101 * digits:
            text = numbers.cast(pl.Int64, strict=False).cast(pl.String)
            return text.str.to_datetime(format, strict=False), "dates as digits, year first"
    if low >= 10_000 and high < 60_000:
        days = numbers.cast(pl.Float64)
        seconds = (
            (days.set((days.abs() > 3e6).fill_null(False), None) - _SERIAL_OF_1970) * 86_400
        ).round()
        return (seconds.cast(pl.Int64) * 10**6).cast(_MICROSECONDS), "spreadsheet serials"
    unit = next((unit for unit in _UNITS if typical * _UNITS[unit] < 1e20), "nanoseconds")
    size = numbers.cast(pl.Float64).abs()
    other_unit = (size * _UNITS[unit] >= 1e20) | ((size >= 1e8) & (size * _UNITS[unit] < 1e17))
    if other_unit.any():
        numbers = numbers.set(other_unit.fill_null(False), None)
    if numbers.dtype.is_float():
        instants = (numbers * (_UNITS[unit] / 1000)).round().cast(pl.Int64)
    else:
        whole = numbers.cast(pl.Int64)
        instants = whole // 1000 if unit == "nanoseconds" else whole * (_UNITS[unit] // 1000)
    return instants.cast(pl.Datetime("us", "UTC")), f"{unit} since 1970"


def _from_text(text: pl.Series, source: Source, timezone: str | None) -> tuple[pl.Series, str]:
    """Dates such as 01/02/2024 are read in each order, and exactly one order has to fit."""
    asked = source.format.date_order
    readings = {}
    for order in [asked] if asked else _ORDERS:
        readings[order] = times, how, unread = _read(text, order, timezone)
        if how in _DATES or (how == "" and unread is None):
            break
    (times, how, unread), *rest = sorted(readings.values(), key=lambda one: one[0].null_count())
    if unread is not None:
        raise source.unreadable(text, unread, f"a time, among {how}" if how else "a time")
    for other in (one[0] for one in rest if one[2] is None and not one[0].equals(times)):
        row = (other != times).arg_true()[0]
        fitting = (order for order, one in readings.items() if one[2] is None)
        raise AmbiguousError(
            f"Day and month can't be told apart: {source.cell(text, row)} may be "
            f"{times[row]:%d %B %Y} or {other[row]:%d %B %Y}.\n"
            f"Say which with {' or '.join(f'--date-order {order}' for order in fitting)}."
        )
    return times, how


def _read(text: pl.Series, order: str, timezone: str | None) -> tuple[pl.Series, str, int | None]:
    """The times, their kind, and the first row that is unread.

    The first cell gives a format. The first cell that it misses gives the next, and so on.
    """
    times, how = _parse(text, text.drop_nulls()[0].strip(), order, timezone)
    rows = (times.is_null() & text.is_not_null()).arg_true()
    left = pl.DataFrame({"row": rows, "cell": cells(text.gather(rows))}).drop_nulls()
    while len(left):
        found, kind = _parse(left["cell"], left["cell"][0], order, timezone)
        how = how or kind
        if found[0] is None or kind != how:
            return times, how, left["row"][0]
        times = times.scatter(left["row"], found)
        left = left.filter(found.is_null())
    return times, how, None


def _parse(
    text: pl.Series, example: str, order: str, timezone: str | None
) -> tuple[pl.Series, str]:
    """The cells that are written like `example`, and the kind of date that it has."""
    parts = _TIME.fullmatch(example)
    format, kind = _date_format(parts["date"], order) if parts else ("", "")
    if not parts or not format:
        return pl.repeat(None, len(text), dtype=_MICROSECONDS, eager=True), ""
    zone = parts["zone"] or ""
    if parts["gap"]:
        digits = len(parts["fraction"] or ".") - 1
        format += parts["gap"] + ("%I:%M" if parts["half"] else "%H:%M")
        format += ":%S" * bool(parts["seconds"])
        format += f"%.{digits}f" if digits in (3, 6, 9) else "%.f" * bool(digits)
        format += re.sub(r"\w+", "%p", parts["half"] or "") + re.sub(r"[+-].*", "%#z", zone)
    cell = pl.first()
    time = cell.str.to_datetime(format, time_unit="us", strict=False, cache=not parts["gap"])
    if zone:
        utc = time if "%#z" in format else time.dt.replace_time_zone("UTC")
        time = utc.dt.convert_time_zone(timezone or "UTC").dt.replace_time_zone(None)
    time = pl.when(time >= datetime(1000, 1, 1)).then(time)  # %Y takes a short year too
    blocks = text.to_frame().iter_slices(_BLOCK)
    return pl.concat(pl.collect_all(one.lazy().select(time) for one in blocks)).to_series(), kind


def _date_format(date: str, order: str) -> tuple[str, str]:
    """The `strptime` format of a date and the name of its kind, or blanks if it is no date."""
    parts = re.fullmatch(r"([a-z]+,? )?(\w+)([-/. ]|\. )(\w+)([-/. ]|, |\. )(\w+)", date, re.I)
    if not parts or (parts[1] and not re.match(_WEEKDAY, parts[1])):
        return "", ""
    shape = "".join(
        "a" if not field.isdecimal() else "4" if len(field) == 4 else "9"
        for field in parts.group(2, 4, 6)
    )
    kinds = dict(_DATES)
    if order != "ymd":
        kinds[f"dates, {order}"] = {"994": _ORDERS[order].replace("y", "Y"), "999": _ORDERS[order]}
    elif parts[3] != ".":
        kinds[f"dates, {order}"] = {"999": _ORDERS[order]}
    for kind, shapes in kinds.items():
        if shape in shapes:
            first, second, third = shapes[shape].split()
            weekday = re.sub(r"\w+", "%A", parts[1] or "")
            return f"{weekday}{first}{parts[3]}{second}{parts[5]}{third}", kind
    return "", ""
