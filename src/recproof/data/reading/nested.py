"""Tables that hold records within their rows, or a list of items in a cell."""

from dataclasses import replace

import polars as pl

from recproof.data.names import column_called, named_like, plain
from recproof.data.reading.source import Source
from recproof.errors import InputError

PLACE = "place in list"
_BRACKETS = r"^\s*[\[{(]|[\]})]\s*$"


def flattened(table: pl.DataFrame) -> pl.DataFrame:
    """Each field of a record becomes a column, such as `user.id`."""
    while records := [name for name, kind in table.schema.items() if kind == pl.Struct]:
        table = table.unnest(records, separator=".")
    return table


def one_item_a_row(source: Source, chosen: str | None, in_text: bool) -> Source:
    """Spread out a column of lists of items, or of records that name items.

    With `in_text`, a list may also be spelt out in a cell, and `PLACE` numbers its items.
    """
    table = source.table
    name = _list_column(table, chosen, in_text)
    if name is None:
        return source
    lists = [name]
    if in_text:
        others = named_like("score", [other for other in table.columns if other != name])
        lists += [other for other in others if _holds_lists(table[other])]
    table = table.with_columns(as_lists(table[column], source) for column in lists)
    if in_text:
        table = table.filter(table[name].list.len() > 0)
        table = table.with_columns(pl.int_ranges(table[name].list.len()).alias(PLACE))
        lists.append(PLACE)
    try:
        table = table.explode(lists, empty_as_null=True)
    except pl.exceptions.ShapeError as error:
        raise InputError(f"The items and scores in {source.name} differ in length.") from error
    if table[name].dtype == pl.Struct:
        fields = flattened(table[name].struct.unnest())
        table = table.drop(name, *fields.columns, strict=False).hstack(fields)
    elif not column_called(chosen, [name]):
        table = table.rename({name: "item"})
    return replace(source, table=table)


def as_lists(column: pl.Series, source: Source) -> pl.Series:
    """From lists, or from text such as `[1, 2]`, `['a' 'b']`, `{1,2}`, `a|b` or `a b`."""
    if column.dtype.is_nested():
        return column.arr.to_list() if column.dtype == pl.Array else column
    text = column.cast(pl.String).str.replace_all(_BRACKETS, "").str.strip_chars()
    spoilt = text.str.contains(r"^[\[{(]|^np\.|(^|\s)\.\.\.[\s,]")
    if spoilt.any():
        raise source.unreadable(column, spoilt.arg_true()[0], "a plain list")
    mark = next((mark for mark in "|,;" if text.str.contains(mark, literal=True).any()), r"\s")
    quoted = r"""\s*"[^"]*"|\s*'[^']*'|""" if text.str.contains("""^["']""").any() else ""
    entries = text.str.extract_all(f"{quoted}[^{mark}]+")
    return entries.list.eval(
        pl.element().str.strip_chars().str.strip_chars("\"'" if quoted else "")
    )


def _list_column(table: pl.DataFrame, chosen: str | None, in_text: bool) -> str | None:
    def items_among(names: list[str]) -> list[str]:
        return [found] if (found := column_called(chosen, names)) else named_like("item", names)

    if items := items_among(table.columns):
        column = table[items[0]]
        spread = len(items) == 1 and (_holds_lists(column) if in_text else column.dtype.is_nested())
        return column.name if spread else None
    for name, kind in table.schema.items():
        inner = getattr(kind, "inner", None)
        if isinstance(inner, pl.Struct) and items_among([field.name for field in inner.fields]):
            return name
    named = named_like("items", table.columns)
    if len(named) == 1 and (in_text or table[named[0]].dtype.is_nested()):
        return None if _is_figure(table[named[0]]) else named[0]
    return None


def _holds_lists(column: pl.Series) -> bool:
    if column.dtype != pl.String:
        return column.dtype.is_nested()
    start = column.drop_nulls().head(100)
    return len(start) > 0 and start.str.contains(r"^\s*(\[.*\]|\{.*,.*\})\s*$").all()


def _is_figure(column: pl.Series) -> bool:
    """`prediction` is a list of items in some files, and a predicted rating in others."""
    if column.dtype.is_nested() or plain(column.name) not in ("prediction", "predictions"):
        return False
    return not column.head(100).cast(pl.String).str.contains(r"\S[\s|,]").any()
