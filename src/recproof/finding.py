"""What a check, or a run itself, has to say."""

from dataclasses import dataclass, field
from typing import Literal

Status = Literal["pass", "warn", "fail", "inconclusive", "skip"]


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
