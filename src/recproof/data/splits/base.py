"""What every split has in common."""

from abc import abstractmethod
from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar, Literal

from recproof.arrays import Ints
from recproof.data.log import Log
from recproof.settings import Settings

MAX_FOLDS = 10_000


@dataclass(frozen=True, eq=False)
class Fold:
    """Which rows of a log train and which are judged, each in the log's order.

    `cutoff` and `end` bound the judged rows, for splits that go by time.
    """

    name: str
    train: slice | Ints
    test: slice | Ints
    cutoff: datetime | None = None
    end: datetime | None = None


class Split(Settings):
    """A way to turn a log into folds."""

    name: ClassVar[str]

    repeats: Literal["auto", "allow", "exclude"] = "auto"
    """Whether items that a user has seen may be recommended and count as hits."""

    @abstractmethod
    def plan(self, log: Log) -> list[Fold]:
        """The folds, oldest first."""

    @abstractmethod
    def describe(self, folds: list[Fold]) -> str:
        """The protocol in a sentence."""
