"""Matrix factorisation as a classifier of pairs."""

from typing import ClassVar

from pydantic import Field

from recproof.models.base import Range, Space
from recproof.models.learning.factors import MAX_EPOCHS
from recproof.models.learning.sampling import Sampled


class LogisticMf(Sampled):
    """Embeddings trained by cross-entropy with negative sampling (Rendle and others, 2020).

    A score is a dot product plus the item's bias. The loss is `-log sigmoid(s)` for each of the
    user's items and `-log sigmoid(-s)` for each drawn one.
    """

    name: ClassVar[str] = "logistic-mf"
    pairwise: ClassVar[bool] = False
    space: ClassVar[Space] = Sampled.space | {"negatives": Range(1, 16, log=True)}

    epochs: int = Field(30, ge=1, le=MAX_EPOCHS)
    """How many times to go through the pairs."""
    negatives: int = Field(6, ge=1, le=1000)
    """How many items to draw against each pair."""
