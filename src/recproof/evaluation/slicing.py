"""Working out what each name after `--by` stands for, and labelling users and items by it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from recproof.arrays import Bools
from recproof.data.codes import rows_at
from recproof.data.grouping import Grouping, crossed
from recproof.data.log import Log
from recproof.errors import InputError, unknown
from recproof.metrics.context import HEAD_SHARE, Context, Protected
from recproof.result.sums import is_sum

_BANDS = pl.Enum(["top 5%", "next 15%", "long tail", "unseen"])
_MOST_PROTECTED_GROUPS = 30
# Of the user table, the item table and the log, whose further columns describe its users.
_PREFIXES = ("user.", "item.", "user.")


@dataclass(frozen=True, eq=False)
class Slicing:
    """The slices asked for.

    Attributes:
        families: For each `--by`, the names that it crosses.
        of_users: The names that are user attributes.
        of_items: Those that are item attributes.
        of_events: Those that are further columns of the log, which describe its users.
    """

    families: list[list[str]]
    of_users: list[Grouping]
    of_items: list[Grouping]
    of_events: list[Grouping]

    @classmethod
    def of(
        cls,
        by: Sequence[str],
        own: Collection[str],
        users: pl.DataFrame | None,
        items: pl.DataFrame | None,
        events: pl.DataFrame | None = None,
    ) -> Self:
        """`own` names the slices that need no attribute. `user.` or `item.` picks a table."""
        tables = users, items, events
        known = [*own, *(name for table in tables if table is not None for name in table.columns)]
        families = [crossed(name, known) for name in dict.fromkeys(by)]
        found: tuple[list[Grouping], ...] = [], [], []
        for name in dict.fromkeys(name for names in families for name in names if name not in own):
            for table, prefix, groupings in zip(tables, _PREFIXES, found, strict=True):
                if grouping := Grouping.of(name, table, prefix):
                    if prefix == "user." and is_sum(name):
                        raise InputError(f"'{name}' is a name in use. Slice by user.{name}.")
                    groupings.append(grouping)
                    break
            else:
                hint = "" if events is not None else " (some need --history, --users or --items):"
                raise unknown(f"slice{hint}", name, known)
        return cls(families, *found)

    def __contains__(self, name: str) -> bool:
        return any(name in names for names in self.families)

    def user_labels(self, ids: pl.Series, attributes: pl.DataFrame | None) -> list[pl.Series]:
        labels = [ids.alias("user")] * ("user" in self)
        return labels + [one.labels(attributes) for one in self.of_users if attributes is not None]

    def item_labels(
        self, ids: pl.Series, attributes: pl.DataFrame | None, context: Context
    ) -> list[pl.Series]:
        """`ids` is the catalogue, followed by any other items."""
        labels = [ids.alias("item")] * ("item" in self)
        if "popularity" in self:
            bounds = np.array([0.05, HEAD_SHARE]) * len(context.eligible)
            bands = np.full(len(ids), 3)
            chosen = np.flatnonzero(context.train.popularity)
            bands[chosen] = np.searchsorted(bounds, context.places[chosen], side="right")
            labels.append(pl.Series("popularity", _BANDS.categories, _BANDS).gather(bands))
        return labels + [one.labels(attributes) for one in self.of_items if attributes is not None]


def by_item(log: Log, column: pl.Series) -> pl.Series | None:
    """Each item's value, if a column of the log holds one for each item and several for a user."""
    cells = log.coded.select("user", "item").with_columns(value=column).drop_nulls()
    firsts = cells.unique("item")
    varies = (
        cells.select(role, "value").n_unique() > cells[role].n_unique() for role in ("item", "user")
    )
    if list(varies) != [False, True]:
        return None
    rows = np.full(len(log.item_ids), -1)
    rows[firsts["item"].to_numpy()] = np.arange(len(firsts))
    return rows_at(firsts["value"], rows).alias(column.name)


def either(name: str, marks: Bools, marked: str, unmarked: str) -> pl.Series:
    """One of two labels for each mark."""
    kinds = [marked, unmarked]
    return pl.Series(name, kinds, pl.Enum(kinds)).gather((~marks).astype(np.uint32))


def protected_groups(
    name: str | None, users: pl.DataFrame | None, items: pl.DataFrame | None
) -> Protected | None:
    """The groups that `--protected` names."""
    if name is None:
        return None
    for table, prefix in zip((users, items), _PREFIXES, strict=False):
        if table is not None and (grouping := Grouping.of(name, table, prefix)):
            names = grouping.members(table)["label"].unique().sort()
            if not 2 <= len(names) <= _MOST_PROTECTED_GROUPS:
                raise InputError(
                    f"--protected takes an attribute with 2 to {_MOST_PROTECTED_GROUPS} groups, "
                    f"and {name} has {len(names):,}.\nGroup its values, or choose another."
                )
            return Protected(grouping, names, table is users)
    known = (column for table in (users, items) if table is not None for column in table.columns)
    raise unknown("attribute of --users or --items:", name, known)
