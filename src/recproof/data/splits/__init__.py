"""The ways to divide a log into what trains and what is judged."""

from recproof.data.splits.base import Fold, Split
from recproof.data.splits.rolling import Rolling

SPLITS: dict[str, type[Split]] = {split.name: split for split in (Rolling,)}

__all__ = ["SPLITS", "Fold", "Rolling", "Split"]
