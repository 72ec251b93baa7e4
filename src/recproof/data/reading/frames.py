"""Tables from other libraries."""

from contextlib import suppress
from typing import Any

import polars as pl

from recproof.errors import InputError


def from_memory(table: Any, name: str) -> pl.DataFrame:
    """From a Polars, pandas or Arrow table, or from columns in a dict."""
    try:
        if isinstance(table, pl.LazyFrame):
            return table.collect()
        if type(table).__module__.partition(".")[0] == "pandas":
            table = table.reset_index(drop=not any(table.index.names))
            table = [_from_pandas(column).alias(str(key)) for key, column in table.items()]
        return pl.DataFrame(table, strict=False)
    except (AttributeError, TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise InputError(
            f"Can't read {name} from a {type(table).__name__}: {error}\n"
            "Give a path, or a Polars, pandas or Arrow table."
        ) from error


def _from_pandas(column: Any) -> pl.Series:
    """Polars needs pyarrow for most types, and pyarrow refuses a column of mixed ones."""
    with suppress(ImportError, TypeError, ValueError):
        return pl.Series(column)
    return series_of(column.astype(object).where(column.notna(), None).tolist())


def series_of(values: list[Any]) -> pl.Series:
    """Values of mixed or foreign types, such as UUIDs, become text."""
    with suppress(TypeError, OverflowError):
        if (series := pl.Series(values)).dtype != pl.Object:
            return series
    return pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)
