"""`recproof check`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from recproof.api.check import check
from recproof.cli.flags import Json, Out, show
from recproof.config import FILE, Config
from recproof.errors import InputError
from recproof.result.result import Result

BLOCKED = 1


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
) -> None:
    """Run a gate. The exit code is 0 if it passes, 1 if not, and 2 if it could not run.

    With no `[[check]]` in the file, the default suite runs whatever the inputs allow.

    Example: `recproof check recproof.toml --junit checks.xml --out run`
    """
    for path in filter(None, (junit, markdown)):
        _write(path, "", mode="a")  # a path that can't be written shows before the slow work
    with redirect_stdout(sys.stderr):  # a model that prints must not spoil the JSON
        if run is None:
            gate = check(file, out=out, progress=True)
        else:
            gate = check(Result.load(run), checks=Config.read(file).checks, out=out)
    show(gate, as_json, out)
    if junit:
        _write(junit, gate.junit())
    if markdown:
        _write(markdown, gate.markdown())
    raise typer.Exit(0 if gate.passed else BLOCKED)


def _write(path: Path, text: str, mode: str = "w") -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open(mode, encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"Can't write {path}: {error.strerror}.") from error
