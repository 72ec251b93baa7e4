"""A table as it came, and what is known of where it came from."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import polars as pl

from recproof.data.reading.options import Format
from recproof.errors import InputError


class AmbiguousError(InputError):
    """A column has two readings, and a setting would choose between them."""


@dataclass(frozen=True)
class Source:
    """Cells of text files and workbooks are still text.

    Attributes:
        name: What to call it, in words that are safe to show.
        trec: Whether it is a TREC run or qrels file.
        format: How its numbers and dates are to be read, where they don't tell.
        kind: Its format, in words.
        files: How many files it came from.
        headerless: Whether its columns have only numbers, as in `column1`.
        declared: The types that a RecBole header gives, by column.
        set_aside: The rows that were no part of the table, such as totals, by reason.
        find: Gives the file and line of the first cell of a column that holds some text.
        readings: How each column was read, filled in as they are.
    """

    table: pl.DataFrame
    name: str
    trec: bool = False
    format: Format = field(default_factory=Format)
    kind: str = "a table"
    files: int = 1
    headerless: bool = False
    declared: dict[str, str] = field(default_factory=dict)
    set_aside: Counter[str] = field(default_factory=Counter)
    find: Callable[[str, str], str | None] = lambda column, text: None
    readings: dict[str, str] = field(default_factory=dict)

    def cell(self, column: pl.Series, row: int) -> str:
        """A cell's text and its place."""
        text = str(column[row]).strip()
        place = self.find(column.name, text)
        if place is None and column.name in self.table.columns:
            whole = self.table[column.name].cast(pl.String).str.strip_chars()
            row = whole.index_of(text) or row
        return f"'{text[:60]}' ({place or f'{self.name}, row {row + 1:,}'}, column {column.name})"

    def unreadable(self, column: pl.Series, row: int, kind: str) -> InputError:
        """The error for a cell that does not fit its column."""
        return InputError(
            f"Can't read {self.cell(column, row)} as {kind}.\n"
            "Mend the cell, or empty it. One reading has to hold for the whole column."
        )
