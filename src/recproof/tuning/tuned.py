"""The outcome of a search."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import polars as pl

from recproof.display import Summarised, Summary, Table, counted, number
from recproof.errors import InputError
from recproof.store.runs import RECORD, load_run
from recproof.store.saved import Record, Saved, Tables

_SHOWN = 10


@dataclass(frozen=True)
class Trial:
    """One try. `settings` is empty for the model as given. `error` says why one has no value."""

    settings: dict[str, Any]
    spec: str
    value: float | None
    seconds: float
    error: str | None = None


@dataclass(eq=False, repr=False)
class Tuned(Saved, Summarised):
    """A search's trials. Their values chose the winner, so they flatter it: report a backtest.

    Attributes:
        search: What was searched, on which data and folds. A resumed search must match it.
        trials: In the order tried.
        given: The log's `source` and the `settings` that would run the search again.
    """

    kind = "tuning"

    search: dict[str, Any]
    trials: list[Trial]
    given: dict[str, Any] = field(default_factory=dict)

    @property
    def ranked(self) -> list[Trial]:
        """The trials that have a value, best first."""
        better = 1 if self.search["higher_is_better"] else -1
        valued = [trial for trial in self.trials if trial.value is not None]
        return sorted(valued, key=lambda trial: -better * (trial.value or 0))

    @property
    def best(self) -> str:
        """The winning model, as a spec to give to `evaluate` or `-m`."""
        return self.ranked[0].spec

    def table(self) -> pl.DataFrame:
        """One row per trial: its settings, value, seconds and any error."""
        rows = [
            {"trial": place, **dict.fromkeys(self.search["space"]), **trial.settings}
            | {"value": trial.value, "seconds": trial.seconds, "error": trial.error}
            for place, trial in enumerate(self.trials, 1)
        ]
        return pl.DataFrame(rows, infer_schema_length=None, strict=False)

    def to_dict(self) -> dict[str, Any]:
        """Everything, ready for JSON."""
        best = self.best if self.ranked else None
        return {"kind": self.kind, "best": best, **asdict(self)}

    def to_saved(self) -> tuple[Record, Tables]:
        return self.to_dict(), {"tuning": self.table()}

    @classmethod
    def from_saved(cls, record: Record, tables: Tables) -> Self:
        trials = [Trial(**trial) for trial in record["trials"]]
        return cls(record["search"], trials, record["given"])

    @classmethod
    def resumed(cls, search: dict[str, Any], folder: Path | None) -> Self:
        """The search saved in `folder`, or a new one."""
        if folder is None or not (folder / RECORD).exists():
            return cls(search, [])
        record = load_run(folder)[0]
        if record.get("search") != search:
            changed = [key for key in search if record.get("search", {}).get(key) != search[key]]
            held = f"a search with another {changed[0]}" if "search" in record else "a run"
            raise InputError(
                f"{folder} holds {held}, so it can't be resumed. Choose another --out."
            )
        return cls.opened(folder, record, {})

    def summary(self) -> Summary:
        names, given = list(self.search["space"]), self.trials[0]
        rows = [
            [*(_short(trial.settings.get(name, "as given")) for name in names), number(trial.value)]
            for trial in self.ranked[:_SHOWN]
        ]
        table = Table([*names, self.search["metric"]], rows, labels=0)
        tried = f"{counted(len(self.trials), 'trial')} of {self.search['model']}"
        if errors := [trial.error for trial in self.trials if trial.error]:
            tried += f", of which {len(errors)} failed. The first: {errors[0].splitlines()[0]}"
        gain = f"{number(self.ranked[0].value)} against {number(given.value)} as given."
        return Summary(
            [("Tuned on", self.search["description"]), ("Search", f"{tried.rstrip('.')}.")],
            [("The best trials", table)],
            [("Best", self.best), ("", gain)],
        )


def _short(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
