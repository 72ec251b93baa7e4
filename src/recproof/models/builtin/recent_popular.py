"""What sells now."""

from datetime import datetime
from typing import ClassVar, cast

import numpy as np
import polars as pl
from pydantic import Field

from recproof.data.calendar import DAY, MAX_DAYS
from recproof.data.rows import Rows
from recproof.data.train import Train
from recproof.errors import InputError
from recproof.models.base import Model
from recproof.models.builtin.popular import Chart


class RecentPopular(Model):
    """The items with the most distinct users in the last days of the training window.

    Ties go to the item that is more popular over the whole window.
    """

    name: ClassVar[str] = "recent-popular"

    days: int = Field(14, ge=1, le=MAX_DAYS)
    """How many days count."""

    def fit(self, train: Train) -> Chart:
        if "time" not in train.coded.columns:
            raise InputError("recent-popular needs times. Name their column with --time.")
        end = train.cutoff or cast(datetime, train.coded["time"].max())
        recent = train.coded.select("user", "item").filter(
            train.coded["time"] >= pl.Series([end - self.days * DAY])
        )
        width = len(train.item_ids)
        audiences = Rows.group(recent["item"].to_numpy(), width, recent["user"].to_numpy())
        users = audiences.merged(len(train.user_ids))[0].lengths
        order = train.bestsellers[np.argsort(-users[train.bestsellers], kind="stable")]
        return Chart(order, users.astype(np.float64))
