"""A file or table of lists as a model."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, ClassVar, cast

import polars as pl
from pydantic import Field

from recproof.data.calendar import midnight_after
from recproof.data.codes import positions
from recproof.data.lists import Lists
from recproof.data.log import Log
from recproof.data.rankings import Rankings
from recproof.data.reading.lists import read_lists
from recproof.data.reading.options import Reading
from recproof.data.reading.source import Source
from recproof.data.reading.urls import shown_path
from recproof.data.train import Request, Train
from recproof.errors import InputError
from recproof.models.outside.frozen import Frozen, lists_for


@dataclass(frozen=True, eq=False)
class StoredLists:
    """Answers with the lists that it was given."""

    rankings: Rankings

    def recommend(self, request: Request) -> Lists:
        return lists_for(request, self.rankings)


class ListsFile(Frozen):
    """Lists that a batch job made: user, item, rank or score, and perhaps cutoff.

    Lists whose cutoff falls during a day are judged from the next midnight.
    """

    name: ClassVar[str] = "lists"

    lists: Any = Field(repr=False)
    """A path or a table."""
    reading: Reading = Field(default=Reading(), repr=False)
    """The log's own settings, for the names of the id columns and the time zone."""

    @property
    def spec(self) -> str:
        return shown_path(self.lists) or "the table of lists"

    def cutoffs(self, log: Log) -> list[datetime] | None:
        earliest = self._rankings(min(self._by_cutoff, default=None), 0)
        for role, ours, theirs in (
            ("user", earliest.user_ids, log.user_ids),
            ("item", earliest.item_ids, log.item_ids),
        ):
            earliest.require_shared(role, (positions(ours, theirs) >= 0).any(), theirs, log.source)
        return sorted(self._by_cutoff) or None

    def fit(self, train: Train) -> StoredLists:
        return StoredLists(self._rankings(train.cutoff, train.seed))

    def _rankings(self, cutoff: datetime | None, seed: int) -> Rankings:
        table = self.source.table
        if cutoff and self._by_cutoff:
            table = table.filter(pl.col("cutoff") == self._by_cutoff[cutoff])
        return Rankings.of(table, self.source.name, seed)

    @cached_property
    def source(self) -> Source:
        return read_lists(self.lists, self.spec, self.reading)

    @cached_property
    def _by_cutoff(self) -> dict[datetime, datetime]:
        """For each midnight, the latest of the file's cutoffs in the day that it ends."""
        if "cutoff" not in self.source.table.columns:
            return {}
        moments = self._moments().sort()
        if moments.has_nulls():
            raise InputError(f"Some rows of {self.source.name} have no cutoff. Date every row.")
        by_midnight = {midnight_after(moment): moment for moment in moments}
        if len(by_midnight) < len(moments):
            raise InputError(
                f"{self.source.name} has several cutoffs within one day, and folds start at "
                "midnight.\nKeep one set of lists for each day, with one cutoff."
            )
        return by_midnight

    def _moments(self) -> pl.Series:
        return self.source.table["cutoff"].unique()


class ListsPart(ListsFile):
    """A bucket's rows of a file of lists. `lists` is their `Source`."""

    moments: Any = Field(repr=False)
    """The distinct cutoffs of the whole file."""

    @property
    def spec(self) -> str:
        return self.source.name

    def cutoffs(self, log: Log) -> list[datetime] | None:
        return sorted(self._by_cutoff) or None

    @cached_property
    def source(self) -> Source:
        return cast(Source, self.lists)

    def _moments(self) -> pl.Series:
        return cast(pl.Series, self.moments)
