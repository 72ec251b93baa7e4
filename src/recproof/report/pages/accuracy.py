"""The sections on how well each model did: overall, day by day, and in each slice."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import ceil

from recproof.display import counted
from recproof.report.axes import Axis, day_number
from recproof.report.charts import Cell, Chart, Grid, Interval, Intervals, Plot, Trace, spread
from recproof.report.layout import Figure, Section
from recproof.report.pages.run import SEGMENT, Family, Run, by_model
from recproof.report.pages.shared import MARKS, attribute_name, changes_chart, slice_name
from recproof.report.words import LIFT, Digits, Row, lift_digits, span

_OUTCOMES = {
    "beats": Cell("beats baseline", tone="good"),
    "does not beat": Cell("does not beat"),
    "inconclusive": Cell("unclear"),
}
_MOST_SLICES, _FEWEST_SLICES = 24, 4
# Of all the slices' charts together, so that the page stays small.
_MOST_ROWS = 4000
_MOST_DAYS = 400
_MOST_BANDS = 4
_MOST_COLUMNS = 5


def leaderboard(run: Run) -> Section:
    metric, ranked = run.deciding, run.ranked(run.deciding)
    verdicts = by_model(run.record["verdicts"])
    lifts = lift_digits(span(row, LIFT) for row in run.changes(metric))

    def remark(model: str) -> Cell:
        if model not in verdicts:
            return Cell("baseline" * bool(verdicts))
        lift = verdicts[model]["lift"]
        return replace(_OUTCOMES[verdicts[model]["outcome"]], note=lifts(lift) if lift else "")

    rows = [
        Interval(run.named(model, _spec(run, model)), span(row), run.keys[model], remark(model))
        for model, row in by_model(ranked).items()
    ]
    chart = Intervals.of(rows, Digits.fitting(map(span, ranked)))
    caption = f"{run.explain(metric)} Lines are 95% intervals."
    if verdicts:
        least = f"{100 * run.protocol['min_lift']:g}%"
        caption += f" A model beats the baseline when its lift is shown to be above {least}."
    judged = [
        row | {name: verdicts.get(row["model"], {}).get(name) for name in ("lift", "outcome")}
        for row in ranked
    ]
    figure = Figure("leaderboard", f"Models by {metric}", caption, [chart], judged)
    return Section("Leaderboard", figures=[figure, *_all_metrics(run), *_filling(run)])


def daily(run: Run) -> Section:
    def figures() -> Iterator[Figure]:
        for metric in run.measures:
            rows = run.levels(metric, ("day",), "daily")
            days = list(dict.fromkeys(r["slice"]["day"] for r in rows if r["value"] is not None))
            if len(days) < 2:
                continue
            shown = set(spread(days, _MOST_DAYS))
            rows = [row for row in rows if row["slice"]["day"] in shown]
            traces = [
                Trace(
                    key,
                    [(day_number(r["slice"]["day"]), span(r)) for r in rows if r["model"] == model],
                )
                for model, key in run.keys.items()
            ]
            bands = len(traces) <= _MOST_BANDS and any(row["low"] is not None for row in rows)
            chart = Plot(
                traces, Axis.of_days(days, "Cutoff"), Plot.y_for(traces, metric), bands=bands
            )
            caption = run.explain(metric) + " Bands are 95% intervals." * bands
            yield Figure("daily", f"{metric} at each cutoff", caption, [chart], rows, metric)

    lede = "At each cutoff, models know only the past and are judged on the days that follow."
    return Section("Day by day", lede, list(figures()))


def segments(run: Run) -> Section:
    lede = "Users are grouped by how much they had done in the training window."
    return Section("Segments", lede, [*_sliced(run, SEGMENT), *_cold(run)])


def slices(run: Run) -> Section:
    families = [family for family in run.families if family != SEGMENT]
    return Section("Slices", figures=[one for family in families for one in _sliced(run, family)])


def levels_charts(run: Run, rows: Sequence[Row]) -> list[Chart]:
    """Each slice's models, on one axis. Where they can't differ, one chart of slices does."""
    figures = [span(row) for row in rows]
    digits = Digits.fitting(figures)
    axis = Intervals.axis_for(figures, digits)
    if len({(slice_name(row["slice"]), span(row)) for row in rows}) * len(run.keys) == len(rows):
        key, same = (
            run.keys[run.baseline],
            Cell("The same for every model") if run.candidates else None,
        )
        own = [Interval(_label(r), span(r), key) for r in rows if r["model"] == run.baseline]
        return [Intervals(own, digits, axis, same)]
    titles = {slice_name(row["slice"]): _label(row) for row in rows}
    return [
        Intervals(
            [
                Interval(run.named(row["model"]), span(row), run.keys[row["model"]])
                for row in rows
                if slice_name(row["slice"]) == name
            ],
            digits,
            axis,
            title,
        )
        for name, title in titles.items()
    ]


def _spec(run: Run, model: str) -> str:
    spec: str = run.protocol["models"][model]
    return spec * (spec != model)


def _all_metrics(run: Run) -> Iterator[Figure]:
    if len(run.measures) < 2:
        return
    models = [row["model"] for row in run.ranked(run.deciding)]
    width = ceil(len(models) / ceil(len(models) / _MOST_COLUMNS))
    grids = [
        Grid(
            [Cell("Metric"), *map(run.named, some)],
            [_metric_line(run, metric, some) for metric in run.measures],
        )
        for some in (models[start : start + width] for start in range(0, len(models), width))
    ]
    bold = " The best figure is in bold." * (len(models) > 1)
    caption = f"With 95% intervals, where a metric has one.{bold}"
    overall = [row for metric in run.measures for row in run.levels(metric)]
    yield Figure("metrics", "Every metric", caption, grids, overall)


def _metric_line(run: Run, metric: str, models: list[str]) -> list[Cell]:
    ranked = run.ranked(metric)
    digits, differ = Digits.fitting(map(span, ranked)), ranked[0]["value"] != ranked[-1]["value"]
    rows = [by_model(ranked)[model] for model in models]
    lacking = [f" n/a: {row['reason']}." for row in rows if row["value"] is None]

    def cell(row: Row) -> Cell:
        best = differ and row["value"] == ranked[0]["value"]
        return Cell(digits(row["value"]), digits.between(span(row)), strong=best)

    return [Cell(metric, run.about(metric) + "".join(lacking[:1])), *map(cell, rows)]


def _filling(run: Run) -> Iterator[Figure]:
    rows = run.record["filling"]
    shares, unfilled = rows[: len(rows) // 2], rows[len(rows) // 2 :]
    if not any(row["value"] for row in shares):
        return
    digits, share = Digits.fitting(map(span, unfilled)), Digits(1, percent=True)
    lines = [
        [
            run.named(own["model"]),
            Cell(share(filled["value"])),
            Cell(digits(own["value"]), digits.between(span(own))),
        ]
        for filled, own in zip(shares, unfilled, strict=True)
    ]
    grid = Grid(list(map(Cell, ["Model", "Slots filled", f"{run.deciding} without them"])), lines)
    caption = "Where a model's list is short, bestsellers fill it, as they would in production."
    yield Figure("filling", "Slots filled by popularity", caption, [grid], rows)


def _sliced(run: Run, family: Family) -> Iterator[Figure]:
    """Differences from the baseline where there are any, and otherwise each model's figures."""
    name, words = "+".join(family), " and ".join(map(attribute_name, family))
    for metric in run.measures:
        sizes = {
            slice_name(row["slice"]): row
            for row in run.levels(metric, family)
            if row["value"] is not None
        }
        shown = _largest(run, family, sizes)
        levels, changes = (
            [row for row in rows if slice_name(row["slice"]) in shown]
            for rows in (run.levels(metric, family), run.changes(metric, family))
        )
        differences = {row["difference"] for row in changes} - {None}
        if not shown or (differences == {0} and metric != run.deciding):
            continue
        caption = run.explain(metric)
        if left := len(sizes) - len(shown):
            caption += f" Left out, as too small: {counted(left, 'slice')}, which --json has."
        if differences:
            title = f"{metric} by {words}, as the difference from {run.baseline}"
            caption += f" {MARKS}" * any(row["low"] is not None for row in changes)
            compared = {row["model"] for row in changes if row["difference"] is not None}
            drawn = [_changes(run, m, changes, sizes) for m in run.candidates if m in compared]
            yield Figure(name, title, caption, drawn, changes, metric)
        else:
            drawn = levels_charts(run, [row for row in levels if row["value"] is not None])
            yield Figure(name, f"{metric} by {words}", caption, drawn, levels, metric)


