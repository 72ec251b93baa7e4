"""Finding the table in a grid of text: its header, and the rows that are no part of it."""

import re
from collections import Counter
from collections.abc import Sequence

import polars as pl

from recproof.data.names import is_usual

Row = Sequence[str]
HEAD_ROWS = 100
_VALUE = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?|\d+[-/.]\d+[-/.]\d+.*", re.IGNORECASE)
_RULE = r"[-=_*~+\s]*"
_TOTAL = r"(?i)\s*(grand |sub-?)?totals?:?\s*"
_FIGURE = r"[^\pL]*"


def find_header(rows: Sequence[Row], by_number: bool = False) -> tuple[int, bool]:
    """The row at which the table starts, below any title, and whether that row is a header.

    Where the user chose columns `by_number`, only two usual names make a header.
    """
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    usual = [sum(map(is_usual, row)) for row in rows]
    typical = sorted(filled)[len(filled) * 3 // 4]
    wide = [place for place in range(len(rows)) if 3 * filled[place] > 2 * typical]
    named = [
        p for p in range(len(rows)) if usual[p] > 1 or (usual[p] and p in wide and not by_number)
    ]
    if named := [p for p in named if p in wide[:1] or not _holds_values(rows[p])]:
        best = max(named, key=lambda place: (usual[place], filled[place]))
        # A word such as "order" may be a cell of the first row, or of any row, of plain data.
        if usual[best] > 1 or not _like_data(rows[best], rows[best + 1 :]):
            return best, True
    start = next(iter(wide), 0)
    if _holds_values(rows[start]) or _like_data(rows[start], rows[start + 1 :]):
        return next((p for p in range(start) if _holds_values(rows[p][:1])), start), False
    return start, not by_number


def _holds_values(row: Row) -> bool:
    return any(_VALUE.fullmatch(cell.strip()) for cell in row)


def _like_data(row: Row, below: Sequence[Row]) -> bool:
    """Whether a cell that holds digits has the shape of one below it, as `u1` has of `u2`."""

    def shapes(cells: Row) -> set[tuple[int, str]]:
        numbered = (re.subn(r"\d+", "0", cell.strip()) for cell in cells)
        return {(place, shape) for place, (shape, digits) in enumerate(numbered) if digits}

    ours = shapes(row)
    shared = ours & set().union(*map(shapes, below))
    return bool(shared) and not is_usual(row[0])


def column_names(header: Row) -> list[str]:
    """A blank name becomes the column's number. A repeated one stays a rival for its role."""
    names: list[str] = []
    for number, cell in enumerate(header, 1):
        name = cell.strip().removeprefix("\ufeff") or f"column{number}"
        while name in names:
            name += "_"
        names.append(name)
    return names


def without_furniture(table: pl.DataFrame) -> tuple[pl.DataFrame, Counter[str]]:
    """Drop blank rows, and drop and count rules, totals and repeats of the header."""
    first, *_ = names = table.columns
    suspect = f"^(?:{_RULE}|{_TOTAL}|\\s*\ufeff?{pl.escape_regex(first)}\\s*)$"
    lead = table.lazy().select(pl.nth(0).str.contains(suspect).fill_null(True)).collect()
    places = lead.to_series().arg_true()
    if places.is_empty():
        return table, Counter()
    cells = [pl.nth(n).fill_null("").str.strip_chars(" \t\r\ufeff") for n in range(len(names))]
    totals = pl.sum_horizontal(cell.str.contains(f"^{_TOTAL}$") for cell in cells)
    faults = {
        "": [cell == "" for cell in cells],
        "separator row": [cell.str.contains(f"^{_RULE}$") for cell in cells],
        "total row": [totals == 1, *(c.str.contains(f"^(?:{_TOTAL}|{_FIGURE})$") for c in cells)],
        "repeated header": [
            (cell == name) | (cell == "") for cell, name in zip(cells, names, strict=True)
        ],
    }
    whys = (pl.when(*tests).then(pl.lit(why)) for why, tests in faults.items())
    reasons = table[places].select(pl.coalesce(whys)).to_series()
    if reasons.null_count() < len(reasons):
        keep = pl.repeat(True, len(table), eager=True)
        table = table.filter(keep.scatter(places.filter(reasons.is_not_null()), False))
    return table, Counter(dict(reasons.filter(reasons != "").value_counts().rows()))
