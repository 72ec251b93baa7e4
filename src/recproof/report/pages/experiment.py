"""The page of an A/B test."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from recproof.display import counted
from recproof.experiments.result import Experiment
from recproof.report.axes import Axis, day_number
from recproof.report.charts import Cell, Grid, Intervals, Key, Plot, Tone, Trace, keys_of
from recproof.report.command import recorded_command
from recproof.report.layout import Figure, Page, Panel, Section
from recproof.report.pages.shared import (
    MARKS,
    about,
    changes_chart,
    explained,
    gains_panel,
    method,
    notes_of,
    notes_panel,
    reading,
    size_of,
    slice_name,
)
from recproof.report.words import DIFFERENCE, Digits, Row, listed, p_value, period, sentence, span

_MOST_SLICES = 24


def page(result: Experiment, record: Row) -> Page:
    test, protocol, source = _Test(record), record["protocol"], record["input"]["source"]
    notes, outcomes = notes_of(record["findings"]), [one["outcome"] for one in record["verdicts"]]
    headline, _, reason = record["decision"].rpartition(": ")
    tone: Tone = "unsure"
    if any(one["outcome"] == "beats" and not one["harmed"] for one in record["verdicts"]):
        tone = "good"
    elif set(outcomes) in ({"loses"}, {"withheld"}):
        tone = "bad"
    lede = [sentence(reason) * bool(headline), *([] if result.withheld else test.who_gains())]
    panels = [
        *([] if result.withheld else test.panels()),
        Panel("What was tested", [test.tested()]),
        notes_panel("Checks", notes, "None failed, and the arms are the size that was planned."),
    ]
    warning = "A check failed, so these figures may mislead. They are here to help find the fault."
    sections = [
        Section("Effects", warning * result.withheld, [test.lifts(), test.levels()]),
        Section("Over time", figures=list(test.over_time())),
        Section("Segments", figures=[one for by in protocol["by"] for one in test.sliced(by)]),
        Section("Checks", figures=[test.sample_ratio()], notes=notes),
        method(result.summary().preamble, recorded_command("ab", record)),
    ]
    headline = f"{headline}." if headline else reason
    return Page(
        "A/B test",
        source,
        headline,
        " ".join(lede).strip(),
        panels,
        sections,
        period(protocol["period"]),
        tone,
    )


@dataclass(frozen=True)
class _Test:
    record: Row

    @property
    def control(self) -> str:
        return str(self.record["protocol"]["control"])

    @cached_property
    def keys(self) -> dict[str, Key]:
        return keys_of(self.record["protocol"]["variants"], self.control)

    @cached_property
    def metrics(self) -> dict[str, Row]:
        return {metric["name"]: metric for metric in self.record["protocol"]["metrics"]}

    @cached_property
    def best(self) -> Row:
        """The comparison that the first screen is about: of a winner that harms nothing, if any."""
        metric = next(iter(self.metrics))
        sign = 1 if self._higher(metric) else -1
        clean = [
            v["variant"]
            for v in self.record["verdicts"]
            if v["outcome"] == "beats" and not v["harmed"]
        ]
        rows = self._rows("comparisons", metric)
        return max(rows, key=lambda row: (row["variant"] in clean, sign * (row["difference"] or 0)))

    def who_gains(self) -> Iterator[str]:
        arm, metric = self.best["variant"], self.best["metric"]
        if sum(one["outcome"] == "beats" for one in self.record["verdicts"]) > 1:
            yield f"{arm} did best, though the variants were not tested against each other."
        rows = [
            r for by in self.record["protocol"]["by"] for r in self._rows("comparisons", metric, by)
        ]
        losers = [
            "{} is {}".format(*next(iter(row["slice"].items())))
            for row in rows
            if row["variant"] == arm and reading(row, self._higher(metric)).tone == "bad"
        ]
        if losers:
            yield f"{arm} is worse where {listed(losers)}."

    def panels(self) -> Iterator[Panel]:
        arm, metric = self.best["variant"], self.best["metric"]
        levels = {row["variant"]: row for row in self._rows("metrics", metric)}
        digits = Digits.fitting(map(span, levels.values()))
        ours, theirs = (digits(levels[name]["value"]) for name in (arm, self.control))
        text = [f"{metric} is {ours} with {arm}, and {theirs} with {self.control}."]
        yield Panel(
            "By how much",
            text,
            size_of(self.best, reading(self.best, self._higher(metric)).tone),
            aside=self._explain(metric),
        )
        by = next(iter(self.record["protocol"]["by"]), None)
        rows = [row for row in self._rows("comparisons", metric, by) if row["variant"] == arm]
        if by and len(rows) <= 6:
            labelled = [(Cell(slice_name(row["slice"])), self.keys[arm], row) for row in rows]
            chart = changes_chart(labelled, self._higher(metric), relative=True)
            yield gains_panel(f"Who gains and who loses with {arm}, by {by}", chart)
        else:
            yield Panel(f"{metric} against {self.control}", chart=self._arms(metric))

    def tested(self) -> str:
        protocol, unit = self.record["protocol"], self.record["input"]["columns"].get("unit")
        units = counted(self.record["population"]["units"], "unit")
        each = f"one for each {unit}" if unit else "one for each row"
        when = f", from {period(protocol['period'])}" if protocol["period"] else ""
        looks = (
            "It is safe to look every day."
            if protocol["sequential"]
            else "The intervals hold for one look."
        )
        arms = f"in {len(self.keys)} arms{when}. The control is {self.control}."
        return f"{units}, {each}, {arms} {looks}"

    def lifts(self) -> Figure:
        charts = [
            replace(self._arms(name), title=Cell(name, self._about(name))) for name in self.metrics
        ]
        rows = [row for name in self.metrics for row in self._rows("comparisons", name)]
        return Figure("lifts", f"The change from {self.control}", MARKS, charts, rows)

    def levels(self) -> Figure:
        lines = []
        for metric in self.metrics:
            rows = self._rows("metrics", metric)
            digits = Digits.fitting(map(span, rows))
            cells = [Cell(digits(row["value"]), digits.between(span(row))) for row in rows]
            lines.append([Cell(metric, self._about(metric)), *cells])
        grid = Grid(
            [Cell("Metric"), *(Cell(arm, key=key) for arm, key in self.keys.items())], lines
        )
        rows = [row for name in self.metrics for row in self._rows("metrics", name)]
        return Figure("arms", "Each arm's mean", "With 95% intervals.", [grid], rows)

    def over_time(self) -> Iterator[Figure]:
        rows = self.record["daily"]
        days = list(
            dict.fromkeys(row["slice"]["day"] for row in rows if row["difference"] is not None)
        )
        if len(days) < 2:
            return
        rows = [row for row in rows if row["slice"]["day"] in days]
        traces = [
            Trace(
                key,
                [
                    (day_number(r["slice"]["day"]), span(r, DIFFERENCE))
                    for r in rows
                    if r["variant"] == arm
                ],
            )
            for arm, key in self.keys.items()
            if arm != self.control
        ]
        metric = rows[0]["metric"]
        y = Plot.y_for(traces, f"Difference in {metric}", 0, signed=True)
        title = f"The difference from {self.control}, as it stood each day"
        caption = f"{self._explain(metric)} Points are cumulative, and bands are 95% intervals."
        yield Figure("daily", title, caption, [Plot(traces, Axis.of_days(days), y)], rows)

    def sliced(self, by: str) -> Iterator[Figure]:
        for metric in self.metrics:
            sizes: dict[str, int] = {}
            for row in self._rows("metrics", metric, by):
                sizes[row["slice"][by]] = sizes.get(row["slice"][by], 0) + row["n"]
            shown = sorted(sizes, key=lambda one: -sizes[one])[:_MOST_SLICES]
            rows = [
                row for row in self._rows("comparisons", metric, by) if row["slice"][by] in shown
            ]
            charts = [
                changes_chart(
                    [
                        (Cell(slice_name(r["slice"]), f"n = {sizes[r['slice'][by]]:,}"), key, r)
                        for r in rows
                        if r["variant"] == arm
                    ],
                    self._higher(metric),
                    False,
                    rows,
                    Cell(arm, key=key),
                )
                for arm, key in self.keys.items()
                if arm != self.control
            ]
            cut = f" These are the {len(shown)} largest of {len(sizes)}." * (
                len(sizes) > len(shown)
            )
            title = f"{metric} by {by}, as the difference from {self.control}"
            yield Figure(by, title, f"{self._explain(metric)} {MARKS}{cut}", charts, rows, metric)

    def sample_ratio(self) -> Figure:
        ratio, share = self.record["sample_ratio"], Digits(1, percent=True)
        lines = [
            [
                Cell(arm["variant"], key=self.keys[arm["variant"]]),
                *map(Cell, [f"{arm['units']:,}", share(arm["share"]), share(arm["planned"])]),
            ]
            for arm in ratio["arms"]
        ]
        caption = (
            "Arms that are not the size that was planned have lost or gained units, and can't be "
            f"compared. The p-value of a split this uneven is {p_value(ratio['p_value'])}."
        )
        grid = Grid(list(map(Cell, ["Arm", "Units", "Share", "Planned"])), lines)
        return Figure("sample-ratio", "The sample ratio", caption, [grid], ratio["arms"])

    def _arms(self, metric: str) -> Intervals:
        rows = [
            (Cell(row["variant"], key=self.keys[row["variant"]]), self.keys[row["variant"]], row)
            for row in self._rows("comparisons", metric)
        ]
        return changes_chart(rows, self._higher(metric), relative=True)

    def _rows(self, part: str, metric: str, by: str | None = None) -> list[Row]:
        rows = (row for row in self.record[part] if row["metric"] == metric)
        return [row for row in rows if next(iter(row["slice"]), None) == by]

    def _higher(self, metric: str) -> bool:
        return bool(self.metrics[metric]["higher_is_better"])

    def _explain(self, metric: str) -> str:
        return explained(metric, self._about(metric))

    def _about(self, metric: str) -> str:
        return about(self.metrics[metric]["definition"], self._higher(metric))
