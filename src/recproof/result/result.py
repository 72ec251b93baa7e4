"""The Result of an evaluation."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Self

import polars as pl

from recproof.errors import InputError, unknown
from recproof.finding import Finding
from recproof.result import summary
from recproof.result.figures import Figures, Row, corrected
from recproof.result.sums import Measure, SliceSums, summarise_by
from recproof.result.verdict import Verdict, decide
from recproof.store.runs import load_run, save_run

MAX_SLICES = 10_000
By = str | Sequence[str] | None


@dataclass(eq=False, repr=False)
class Result:
    """What a run found. It is plain data, from which slices and intervals are worked out.

    Attributes:
        protocol: How the run was set up, with every automatic choice spelt out.
        input: What was read, and what was set aside.
        population: Who was scored, and what was left out.
        models: The models' labels.
        baseline: The label that the others are compared with.
        measures: The metrics asked for. The first one decides.
        filling: The share of filled slots, and the deciding metric without them.
        by: The slices that `to_dict` and the printed summary hold.
        slices: The sums behind each slice that was worked out during the run.
        reasons: Why a figure is undefined, by metric and then model.
        findings: What the run, or a check, had to say.
        tables: `sums` by user and `users`' attributes, which later slices are made from.
        decision: A gate's: pass, fail or inconclusive.
    """

    protocol: dict[str, Any]
    input: dict[str, Any]
    population: dict[str, Any]
    models: list[str]
    baseline: str | None
    measures: list[Measure]
    filling: list[Measure]
    by: list[str]
    slices: list[SliceSums]
    reasons: dict[str, dict[str, str]] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    decision: str | None = None

    def table(self, by: By = None) -> pl.DataFrame:
        """One row per model, metric and slice: value, low, high and n.

        `by` is `segment`, `day`, `cold`, or a user attribute; several names are crossed.
        """
        return _frame(self.rows(by), _names(by), text=["model", "metric", "reason"])

    def compare(self, by: By = None) -> pl.DataFrame:
        """Each model against the baseline: paired difference and lift, with intervals."""
        return _frame(self.comparisons(by), _names(by), text=["model", "baseline", "metric"])

    def rows(self, by: By = None, measures: Sequence[Measure] | None = None) -> list[Row]:
        """The rows of `table`, as dicts."""
        return [
            figures.row(model, self.reasons.get(figures.measure.name, {}).get(model))
            for figures in self.figures(by, measures)
            for model in self.models
        ]

    def comparisons(self, by: By = None) -> list[Row]:
        """The rows of `compare`, as dicts. Their p-values are corrected as one family."""
        return corrected(
            [
                figures.comparison(model, str(self.baseline))
                for figures in self.figures(by)
                for model in self.candidates
            ]
        )

    def figures(self, by: By = None, measures: Sequence[Measure] | None = None) -> list[Figures]:
        """The estimator for each slice and metric."""
        return [
            Figures(sums, measure, self.models)
            for sums in self.sliced(by)
            for measure in (self.measures if measures is None else measures)
        ]

    def sliced(self, by: By = None) -> list[SliceSums]:
        """The sums of each slice. Those that the run did not keep are made from the users' sums."""
        names = _names(by)
        if kept := [sums for sums in self.slices if list(sums.key) == names]:
            return kept
        labels = pl.DataFrame([self._labels(name) for name in names])
        check_slice_count(labels)
        measures = [*self.measures, *self.filling]
        self.slices += summarise_by(labels, self.tables["sums"], measures, self.models)
        return self.sliced(by)

    @property
    def candidates(self) -> list[str]:
        """The models that are compared with the baseline."""
        return [model for model in self.models if self.baseline not in (None, model)]

    @property
    def verdicts(self) -> list[Verdict]:
        """Whether each candidate beats the baseline on the first metric."""
        if not self.candidates:
            return []
        overall = self.figures()[0]
        return decide(overall, self.candidates, str(self.baseline), self.protocol["min_lift"])

    def to_dict(self) -> dict[str, Any]:
        """Everything that the summary and the report show, ready for JSON."""
        shown: list[By] = [None, *self.by]
        kept = {name for sums in self.slices for name in sums.key}
        return {
            "protocol": self.protocol,
            "input": self.input,
            "population": self.population,
            "metrics": [row for by in shown for row in self.rows(by)],
            "comparisons": [row for by in shown for row in self.comparisons(by)],
            "verdicts": [asdict(verdict) for verdict in self.verdicts],
            "filling": self.rows(None, self.filling),
            "daily": self.rows("day") if "day" in kept else [],
            "cold": self.rows("cold") if "cold" in kept else [],
            "findings": [asdict(finding) for finding in self.findings],
            "measures": [asdict(measure) for measure in self.measures],
            **{
                name: self.tables.get(name, pl.DataFrame()).to_dicts()
                for name in ("losses", "drift")
            },
            "decision": self.decision,
        }

    def save(self, folder: str | os.PathLike[str], pages: Mapping[str, str] | None = None) -> None:
        """Save the run, and any `pages` by file name. `recproof.load` opens it again."""
        record = {one.name: getattr(self, one.name) for one in fields(self) if one.name != "tables"}
        for name in ("measures", "filling", "findings"):
            record[name] = [asdict(one) for one in record[name]]
        record["slices"] = [sums.to_record() for sums in self.slices]
        save_run(Path(folder), record, self.tables, pages or {})

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        """Open a saved run."""
        record, tables = load_run(Path(folder))
        try:
            for name in ("measures", "filling"):
                record[name] = [Measure(**one) for one in record[name]]
            record["findings"] = [Finding(**one) for one in record["findings"]]
            record["slices"] = [SliceSums.from_record(one) for one in record["slices"]]
            return cls(**record, tables=tables)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"The run in {folder} is damaged: {error!r}") from error

    def __repr__(self) -> str:
        return summary.as_text(self.to_dict())

    def _repr_html_(self) -> str:
        return summary.as_html(self.to_dict())

    def _labels(self, name: str) -> pl.Series:
        if "sums" not in self.tables:
            raise InputError(
                f"This run kept no user-level data, so it can't be sliced by {name} now.\n"
                f"Run it again with --by {name}."
            )
        sums, users = self.tables["sums"], self.tables.get("users")
        own = [c for c in sums.columns if c not in ("user", "n") and not c.startswith("sum ")]
        if name in own:
            return sums[name]
        if users is None or name not in users.columns:
            raise unknown("slice", name, [*own, *(users.columns if users is not None else ())])
        joined = sums.select("user").join(users, on="user", how="left", maintain_order="left")
        return joined[name]


def check_slice_count(labels: pl.DataFrame) -> None:
    """Refuse labels that are really ids or free text."""
    plain = labels.select(pl.exclude(pl.List(pl.String)))
    if plain.width and (count := plain.n_unique()) > MAX_SLICES:
        raise InputError(
            f"Slicing by {', '.join(labels.columns)} gives {count:,} slices, and the limit is "
            f"{MAX_SLICES:,}. Group its values first."
        )


def _names(by: By) -> list[str]:
    return [by] if isinstance(by, str) else list(by or ())


def _frame(rows: list[Row], names: list[str], text: list[str]) -> pl.DataFrame:
    flat = [row.pop("slice") | row for row in rows]
    frame = pl.DataFrame(flat, infer_schema_length=None)
    numbers = pl.exclude(*names, *text, "n")
    return (
        frame.with_columns(pl.col(text).cast(pl.String), numbers.cast(pl.Float64))
        if flat
        else frame
    )
