"""From the ids and histories that a caller gives to a fitted model's codes, quickly for a few."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from recproof.arrays import Bools, Codes
from recproof.data.history import History
from recproof.data.ids import as_text, tidied
from recproof.data.reading.events import read_log
from recproof.data.reading.options import Reading
from recproof.data.rows import Rows
from recproof.data.train import Train
from recproof.errors import InputError

VISITOR = "visitor"
_FLOAT = re.compile(r"\s*(nan|NaN|-?\d+\.0)\s*")


@dataclass(frozen=True, eq=False)
class Directory:
    """Finds a few ids without a pass over all of them."""

    ids: list[str]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.ids)}

    def texts(self, ids: Any, where: str) -> list[str]:
        """One id or several, as text. Each is settled alone, and a known one stands as written."""
        if isinstance(ids, pl.Series | np.ndarray):
            ids = ids.tolist() if isinstance(ids, np.ndarray) else ids.to_list()
        given = ids if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids]
        return [
            one if type(one) is str and one in self._places else _text(one, where) for one in given
        ]

    def places(self, ids: list[str]) -> Codes:
        """Where each id stands, or -1."""
        find = self._places.get
        return np.array([find(name, -1) for name in ids], np.int32)


@dataclass(frozen=True, eq=False)
class Visits:
    """Lays out live events like a window's own. Items outside its catalogue are dropped."""

    train: Train
    items: Directory

    def history(self, given: Any, users: list[str] | None) -> tuple[list[str], History]:
        """The users (by default, those that `given` speaks of) and their history."""
        if hasattr(given, "columns"):
            return self._from_log(given, users)
        items = self.items.places(self.items.texts(given, "history"))
        columns = {"item": pl.Series(items)}
        if isinstance(given, Mapping):
            columns["rating"] = _ratings(list(given.values()))
        users = users or [VISITOR]
        known = np.flatnonzero(items >= 0).astype(np.int32)
        events = Rows.of_lengths(np.full(len(users), len(known)), np.tile(known, len(users)))
        return users, History(self._source(columns), events, len(self.items.ids))

    def _from_log(self, table: Any, users: list[str] | None) -> tuple[list[str], History]:
        log = read_log(table, Reading())
        items = self.items.places(log.item_ids.to_list())[log.coded["item"].to_numpy()]
        owners = np.where(items < 0, -1, log.coded["user"].to_numpy())
        source = self._source(log.coded.to_dict() | {"item": pl.Series(items)})
        events = Rows.group(owners, len(log.user_ids))
        history = History(source, events, len(self.items.ids), self._makes_seen(source))
        present = Directory(log.user_ids.to_list())
        users = users or present.ids
        return users, history.take(present.places(users))

    def _source(self, columns: dict[str, pl.Series]) -> pl.DataFrame:
        count = len(columns["item"])
        blank = self._blank.head(count) if count <= len(self._blank) else self._blanks(count)
        return pl.DataFrame(blank.to_dict() | columns)

    @cached_property
    def _blank(self) -> pl.DataFrame:
        return self._blanks(1024)

    def _blanks(self, count: int) -> pl.DataFrame:
        """Events of one session, at the window's end, of which nothing else is known."""
        coded = self.train.coded
        usual: dict[str, Any] = {"user": -1, "session": 0, "order": 0, "quantity": 1}
        if "time" in coded.columns:
            usual["time"] = self.train.cutoff or coded["time"].max()
        return pl.DataFrame(
            pl.repeat(usual.get(name), count, eager=True).cast(kind).alias(name)
            for name, kind in coded.schema.items()
        ).rechunk()

    def _makes_seen(self, source: pl.DataFrame) -> Bools | None:
        """As in the window: ratings do, and so do events of the types that did there."""
        coded, seen = self.train.coded, self.train.makes_seen
        if seen is None or "event" not in coded.columns:
            return None
        unseen = coded["event"].filter(~seen).unique().cast(pl.String).to_list()
        counts = ~source["event"].cast(pl.String).is_in(unseen).fill_null(False)
        if "rating" in source.columns:
            counts |= source["rating"].is_not_null()
        return counts.to_numpy()


def _text(given: Any, where: str) -> str:
    """Alone, `7.0` is a column of floats."""
    if type(given) is int:
        return str(given)
    if isinstance(given, float) and given.is_integer() and abs(given) < 2**53:
        given = int(given)
    if isinstance(given, str | int | np.integer) and not _FLOAT.fullmatch(str(given)):
        text = tidied(str(given), where)
    else:
        text = as_text(pl.Series([given], strict=False), where).item()
    if text is None:
        raise InputError(f"An id in {where} is empty: {given!r}.")
    return text


def _ratings(given: list[Any]) -> pl.Series:
    ratings = pl.Series(given, dtype=pl.Float64, strict=False)
    if ratings.has_nulls() or not np.isfinite(ratings.to_numpy()).all():
        raise InputError(
            f"A dict as history gives each item's rating, and these aren't all numbers: "
            f"{given!r:.80}\nFor several users' histories, give a table of user and item."
        )
    return ratings
