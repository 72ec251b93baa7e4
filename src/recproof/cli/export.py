"""`recproof export`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from recproof.cli.flags import with_settings
from recproof.cli.rollback import StoreFolder
from recproof.cli.serve import ConfigFile, written
from recproof.display import counted, printable
from recproof.serving.export import export
from recproof.serving.options import Loading
from recproof.store.versions import Store


@with_settings(loading=Loading)
def command(
    store: StoreFolder,
    out: Annotated[Path, typer.Argument(help="The Parquet file to write.")],
    k: Annotated[int, typer.Option("--k", "-k", help="The length of each list.")] = 10,
    version: Annotated[str | None, typer.Option(help="Another version than the champion.")] = None,
    file: ConfigFile = None,
    **settings: Any,
) -> None:
    """Write every user's list to Parquet: user, item, rank, score and version.

    They are the lists that `serve` gives.

    Example: `recproof export store lists.parquet -k 20`
    """
    rows = export(Store(store), out, k, version, Loading(**written(file, Loading) | settings))
    typer.echo(printable(f"Wrote {counted(rows, 'row')} to {out}."))
