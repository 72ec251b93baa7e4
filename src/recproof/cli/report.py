"""`recproof report`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    run_dir: Annotated[Path, typer.Argument(help="A folder that --out saved a run in.")],
) -> None:
    """Make one offline HTML file from a saved run.

    Example: `recproof report run`
    """
    from recproof.api.runs import load, save

    typer.echo(save(load(run_dir), run_dir))
