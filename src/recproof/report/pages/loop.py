"""The page of a closed-loop simulation."""

from recproof.closed_loop.loop import Loop
from recproof.report.axes import Axis
from recproof.report.charts import Cell, Grid, Interval, Intervals, Key, Plot, Trace, keys_of
from recproof.report.command import recorded_command
from recproof.report.layout import Figure, Page, Panel, Section
from recproof.report.pages.shared import about, method
from recproof.report.words import Digits, Row, span

_LIFT = Digits(1, percent=True, signed=True)
_SHARE = Digits(1, percent=True)
_BIAS = "head_share"


def page(result: Loop, record: Row) -> Page:
    protocol = record["protocol"]
    baseline, paragraphs = protocol["models"][0], list(result.summary().preamble)
    keys = keys_of(protocol["models"], baseline)
    panels = [_bias(record, keys), Panel("What was tested", [paragraphs[0][1]])]
    headline = f"How {baseline} shapes its own data."
    if changes := [row for row in record["comparisons"] if row["lift"] is not None]:
        best = max(changes, key=lambda row: row["lift"])
        headline = f"{best['model'] if best['lift'] > 0 else baseline} earns the most clicks."
        size = Cell(_LIFT(best["lift"]), "the true effect, so there is no interval")
        said = f"The click rate of {best['model']} against {baseline}, over all rounds."
        panels.insert(0, Panel("By how much", [said], size))
    lede = (
        "Each model learns from the clicks on its own lists, so any lean towards popular items "
        "can grow. The shop and its customers are generated."
    )
    curves = [_curve(record, keys, metric) for metric in protocol["metrics"]]
    sections = [
        Section("Round by round", figures=[*curves, _ends(record, keys)]),
        method(paragraphs, recorded_command("loop", record)),
    ]
    return Page("Closed-loop simulation", "a generated shop", headline, lede, panels, sections)


def _path(record: Row, metric: str, model: str) -> list[Row]:
    return [row for row in record["metrics"] if (row["metric"], row["model"]) == (metric, model)]


def _first_and_last(record: Row, metric: str) -> dict[str, tuple[Row, Row]]:
    paths = {model: _path(record, metric, model) for model in record["protocol"]["models"]}
    return {model: (path[0], path[-1]) for model, path in paths.items()}


def _bias(record: Row, keys: dict[str, Key]) -> Panel:
    rows = [
        Interval(
            Cell(model, f"from {_SHARE(first['value'])}", keys[model]), span(last), keys[model]
        )
        for model, (first, last) in _first_and_last(record, _BIAS).items()
    ]
    aside = about(record["protocol"]["metrics"][_BIAS])
    chart = Intervals.of(rows, _SHARE, bars=True)
    return Panel("How far bestsellers have taken over", chart=chart, aside=aside)


def _curve(record: Row, keys: dict[str, Key], metric: str) -> Figure:
    protocol, paths = record["protocol"], {model: _path(record, metric, model) for model in keys}
    traces = [
        Trace(keys[model], [(row["slice"]["round"], span(row)) for row in path])
        for model, path in paths.items()
    ]
    chart = Plot(traces, Axis.of_counts(protocol["rounds"], "Round"), Plot.y_for(traces, metric))
    caption = about(protocol["metrics"][metric])
    rows = [row for path in paths.values() for row in path]
    return Figure(metric, f"{metric} in each round", caption, [chart], rows, half=True)


def _ends(record: Row, keys: dict[str, Key]) -> Figure:
    lines, rows = [], []
    for metric, definition in record["protocol"]["metrics"].items():
        ends = _first_and_last(record, metric).values()
        digits = Digits.of(last["value"] for _, last in ends)
        cells = [
            Cell(digits(last["value"]), f"from {digits(first['value'])}") for first, last in ends
        ]
        lines.append([Cell(metric, about(definition)), *cells])
        rows += [row for pair in ends for row in pair]
    grid = Grid([Cell("Metric"), *(Cell(model, key=key) for model, key in keys.items())], lines)
    return Figure("ends", "The last round, and the first", "", [grid], rows)
