"""`recproof demo`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

import recproof
from recproof.api.runs import save
from recproof.cli.flags import Json, show
from recproof.store.runs import check_writable

_MODELS = {
    "current": "recent-popular",
    "candidate": "als:factors=32,sweeps=8",
    "item-knn": "item-knn",
}
_CHECKS = ["beats", "no-worse", "missing-lists", "same-list", "embedding-drift", "convergence"]


def command(
    out: Annotated[Path, typer.Option(help="Where to save the run.")] = Path("recproof-demo"),
    as_json: Json = False,
) -> None:
    """Generate a shop, test a new recommender against its current one, and write a report.

    The candidate wins overall but loses in one segment, so the gate blocks it. That is the point
    of the demo, which exits with 0 all the same.

    Example: `recproof demo`
    """
    check_writable(out)
    shop = recproof.simulate(users=12_000, items=300, events=120_000, funnel=False, seed=2)
    log = replace(shop.log, source="a generated shop")
    gate = recproof.check(log, _MODELS, _CHECKS, horizon="14d", folds=10, progress=True)
    gate.protocol["command"] = ["recproof", "demo"]
    save(gate, out)
    show(gate, as_json, out)
