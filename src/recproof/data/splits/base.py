"""What every split has in common."""

from abc import abstractmethod
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, ClassVar

from pydantic import Field

from recproof.arrays import Ints
from recproof.data.log import Log
from recproof.data.repeats import Repeats
from recproof.errors import InputError
from recproof.finding import Finding
from recproof.settings import Settings

MAX_FOLDS = 10_000
Share = Annotated[float, Field(gt=0, lt=1)]


@dataclass(frozen=True, eq=False)
class Fold:
    """Which rows of a log train and which are judged, each in the log's order.

    Attributes:
        cutoff: Where the judged rows start, for splits that go by time.
        end: Where they stop.
        fitted_on: An earlier fold whose models answer for this one, given the newer history.
        steps: If set, sessions are judged event by event, for up to this many steps a user.
    """

    name: str
    train: slice | Ints
    test: slice | Ints
    cutoff: datetime | None = None
    end: datetime | None = None
    fitted_on: "Fold | None" = None
    steps: int | None = None


class Split(Settings):
    """A way to turn a log into folds."""

    name: ClassVar[str]

    repeats: Repeats = "auto"
    """Whether items that a user has seen may be recommended and count as hits."""

    @abstractmethod
    def plan(self, log: Log, seed: int = 0) -> list[Fold]:
        """The folds, oldest first."""

    @abstractmethod
    def describe(self, folds: list[Fold]) -> str:
        """The protocol in a sentence."""

    def findings(self, log: Log, folds: list[Fold]) -> list[Finding]:
        """How much of the future the folds let in."""
        if not log.has("time") or folds[0].cutoff:
            return []
        times, later, rows = log.coded["time"].to_numpy(), 0, 0
        for fold in folds:
            trained = times[fold.train]
            later, rows = later + int((trained > times[fold.test][0]).sum()), rows + len(trained)
        if not later:
            return []
        message = (
            f"This split lets the future in: {later:,} training rows ({later / rows:.1%}) are "
            "later than the first held-out row."
        )
        remedy = "For figures that a live system could reach, use --split rolling or time."
        return [Finding("future-rows", "warn", message, observed=later, remedy=remedy)]

    def _require_time(self, log: Log) -> None:
        if not log.has("time"):
            raise InputError(
                f"{log.source} has no column that looks like the time, and the {self.name} split "
                "needs one.\nName the column with --time, or use a split that needs none: "
                "--split random, per-user or kfold, or your own --test table."
            )
