"""Excel and OpenDocument workbooks."""

import fastexcel
import polars as pl

from recproof.data.names import is_usual
from recproof.data.reading.files import File
from recproof.data.reading.grid import HEAD_ROWS, column_names, find_header, without_furniture
from recproof.data.reading.source import Source
from recproof.errors import InputError, unknown


def read_workbook(file: File, sheet: str | None) -> Source:
    """Cells come as text, so that a sheet is read by the same rules as a CSV file."""
    try:
        book = fastexcel.read_excel(file.path)
        if sheet is not None and sheet not in book.sheet_names:
            raise unknown(f"sheet in {file.name}:", sheet, book.sheet_names)
        grids = {
            name: pl.DataFrame(book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string"))
            for name in ([sheet] if sheet else book.sheet_names)
        }
    except fastexcel.FastExcelError as error:
        raise InputError(
            f"Can't read {file.name} as a workbook: {str(error).splitlines()[0]}\n"
            "If it is an archive, unpack it first."
        ) from error
    filled = [name for name, grid in grids.items() if not grid.is_empty()]
    if not filled:
        raise InputError(f"{file.name} is empty. Export it again.")
    filled = [name for name in filled if _names_columns(grids[name])] or filled
    if len(filled) > 1:
        raise InputError(
            f"{file.name} has several sheets: {', '.join(filled)}.\n"
            f"Choose one, as in '{file.name}#{filled[0]}'. For the log, --sheet does so too."
        )
    grid = grids[filled[0]]
    rows = grid.head(HEAD_ROWS).fill_null("").rows()
    start, has_header = find_header(rows)
    grid.columns = column_names(rows[start] if has_header else [""] * grid.width)
    start += has_header

    def find(column: str, text: str) -> str | None:
        row = grid[column][start:].str.strip_chars().index_of(text)
        return None if row is None else f"{file.name}, line {start + row + 1:,}"

    table, set_aside = without_furniture(grid[start:])
    kind = f"the sheet {filled[0]}"
    return Source(table, "", kind=kind, headerless=not has_header, set_aside=set_aside, find=find)


def _names_columns(grid: pl.DataFrame) -> bool:
    """Tells a table from a sheet of notes."""
    return grid.width > 1 and any(map(is_usual, grid.head(30).fill_null("").to_numpy().flat))
