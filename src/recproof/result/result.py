"""The Result of an evaluation."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from itertools import combinations
from math import isnan, prod
from typing import Any, ClassVar, Self

import polars as pl

from recproof.arrays import Codes
from recproof.data.codes import positions, rows_at
from recproof.data.grouping import Grouping, crossed
from recproof.errors import InputError, unknown
from recproof.finding import Finding
from recproof.result import summary
from recproof.result.figures import Figures, Row, corrected
from recproof.result.sums import Measure, SliceSums, is_sum, summarise_by
from recproof.result.verdict import Verdict, decide
from recproof.result.weak_spots import WeakSpots, hardest_users, search
from recproof.store.export import export
from recproof.store.saved import FEWEST_UNNAMED, Record, Saved, Tables

_MEASURES = ("measures", "filling", "repeats")
_ANONYMOUS_TABLES = ("losses", "drift", "divisive_items")
_OWN_GROUPS = {"segment", "cold", "day"}
_SEARCHED_GROUPS = 1_000
By = str | Sequence[str] | None


@dataclass(eq=False, repr=False)
class Result(Saved):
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
        repeats: Recall on repeats and on discoveries, where repeats are allowed.
        charts: `curves` and `confusion`, for the metrics that keep them.
    """

    kind: ClassVar[str] = "backtest"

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
    repeats: list[Measure] = field(default_factory=list)
    charts: dict[str, Any] = field(default_factory=dict)

    def table(self, by: By = None) -> pl.DataFrame:
        """One row per model, metric and slice: value, low, high and n.

        `by` is `segment`, `day`, `cold`, a user attribute, or a slice that the run was given.
        Several names are crossed.
        """
        return _frame(self.rows(by))

    def compare(self, by: By = None) -> pl.DataFrame:
        """Each model against the baseline: paired difference and lift, with intervals."""
        return _frame(self.comparisons(by))

    def rows(self, by: By = None, measures: Sequence[Measure] | None = None) -> list[Row]:
        """The rows of `table`, as dicts."""
        return [
            figures.row(
                model, self.reasons.get(figures.measure.name, {}).get(model), self.slices[0]
            )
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
        names = self._names(by)
        if not self._kept(names):
            self.slices += self._summarised(names)
        return self._kept(names)

    def weak_spots(
        self,
        metric: str | None = None,
        model: str | None = None,
        pairs: bool = False,
        limit: int = 10,
    ) -> WeakSpots:
        """The slices where a model does worst or loses to the baseline, and its hardest cases.

        It searches the run's own slices and every user attribute, and corrects for the search.

        Args:
            metric: By default the first that has intervals.
            model: By default every candidate, or the only model.
            pairs: Also search each pair of user attributes, crossed.
            limit: How many users and items to list.
        """
        measures = {one.name: one for one in self.measures if one.form and one.terms}
        measure = measures.get(metric or next(iter(measures), ""))
        if measure is None:
            raise unknown("metric with intervals:", metric or "", measures)
        if model not in (None, *self.models):
            raise unknown("model", str(model), self.models)
        models = [model] if model else self.candidates or self.models
        found, tests = self._search(measure, models, pairs)
        none, hardest = pl.DataFrame(), pl.DataFrame()
        if "sums" in self.tables and measure.merges and measure.form in ("mean", "root"):
            hardest = hardest_users(self.tables["sums"], measure, models, limit)
        dissent = (self.tables.get(name, none)[:limit] for name in ("divisive_items", "grey_sheep"))
        return WeakSpots(measure.name, found, tests, hardest, *dissent)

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
        if "weak_spots" not in self.charts:
            measure = next((one for one in self.measures if one.form and one.terms), None)
            models = self.candidates or self.models
            self.charts["weak_spots"] = self._search(measure, models, False)[0] if measure else []
        return self._record() | {"curves": {}} | self.charts

    def _record(self) -> dict[str, Any]:
        shown: list[By] = [None, *self.by]
        kept = {name for sums in self.slices for name in sums.key}
        return {
            "protocol": self.protocol,
            "input": self.input,
            "population": self.population,
            "metrics": [row for by in shown for row in self.rows(by)],
            "comparisons": [row for by in shown for row in self.comparisons(by)],
            "verdicts": [asdict(verdict) for verdict in self.verdicts],
            "lead": self._lead(),
            "filling": self.rows(None, self.filling),
            "repeats": [
                row | {"metric": metric, "slice": {"repeat": kind}}
                for row in self.rows(None, self.repeats)
                for kind, metric in [row["metric"].split("_")]
            ],
            "confusion": self.charts.get("confusion", []),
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

    def export(self, path: str | os.PathLike[str], by: By = None) -> None:
        """Write `table(by)` as CSV or Markdown, by the path's ending."""
        export(self.table(by), path)

    def to_saved(self) -> tuple[Record, Tables]:
        record = {one.name: getattr(self, one.name) for one in fields(self) if one.name != "tables"}
        for name in (*_MEASURES, "findings"):
            record[name] = [asdict(one) for one in record[name]]
        record["slices"] = [sums.to_record() for sums in self.slices]
        return record, self.tables

    @classmethod
    def from_saved(cls, record: Record, tables: Tables) -> Self:
        for name in _MEASURES:
            record[name] = [Measure(**one) for one in record[name]]
        record["findings"] = [Finding(**one) for one in record["findings"]]
        record["slices"] = [SliceSums.from_record(one) for one in record["slices"]]
        return cls(**record, tables=tables)

    def without_user_data(self) -> Self:
        self.to_dict()  # keeps the weak spots, which are found from the users' sums
        spots = [spot for spot in self.charts["weak_spots"] if "user" not in spot["slice"]]
        slices = [sums for sums in self.slices if _is_anonymous(sums)]
        shown = {"+".join(sums.key) for sums in slices}
        return replace(
            self,
            findings=[replace(finding, examples=[]) for finding in self.findings],
            tables={name: one for name, one in self.tables.items() if name in _ANONYMOUS_TABLES},
            slices=slices,
            by=[by for by in self.by if by in shown],
            charts=self.charts | {"weak_spots": spots},
        )

    def __repr__(self) -> str:
        return summary.as_text(self._record())

    def _repr_html_(self) -> str:
        return summary.as_html(self._record())

    def _lead(self) -> Row | None:
        """The best model against the runner-up, on the first metric."""
        for overall in self.figures()[:1]:
            levels = {model: overall.level(model).value for model in self.models}
            ranked = sorted(
                (model for model in levels if not isnan(levels[model])),
                key=levels.__getitem__,
                reverse=overall.measure.higher_is_better,
            )
            if len(ranked) > 1:
                return overall.comparison(ranked[0], ranked[1])
        return None

    def _names(self, by: By) -> list[str]:
        known = [*self._attributes, *(name for name in self.by if self._kept([name]))]
        return crossed(by, known) if isinstance(by, str) else list(by or ())

    def _kept(self, names: list[str]) -> list[SliceSums]:
        return [sums for sums in self.slices if list(sums.key) == names]

    @property
    def _attributes(self) -> list[str]:
        return self.tables["users"].columns[1:] if "users" in self.tables else []

    def _summarised(self, names: list[str]) -> list[SliceSums]:
        if "sums" not in self.tables:
            by = "+".join(names)
            raise InputError(
                f"This run kept no user-level data, so it can't be sliced by {by} now.\n"
                f"Run it again with --by {by}."
            )
        labels = pl.DataFrame([self._labels(name) for name in names])
        return summarise_by(labels, self.tables["sums"], self.measures, self.models)

    def _labels(self, name: str) -> pl.Series:
        sums, users = self.tables["sums"], self.tables.get("users")
        own = [column for column in sums.columns if not is_sum(column)]
        if name in own:
            return sums[name]
        grouping = Grouping.of(name, users, "user.")
        if users is None or grouping is None:
            known = [*own, *self._attributes]
            raise unknown("slice (one of items must be given to the run, with --by):", name, known)
        return rows_at(grouping.labels(users), self._user_rows)

    @cached_property
    def _user_rows(self) -> Codes:
        """The row of `users` for each row of `sums`."""
        return positions(self.tables["sums"]["user"], self.tables["users"]["user"])

    def _search(self, measure: Measure, models: list[str], pairs: bool) -> tuple[list[Row], int]:
        families = [self._names(name) for name in self.by if name not in ("day", "user")]
        slices = [one for names in families for one in self._kept(names)]
        for labels in self._searched(families, pairs) if "sums" in self.tables else ():
            slices += summarise_by(labels, self.tables["sums"], [measure], self.models)
        overall, *figures = (
            Figures(one, measure, self.models) for one in [self.slices[0], *slices]
        )
        return search(overall, figures, models, self.baseline)

    def _searched(self, kept: list[list[str]], pairs: bool) -> Iterator[pl.DataFrame]:
        """The labels of each family of users' slices that is searched, besides those `kept`."""
        taken = {"segment", "cold", "day"} & set(self.tables["sums"].columns)
        names = ["user." * (name in taken) + name for name in self._attributes]
        labels = list(map(self._labels, [*names, *["segment"] * ("segment" in self.by)]))
        done = [[name.lower() for name in family] for family in kept]
        families = [*combinations(labels, 1), *(combinations(labels, 2) if pairs else ())]
        families = [ones for ones in families if [one.name.lower() for one in ones] not in done]
        for name, column, binned in zip(names, self._attributes, labels, strict=False):
            # Whole numbers may be codes, such as a shop's, which bins would blur.
            if self.tables["users"][column].dtype.is_integer() and binned.dtype == pl.Enum:
                families.append((self._labels(f"user.{column}:each").alias(name),))
        for family in families:
            if prod(one.explode().n_unique() for one in family) <= _SEARCHED_GROUPS:
                yield pl.DataFrame(family)


def _is_anonymous(sums: SliceSums) -> bool:
    """The label of a very small group, such as an e-mail address, may name a person."""
    if "user" in sums.key:
        return False
    of_items_alone = sums.of_items and len(sums.key) == 1
    return of_items_alone or sums.users >= FEWEST_UNNAMED or set(sums.key) <= _OWN_GROUPS


def _frame(rows: list[Row]) -> pl.DataFrame:
    """A slice that shares its name with another column, such as `model`, becomes `by_model`."""
    flat = [
        {"by_" * (name in row) + name: label for name, label in row.pop("slice").items()} | row
        for row in rows
    ]
    if not flat:
        return pl.DataFrame()
    figures = rows[0].keys() - {"model", "baseline", "metric", "reason", "flag"}
    types = {name: pl.Float64 if name in figures else pl.String for name in flat[0]}
    return pl.DataFrame(flat, types | ({"n": pl.Int64} if "n" in figures else {}))
