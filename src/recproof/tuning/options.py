"""The settings of a search."""

from typing import Any

from pydantic import Field

from recproof.settings import Settings


class Tuning(Settings):
    """How long to search, and where."""

    trials: int = Field(30, ge=1, le=100_000)
    """How many settings to try in all, counting those of a search that is resumed."""
    seconds: float | None = Field(None, gt=0)
    """Start no new trial after this long."""
    tuning_folds: int = Field(3, ge=1, le=1000)
    """How many folds each trial is judged on, for splits that have several."""
    space: Any = None
    """What to search instead of the model's own space, joined by commas: a range, as in
    `factors=8..256` or `alpha=0.1..100:log`, or choices, as in `sweeps=5+15`."""
