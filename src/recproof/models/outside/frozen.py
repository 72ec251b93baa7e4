"""Models that were trained elsewhere and can't be refitted for each fold."""

from abc import abstractmethod
from datetime import datetime

import numpy as np

from recproof.data.calendar import Moment, midnight_following
from recproof.data.codes import positions
from recproof.data.lists import OUTSIDE, Lists
from recproof.data.log import Log
from recproof.data.rankings import Rankings
from recproof.data.train import Request
from recproof.errors import InputError
from recproof.models.base import Model


class Frozen(Model):
    """Its own dates decide the folds, for every model in the run."""

    trained_until: Moment | None = None
    """The last moment of the data that it learnt from. A bare date includes that whole day."""

    @abstractmethod
    def cutoffs(self, log: Log) -> list[datetime] | None:
        """The midnights for which it has lists, or `None` if its lists have no date."""

    def first_honest_cutoff(self, log: Log) -> datetime:
        """The midnight after its training data ends."""
        if self.trained_until is None:
            raise InputError(
                f"{self.spec} has no dates, so it may have learnt from the days it is judged on.\n"
                "Give the last day of its training data with --trained-until, or add a cutoff "
                "column to a file of lists."
            )
        return midnight_following(self.trained_until, log.timezone)


def lists_for(request: Request, rankings: Rankings) -> Lists:
    """Outside lists as they stand: an unknown, repeated or excluded item keeps its slot."""
    codes = positions(rankings.item_ids, request.train.item_ids)
    outside_ids = rankings.item_ids.filter(codes < 0)
    codes = np.where(codes < 0, np.int32(OUTSIDE), codes)
    items = rankings.top(positions(request.users, rankings.user_ids), codes, request.k)
    return Lists(items, outside_ids=outside_ids)
