"""Adding up metrics, one exam at a time, into compact per-user sums."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np
import polars as pl

from recproof.arrays import Array
from recproof.data.lists import EMPTY, Lists
from recproof.errors import InputError, Undefined, blamed_on
from recproof.evaluation.exam import Exam
from recproof.finding import Finding
from recproof.metrics import Asked, Judged, judge
from recproof.result.result import Result, check_slice_count
from recproof.result.sums import (
    Measure,
    Slice,
    SliceSums,
    roll_up,
    slices_of,
    summarise,
    summarise_by,
    term_column,
)
from recproof.statistics.forms import FORMS

Group = tuple[Slice, Array | slice]


class Scoreboard:
    """Call `begin`, then `add` for each model, then `end`, for each exam; then `result`."""

    def __init__(self, metrics: Sequence[Asked], models: Sequence[str], fill: bool) -> None:
        self.metrics, self.models = metrics, list(models)
        self.measures = [_measure(asked) for asked in metrics]
        deciding = self.measures[0]
        self.filling = [
            Measure(f"filled@{metrics[0].k}", "The share of slots filled by popularity.", "mean"),
            replace(deciding, name=f"unfilled {deciding.name}"),
        ] * fill
        self._sums = pl.DataFrame()
        self._days: list[SliceSums] = []
        self._wholes: dict[Any, list[float]] = defaultdict(list)
        self._reasons: dict[str, dict[str, str]] = defaultdict(dict)
        self._left_out: Counter[str] = Counter()
        self._misses: Counter[str] = Counter()
        self._relevant = 0

    def begin(self, exam: Exam) -> None:
        self._exam = exam
        self._columns: dict[str, Array] = {}
        self._left_out += exam.left_out
        self._misses += exam.misses
        self._relevant += len(exam.truth.items.values)
        self._day = {"day": exam.fold.name} if exam.fold and exam.fold.cutoff else None
        self._groups: list[Group] = [({}, slice(None))]
        for labels in (exam.labels.select(name) for name in exam.labels.columns):
            check_slice_count(labels)
            self._groups += slices_of(labels)

    def add(self, model: str, lists: Lists, unfilled: Lists) -> Judged:
        """Judge one model's lists, and what they were before filling."""
        exam = self._exam
        judged = judge(lists.items, exam.truth, exam.request)
        cuts = {k: judged.at(k) for k in {asked.k for asked in self.metrics}}
        for asked in self.metrics:
            self._measure(asked, asked.name, model, cuts[asked.k])
        if self.filling:
            deciding, (filled, own) = self.metrics[0], self.filling
            added = (unfilled.items == EMPTY) & (lists.items != EMPTY)
            shares = np.count_nonzero(added[:, : deciding.k], axis=1) / deciding.k
            self._keep(filled.name, model, [shares], None)
            before = judge(unfilled.items, exam.truth, exam.request) if shares.any() else judged
            self._measure(deciding, own.name, model, before.at(deciding.k))
        return judged

    def end(self) -> None:
        exam = self._exam
        sums = pl.DataFrame(
            {"user": exam.request.users, "n": np.ones(len(exam.request))} | self._columns
        )
        sums = sums.hstack(exam.labels.get_columns())
        if self._day:
            self._days.append(summarise(self._day, sums, self._all_measures, self.models))
        if self._sums.width:
            sums = roll_up(pl.concat([self._sums, sums], how="diagonal"))
        self._sums = sums
        del self._exam, self._columns, self._groups

    def result(
        self,
        protocol: dict[str, Any],
        source: dict[str, Any],
        baseline: str | None,
        by: Sequence[str],
        users: pl.DataFrame | None,
        findings: list[Finding],
    ) -> Result:
        """`users` holds a `user` column and attributes, for slicing later."""
        if self._sums.is_empty():
            raise InputError(
                "No user has anything relevant to be judged on.\n"
                "Check --relevant and --repeats, or lengthen --horizon."
            )
        sums, layout = self._sums, (self._all_measures, self.models)
        slices = [summarise({}, sums, *layout), *self._days]
        for name in sums.select(pl.exclude("user", "n", "^sum .*$")).columns:
            rows = sums.drop_nulls(name) if name == "cold" else sums
            slices += summarise_by(rows.select(name), rows, *layout)
        population = {
            "n": slices[0].n,
            "users": slices[0].users,
            "relevant": self._relevant,
            "left_out": dict(self._left_out),
            "misses": dict(self._misses),
        }
        tables = {"sums": sums}
        if users is not None:
            tables["users"] = users.join(
                sums.select("user"), on="user", how="semi", maintain_order="left"
            )
        shown = [
            name
            for name in dict.fromkeys(["segment", *by])
            if any(name in one.key for one in slices)
        ]
        return Result(
            protocol,
            source,
            population,
            self.models,
            baseline,
            self.measures,
            self.filling,
            shown,
            [self._with_wholes(one) for one in slices],
            dict(self._reasons),
            findings,
            tables,
        )

    @property
    def _all_measures(self) -> list[Measure]:
        return [*self.measures, *self.filling]

    def _measure(self, asked: Asked, name: str, model: str, judged: Judged) -> None:
        metric = asked.metric
        try:
            if metric.reads == "exposure":
                for key, users in self._groups:
                    value = float(_call(asked, judged.exposure(users)))
                    self._wholes[name, model, *key.items()].append(value)
                    if self._day and not key:
                        self._wholes[name, model, *self._day.items()].append(value)
            else:
                self._keep(name, model, *_terms(asked, _call(asked, judged), len(judged)))
        except Undefined as reason:
            self._reasons[name][model] = str(reason)
            if metric.reads != "exposure":
                zeros = np.zeros(len(judged))
                self._keep(name, model, [zeros] * (FORMS[metric.form].terms - 1), zeros)

    def _keep(self, name: str, model: str, terms: list[Array], weights: Array | None) -> None:
        for index, term in enumerate(terms if weights is None else [*terms, weights - 1]):
            self._columns[term_column(name, model, index)] = term

    def _with_wholes(self, sums: SliceSums) -> SliceSums:
        def mean(name: str, model: str) -> float | None:
            values = self._wholes.get((name, model, *sums.key.items()), [])
            values = [value for value in values if np.isfinite(value)]
            return fmean(values) if values else None

        names = [measure.name for measure in self._all_measures if measure.form is None]
        return replace(sums, wholes={name: [mean(name, m) for m in self.models] for name in names})


