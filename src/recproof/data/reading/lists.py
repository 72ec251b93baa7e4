"""Tables of recommendations, and of the truth to judge them by."""

from typing import Any

import polars as pl

from recproof.data.reading.options import Reading
from recproof.data.reading.roles import find_roles
from recproof.data.reading.sources import Source, load
from recproof.data.reading.values import as_numbers, as_times
from recproof.errors import InputError


def read_lists(given: Any, name: str, reading: Reading) -> Source:
    """The columns `user`, `item`, `rank` or `score` or both, and perhaps `cutoff`."""
    lists = _read(given, name, reading, "rank", "score", "cutoff")
    if not {"rank", "score"} & set(lists.table.columns):
        raise InputError(
            f"{lists.name} has no rank or score column, so its lists have no order.\n"
            "Add a column named rank or score."
        )
    return lists


def read_truth(given: Any, reading: Reading) -> Source:
    """The columns `user`, `item` and perhaps `relevance`."""
    return _read(given, "the truth", reading, "relevance")


def _read(given: Any, name: str, reading: Reading, *optional: str) -> Source:
    source = load(given, name)
    ids = {"user": reading.user, "item": reading.item}
    wanted = {role: col if col in source.table.columns else None for role, col in ids.items()}
    roles = find_roles(source, wanted | dict.fromkeys(optional), required=ids)
    if source.table.is_empty():
        raise InputError(f"{source.name} has no rows.")
    columns = {role: source.table[column] for role, column in roles.items()}
    for role in set(optional) & set(columns):
        if role == "cutoff":
            columns[role] = as_times(columns[role], source.name, reading.timezone)
        else:
            columns[role] = as_numbers(columns[role], source.name)
    return Source(pl.DataFrame(columns), source.name)
