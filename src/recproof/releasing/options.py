"""The settings of a release, and all else that it is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from recproof.checks.suites import Case
from recproof.data.log import Log
from recproof.data.splits import Rolling
from recproof.evaluation.rules import Rules
from recproof.metrics import Asked
from recproof.models.base import Model
from recproof.settings import CommaSeparated, Settings
from recproof.tuning.options import Tuning


class Releasing(Settings):
    """How to release."""

    store: str | Path | None = None
    """The folder of versions. It is made on the first release."""
    challenger: bool = False
    """Publish a changed model beside the champion, for an experiment, and not in its place."""
    tune: bool = False
    """Search for better settings first, as `[tune]` says."""
    force: bool = False
    """Run even if nothing has changed, or if these settings were rolled back. The gate applies."""
    keep: int = Field(10, ge=1)
    """How many versions that passed to keep, and as many that did not."""
    feedback: Annotated[tuple[str, ...], CommaSeparated] | None = None
    """The types of the server's feedback to learn from, or `none`. By default purchases, ratings,
    and in a log with event types also clicks and its own types."""
    max_lost: float = Field(0.05, ge=0, le=1)
    """The share of the champion's last week of events that may be gone from the log."""
    min_overlap: float = Field(0.1, ge=0, le=1)
    """The share of the champion's lists that a routine refresh must keep."""
    max_drop: float = Field(0.2, ge=0)
    """How much worse than the champion's a routine refresh's first metric may be, as a share."""
    webhook: str | None = None
    """A URL to post to when a release fails or is rejected. `${NAME}` reads the environment."""
    mlflow: str | None = None
    """An MLflow tracking URI, such as `sqlite:///mlflow.db`. `${NAME}` reads the environment."""
    mlflow_experiment: str = "recproof"
    """The MLflow experiment to log to."""


@dataclass(frozen=True, eq=False)
class Job:
    """A config file, as far as a release needs it.

    Attributes:
        cases: The checks that were asked for.
        metric: The one that decides.
        tuning: What to make best and how to search, if a search was asked for.
        gate: Whatever else in the file can change the gate's decision.
        command: What a report says was typed.
        measuring: The backtest's `metrics` and `by`, as the file has them.
    """

    options: Releasing
    models: dict[str, Model]
    cases: Sequence[Case]
    split: Rolling
    rules: Rules
    metric: Asked
    tuning: tuple[Asked, Tuning] | None
    gate: object
    command: list[str]
    read: Callable[[], Log]
    measuring: dict[str, Any]
