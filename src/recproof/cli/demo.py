"""`recproof demo`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

import recproof
from recproof.checks.gate import Gate
from recproof.cli.flags import Json, show
from recproof.display import Table, number, percent
from recproof.engine.saving import destination, saved
from recproof.report.pages.shared import reading
from recproof.report.views import page_of

_MODELS = {
    "current": "recent-popular",
    "candidate": "als:factors=32,sweeps=8",
    "item-knn": "item-knn",
}
# Not a bestseller, so only a personalised model would dig it up.
_WITHDRAWN = "i10"
_CHECKS = [
    "beats",
    "no-worse",
    {"name": "blocked-items", "items": [_WITHDRAWN]},
    "missing-lists",
    "same-list",
    "embedding-drift",
    "convergence",
]


def command(
    out: Annotated[Path, typer.Option(help="Where to save the run.")] = Path("recproof-demo"),
    as_json: Json = False,
) -> None:
    """Generate a shop, test a new recommender against its current one, and write a report.

    The candidate wins overall, but it loses in one segment and recommends a withdrawn item, so
    the gate blocks it. That is the point of the demo, which exits with 0 all the same.

    Example: `recproof demo`
    """
    destination(out)
    shop = recproof.simulate(users=12_000, items=300, events=120_000, funnel=False, seed=2)
    log = replace(shop.log, source="a generated shop")
    gate = recproof.check(log, _MODELS, _CHECKS, horizon="14d", folds=10, progress=True)
    gate.protocol["command"] = ["recproof", "demo"]
    saved(gate, out)
    show(gate if as_json else _story(gate), as_json, out)


def _story(gate: Gate) -> str:
    """The report's first screen, for a terminal."""
    setting = (
        f"Replayed a generated shop day by day, for {gate.population['users']:,} customers.\n"
        "The current model shows recent bestsellers. The candidate is ALS."
    )
    page = page_of(gate)
    passed = [one.check for one in gate.findings if one.status == "pass"]
    checks = [f"pass  {', '.join(passed)}"] + [
        f"{note.status.upper()}  {note.check}: {note.gist.removeprefix('candidate: ')}"
        for panel in page.panels
        for note in panel.notes
    ]
    verdict = page.headline.replace("’", "'")
    return "\n\n".join([setting, _gains(gate).text(), "\n".join(checks), verdict])


def _gains(gate: Gate) -> Table:
    deciding = gate.measures[0].name

    def rows(of: Any, model: str) -> list[dict[str, Any]]:
        both = [*of(), *of("segment")]
        return [row for row in both if (row["model"], row["metric"]) == (model, deciding)]

    lines = [
        [
            f"{change['slice'].get('segment', 'all')} users",
            number(old["value"]),
            number(new["value"]),
            percent(change["lift"], True),
            f"{percent(change['lift_low'], True)} to {percent(change['lift_high'], True)}",
            reading(change, True).text,
        ]
        for old, new, change in zip(
            rows(gate.rows, "current"),
            rows(gate.rows, "candidate"),
            rows(gate.comparisons, "candidate"),
            strict=True,
        )
    ]
    return Table([deciding, "current", "candidate", "lift", "95% interval", ""], lines)
