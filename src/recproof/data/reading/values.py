"""Reading a column's cells as numbers or event types. One reading holds for the whole column."""

import math

import polars as pl

from recproof.data.codes import encode
from recproof.data.reading.source import AmbiguousError, Source
from recproof.data.reading.times import cells
from recproof.errors import InputError

_CURRENCY = r"[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|SEK|NOK|DKK|PLN|kr\.?|zł|Kč"
_TRUTH = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_MARKS = {"point": (".", ","), "comma": (",", ".")}


def as_numbers(column: pl.Series, source: Source) -> pl.Series:
    """Numbers, with null for an empty cell or a marker such as `NA`. True and yes are 1."""
    if column.dtype.is_integer() or column.dtype.is_float():
        return column
    if column.dtype.is_nested() or column.dtype.is_temporal():
        raise InputError(f"The column {column.name} of {source.name} holds no numbers.")
    if column.dtype in (pl.Boolean, pl.Decimal, pl.Null):
        return column.cast(pl.Float64)
    text = column.cast(pl.String)
    # Semicolons mostly part the cells where commas are decimal, so that 1.234 is in doubt.
    doubtful = source.kind.endswith("semicolons")
    if source.format.decimal != "comma" and not doubtful:
        numbers = text.to_frame().lazy().cast(pl.Float64, strict=False).collect().to_series()
        if numbers.null_count() == text.null_count():
            return numbers.fill_nan(None)
    codes, distinct = encode(text)
    return _from_text(distinct, source, doubtful).gather(codes)


def finite_numbers(cells: pl.Series, source: Source) -> pl.Series:
    """Numbers, with null for a blank or NaN."""
    numbers = as_numbers(cells, source)
    if numbers.dtype.is_integer():
        return numbers
    numbers = numbers.cast(pl.Float64)
    if math.isfinite(numbers.sum()):
        return numbers
    if numbers.is_infinite().any():
        raise source.unreadable(cells, numbers.is_infinite().arg_true()[0], "a finite number")
    return numbers.fill_nan(None)


def as_event_types(column: pl.Series) -> pl.Series:
    """Labels in lower case, without the spaces round them."""
    codes, types = encode(column)
    types = types.cast(pl.String).str.strip_chars().str.to_lowercase().replace("", None)
    return types.cast(pl.Enum(types.drop_nulls().unique().sort())).gather(codes)


def _from_text(column: pl.Series, source: Source, doubtful: bool) -> pl.Series:
    text = cells(column)
    signs = text.str.extract(f"({_CURRENCY})").drop_nulls().unique(maintain_order=True)
    if len(signs) > 1:
        row = (text.str.extract(f"({_CURRENCY})") == signs[1]).arg_true()[0]
        raise source.unreadable(column, row, f"an amount in {signs[0]}")
    text = (
        text.str.replace(rf"\s*(?:{_CURRENCY})\s*", "")
        .str.normalize("NFKC")
        .str.to_lowercase()
        .replace(_TRUTH)
        .str.replace(r"^\((.*)\)$|^−(.*)", "-${1}${2}")
    )
    asked = source.format.decimal
    readings = {mark: _read(text, *_MARKS[mark]) for mark in ([asked] if asked else _MARKS)}
    mark = min(readings, key=lambda mark: readings[mark].null_count())
    numbers, other = readings[mark], readings.get("comma", readings[mark])
    unread = numbers.is_null() & text.is_not_null()
    if unread.any():
        kind = "a number" if mark == "point" else "a number with a decimal comma"
        raise source.unreadable(column, unread.arg_true()[0], kind)
    differing = (numbers != other).arg_true()
    in_doubt = doubtful or len(signs) or text.str.contains(",").any()
    if len(differing) and other.null_count() == numbers.null_count() and in_doubt:
        row = differing[0]
        raise AmbiguousError(
            f"The decimal mark is in doubt: {source.cell(column, row)} may be "
            f"{numbers[row]:g} or {other[row]:g}.\n"
            "Say which with --decimal point or --decimal comma."
        )
    source.readings[column.name] = (
        f"numbers{' with a decimal comma' * (mark == 'comma')}"
        + "".join(f", in {sign}" for sign in signs)
    )
    return numbers


def _read(text: pl.Series, decimal: str, thousands: str) -> pl.Series:
    """Null where a cell does not fit. Digits are grouped in threes, or as in India."""
    gap = f"[{thousands} '’]"
    whole = rf"\d*|[1-9]\d{{0,2}}({gap}\d{{3}})+|[1-9]\d?({gap}\d\d)+{gap}\d{{3}}"
    fits = text.str.contains(rf"^[-+]?(({whole})([{decimal}]\d*)?(e[-+]?\d+)?|inf|infinity)$")
    digits = text.str.replace_all(gap, "").str.replace(decimal, ".", literal=True)
    return digits.cast(pl.Float64, strict=False).set(~fits.fill_null(True), None)
