"""The settings that every neural model has."""

from typing import ClassVar

from pydantic import Field

from recproof.data.train import Train
from recproof.errors import import_extra
from recproof.models.base import Model, Range, Space
from recproof.models.guards import require_memory
from recproof.models.learning.factors import MAX_EPOCHS

_BYTES_PER_WEIGHT = 32  # itself, its gradient, Adam's two averages, the best copy, and batches
_BYTES_KEPT = 16  # on both sides, and in the search index


class Neural(Model):
    """Trained by Adam, until the validation loss stops falling."""

    space: ClassVar[Space] = {
        "factors": [16, 32, 64, 128],
        "learning_rate": Range(0.001, 0.03, log=True),
        "regularization": Range(0.001, 1.0, log=True),
    }

    factors: int = Field(32, ge=1, le=1024)
    """The length of each vector."""
    epochs: int = Field(30, ge=1, le=MAX_EPOCHS)
    """The most passes over the events."""
    learning_rate: float = Field(0.005, gt=0)
    """Adam's step size."""
    regularization: float = Field(0.1, ge=0)
    """The weight decay."""
    validation: float = Field(0.05, ge=0, le=0.5)
    """The share of the training window that is kept back to choose the best epoch."""
    patience: int = Field(5, ge=1)
    """How many epochs to go on for after the best one."""

    def require_means(self, train: Train, vectors: int, kept: int) -> None:
        """Make sure of PyTorch, and of room to train `vectors` and keep `kept` floats an item."""
        import_extra("torch", "neural")
        size = _BYTES_PER_WEIGHT * vectors * self.factors + _BYTES_KEPT * kept * len(train.item_ids)
        require_memory(self.spec, size, f"{len(train.item_ids):,} items", "Ask for fewer factors.")
