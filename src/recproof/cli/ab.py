"""`recproof ab`."""

from typing import Annotated, Any

import typer

from recproof.api.ab import ab
from recproof.cli.flags import By, Json, Out, show, with_settings
from recproof.experiments.design import Columns, Design
from recproof.experiments.specs import READY


@with_settings(experiment=Design, reading=Columns)
def command(
    file: Annotated[str, typer.Argument(help="One row per user, or raw events.")],
    metrics: Annotated[
        list[str] | None,
        typer.Option(
            "--metric",
            "--metrics",
            help="A column, an event type, `ctr=clicks/views`, `mean(score)`, or one of: "
            f"{', '.join(READY)}. Repeats; the first one decides.",
        ),
    ] = None,
    by: By = None,
    out: Out = None,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Decide an online experiment. Exits with 1 if the verdict is withheld.

    Example: `recproof ab test.csv --unit user_id --variant arm --control A --metric spend`
    """
    result = ab(file, metrics=metrics, by=by or (), out=out, **settings)
    show(result, as_json, out)
    raise typer.Exit(int(result.withheld))
