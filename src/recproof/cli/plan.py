"""`recproof plan`."""

from typing import Any

from recproof.api.plan import plan
from recproof.cli.flags import Json, show, with_settings
from recproof.experiments.planning import Planning


@with_settings(planning=Planning)
def command(as_json: Json = False, **settings: Any) -> None:
    """Work out the units and days that an experiment needs, or the smallest lift it could find.

    Example: `recproof plan --mean 0.02 --lift 0.1 --daily 8000`
    """
    show(plan(**settings), as_json)
