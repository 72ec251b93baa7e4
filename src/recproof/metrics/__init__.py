"""Named functions over judged lists and pairs. Importing a module here registers its metrics."""

from recproof.metrics import accuracy, bias, classification, diversity, parity, ratings, reach
from recproof.metrics.context import Context, Measuring
from recproof.metrics.exposure import Exposure
from recproof.metrics.judged import Judged, judge
from recproof.metrics.pairs import Pairs
from recproof.metrics.registry import DEFAULT_METRICS, METRICS, Asked, Metric, choose, metric

_FAMILIES = {
    "Ranking": accuracy,
    "Ratings": ratings,
    "Classification": classification,
    "Reach": reach,
    "Diversity": diversity,
    "Bias": bias,
    "Parity": parity,
}

__all__ = [
    "DEFAULT_METRICS",
    "METRICS",
    "Asked",
    "Context",
    "Exposure",
    "Judged",
    "Measuring",
    "Metric",
    "Pairs",
    "catalogue",
    "choose",
    "judge",
    "metric",
]


def catalogue() -> dict[str, list[Metric]]:
    """The built-in metrics, by family."""
    return {
        family: [one for one in METRICS.values() if one.function.__module__ == module.__name__]
        for family, module in _FAMILIES.items()
    }
