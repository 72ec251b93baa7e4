"""What a check, or a run itself, has to say."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

Status = Literal["pass", "warn", "fail", "inconclusive", "skip"]
_COUNTED_AS = {
    "fail": "failed",
    "inconclusive": "inconclusive",
    "warn": "warned",
    "pass": "passed",
    "skip": "skipped",
}
WORST_FIRST = list(_COUNTED_AS)


@dataclass(frozen=True)
class Finding:
    """One judgement, with its evidence and what to do about it."""

    check: str
    status: Status
    message: str
    observed: float | None = None
    limit: float | None = None
    examples: list[str] = field(default_factory=list)
    remedy: str = ""

    @property
    def blocks(self) -> bool:
        """Whether it stops a gate."""
        return self.status in ("fail", "inconclusive")


def counted_by_status(statuses: Iterable[str]) -> list[str]:
    """Such as `1 failed` and `22 passed`, the worst first."""
    counts = Counter(statuses)
    return [f"{counts[status]} {word}" for status, word in _COUNTED_AS.items() if counts[status]]
