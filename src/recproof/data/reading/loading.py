"""Getting a table out of a file, a glob, a folder, a URL or another library's frame."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

import polars as pl

from recproof.data.names import plain
from recproof.data.reading.databases import from_database
from recproof.data.reading.files import File, cloud_files, local_files, partition_of
from recproof.data.reading.frames import from_memory
from recproof.data.reading.json_files import read_json
from recproof.data.reading.nested import flattened
from recproof.data.reading.options import Format
from recproof.data.reading.source import Source
from recproof.data.reading.trec import read_trec, trec_pattern
from recproof.data.reading.urls import expanded, redacted, scheme_of, scrubbed, split_part
from recproof.errors import InputError, examples

SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".gz", ".parquet", ".json", ".jsonl", ".xlsx")
_CLOUDS = ("s3", "s3a", "gs", "gcs", "az", "abfs", "abfss", "http", "https")
_MARKS = {
    "Parquet": rb"PAR1",
    "Arrow": rb"ARROW1",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "JSON lines": rb'(\xef\xbb\xbf)?\s*\{\s*"',
    "JSON": rb"(\xef\xbb\xbf)?\s*\[\s*\{",
}
_RECBOLE = re.compile(r"(.+):(token|token_seq|float|float_seq)")


def load(given: Any, name: str, format: Format | None = None) -> Source:
    """Load a path, a URL or an in-memory table; `name` is what to call the last."""
    first, *rest = parts = list(batches(given, name, format, rows=None))
    if not rest:
        return first

    def find(column: str, text: str) -> str | None:
        return next(filter(None, (part.find(column, text) for part in finders)), None)

    finders = [replace(part, table=part.table.clear()) for part in parts]
    try:
        table = pl.concat([part.table for part in parts], how="vertical_relaxed")
    except pl.exceptions.PolarsError as error:
        raise InputError(f"The files of {first.name} differ in their types: {error}") from error
    set_aside = sum((part.set_aside for part in parts), Counter[str]())
    return replace(first, table=table, set_aside=set_aside, find=find)


def batches(
    given: Any, name: str, format: Format | None = None, rows: int | None = 2_000_000
) -> Iterator[Source]:
    """The table that `load` gives, a slice at a time. Only CSV and Parquet are streamed."""
    format = format or Format()
    if isinstance(given, str | os.PathLike):
        name, parts = redacted(os.fspath(given)), _parts(os.fspath(given), format, rows)
    else:
        parts = iter([Source(from_memory(given, name), name)])
    columns: list[str] = []
    for part in parts:
        typed = [match for match in map(_RECBOLE.fullmatch, part.table.columns) if match]
        table = flattened(part.table.rename({match[0]: match[1] for match in typed}))
        columns = columns or table.columns
        yield replace(
            part,
            table=_lined_up(table, columns, part.name, name),
            name=name,
            format=format,
            declared={match[1]: match[2] for match in typed},
        )


def _lined_up(table: pl.DataFrame, columns: list[str], file: str, name: str) -> pl.DataFrame:
    """A later file's columns under the names, and in the order, of the first file's."""
    if table.columns == columns:
        return table
    theirs = {plain(column): column for column in table.columns}
    if sorted(theirs) != sorted(map(plain, columns)) or len(theirs) != table.width:
        raise InputError(
            f"The files of {name} differ in their columns.\n"
            f"  The first has: {examples(columns, 20)}\n"
            f"  {file} has: {examples(table.columns, 20)}\n"
            "Give a file or a glob that names one table, such as 'orders-*.csv'."
        )
    return pl.DataFrame([table[theirs[plain(column)]].alias(column) for column in columns])


def _parts(typed: str, format: Format, rows: int | None) -> Iterator[Source]:
    where, part = split_part(typed)
    if where.startswith("${"):
        where, _, part = typed.partition("#")
    scheme = scheme_of(expanded(where))
    if scheme and scheme not in _CLOUDS:
        yield Source(from_database(typed, where, part or format.query), "", kind="a query")
        return
    try:
        where = expanded(where)
        if scheme and re.search(r"(\.parquet|\.pq|/)$", redacted(where)):
            yield from _slices(pl.scan_parquet(where), "Parquet", rows)
            return
        files = cloud_files(where) if scheme else local_files(where, format.encoding)
        for (partition, kind), group in groupby(
            files, lambda f: (partition_of(f, where), _kind(f))
        ):
            alike = list(group)
            for source in _read(alike, kind, format, part or format.sheet, rows):
                absent = {k: pl.lit(v) for k, v in partition if k not in source.table.columns}
                table = source.table.with_columns(**absent)
                yield replace(
                    source, table=table, name=source.name or alike[0].name, files=len(files)
                )
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"Can't read {redacted(typed)}: {scrubbed(error, typed)}") from None


def _kind(file: File) -> str:
    with file.open("rb") as stream:
        start = stream.read(64)
    named = "JSON lines" if re.search(r"\.(jsonl|ndjson)(\.gz)?$", file.name, re.I) else "text"
    return next((kind for kind, mark in _MARKS.items() if re.match(mark, start)), named)


def _read(
    files: list[File], kind: str, format: Format, sheet: str | None, rows: int | None
) -> Iterable[Source]:
    paths = [file.path for file in files]
    if kind == "Parquet":
        return _slices(pl.scan_parquet(paths, glob=False, hive_partitioning=False), kind, rows)
    if kind == "Arrow":
        return _slices(pl.scan_ipc(paths, glob=False, hive_partitioning=False), kind, rows)
    if kind.startswith("JSON"):
        return [read_json(files, kind)]
    # Importing DuckDB and fastexcel takes longer than reading a small file.
    if kind == "workbook":
        from recproof.data.reading.workbooks import read_workbook

        return (read_workbook(file, sheet) for file in files)
    from recproof.data.reading.delimited import head, read_delimited

    if pattern := trec_pattern(files[0], head(files[0])):
        return (read_trec(file, pattern) for file in files)
    return read_delimited(files, (getattr(format, "item", None) or "").isdecimal(), rows)


def _slices(table: pl.LazyFrame, kind: str, rows: int | None) -> Iterator[Source]:
    count = table.select(pl.len()).collect().item() if rows else 0
    for start in range(0, max(count, 1), rows or 1):
        yield Source(table.slice(start, rows).collect(), "", kind=kind)
