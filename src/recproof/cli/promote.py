"""`recproof promote`."""

import typer

from recproof.cli.rollback import StoreFolder
from recproof.store.versions import Store


def command(store: StoreFolder) -> None:
    """Make the challenger the champion. That ends a server's experiment between the two.

    Example: `recproof promote store`
    """
    typer.echo(f"{Store(store).promote()} is the champion.")
