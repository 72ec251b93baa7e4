"""`recproof off-policy`."""

from typing import Annotated, Any

import typer

from recproof.api.off_policy import off_policy
from recproof.cli.flags import Json, Out, show, with_settings
from recproof.experiments.logged import Logging


@with_settings(reading=Logging)
def command(
    log: Annotated[str, typer.Argument(help="What was shown: item, reward and propensity.")],
    policy: Annotated[
        str,
        typer.Option(
            help="`uniform`, a column of the log with the policy's chance of the same choice, "
            "or a file of its lists or probabilities."
        ),
    ],
    out: Out = None,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Estimate what a policy would earn from another's log. Exits with 1 if the log can't say.

    Example: `recproof off-policy shown.csv --policy lists.parquet --reward click`
    """
    result = off_policy(log, policy, out=out, **settings)
    show(result, as_json, out)
    raise typer.Exit(int(result.withheld))
