"""Tables as CSV and Markdown files, in which users' text stays text."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

import polars as pl

from recproof.display import MISSING, Table
from recproof.errors import InputError

Target = str | os.PathLike[str]
_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"


def as_csv(table: pl.DataFrame) -> str:
    """Text that a spreadsheet would run gets a leading apostrophe. Numbers stay numbers."""
    header = pl.DataFrame([table.columns], orient="row")
    defused = pl.col(pl.String).str.replace(_FORMULA, "'${1}")
    table = table.cast({pl.selectors.enum() | pl.selectors.categorical(): pl.String})
    return "".join(
        part.with_columns(defused).write_csv(include_header=False, quote_style="non_numeric")
        for part in (header, table)
    )


def as_markdown(table: pl.DataFrame) -> str:
    """Fractions keep four significant digits."""

    def cell(value: object) -> str:
        if isinstance(value, float):
            return f"{value:.4g}" if abs(value) < 1000 else f"{value:.0f}"
        return MISSING if value is None else str(value)

    numeric = [place for place, kind in enumerate(table.dtypes) if kind.is_numeric()]
    rows = [list(map(cell, row)) for row in table.iter_rows()]
    return Table(table.columns, rows, min(numeric, default=table.width)).markdown() + "\n"


def export(table: pl.DataFrame, path: Target, **others: Callable[[], str]) -> None:
    """Write a table in the format that the path ends in. `others` are more formats, by ending."""
    makers: Mapping[str, Callable[[], str]] = others | {
        "csv": lambda: as_csv(table),
        "md": lambda: as_markdown(table),
    }
    ending = Path(path).suffix.lower().removeprefix(".")
    if ending not in makers:
        raise InputError(f"Can't tell the format of {path}. End it in .{', .'.join(makers)}.")
    # Without the mark, Excel reads a CSV file in the machine's own code page.
    write_text(path, "\ufeff" * (ending == "csv") + makers[ending]())


def write_text(path: Target, text: str, mode: str = "w") -> None:
    """Write a file, and any folders above it."""
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with open(path, mode, encoding="utf-8", newline="") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"Can't write {path}: {error.strerror}.") from error
