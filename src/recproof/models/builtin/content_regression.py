"""Ratings predicted from what the user and the item are."""

from typing import ClassVar

import polars as pl
from pydantic import Field

from recproof.data.features import describing
from recproof.data.train import Train
from recproof.models.builtin.fm import Fm
from recproof.models.inputs.attributes import require_features, shared_features
from recproof.models.learning.machine import Machine


class ContentRegression(Fm):
    """A Bayesian regression on the attributes of the user and the item, and on their products.

    Each user also has coefficients of their own. Items have no id, so a new item is predicted
    just as an old one is.
    """

    name: ClassVar[str] = "content-regression"
    item_ids: ClassVar[bool] = False

    factors: int = Field(20, ge=1, le=128)
    """The length of each feature's vector."""

    def fit(self, train: Train) -> Machine:
        items = pl.DataFrame(train.items)
        require_features(shared_features(items.select(describing(items))), self.name)
        return super().fit(train)
