"""`recproof loop`."""

from typing import Annotated, Any

import typer

from recproof.api.loop import loop
from recproof.cli.flags import Json, Out, prints_aside, show, with_settings
from recproof.closed_loop.world import Looping


@with_settings(simulation=Looping)
def command(
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model", "-m", help="As for `evaluate`. Repeats; the first is the baseline."
        ),
    ] = None,
    out: Out = None,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Let models run a generated shop, retraining on what their own lists lead to.

    Example: `recproof loop -m als -m popularity-penalty:base=als --out loop`
    """
    with prints_aside():
        result = loop(models, out=out, progress=True, **settings)
    show(result, as_json, out)
