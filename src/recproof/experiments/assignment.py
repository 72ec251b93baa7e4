"""Which arm a user is in: a salted hash, the same in every process and release."""

import hashlib
from bisect import bisect_right
from collections.abc import Mapping
from functools import cached_property
from itertools import accumulate
from typing import Annotated, Any

import polars as pl
from pydantic import BeforeValidator, Field

from recproof.data.ids import as_text
from recproof.settings import Settings


def _shares(given: Any) -> dict[str, float]:
    if isinstance(given, str):
        parts = (part.rpartition("=") for part in given.split(","))
        pairs = [(arm, share) if equals else (share, "1") for arm, equals, share in parts]
    elif isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        pairs = [(arm, "1") for arm in given] if isinstance(given, list | tuple) else []
    weights = {str(arm).strip(): float(str(share).strip(" %")) for arm, share in pairs}
    if len(weights) < len(pairs) or not pairs or not all(0 < w < 1e18 for w in weights.values()):
        raise ValueError("give each arm once, with a share above 0, as in A=90,B=10")
    return {arm: weight / sum(weights.values()) for arm, weight in weights.items()}


Shares = Annotated[dict[str, float], BeforeValidator(_shares)]


class Assignment(Settings):
    """Splits users between arms, as in `Assignment(salt="spring", shares={"A": 90, "B": 10})`.

    The first 8 bytes of the SHA-256 of `salt:user`, as a share of 2^64, place a user on a line
    along which the arms lie in the order given. A new salt shuffles everyone afresh.
    """

    salt: Annotated[str, Field(min_length=1)]
    """The experiment's name."""
    shares: Shares
    """Each arm's weight, or just the arms for an even split."""

    def arm(self, user: str | int) -> str:
        """One user's arm."""
        labels, bounds = self._line
        digest = hashlib.sha256(f"{self.salt}:{str(user).strip()}".encode()).digest()
        return labels[bisect_right(bounds, int.from_bytes(digest[:8]))]

    def arms(self, users: Any) -> pl.Series:
        """The arm of each of many users; null for a missing id."""
        ids = as_text(pl.Series(users), "the users")
        return pl.Series("arm", [user and self.arm(user) for user in ids], pl.String)

    @cached_property
    def _line(self) -> tuple[list[str], list[int]]:
        ends = [int(end * 2**64) for end in accumulate(self.shares.values())]
        return list(self.shares), ends[:-1]
