"""Named functions over judged lists and pairs. Importing a module here registers its metrics."""

from recproof.metrics import accuracy, bias, classification, diversity, parity, ratings, reach
from recproof.metrics.context import Context, Measuring
from recproof.metrics.exposure import Exposure
from recproof.metrics.judged import Judged, judge
from recproof.metrics.pairs import Pairs
from recproof.metrics.registry import DEFAULT_METRICS, METRICS, Asked, Metric, choose, metric

FAMILIES = (accuracy, ratings, classification, reach, diversity, bias, parity)

__all__ = [
    "DEFAULT_METRICS",
    "FAMILIES",
    "METRICS",
    "Asked",
    "Context",
    "Exposure",
    "Judged",
    "Measuring",
    "Metric",
    "Pairs",
    "choose",
    "judge",
    "metric",
]
