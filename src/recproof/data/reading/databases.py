"""Tables from a database, through SQLAlchemy."""

import os
import re

import polars as pl

from recproof.data.reading.frames import series_of
from recproof.data.reading.urls import expanded, redacted, scrubbed
from recproof.errors import InputError, import_extra

_FETCHED_ROWS = 100_000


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
                        series_of(list(v)).alias(n)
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
