"""`recproof check`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from recproof.api.check import check
from recproof.cli.flags import Json, Out, prints_aside, show, with_settings
from recproof.config import FILE, Config
from recproof.data.reading.options import Reading
from recproof.data.splits import SPLITS
from recproof.evaluation.rules import Rules
from recproof.result.result import Result
from recproof.store.export import write_text

BLOCKED = 1


@with_settings(split=list(SPLITS.values()), judging=Rules, reading=Reading)
def command(
    file: Annotated[str, typer.Argument(help="A gate file, or a log to check by itself.")] = FILE,
    run: Annotated[
        Path | None, typer.Option(help="A saved run to judge by the file's checks, with no refit.")
    ] = None,
    out: Out = None,
    as_json: Json = False,
    junit: Annotated[Path | None, typer.Option(help="A file for JUnit XML.")] = None,
    markdown: Annotated[
        Path | None, typer.Option(help="A file for Markdown, to show in a pull request.")
    ] = None,
    **settings: Any,
) -> None:
    """Run a gate. The exit code is 0 if it passes, 1 if not, and 2 if it could not run.

    With no `[[check]]` in the file, the default suite runs whatever the inputs allow.

    Example: `recproof check recproof.toml --junit checks.xml --out run`
    """
    for path in filter(None, (junit, markdown)):
        write_text(path, "", mode="a")  # a path that can't be written shows before the slow work
    with prints_aside():
        if run is None:
            gate = check(file, out=out, progress=True, **settings)
        else:
            gate = check(Result.load(run), checks=Config.read(file).checks, out=out, **settings)
    show(gate, as_json, out)
    if junit:
        write_text(junit, gate.junit())
    if markdown:
        write_text(markdown, gate.markdown())
    raise typer.Exit(0 if gate.passed else BLOCKED)
