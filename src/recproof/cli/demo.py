"""`recproof demo`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

import recproof
from recproof.cli.flags import Json, show


def command(
    out: Annotated[Path, typer.Option(help="Where to save the run.")] = Path("recproof-demo"),
    as_json: Json = False,
) -> None:
    """Generate a shop, backtest the built-in models on it, and write a report.

    Example: `recproof demo`
    """
    log = replace(recproof.simulate().log, source="a generated shop")
    show(recproof.evaluate(log, out=out, progress=True), as_json, out)
