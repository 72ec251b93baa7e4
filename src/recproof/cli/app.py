"""The `recproof` command. Each subcommand is the `command` function of the module of its name."""

import atexit
import gc
import importlib
import sys
from typing import Annotated

import typer

from recproof.display import printable
from recproof.errors import InputError
from recproof.version import __version__

COULD_NOT_RUN = 2
COMMANDS = {
    "demo": "Backtest a generated shop, end to end.",
    "inspect": "Show how a log was read, and what looks wrong.",
    "evaluate": "Backtest models on a log.",
    "score": "Judge lists that already exist.",
    "check": "Run the checks of a gate file, and pass or block.",
    "tune": "Search for a model's best settings.",
    "report": "Make one HTML file from a saved run.",
    "ab": "Decide an online experiment.",
    "plan": "Size an experiment before it starts.",
    "off-policy": "Estimate a policy from logged propensities.",
    "loop": "Simulate models retrained on their own lists.",
    "release": "Retrain the candidate, gate it and publish it.",
    "serve": "Serve the published model over HTTP.",
    "export": "Write every user's published list to Parquet.",
    "promote": "Make the challenger the champion.",
    "rollback": "Go back to an earlier version.",
    "list": "List the metrics, models, checks, splits or a store's versions.",
}


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Bad input ends in one message and exit code 2."""
    if arguments is None:
        arguments = sys.argv[1:]
        # Searching the libraries' objects for garbage takes a fifth of a short command's time.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    try:
        _app(arguments[0] if arguments else None)(arguments, prog_name="recproof")
    except InputError as error:
        typer.echo(printable(str(error)), err=True)
        sys.exit(COULD_NOT_RUN)
    except Exception:
        # Python's own exit code for a crash is 1, which here means that a gate said no.
        sys.excepthook(*sys.exc_info())
        sys.exit(COULD_NOT_RUN)


def _app(chosen: str | None) -> typer.Typer:
    """Only the chosen command is imported, which keeps `--help` quick."""
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown" if chosen in COMMANDS else None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(epilog="Example: recproof evaluate orders.csv -m als --out run")(_root)
    for name, summary in COMMANDS.items():
        module = (
            importlib.import_module(f"recproof.cli.{name.replace('-', '_')}")
            if name == chosen
            else None
        )
        app.command(name, short_help=summary)(module.command if module else lambda: None)
    return app


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"recproof {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Is this recommender better than the one we have, for whom, and is it safe to ship?"""