def _measure(asked: Asked) -> Measure:
    metric = asked.metric
    form = None if metric.reads == "exposure" else metric.form
    return Measure(asked.name, metric.summary, form, metric.higher_is_better, list(metric.bounds))


def _call(asked: Asked, batch: Any) -> Any:
    with blamed_on(f"The metric {asked.name}"), np.errstate(invalid="ignore", divide="ignore"):
        return asked.metric.function(batch)


def _terms(asked: Asked, answer: Any, users: int) -> tuple[list[Array], Array | None]:
    """A metric's per-user sums, and their weights unless each is 1. NaN drops out of both."""
    terms = [
        np.asarray(term, np.float64) for term in (answer if isinstance(answer, tuple) else [answer])
    ]
    if any(term.shape != (users,) for term in terms):
        raise InputError(
            f"The metric {asked.name} must return one value for each of the {users:,} users, "
            f"not an array of shape {terms[0].shape}."
        )
    weights: Array | None = terms.pop() if isinstance(answer, tuple) else None
    if all(np.isfinite(term.sum()) for term in terms):
        return terms, weights
    defined = np.isfinite(terms).all(axis=0)
    weights = np.where(defined, 1.0 if weights is None else weights, 0.0)
    return [np.where(defined, term, 0.0) for term in terms], weights
