"""Tables from a database, through SQLAlchemy."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import polars as pl

from recproof.data.reading.frames import series_of
from recproof.data.reading.urls import expanded, redacted, scrubbed
from recproof.errors import InputError, import_extra

_FETCHED_ROWS = 100_000
# Many more rows at once set off Python's garbage collector, and take three times as long.
_TURNED_ROWS = 250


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
            parts = list(_frames(result.partitions(_TURNED_ROWS), names))
        return pl.concat(parts, how="vertical_relaxed") if parts else pl.DataFrame(schema=names)
    except Exception as error:  # each driver has errors of its own, and they may quote the URL
        missing = isinstance(error, ImportError | sqlalchemy.exc.NoSuchModuleError)
        fix = "Install SQLAlchemy's driver for it." if missing else "Check the URL and the query."
        raise InputError(f"Can't query {name}: {scrubbed(error, typed)}\n{fix}") from None


def _frames(batches: Iterator[Sequence[Any]], names: list[str]) -> Iterator[pl.DataFrame]:
    while True:
        columns: list[list[Any]] = [[] for _ in names]
        for rows in islice(batches, _FETCHED_ROWS // _TURNED_ROWS):
            for column, cells in zip(columns, zip(*rows, strict=True), strict=True):
                column.extend(cells)
        if not columns[0]:
            return
        yield pl.DataFrame([*map(pl.Series.alias, map(series_of, columns), names)])
