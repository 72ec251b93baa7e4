"""The ways to divide a log into what trains and what is judged."""

from recproof.data.splits.base import Fold, Split
from recproof.data.splits.by_row import KFold, Last, PerUser, Random
from recproof.data.splits.by_time import NextItem, Time
from recproof.data.splits.given import Given
from recproof.data.splits.rolling import Rolling

SPLITS: dict[str, type[Split]] = {
    split.name: split for split in (Rolling, Time, Last, Random, PerUser, KFold, NextItem, Given)
}

__all__ = [
    "SPLITS",
    "Fold",
    "Given",
    "KFold",
    "Last",
    "NextItem",
    "PerUser",
    "Random",
    "Rolling",
    "Split",
    "Time",
]
