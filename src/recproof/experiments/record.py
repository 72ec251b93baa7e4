"""What the results of experiments, plans and simulations have in common."""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import polars as pl

from recproof.data.reading.urls import shown_path
from recproof.display import MISSING, Summarised, number
from recproof.finding import Finding
from recproof.settings import Settings
from recproof.store.saved import Record, Saved, Tables


@dataclass(eq=False, repr=False)
class Recorded(Saved, Summarised):
    """A result that is plain data: a `record` ready for JSON, and perhaps some `tables`."""

    record: dict[str, Any]
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.record = _finite({"kind": self.kind, **self.record})

    @property
    def findings(self) -> list[Finding]:
        return [Finding(**one) for one in self.record["findings"]]

    @property
    def withheld(self) -> bool:
        """Whether a check failed, so that there is no verdict. The command then exits with 1."""
        return any(finding.status == "fail" for finding in self.findings)

    @property
    def notes(self) -> list[tuple[str, str]]:
        """The findings, as labelled lines."""
        return [(f.status.capitalize(), f"{f.message} {f.remedy}".strip()) for f in self.findings]

    def table(self) -> pl.DataFrame:
        """The figures, one to a row."""
        return self._frame("metrics")

    def to_dict(self) -> dict[str, Any]:
        """Everything that the summary and the report show, ready for JSON."""
        return copy.deepcopy(self.record)

    def to_saved(self) -> tuple[Record, Tables]:
        return self.record, self.tables

    @classmethod
    def from_saved(cls, record: Record, tables: Tables) -> Self:
        return cls(record, tables)

    def without_user_data(self) -> Self:
        findings = [one | {"examples": []} for one in self.record["findings"]]
        return type(self)(self.record | {"findings": findings})

    def _frame(self, part: str, by: str | None = None) -> pl.DataFrame:
        rows = [row for row in self.to_dict()[part] if next(iter(row["slice"]), None) == by]
        return pl.DataFrame([row.pop("slice") | row for row in rows], infer_schema_length=None)


def as_flags(*settings: Settings) -> dict[str, Any]:
    """The settings that were given, as they would be typed. A table in memory is left out."""

    def typed(name: str, value: Any) -> Any:
        if name == "assignments":
            return shown_path(value)
        if isinstance(value, dict):
            return ",".join(f"{arm}={share:.6g}" for arm, share in value.items())
        return ",".join(value) if isinstance(value, tuple) else value

    given = ((name, v) for one in settings for name, v in one if name in one.model_fields_set)
    return {name: typed(name, value) for name, value in given}


def between(row: Mapping[str, Any], signs: bool = False) -> str:
    """A row's interval, as `0.1016 to 0.1087`."""
    if row["low"] is None or row["high"] is None:
        return MISSING
    size = max(abs(row["low"]), abs(row["high"]))
    return " to ".join((signed if signs else number)(row[end], size) for end in ("low", "high"))


def signed(value: float | None, like: float | None = None) -> str:
    """A difference, with its sign."""
    return f"{'+' if value is not None and value >= 0 else ''}{number(value, like)}"


def _finite(value: Any) -> Any:
    """`value` with null for whatever could not be worked out."""
    if isinstance(value, dict):
        return {key: _finite(one) for key, one in value.items()}
    if isinstance(value, list):
        return [_finite(one) for one in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value
