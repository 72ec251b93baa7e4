"""JSON, and JSON lines."""

import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from recproof.data.reading.files import File
from recproof.data.reading.source import Source
from recproof.errors import InputError


def read_json(files: list[File], kind: str) -> Source:
    """`kind` is `JSON` or `JSON lines`."""

    def lines() -> Iterator[tuple[str, str]]:
        for file in files:
            with file.open() as text:
                yield from ((f"{file.name}, line {n:,}", line) for n, line in enumerate(text, 1))

    def find(column: str, text: str) -> str | None:
        value = re.compile(rf'{re.escape(column.rpartition(".")[2])}"\s*:\s*"?\s*{re.escape(text)}')
        return next((place for place, line in lines() if value.search(line)), None)

    read: Any = pl.read_json if kind == "JSON" else pl.read_ndjson
    try:
        copies = (file.as_utf8() for file in files)
        tables = [read(copy.path, infer_schema_length=None) for copy in copies]
    except pl.exceptions.PolarsError:
        for place, line in lines() if kind == "JSON lines" else ():
            try:
                json.loads(line.strip() or "{}", parse_constant=int)  # JSON has no NaN
            except ValueError as error:
                raise InputError(f"A line is not JSON: {place}.\n  {line[:200].strip()}") from error
        raise
    return Source(pl.concat(tables, how="diagonal_relaxed"), "", kind=kind, find=find)
