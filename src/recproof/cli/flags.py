"""Flags that commands share, and flags made from settings."""

import inspect
import json
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, redirect_stdout
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from pydantic.fields import FieldInfo

from recproof.display import printable
from recproof.settings import Settings
from recproof.store.runs import REPORT

Command = Callable[..., None]

Metrics = Annotated[
    list[str] | None,
    typer.Option("--metric", "--metrics", help="Such as ndcg@10. Repeats; the first one decides."),
]
By = Annotated[list[str] | None, typer.Option("--by", help="What to slice by. Repeats.")]
Out = Annotated[Path | None, typer.Option(help="A folder for the saved run and its report.html.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def with_settings(**panels: type[Settings] | list[type[Settings]]) -> Callable[[Command], Command]:
    """Give a command a flag for each field of some settings, under a heading for each keyword.

    The command's `**settings` gets the flags that were given, as text for `Settings` to check.
    """

    def decorate(command: Command) -> Command:
        own = [p for p in inspect.signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
        added: dict[str, inspect.Parameter] = {}
        for panel, kinds in panels.items():
            for kind in kinds if isinstance(kinds, list) else [kinds]:
                kind.model_rebuild()
                for name, field in kind.model_fields.items():
                    added.setdefault(name, _flag(name, field, panel.capitalize()))

        @wraps(command)
        def given_only(**values: Any) -> None:
            command(**{k: v for k, v in values.items() if v is not None or k not in added})

        parameters = [*own, *added.values()]
        given_only.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        given_only.__annotations__ = {one.name: one.annotation for one in parameters}
        return given_only

    return decorate


def prints_aside() -> AbstractContextManager[Any]:
    """A model that prints must not spoil the JSON."""
    return redirect_stdout(sys.stderr)


def show(result: Any, as_json: bool, out: Path | None = None) -> None:
    """Print a result, and say on stderr where its report is."""
    typer.echo(json.dumps(result.to_dict(), indent=2, allow_nan=False) if as_json else str(result))
    if out is not None:
        typer.echo(f"\nReport: {printable(str(out / REPORT))}", err=True)


def _flag(name: str, field: FieldInfo, panel: str) -> inspect.Parameter:
    default = (
        ",".join(map(str, field.default)) if isinstance(field.default, tuple) else field.default
    )
    choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
    is_switch = field.annotation is bool
    text = " ".join((field.description or "").split())
    if choices:
        text += f" One of: {', '.join(map(str, choices))}."
    if default not in (None, "") and not field.is_required():
        text += f" Default: `{('on' if default else 'off') if is_switch else default}`."
    option = typer.Option(help=text, metavar="", show_default=False, rich_help_panel=panel)
    kind = Annotated[bool | None, option] if is_switch else Annotated[str | None, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
