"""`recproof report`."""

from pathlib import Path
from typing import Annotated

import typer

from recproof.api.load import load
from recproof.display import printable
from recproof.errors import InputError
from recproof.store.runs import REPORT


def command(
    run_dir: Annotated[Path, typer.Argument(help="A folder that --out saved a run in.")],
    out: Annotated[
        Path | None, typer.Option(help="The .html file to write. Default: `RUN_DIR/report.html`.")
    ] = None,
    user_data: Annotated[
        bool, typer.Option(help="Show sampled users' lists, and examples that may name users.")
    ] = True,
) -> None:
    """Make one offline HTML file from a saved run. The run itself is left as it is.

    Example: `recproof report run --no-user-data --out to-forward.html`
    """
    out = out or run_dir / REPORT
    result = load(run_dir)
    try:
        result.report(out, user_data)
    except (KeyError, IndexError) as error:
        raise InputError(f"The run in {run_dir} is damaged: {error!r}") from error
    typer.echo(printable(str(out)))
