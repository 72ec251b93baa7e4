"""Getting a table out of a file, a glob, a folder or another library's frame."""

import glob
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from recproof.errors import InputError

SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".gz", ".parquet")


@dataclass(frozen=True)
class Source:
    """A table as it came, with a name for messages. Cells of text files are still text."""

    table: pl.DataFrame
    name: str
    trec: bool = False


def load(source: Any, name: str) -> Source:
    """Load a path or an in-memory table; `name` is what to call the latter."""
    if not isinstance(source, str | os.PathLike):
        return Source(_from_memory(source, name), name)
    name = os.fspath(source)
    files = _files(name)
    if all(file.endswith(".parquet") for file in files):
        return Source(_parquet(files, name), name)
    return Source(_delimited(files, name), name)


def _from_memory(table: Any, name: str) -> pl.DataFrame:
    if isinstance(table, pl.LazyFrame):
        return table.collect()
    try:
        return pl.DataFrame(table, strict=False)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise InputError(
            f"Can't read {name} from a {type(table).__name__}: {error}\n"
            "Give a path, or a Polars, pandas or Arrow table."
        ) from error


def _files(pattern: str) -> list[str]:
    path = Path(pattern).expanduser()
    if path.is_file():
        return [str(path)]
    if path.is_dir():
        found = [
            str(file)
            for file in path.rglob("*")
            if file.is_file() and file.suffix in SUFFIXES and file.name[0] not in "._"
        ]
    else:
        found = glob.glob(str(path), recursive=True)
    if not found:
        raise InputError(f"No such file: {pattern}\nGive a CSV or Parquet file, glob or folder.")
    return sorted(found)


def _parquet(files: list[str], name: str) -> pl.DataFrame:
    try:
        return pl.scan_parquet(files, glob=False).collect()
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"Can't read {name} as Parquet: {error}") from error


def _delimited(files: list[str], name: str) -> pl.DataFrame:
    import duckdb

    try:
        with duckdb.connect() as database:
            return pl.DataFrame(database.read_csv(files, all_varchar=True, header=True)).rename(
                lambda c: c.split(":")[0]
            )
    except (duckdb.Error, pl.exceptions.PolarsError) as error:
        raise InputError(f"Can't read {name} as CSV: {str(error).splitlines()[0]}") from error