def _largest(run: Run, family: Family, sizes: dict[str, Row]) -> set[str]:
    """The slices that there is room for. Thin ones are shown only where there are no others."""
    charts = len(run.measures) * len(run.families) * len(run.keys)
    most = max(_FEWEST_SLICES, min(_MOST_SLICES, _MOST_ROWS // max(1, charts)))
    solid = [one for one, row in sizes.items() if family == SEGMENT or row["flag"] != "thin"]
    return set(sorted(solid or sizes, key=lambda one: -sizes[one]["n"])[:most])


def _changes(run: Run, model: str, changes: list[Row], levels: dict[str, Row]) -> Chart:
    own = [row for row in changes if row["model"] == model]
    rows = [(_label(levels[slice_name(row["slice"])]), run.keys[model], row) for row in own]
    higher = run.higher_is_better(changes[0]["metric"])
    return changes_chart(rows, higher, False, changes, run.named(model))


def _label(level: Row) -> Cell:
    """A slice with its size, and a flag if it is thin or dominant."""
    flag = f", {level['flag']}" if level.get("flag") else ""
    return Cell(slice_name(level["slice"]), f"n = {level['n']:,}{flag}")


def _cold(run: Run) -> Iterator[Figure]:
    rows = run.levels(run.deciding, ("cold",), "cold")
    if any(row["value"] is not None for row in rows):
        caption = (
            f"{run.explain(run.deciding)} Cold users did nothing in the training window: "
            "first-time users had never been seen before it, and lapsed ones had."
        )
        yield Figure(
            "cold", f"{run.deciding} for cold users", caption, levels_charts(run, rows), rows
        )
