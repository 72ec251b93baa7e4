"""Named functions over judged lists. Importing a module here registers its metrics."""

from recproof.metrics import accuracy, reach
from recproof.metrics.judged import Exposure, Judged, judge
from recproof.metrics.registry import DEFAULT_METRICS, METRICS, Asked, Metric, choose, metric

__all__ = [
    "DEFAULT_METRICS",
    "METRICS",
    "Asked",
    "Exposure",
    "Judged",
    "Metric",
    "accuracy",
    "choose",
    "judge",
    "metric",
    "reach",
]
