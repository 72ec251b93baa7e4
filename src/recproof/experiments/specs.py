"""Metrics as they are typed."""

import re
from collections.abc import Sequence

from recproof.errors import InputError

READY = (
    *("ctr", "conversion", "purchases", "revenue", "engagement", "time_spent", "diversity"),
    *("retention@N", "clv", "clv@N", "roi"),
)
MONEY = ("revenue", "clv", "roi")
_AT = re.compile(r"(retention|clv)@[1-9]\d{0,4}")
_WRAPPED = re.compile(r"(mean|sum)\((.+)\)")
# A unit that gave no such figure has none, where a unit that spent nothing has 0.
_SCORE = re.compile(r"(?i)satisf|(^|[\W_])(score|rating|stars|nps|csat|latency)($|[\W_])")
_UNWELCOME = re.compile(
    r"(?i)(^|[\W_])(bounce|churn|latency|error|crash|refund|cancel|complain|unsubscri)"
)
_NEGATED = re.compile(r"(?i)(^|[\W_])(no|non|not|free|without)($|[\W_])")


def parse(spec: str, columns: Sequence[str]) -> tuple[str, list[str]]:
    """The name in `[name=]what[/what]`, and its one or two parts."""
    name, _, formula = ("", "", spec) if spec in columns else spec.rpartition("=")
    parts = [formula] if formula in columns else [part.strip() for part in formula.split("/")]
    if len(parts) > 2 or not all(parts):
        raise InputError(f"Can't read the metric '{spec}'. Write spend, or ctr=clicks/views.")
    return name.strip() or formula.strip(), parts


def column_in(part: str) -> str:
    """The column that `spend`, `sum(spend)` or `mean(spend)` may name."""
    return match[2].strip() if (match := _WRAPPED.fullmatch(part)) else part


def is_averaged(part: str) -> bool:
    """Whether a unit's value is the mean of its cells, and not their sum."""
    return match[1] == "mean" if (match := _WRAPPED.fullmatch(part)) else bool(_SCORE.search(part))


def is_ready(part: str) -> bool:
    """Whether it is one of the `READY` metrics."""
    return bool(_AT.fullmatch(part)) or (part in READY and "@" not in part)


def is_unwelcome(name: str) -> bool:
    """Whether a metric's name says that lower is better."""
    return bool(_UNWELCOME.search(name)) and not _NEGATED.search(name)
