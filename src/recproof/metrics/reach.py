"""How far the lists reach into the catalogue."""

import numpy as np

from recproof.arrays import Floats
from recproof.metrics.judged import Exposure, Judged
from recproof.metrics.registry import RATE, metric


@metric(reads="exposure", bounds=RATE)
def coverage(shown: Exposure) -> float:
    """The share of the catalogue that is recommended to anyone.

    Taken for each fold, then averaged. It has no interval, since resampling users can only
    lose items.
    """
    return int(np.count_nonzero(shown.counts)) / len(shown.counts)


@metric(bounds=(0.0, None))
def novelty(lists: Judged) -> Floats:
    """How little known the recommended items are, in bits: one more means half as popular.

    The mean of -log2((item's users + 1) / (training users + 1)) over a list. A user with an
    empty list has no value.
    """
    train = lists.train
    return lists.item_mean(-np.log2((train.popularity + 1) / (len(train.user_ids) + 1)))
