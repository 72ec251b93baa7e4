"""Adding up metrics, one exam at a time, into compact per-user sums."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from recproof.arrays import Floats
from recproof.data.grouping import Slice
from recproof.data.lists import Lists
from recproof.data.splits import Fold
from recproof.errors import InputError
from recproof.evaluation.exposures import Exposures, Key
from recproof.evaluation.papers import Exam, PairExam, Paper
from recproof.evaluation.sheets import Notes, Sheet, sheets_of
from recproof.finding import Finding
from recproof.metrics import METRICS, Asked, Judged, Metric, judge
from recproof.metrics.registry import GRID
from recproof.result.figures import THIN
from recproof.result.result import Result
from recproof.result.sums import Ledger, Measure, SliceSums, summarise, summarise_by


def _filled(lists: Judged) -> Floats:
    """The share of slots filled by popularity."""
    return np.zeros(len(lists)) if lists.own is None else (lists.items != lists.own).mean(axis=1)


class Scoreboard:
    """Call `begin`, `add` and `add_pairs` for each model, and `end`, for each exam; then `result`.

    Args:
        fill: Whether lists are filled, so that the unfilled figure is wanted too.
        families: The names that each family of slices crosses.
        repeats: Whether to keep recall on repeats and on discoveries apart.
        in_parts: Whether a fold's users come in several exams.
    """

    def __init__(
        self,
        metrics: Sequence[Asked],
        models: Sequence[str],
        fill: bool,
        families: Sequence[list[str]] = (),
        repeats: bool = False,
        in_parts: bool = False,
    ) -> None:
        self.metrics, self.models, self.families = metrics, list(models), families
        self._filling: list[Asked] = []
        self._repeats: list[Asked] = []
        first = next((asked for asked in metrics if asked.metric.is_cut), None)
        if first and fill:
            self._filling = [
                Asked(Metric("filled", _filled), first.k),
                replace(first, unfilled=True),
            ]
        if first and repeats:
            self._repeats = [
                Asked(METRICS[f"{kind}_recall"], first.k) for kind in ("repeat", "discovery")
            ]
        self._all = list(dict.fromkeys([*metrics, *self._filling, *self._repeats]))
        self.judges_lists = not all(asked.metric.of_pairs for asked in metrics)
        self.notes, self._in_parts = Notes(), in_parts
        self.exposures = Exposures(self._reading("exposure"), self.notes)
        self._ledgers: dict[Key, Ledger] = defaultdict(Ledger)
        self._fold: Fold | None = None
        self._today = Ledger()
        self._days: list[SliceSums] = []
        self._left_out: Counter[str] = Counter()
        self._misses: Counter[str] = Counter()
        self._judged: Counter[str] = Counter()

    def begin(self, exam: Exam) -> None:
        if exam.fold is not self._fold:
            self._close_fold()
        self._exam, self._fold = exam, exam.fold
        own = [[name] for name in ("segment", "cold") if name in exam.labels.columns]
        self._families = own + [one for one in self.families if one not in [*own, ["day"]]]
        self._of_users = [one for one in self._families if set(one) <= set(exam.labels.columns)]
        papers: dict[str, Paper] = {"lists": exam} if self.judges_lists else {}
        papers |= exam.pairs
        self._sheets: dict[str, list[Sheet]] = {}
        for place, (reads, paper) in enumerate(papers.items()):
            self._judged[reads] += len(paper.items)
            sheets = sheets_of(
                paper, exam.item_labels, self._families, self._reading(reads), not place
            )
            self._sheets[reads] = list(sheets) if len(paper.request) else []
        for sheet in self._sheets.get("lists", [])[1:]:
            sheet.metrics = [asked for asked in sheet.metrics if asked in self.metrics]
        self.exposures.begin(exam, self._families, self._day, self._in_parts)
        if self.judges_lists:
            self._left_out += exam.left_out
            self._misses += exam.misses

    def add(self, model: str, lists: Lists, unfilled: Lists) -> Judged:
        """Judge one model's lists, and what they were before filling."""
        exam, items = self._exam, lists.items
        own = None if unfilled is lists or np.array_equal(unfilled.items, items) else unfilled.items
        judged = judge(items, exam.truth, exam.request, exam.context, own)
        whole = _cuts(judged)
        for sheet in self._sheets.get("lists", ()):
            part, rows, batch = sheet.paper, sheet.rows, whole
            if sheet.key and isinstance(part, Exam):
                before = None if own is None else own[rows]
                batch = _cuts(judge(items[rows], part.truth, part.request, exam.context, before))
            sheet.mark(model, batch, self.notes)
        self.exposures.add(model, whole)
        return judged

    def add_pairs(self, model: str, reads: str, predicted: Floats | str) -> None:
        """Judge one model's answer to the exam of `ratings` or `labels`, or note why it can't."""
        if isinstance(predicted, str):
            for asked in self._reading(reads):
                self.notes.reasons[asked.name][model] = predicted
            return
        for sheet in self._sheets[reads]:
            assert isinstance(sheet.paper, PairExam)
            pairs = sheet.paper.marked(predicted[sheet.rows], self._exam.context)
            sheet.mark(model, lambda _: pairs, self.notes)  # noqa: B023 - it is called at once

    def end(self) -> None:
        for sheet in (sheet for sheets in self._sheets.values() for sheet in sheets):
            table = sheet.table()
            self._ledgers[tuple(sheet.key.items())].add(table)
            if self._day and not sheet.key:
                self._today.add(table)
        del self._exam, self._sheets

    def result(
        self,
        protocol: dict[str, Any],
        source: dict[str, Any],
        baseline: str | None,
        users: pl.DataFrame | None,
        findings: list[Finding],
    ) -> Result:
        """`users` holds a `user` column and attributes, for slicing later."""
        self._close_fold()
        if () not in self._ledgers:
            raise InputError(
                "No user has anything relevant to be judged on.\n"
                "Check --relevant and --repeats, or lengthen --horizon."
            )
        sums = self._ledgers[()].table()
        slices = self._slices(sums)
        population = {
            "n": slices[0].n,
            "users": slices[0].users,
            "relevant": self._judged.pop("lists", 0),
            "pairs": dict(self._judged),
            "left_out": dict(self._left_out),
            "misses": dict(self._misses),
        }
        tables = {"sums": sums}
        if users is not None:
            tables["users"] = users.join(
                sums.select("user"), on="user", how="semi", maintain_order="left"
            )
        shown = [["segment"]] * ("segment" in sums.columns) + list(self.families)
        return Result(
            protocol,
            source,
            population,
            self.models,
            baseline,
            self._measures(self.metrics),
            self._measures(self._filling),
            list(dict.fromkeys("+".join(names) for names in shown)),
            [replace(one, wholes=self.exposures.wholes(one.key, self.models)) for one in slices],
            dict(self.notes.reasons),
            [*findings, *_tiny_sample(slices[0].users)],
            tables,
            repeats=self._measures(self._repeats),
            charts=self._charts(),
        )

    @property
    def _day(self) -> Slice:
        return {"day": self._fold.name} if self._fold and self._fold.cutoff else {}

    def _reading(self, reads: str) -> list[Asked]:
        return [asked for asked in self._all if asked.metric.reads == reads]

    def _measures(self, metrics: Sequence[Asked]) -> list[Measure]:
        return [
            Measure(
                asked.name,
                metric.summary,
                None if metric.reads == "exposure" else metric.form,
                metric.higher_is_better,
                list(metric.bounds),
                self.notes.terms.get(asked.name, 0),
                metric.of_pairs,
                metric.merges,
            )
            for asked, metric in ((asked, asked.metric) for asked in metrics)
        ]

    def _close_fold(self) -> None:
        self.exposures.settle()
        if self._today:
            measures = self._measures(self.metrics)
            self._days.append(summarise(self._day, self._today.table(), measures, self.models))
            self._today = Ledger()

    def _slices(self, sums: pl.DataFrame) -> list[SliceSums]:
        """Slices of users come from the users' sums, and the rest from sheets of their own."""
        measures, models = self._measures(self.metrics), self.models
        found = [summarise({}, sums, self._measures(self._all), models), *self._days]
        for names in self._of_users:
            rows = sums.drop_nulls("cold") if names == ["cold"] else sums
            found += summarise_by(rows.select(names), rows, measures, models)
        slices = {tuple(one.key.items()): one for one in found}
        unmerged = [measure for measure in measures if not measure.merges]
        for key, ledger in self._ledgers.items():
            if key and key in slices:
                slices[key].moments.update(summarise({}, ledger.table(), unmerged, models).moments)
            elif key and [name for name, _ in key] not in self._of_users:
                slices[key] = summarise(dict(key), ledger.table(), measures, models, of_items=True)
        for key in self.exposures.values:
            if [name for name, _ in key] not in self._of_users:
                slices.setdefault(key, SliceSums(dict(key), 0, 0, {}, of_items=True))
        return list(slices.values())

    def _charts(self) -> dict[str, Any]:
        curves: dict[str, Any] = defaultdict(lambda: {"x": GRID.round(2).tolist(), "y": {}})
        confusion = []
        for (chart, metric, model), (total, count) in self.notes.drawings.items():
            if chart == "confusion":
                cells = zip(("tp", "fp", "fn", "tn"), map(int, total), strict=True)
                confusion.append({"model": model, "metric": metric, **dict(cells)})
            elif metric == "log":
                curves[chart]["log"] = (total / count).round(5).tolist()
            else:
                curves[chart]["y"][model] = (total / count).round(5).tolist()
        return {"curves": dict(curves), "confusion": confusion}


def _cuts(judged: Judged) -> Callable[[Asked], Judged]:
    """The lists as each metric asks for them. Each cut is made once."""
    at = cache(judged.at)
    return lambda asked: (
        at(min(asked.k, judged.k)).unfilled if asked.unfilled else at(min(asked.k, judged.k))
    )


def _tiny_sample(users: int) -> list[Finding]:
    if users >= THIN:
        return []
    message = f"The sample is tiny: with under {THIN} users, intervals can be far too narrow."
    return [Finding("tiny-sample", "warn", message, users, THIN, remedy="Judge on more data.")]
