"""Text files with a separator. DuckDB parses them, and no line that it rejects is lost."""

import csv
import glob
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from recproof.data.names import is_usual
from recproof.data.reading.files import MAX_LINE_BYTES, File
from recproof.data.reading.grid import HEAD_ROWS, column_names, find_header, without_furniture
from recproof.data.reading.source import Source
from recproof.display import counted
from recproof.errors import InputError

_SEPARATORS = {
    ",": "commas",
    ";": "semicolons",
    "\t": "tabs",
    "|": "bars",
    "::": "::",
    " ": "spaces",
}
_MOVIELENS_FILE = re.compile(r"u\.data|u[1-5ab]\.(base|test)")
_MOVIELENS_COLUMNS = {
    3: ["item", "title", "genres"],
    4: ["user", "item", "rating", "time"],
    5: ["user", "gender", "age", "occupation", "zip_code"],
}
_MAX_NOTES = 10
_MAX_REJECTS = 100_000
_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "temp_directory": "",
    "arrow_output_version": "1.4",  # string views, which Polars takes without a copy
    "produce_arrow_string_view": True,
}


@dataclass(frozen=True)
class _Layout:
    """`top` is the lines above the first row of data, and `names` is blank without a header."""

    separator: str
    top: tuple[str, ...]
    names: tuple[str, ...]
    quoted: bool


class _MisquotedError(InputError):
    """Another way of quoting may fit the file."""


def read_delimited(files: list[File], by_number: bool, rows: int | None) -> Iterator[Source]:
    """Files that start alike are read together, and each of the others by its own layout."""
    with duckdb.connect(config=_SETTINGS) as database:
        database.execute("SET enable_progress_bar = false; SET streaming_buffer_size = '8MB'")
        known: list[_Layout] = []

        def layout_of(file: File) -> _Layout:
            for layout in known:
                if tuple(head(file, len(layout.top))) == layout.top:
                    return layout
            layout = _layout(database, file, by_number)
            known.extend([layout] if layout.top else [])
            return layout

        plain = [file.as_utf8() if file.encoding else file for file in files]
        for layout, alike in groupby(plain, layout_of):
            yield from _read(database, list(alike), layout, rows)


def head(file: File, count: int = HEAD_ROWS) -> list[str]:
    """The first lines."""
    with file.open() as text:
        lines = list(islice(iter(partial(text.readline, MAX_LINE_BYTES), ""), count))
    for number, line in enumerate(lines, 1):
        if len(line) == MAX_LINE_BYTES:
            raise _too_long(f"{file.name}, line {number}")
    return lines


