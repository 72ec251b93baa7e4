"""The page of a closed-loop simulation."""

from recproof.closed_loop.loop import Loop
from recproof.report.axes import Axis
from recproof.report.charts import Cell, Grid, Plot, Trace, keys_of
from recproof.report.command import command
from recproof.report.layout import Figure, Page, Panel, Section
from recproof.report.pages.shared import explained, method
from recproof.report.words import Digits, Row, span

_LIFT = Digits(1, percent=True, signed=True)


def page(result: Loop, record: Row) -> Page:
    protocol = record["protocol"]
    baseline, paragraphs = protocol["models"][0], list(result.summary().preamble)
    keys = keys_of(protocol["models"], baseline)
    figures, ends = [], []
    for metric, definition in protocol["metrics"].items():
        rows = [row for row in record["metrics"] if row["metric"] == metric]
        traces = [
            Trace(
                key, [(row["slice"]["round"], span(row)) for row in rows if row["model"] == model]
            )
            for model, key in keys.items()
        ]
        y, about = Plot.y_for(traces, metric, 0), explained(metric, definition, None)
        chart = Plot(traces, Axis.of_counts(protocol["rounds"], "Round"), y)
        figures.append(Figure(metric, f"{metric} in each round", about, [chart], rows))
        digits = Digits.of(row["value"] for row in rows)
        paths = [(digits(one.points[0][1][0]), digits(one.points[-1][1][0])) for one in traces]
        ends.append(
            [
                Cell(metric, about.removeprefix(f"{metric}: ")),
                *(Cell(last, f"from {first}") for first, last in paths),
            ]
        )
    grid = Grid([Cell(""), *(Cell(model, key=key) for model, key in keys.items())], ends)
    panels = [
        Panel(f"After round {protocol['rounds']}", chart=grid),
        Panel("What was tested", [paragraphs[0][1]]),
    ]
    headline = f"How {baseline} shapes its own data."
    if changes := [row for row in record["comparisons"] if row["lift"] is not None]:
        best = max(changes, key=lambda row: row["lift"])
        headline = f"{best['model'] if best['lift'] > 0 else baseline} earns the most clicks."
        size = Cell(_LIFT(best["lift"]), "the true effect, so there is no interval")
        said = (
            f"The click rate of {best['model']} against {baseline}, over all rounds and customers."
        )
        panels.insert(0, Panel("By how much", [said], size))
    lede = (
        "Each model learns from the clicks on its own lists, so any lean towards popular items "
        "can grow. The shop and its customers are generated."
    )
    again = command("loop", [], protocol["settings"]) if "settings" in protocol else ""
    sections = [Section("Round by round", figures=figures), method(paragraphs, again)]
    return Page("Closed-loop simulation", "a generated shop", headline, lede, panels, sections)
