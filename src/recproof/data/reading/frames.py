"""Tables from other libraries, and from databases."""

import os
import re
from contextlib import suppress
from typing import Any

import polars as pl

from recproof.data.reading.urls import expanded, redacted, scrubbed
from recproof.errors import InputError, import_extra

_FETCHED_ROWS = 100_000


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
    return _series(column.astype(object).where(column.notna(), None).tolist())


def _series(values: list[Any]) -> pl.Series:
    """Values of mixed or foreign types, such as UUIDs, become text."""
    with suppress(TypeError, OverflowError):
        if (series := pl.Series(values)).dtype != pl.Object:
            return series
    return pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)


def from_database(typed: str, url: str, query: str | None) -> pl.DataFrame:
    """The rows of a query, or of a table given by name. Nothing is committed."""
    name = redacted(typed)
    if not query:
        raise InputError(
            f"{name} is a database, so it needs a query.\n"
            f"Put a table or a query after #, as in '{name}#orders'. For the log, --query does too."
        )
    sqlalchemy = import_extra("sqlalchemy", "sql")
    query = f"SELECT * FROM {query}" if re.fullmatch(r"[\w.]+", query) else query
    try:
        address = sqlalchemy.make_url(re.sub("^postgres:", "postgresql:", expanded(url)))
        if address.get_backend_name() == "sqlite" and not os.path.exists(address.database or ""):
            raise FileNotFoundError("no such file")  # SQLite would make an empty one
        with sqlalchemy.create_engine(address, poolclass=sqlalchemy.NullPool).connect() as database:
            options = {"yield_per": _FETCHED_ROWS, "no_parameters": True}
            result = database.execution_options(**options).exec_driver_sql(query)
            names = list(result.keys())
            parts = [
                pl.DataFrame(
                    [
                        _series(list(v)).alias(n)
                        for n, v in zip(names, zip(*rows, strict=True), strict=True)
                    ]
                )
                for rows in result.partitions(_FETCHED_ROWS)
            ]
        return pl.concat(parts, how="vertical_relaxed") if parts else pl.DataFrame(schema=names)
    except Exception as error:  # each driver has errors of its own, and they may quote the URL
        missing = isinstance(error, ImportError | sqlalchemy.exc.NoSuchModuleError)
        fix = "Install SQLAlchemy's driver for it." if missing else "Check the URL and the query."
        raise InputError(f"Can't query {name}: {scrubbed(error, typed)}\n{fix}") from None
