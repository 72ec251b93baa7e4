"""The settings that say how lists are judged."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from recproof.data.calendar import Moment
from recproof.errors import examples
from recproof.metrics import Measuring
from recproof.settings import CommaSeparated, Relative, Seed


def _ascending(bounds: tuple[int, ...]) -> tuple[int, ...]:
    if len(bounds) != 2 or not 1 < bounds[0] < bounds[1]:
        raise ValueError("give where regular starts and where vip starts, such as 5,11")
    return bounds


class Judging(Measuring):
    """How any lists or predictions are judged."""

    baseline: str | None = None
    """The label of the model that the others are compared with."""
    relevant: str | None = None
    """What counts as a hit: event types, a minimum rating, or all. By default purchases, else
    ratings of 70% of the scale's top, else every event."""
    gain: Literal["binary", "rating", "quantity"] | None = None
    """What a hit is worth to NDCG and DCG: binary, its rating or its quantity. By default binary,
    unless the truth has a relevance column."""
    ignore_items: Annotated[tuple[str, ...], CommaSeparated] = ()
    """Items that are never recommended and never count, such as postage, joined by commas."""
    min_lift: Relative = Field(0.01, ge=0, lt=1)
    """The relative lift that a model must be shown to pass to beat the baseline, as 1% or 0.01."""
    segments: Annotated[tuple[int, ...], CommaSeparated, AfterValidator(_ascending)] = (5, 11)
    """The counts at which a user becomes regular, and then vip."""
    segment_count: Literal["items", "events", "orders"] = "items"
    """What is counted in the training window to place a user in a segment."""
    seed: Seed = 0
    """The seed for ties and random draws."""
    user_data: bool = True
    """Keep user-level data in the saved run and its report: ids, sampled lists, per-user sums."""

    @property
    def graded_by(self) -> str | None:
        """The column that `gain` names."""
        return None if self.gain == "binary" else self.gain

    @property
    def remarks(self) -> str:
        """Sentences to append to the protocol, on the settings that change what a figure means."""
        ignored = f" Ignored items: {examples(self.ignore_items, 10)}." * bool(self.ignore_items)
        return ignored + f" Ranking metrics follow {self.convention}." * bool(self.convention)


class Rules(Judging):
    """How a backtest judges."""

    fill: bool = True
    """Fill each model's empty slots from the popularity list."""
    trained_until: Moment | None = None
    """The last day of the data behind lists that have no cutoff column."""
