"""Refusing tables whose ids have nothing in common."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from recproof.data.codes import positions
from recproof.errors import InputError, examples

_TOO_MANY_TO_MISS = 10
_SAMPLED = 100


@dataclass(frozen=True)
class Overlap:
    """Whether two tables have any id in common, with some ids of each. Those of buckets add."""

    shared: bool
    ours: list[str]
    theirs: list[str]

    @classmethod
    def of(cls, ours: pl.Series, theirs: pl.Series, shared: bool | np.bool_ = False) -> Self:
        """`shared` saves looking, where the answer is known to be yes."""
        found = bool(shared or (positions(ours, theirs) >= 0).any())
        return cls(found, ours[:_SAMPLED].to_list(), theirs[:_SAMPLED].to_list())

    def __add__(self, other: "Overlap") -> "Overlap":
        ours = list(dict.fromkeys(self.ours + other.ours))
        theirs = list(dict.fromkeys(self.theirs + other.theirs))
        shared = self.shared or other.shared or not set(ours).isdisjoint(theirs)
        return Overlap(shared, ours[:_SAMPLED], theirs[:_SAMPLED])

    @property
    def may_be_chance(self) -> bool:
        """A handful of items can all miss by chance; many can't, nor can ids of another shape."""
        ours, theirs = (
            {re.sub(r"\d+", "0", re.sub(r"[^\W\d_]+", "a", name)) for name in ids}
            for ids in (self.ours, self.theirs)
        )
        return min(len(self.ours), len(self.theirs)) < _TOO_MANY_TO_MISS and bool(ours & theirs)

    def require(self, role: str, source: str, other: str) -> None:
        """Refuse tables whose users, or items, have nothing in common."""
        if not self.shared:
            raise InputError(
                f"No {role}s in common: none of those in {source} appears in {other}.\n"
                f"  {source} has: {examples(self.ours)}    {other} has: {examples(self.theirs)}\n"
                "Export the same ids in both."
            )
