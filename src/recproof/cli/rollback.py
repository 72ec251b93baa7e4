"""`recproof rollback`."""

from pathlib import Path
from typing import Annotated

import typer

from recproof.store.versions import Store

StoreFolder = Annotated[Path, typer.Argument(help="The folder that `release` publishes to.")]


def command(
    store: StoreFolder,
    to: Annotated[str | None, typer.Option(help="The version to serve, such as v3.")] = None,
    challenger: Annotated[
        bool, typer.Option("--challenger", help="Withdraw the challenger instead.")
    ] = False,
) -> None:
    """Withdraw the champion, and go back to the one before. Servers follow within a second or so.

    Later releases don't bring the withdrawn model back, unless they are given `--force`.

    Example: `recproof rollback store`
    """
    opened = Store(store)
    before = set(opened.pointer().withdrawn)
    champion = opened.rollback(to, challenger=challenger)
    withdrawn = [name for name in opened.pointer().withdrawn if name not in before]
    typer.echo(
        f"{champion} is the champion." + f" Withdrawn: {', '.join(withdrawn)}." * bool(withdrawn)
    )
