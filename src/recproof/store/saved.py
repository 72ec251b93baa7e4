"""What results of every kind share: saving, opening, and the way to their report."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

import polars as pl

from recproof.errors import InputError
from recproof.store.runs import load_run, save_run

Folder = str | os.PathLike[str]
Record = dict[str, Any]
Tables = dict[str, pl.DataFrame]
# Without user data, a slice of fewer users than this is left out.
FEWEST_UNNAMED = 10


class Saved(ABC):
    """A result that is plain data. `kind` names it in the saved run, and picks its page."""

    kind: ClassVar[str]

    @abstractmethod
    def to_dict(self) -> Record:
        """Everything that the summary and the report show, ready for JSON."""

    def to_saved(self) -> tuple[Record, Tables]:
        """What `save` writes."""
        return self.to_dict(), {}

    @classmethod
    @abstractmethod
    def from_saved(cls, record: Record, tables: Tables) -> Self:
        """From what `to_saved` gave."""

    def without_user_data(self) -> Self:
        """The same figures, and no table, slice or example that could name a user."""
        return self

    def save(self, folder: Folder, pages: Mapping[str, str] | None = None) -> None:
        """Save the run, and any `pages` by file name. `recproof.load` opens it again."""
        record, tables = self.to_saved()
        save_run(Path(folder), {"kind": self.kind, **record}, tables, pages or {})

    @classmethod
    def load(cls, folder: Folder) -> Self:
        """Open a saved run of this kind."""
        return cls.opened(folder, *load_run(Path(folder)))

    @classmethod
    def opened(cls, folder: Folder, record: Record, tables: Tables) -> Self:
        """From what `load_run` found in a folder."""
        try:
            return cls.from_saved({k: v for k, v in record.items() if k != "kind"}, tables)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{folder} holds no whole {cls.kind} run: {error!r}") from error

    def plot(self, name: str | None = None, metric: str | None = None) -> Any:
        """One of the report's figures, by default the first. It has `table()` and `save(path)`."""
        return _views().figure(self, name, metric)

    def report(self, path: Folder, user_data: bool = True) -> None:
        """Write the report, as one HTML file."""
        _views().write_page(self if user_data else self.without_user_data(), path)


def _views() -> Any:
    # The one import that points up: a report is made from results, and results lead to theirs.
    from recproof.report import views

    return views
