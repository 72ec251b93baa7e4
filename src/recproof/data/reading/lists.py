"""Tables of recommendations or predictions, of the truth to judge them by, and of items."""

from collections import Counter
from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from recproof.data.ids import as_text
from recproof.data.names import column_called, is_usual, named_like
from recproof.data.reading.loading import load
from recproof.data.reading.nested import PLACE, one_item_a_row
from recproof.data.reading.options import Reading
from recproof.data.reading.roles import NONE, find_roles
from recproof.data.reading.source import Source
from recproof.data.reading.times import as_times
from recproof.data.reading.values import as_event_types, as_numbers
from recproof.data.relevance import returns
from recproof.errors import InputError, examples

_SEQUENCES = (list, tuple, np.ndarray, pl.Series)
_OF_A_LOG = ("event", "rating", "quantity", "price")


def read_lists(given: Any, name: str, reading: Reading) -> Source:
    """The columns `user`, `item`, `rank` or `score` or both, and perhaps `cutoff`.

    A prediction is a score. A list in one cell is ranked as it stands, unless its scores disagree.
    """
    source = _spread(given, name, reading, "score")
    table = _typed(source, reading, {"rank": None, "score": None, "cutoff": None})
    if PLACE in source.table.columns and "rank" not in table.columns:
        places = source.table[PLACE]
        if "score" not in table.columns or not ((table["score"].diff() > 0) & (places > 0)).any():
            table = table.with_columns(rank=places + 1)
    if not {"rank", "score"} & set(table.columns):
        raise InputError(
            f"{source.name} has no rank or score column, so its lists have no order.\n"
            f"  It has: {examples(source.table.columns, 40)}\nAdd a column named rank or score."
        )
    return Source(table, source.name, source.trec, set_aside=source.set_aside)


def read_truth(given: Any, reading: Reading) -> Source:
    """The columns `user` and `item`, and any that give a row's worth. Returns are set aside."""
    source = _spread(given, "the truth", reading, "relevance")
    flags = {role: getattr(reading, role) for role in _OF_A_LOG}
    chosen = {
        role: flag if flag == NONE else column_called(flag, source.table.columns)
        for role, flag in flags.items()
    }
    table = _typed(source, reading, {"relevance": None, "label": None, **chosen})
    table = table.drop(role for role in _OF_A_LOG if role in table and not table[role].count())
    set_aside = source.set_aside.copy()
    if "quantity" in table.columns:
        table = table.remove(returns(table))
        set_aside += Counter({"return": len(source.table) - len(table)})
    return Source(table, source.name, source.trec, set_aside=set_aside)


def is_by_user(given: Any) -> bool:
    """Whether it is `{user: [items]}` or `{user: {item: figure}}`, and no dict of columns."""
    if not isinstance(given, Mapping) or any(is_usual(str(key)) for key in given):
        return False
    lists = (one for one in given.values() if not isinstance(one, Mapping))
    figures = (next(iter(one.values()), 0) for one in given.values() if isinstance(one, Mapping))
    return all(isinstance(one, _SEQUENCES) for one in lists) and all(
        isinstance(one, Real) for one in figures
    )


def table_by_user(users: pl.Series, lists: Collection[Any], figure: str = "score") -> pl.DataFrame:
    """From each user's items in order, or from their dict of each item's `figure`."""
    owners = np.repeat(np.arange(len(lists)), list(map(len, lists)))
    items = pl.Series([item for one in lists for item in one], strict=False)
    table = pl.DataFrame({"user": users.gather(owners), "item": items})
    if not all(isinstance(one, Mapping) for one in lists if len(one)):
        return table.with_row_index("rank")
    figures = [value for one in lists if len(one) for value in one.values()]
    return table.with_columns(pl.Series(figure, figures, pl.Float64, strict=False))


def read_item_ids(given: Any, name: str) -> pl.Series:
    """The distinct ids in a list, or in a table's item column."""
    source = load({"item": given} if isinstance(given, list | tuple) else given, name)
    column = source.table[find_roles(source, {"item": None}, ["item"])["item"]]
    return as_text(column, source.name).drop_nulls().unique(maintain_order=True)


def _spread(given: Any, name: str, reading: Reading, figure: str) -> Source:
    if is_by_user(given) and reading.item not in given:
        given = table_by_user(pl.Series(list(given), strict=False), given.values(), figure)
    source = load(given, name, reading.beside())
    if source.table.is_empty():
        raise InputError(f"{source.name} has no rows.")
    return one_item_a_row(source, reading.item, in_text=True)


def _typed(source: Source, reading: Reading, figures: dict[str, str | None]) -> pl.DataFrame:
    """The log's names for the user and the item count where this table has them."""
    columns = source.table.columns
    ids = {role: column_called(getattr(reading, role), columns) for role in ("user", "item")}
    if not ids["user"] and not named_like("user", columns):
        ids["user"] = next(iter(named_like("session", columns)), None)
    roles = find_roles(source, ids | figures, required=ids, flagless=set(figures) - {*_OF_A_LOG})
    typed = {role: source.table[column] for role, column in roles.items()}
    for role in set(figures) & set(typed):
        if role == "cutoff":
            typed[role] = as_times(typed[role], source, reading.timezone)
        elif role == "event":
            typed[role] = as_event_types(typed[role]).cast(pl.String)
        else:
            typed[role] = as_numbers(typed[role], source)
    return pl.DataFrame(typed)
