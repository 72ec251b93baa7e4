"""`recproof inspect`."""

from typing import Annotated, Any

import typer

from recproof.api.inspect import inspect
from recproof.cli.evaluate import LogArgument, SplitName
from recproof.cli.flags import Json, Out, show, with_settings
from recproof.config import FILE, arguments
from recproof.data.reading.options import Reading
from recproof.data.splits import SPLITS
from recproof.display import printable
from recproof.evaluation.rules import Rules


@with_settings(reading=Reading, split=list(SPLITS.values()), judging=Rules)
def command(
    log: LogArgument = FILE,
    split: SplitName = None,
    toml: Annotated[bool, typer.Option("--toml", help="Print the starter TOML alone.")] = False,
    out: Out = None,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """See how a log was read, what is in it, and what looks wrong.

    Example: `recproof inspect orders.csv --items products.csv`
    """
    given = arguments(log, split=split, **settings)
    for name in ("models", "metrics", "by", "baseline"):
        given.pop(name, None)
    inspection = inspect(**given, out=out)
    if toml:
        typer.echo(printable(inspection.toml), nl=False)
    else:
        show(inspection, as_json, out)
