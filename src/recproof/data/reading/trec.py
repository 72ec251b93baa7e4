"""TREC runs (`query Q0 document rank score tag`) and qrels (`query 0 document relevance`)."""

import re
from pathlib import Path

import polars as pl

from recproof.data.reading.files import File
from recproof.data.reading.source import Source
from recproof.errors import InputError

_RUN = r"^\s*(?P<user>\S+)\s+{}\s+(?P<item>\S+)\s+\d+\s+(?P<score>\S+)\s+\S+"
_QRELS = r"^\s*(?P<user>\S+)\s+{}\s+(?P<item>\S+)\s+(?P<relevance>-?\d\d?(?:\.\d+)?)\s*$"
_NOTHING = r"^\s*(#|$)"


def trec_pattern(file: File, head: list[str]) -> str | None:
    """The pattern of the file's lines, if it starts as a run or as qrels do."""
    lines = [line for line in head if not re.match(_NOTHING, line)][:20]
    mark = r"[\d.]+|Q0" if "qrel" in Path(file.name).name.lower() else "[Qq]?0"
    for pattern in (_RUN, _QRELS):
        if lines and all(re.match(pattern.format(f"(?:{mark})"), line) for line in lines):
            return pattern.format(r"\S+")
    return None


def read_trec(file: File, pattern: str) -> Source:
    """A run's ranks are dropped, since trec_eval orders by score alone."""
    plain = file.as_utf8()
    lines = pl.read_lines(plain.path, glob=False, row_index_name="number", row_index_offset=1)
    lines = lines.filter(~pl.col("line").str.contains(_NOTHING))
    table = lines["line"].str.extract_groups(pattern).struct.unnest()
    kind = "a TREC run" if "score" in table.columns else "TREC qrels"
    for number, line in lines.filter(table["user"].is_null()).head(1).rows():
        raise InputError(
            f"A line does not fit {kind}: {file.name}, line {number:,}.\n  {line[:200]}\nMend it."
        )
    numbers = lines["number"]

    def find(column: str, text: str) -> str | None:
        row = table[column].index_of(text)
        return None if row is None else f"{file.name}, line {numbers[row]:,}"

    return Source(table, "", trec=True, kind=kind, find=find)
