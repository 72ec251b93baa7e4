"""Every user's list, as one Parquet file."""

from contextlib import closing
from pathlib import Path

import polars as pl

from recproof.errors import InputError
from recproof.serving.options import Loading
from recproof.serving.served import Served, read_banned
from recproof.store.durable import replacing
from recproof.store.runs import write_table
from recproof.store.versions import Store


def export(store: Store, file: Path, k: int, version: str | None, options: Loading) -> int:
    """Write user, item, rank, score and version, and return the number of rows.

    An earlier file stays whole until the new one is complete.
    """
    if file.suffix != ".parquet":
        raise InputError(f"The lists are written as Parquet. Name the file {file.stem}.parquet.")
    served = Served(
        store, store.folder(version).name, options.trust_code, read_banned(options.blocked)
    )
    try:
        with closing(served), replacing(file) as whole:
            if served.is_sold_out:
                raise InputError(
                    f"Every item of {served.name} is blocked, or unavailable today.\n"
                    "Release again with a current item table."
                )
            parts: list[Path] = []
            rows = 0
            for table in served.tables(k):
                parts.append(whole.with_name(str(len(parts))))
                write_table(table, parts[-1], compression="lz4")
                rows += len(table)
            pl.scan_parquet(parts, glob=False, hive_partitioning=False).sink_parquet(whole)
    except OSError as error:
        raise InputError(f"Can't write {file}: {error.strerror or error}.") from error
    except pl.exceptions.PolarsError as error:  # Polars drops the cause of some failed writes
        raise InputError(f"Can't write {file}: {error}\nIs the disk full?") from error
    return rows