def _records(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each record with the number of its last line. For a first look, and for naming lines."""
    csv.field_size_limit(max(csv.field_size_limit(), 2**30))
    if separator == "::":
        return enumerate((line.rstrip("\n").split("::") for line in lines), 1)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return ((reader.line_num, row) for row in reader)


def _layout(database: Any, file: File, by_number: bool) -> _Layout:
    lines = head(file)
    if not "".join(lines).strip():
        raise InputError(f"{file.name} is empty. Export it again.")
    separator = _separator(database, file, lines)
    ends, rows = zip(*_records(lines, separator), strict=True)
    start, has_header = find_header(rows, by_number)
    names = rows[start] if has_header else [""] * len(rows[start])
    if not has_header and (separator == "::" or _MOVIELENS_FILE.fullmatch(Path(file.name).name)):
        names = _MOVIELENS_COLUMNS.get(len(names), names)
    top = lines[: (0, *ends)[start + has_header]]
    return _Layout(separator, tuple(top), tuple(names), lines[(0, *ends)[start]].startswith('"'))


def _separator(database: Any, file: File, lines: list[str]) -> str:
    """The one that shows the most column names, or else DuckDB's choice."""

    def names_shown(separator: str) -> int:
        rows = islice(_records(lines, separator), 30)
        return max(sum(map(is_usual, row)) for _, row in rows)

    shown = {separator: names_shown(separator) for separator in _SEPARATORS if separator != " "}
    most = max(shown.values())
    best = [separator for separator in shown if shown[separator] == most]
    if len(best) == 1:
        return best[0]
    filled = [line for line in lines if line.strip()]
    if "::" in best and all("::" in line for line in filled):
        return "::"
    sniffed, width = database.execute(
        "SELECT Delimiter, len(Columns) FROM sniff_csv(?, all_varchar = true, comment = '', "
        f"null_padding = true, strict_mode = false, sample_size = {HEAD_ROWS})",
        [glob.escape(file.path)],
    ).fetchone()
    if width == 1 and all(" " in line.strip() for line in filled):
        return " "
    return str(sniffed) if sniffed in best else best[0]


def _read(database: Any, files: list[File], layout: _Layout, rows: int | None) -> Iterator[Source]:
    """Spark escapes a quote with a backslash, and files with tabs or `::` often quote nothing."""
    unquoted = layout.separator in ("\t", "::") and not layout.quoted
    failures: list[InputError] = []
    for quote, escape in [('"', '"'), ('"', "\\"), *[("", "")] * unquoted]:
        if quote and layout.separator == "::" and unquoted:
            continue
        started = False
        try:
            for source in _parse(database, files, layout, quote, escape, rows):
                started = True
                yield source
            return
        except _MisquotedError as error:
            failures.append(error)
            if started:
                break
    raise failures[0]


def _parse(
    database: Any, files: list[File], layout: _Layout, quote: str, escape: str, rows: int | None
) -> Iterator[Source]:
    names = column_names(layout.names)
    database.execute("DROP TABLE IF EXISTS reject_errors; DROP TABLE IF EXISTS reject_scans")
    relation = database.read_csv(
        [glob.escape(file.path) for file in files],
        auto_detect=False,
        header=False,
        hive_partitioning=False,
        skiprows=len(layout.top),
        sep=layout.separator,
        quotechar=quote,
        escapechar=escape,
        columns={f"c{place}": "VARCHAR" for place in range(len(names))},
        compression="auto",
        max_line_size=MAX_LINE_BYTES,
        buffer_size=2 * MAX_LINE_BYTES,
        store_rejects=True,
        rejects_limit=_MAX_REJECTS,
    )

    def find(column: str, text: str) -> str | None:
        for file in files if column in names else ():
            place = slice(names.index(column), names.index(column) + 1)
            with file.open() as lines:
                for line, row in _records(lines, layout.separator):
                    if line > len(layout.top) and [cell.strip() for cell in row[place]] == [text]:
                        return f"{file.name}, line {line:,}"
        return None

    def source(table: pl.DataFrame, notes: Counter[str]) -> Source:
        table.columns = names
        table, set_aside = without_furniture(table)
        kind = f"text separated by {_SEPARATORS[layout.separator]}"
        name, headerless = files[0].name, not any(layout.names)
        return Source(
            table, name, kind=kind, headerless=headerless, set_aside=set_aside + notes, find=find
        )

    last = None
    try:
        for table in _batches(relation, rows):
            if last is not None:
                yield source(last, Counter())
            last = table
    except (duckdb.Error, pl.exceptions.PolarsError) as error:
        if last is not None or "invalid state" not in str(error) or files[0].name != files[0].path:
            raise InputError(f"Can't read {files[0].name}: {str(error).splitlines()[0]}") from error
        # DuckDB takes one kind of line end in a file.
        yield from _parse(database, [f.as_utf8() for f in files], layout, quote, escape, rows)
        return
    if last is None:
        last = pl.DataFrame(schema=dict.fromkeys(names, pl.String))
    yield source(last, _judge_rejects(database, files, layout))


def _batches(relation: Any, rows: int | None) -> Iterable[pl.DataFrame]:
    if rows is None:
        return [pl.DataFrame(relation)]
    return pl.scan_arrow_c_stream(relation).collect_batches(chunk_size=rows)


def _judge_rejects(database: Any, files: list[File], layout: _Layout) -> Counter[str]:
    """Rules, totals and a few lines of notes are counted. Any other rejected line is an error."""
    rejects = database.sql(
        "SELECT file_path, line, min(error_type::VARCHAR), first(csv_line), count(*) "
        "FROM reject_errors JOIN reject_scans USING (scan_id, file_id) GROUP BY ALL ORDER BY 1, 2"
    ).fetchall()
    most_notes = _MAX_NOTES if sum(reject[-1] for reject in rejects) < _MAX_REJECTS else -1
    by_path = {file.path: file for file in files}
    set_aside: Counter[str] = Counter()
    notes: Counter[str] = Counter()
    for path, line, fault, text, _ in rejects:
        file, text = by_path[path], text.strip()
        place, shown = f"{file.name}, line {line:,}", text.partition("\n")[0][:200]
        if fault == "INVALID ENCODING":
            raise file.not_text()
        if fault == "LINE SIZE OVER MAXIMUM":
            raise _too_long(place)
        if not fault.endswith("COLUMNS"):
            raise _MisquotedError(
                f"A quote is left open or stands inside a cell: {place}.\n  {shown}\n"
                'Put the whole cell in quotes, and write a quote within it as "".'
            )
        _, cells = next(_records([text.replace("\r", " ")], layout.separator))
        left, furniture = without_furniture(pl.DataFrame([[cell] for cell in cells or [""]]))
        if len(left) and len(cells) == 1 and not re.search(r"[,;\t|].*[,;\t|]", text):
            notes[path] += 1
            left, furniture = left.clear(), Counter({"note": 1})
        if len(left) or notes[path] > most_notes:
            raise _MisquotedError(
                f"A row has {counted(len(cells), 'cell')} where the table has "
                f"{len(layout.names)}: {place}.\n  {shown}\n"
                "Mend the line. A cell that holds the separator needs quotes round it."
            )
        set_aside += furniture
    return set_aside


def _too_long(place: str) -> InputError:
    return InputError(
        f"A line is over the limit of {MAX_LINE_BYTES:,} bytes: {place}.\n"
        "Look for a quote that is never closed, or give the table as Parquet."
    )
