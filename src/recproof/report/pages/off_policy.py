"""The page of an off-policy estimate."""

from recproof.experiments.off_policy import DECIDING, LOGGED, OffPolicy
from recproof.report.charts import Cell, Interval, Intervals, Key
from recproof.report.command import recorded_command
from recproof.report.layout import Figure, Page, Panel, Section
from recproof.report.pages.shared import method, notes_of, notes_panel, reading, size_of
from recproof.report.words import Digits, Row, span

_ABOUT = {
    LOGGED: "as measured",
    "IPS": "rows reweighted",
    "self-normalised": "weights scaled to 1",
    DECIDING: "rewards modelled",
}


def page(result: OffPolicy, record: Row) -> Page:
    source, levels = record["input"], record["metrics"]
    notes, paragraphs = notes_of(record["findings"]), list(result.summary().preamble)
    rows = [
        Interval(Cell(name, _ABOUT[name]), span(row), Key(name, int(name != LOGGED)))
        for row in levels
        for name in [row["estimator"]]
    ]
    title = f"{source['columns']['reward']} per row"
    caption = "What the log earned, and three estimates for the new policy, with 95% intervals."
    chart = Intervals.of(rows, Digits.fitting(map(span, levels)))
    change = record["comparisons"][-1] | {"lift": None}
    tone = "bad" if result.withheld else reading(change, True).tone or "unsure"
    size = Panel(
        "By how much",
        [f"The difference in {title}, by the {DECIDING} estimate."],
        size_of(change, reading(change, True).tone),
    )
    panels = [size] * (not result.withheld) + [
        Panel("What was tested", [f"{label}: {text}" for label, text in paragraphs[:2]]),
        notes_panel("Checks", notes, "The weights average 1, and enough rows carry them."),
    ]
    sections = [
        Section("Estimates", figures=[Figure("estimates", title, caption, [chart], levels)]),
        Section("Findings", notes=notes),
        method(paragraphs, recorded_command("off-policy", record)),
    ]
    return Page(
        "Off-policy estimate", source["source"], record["decision"], "", panels, sections, tone=tone
    )
