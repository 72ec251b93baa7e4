"""What sells now."""

from dataclasses import replace
from datetime import datetime
from typing import ClassVar, cast

import polars as pl
from pydantic import Field

from recproof.data.calendar import DAY, MAX_DAYS
from recproof.data.train import Train
from recproof.errors import InputError
from recproof.models.base import Model, Range, Space
from recproof.models.builtin.popular import Chart, Popular


class RecentPopular(Model):
    """The items with the most distinct users in the last days of the training window.

    Ties go to the item that is more popular over the whole window.
    """

    name: ClassVar[str] = "recent-popular"
    space: ClassVar[Space] = {"days": Range(1, 90, log=True)}

    days: int = Field(14, ge=1, le=MAX_DAYS)
    """How many days count."""

    def fit(self, train: Train) -> Chart:
        if "time" not in train.coded.columns:
            raise InputError("recent-popular needs times. Name their column with --time.")
        end = train.cutoff or cast(datetime, train.coded["time"].max())
        recent = train.coded.filter(train.coded["time"] >= pl.Series([end - self.days * DAY]))
        return Chart.of(Popular().fit(replace(train, coded=recent, makes_seen=None)).scores, train)
