"""Ranking accuracy, as trec_eval defines it."""

import numpy as np

from recproof.arrays import Floats
from recproof.metrics.judged import Judged
from recproof.metrics.registry import RATE, metric


@metric(bounds=RATE)
def precision(lists: Judged) -> Floats:
    """The share of the k slots that hold an item the user went on to choose.

    Hits over k, so an empty slot is a miss.
    """
    return lists.hit_count / lists.k


@metric(bounds=RATE)
def recall(lists: Judged) -> Floats:
    """The share of what the user went on to choose that was in the list.

    Hits over the number of relevant items, even where that exceeds k.
    """
    return lists.hit_count / lists.relevant


@metric(bounds=RATE)
def f1(lists: Judged) -> Floats:
    """The harmonic mean of precision and recall, taken for each user."""
    return 2 * lists.hit_count / (lists.k + lists.relevant)


@metric(bounds=RATE)
def hit_rate(lists: Judged) -> Floats:
    """The share of lists that hold at least one item the user went on to choose."""
    return np.minimum(lists.hit_count, 1.0)


@metric(bounds=RATE)
def ndcg(lists: Judged) -> Floats:
    """How close the list comes to the best one possible, with hits near the top counting most.

    Linear gain, discounted by log2(rank + 1), over that of the ideal list cut at k
    (Järvelin and Kekäläinen, 2002).
    """
    discounts = np.append(0, 1 / np.log2(np.arange(lists.k) + 2))
    gained = lists.total(lists.hit_gain * discounts[lists.hit_rank])
    return gained / _ideal_gain(lists, discounts)


def _ideal_gain(lists: Judged, discounts: Floats) -> Floats:
    relevant, gains = lists.truth.items, lists.truth.gains
    if gains is None:
        return np.cumsum(discounts)[np.minimum(lists.relevant, lists.k)]
    owners = relevant.owners
    ranks = np.arange(len(gains)) - relevant.starts[owners] + 1
    best_first = gains[np.lexsort((-gains, owners))]
    return relevant.totals(best_first * discounts[np.where(ranks > lists.k, 0, ranks)])


@metric(name="map", bounds=RATE)
def average_precision(lists: Judged) -> Floats:
    """The precision at each hit, averaged over all that the user went on to choose.

    A relevant item that the list lacks counts as a precision of 0.
    """
    return lists.total(lists.hit_number / lists.hit_rank) / lists.relevant


@metric(bounds=RATE)
def mrr(lists: Judged) -> Floats:
    """One over the rank of the first hit, or 0 for a list with none."""
    return lists.total((lists.hit_number == 1) / lists.hit_rank)
