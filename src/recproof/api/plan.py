"""`recproof.plan`."""

from typing import Any

from recproof.experiments.planning import Planning, Sizing, size


def plan(**settings: Any) -> Sizing:
    """The units and days that a test needs for a `lift`, or the smallest lift that it could find.

    Args:
        **settings: The flags of `recproof plan`: `mean`, `sd`, `lift`, `units`, `daily`, `days`,
            `shares`, `metric_count` and `power`.
    """
    return size(Planning(**settings))
