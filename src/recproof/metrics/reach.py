"""How far the lists reach into the catalogue, and to how many users."""

import numpy as np

from recproof.arrays import Floats
from recproof.metrics.exposure import Exposure
from recproof.metrics.judged import Judged
from recproof.metrics.registry import POSITIVE, RATE, metric


@metric(reads="exposure", bounds=RATE)
def coverage(shown: Exposure) -> float:
    """The share of the catalogue that is recommended to anyone.

    Taken for each fold, then averaged. It has no interval, since resampling users can only
    lose items.
    """
    return int(np.count_nonzero(shown.counts)) / len(shown.counts)


@metric(bounds=POSITIVE)
def novelty(lists: Judged) -> Floats:
    """How little known the recommended items are, in bits: one more means half as popular.

    The mean of -log2((item's users + 1) / (training users + 1)) over a list. A user with an
    empty list has no value.
    """
    unheard_of = np.log2(lists.train.user_count + 1)
    return lists.item_mean(unheard_of - np.log2(lists.train.popularity + 1), unheard_of)


@metric(higher_is_better=False, bounds=POSITIVE)
def mean_popularity(lists: Judged) -> Floats:
    """The mean number of training users of the items in a list."""
    return lists.item_mean(lists.train.popularity, 0)


@metric(bounds=RATE)
def user_coverage(lists: Judged) -> Floats:
    """The share of users for whom the model has anything of its own, before any filling."""
    return np.minimum(lists.unfilled.lengths, 1.0)


@metric(bounds=RATE)
def long_tail_share(lists: Judged) -> Floats:
    """The share of a list that is in the long tail: all but the most popular fifth of items."""
    return lists.item_mean(lists.context.long_tail, 1)


@metric(reads="exposure", bounds=RATE)
def long_tail_coverage(shown: Exposure) -> float:
    """The share of the long tail that is recommended to anyone."""
    counts = shown.counts[shown.context.long_tail[shown.items]]
    return int(np.count_nonzero(counts)) / len(counts) if len(counts) else np.nan


@metric(reads="exposure", bounds=RATE)
def personalisation(shown: Exposure) -> float:
    """How much two users' lists differ: 1 less the share of a list that they have in common.

    The mean overlap of all pairs of users, over the mean length of a list.
    """
    counts = shown.counts.astype(np.float64)
    return float(1 - np.sum(counts * (counts - 1)) / ((shown.users - 1) * counts.sum()))
