"""Ranking accuracy, as trec_eval defines it unless another convention is asked for."""

import numpy as np

from recproof.arrays import Array, Floats
from recproof.errors import Undefined
from recproof.metrics.conventions import Divisor, Gain
from recproof.metrics.judged import Judged
from recproof.metrics.registry import POSITIVE, RATE, Sums, metric


@metric(bounds=RATE)
def precision(lists: Judged) -> Floats | Sums:
    """The share of the k slots that hold an item the user went on to choose.

    Hits over k, so an empty slot is a miss.
    """
    convention = lists.context.convention
    divisor = _divisor(lists, convention.precision)
    if convention.pooled:
        return lists.hit_count, np.asarray(divisor)
    return _listed(lists, lists.hit_count / divisor)


@metric(bounds=RATE)
def recall(lists: Judged) -> Floats:
    """The share of what the user went on to choose that was in the list.

    Hits over the number of relevant items, even where that exceeds k.
    """
    return _listed(lists, lists.hit_count / _divisor(lists, lists.context.convention.recall))


@metric(bounds=RATE)
def f1(lists: Judged) -> Floats:
    """The harmonic mean of precision and recall, taken for each user."""
    convention = lists.context.convention
    divisors = _divisor(lists, convention.precision) + _divisor(lists, convention.recall)
    return _listed(lists, 2 * lists.hit_count / divisors)


@metric(bounds=RATE)
def hit_rate(lists: Judged) -> Floats:
    """The share of lists that hold at least one item the user went on to choose."""
    return _listed(lists, np.minimum(lists.hit_count, 1.0))


@metric(bounds=RATE)
def ndcg(lists: Judged) -> Floats:
    """How close the list comes to the best one possible, with hits near the top counting most.

    Linear gain, discounted by log2(rank + 1), over that of the ideal list cut at k
    (Järvelin and Kekäläinen, 2002).
    """
    return normalised_gain(lists, lists.context.convention.gain)


@metric(bounds=RATE)
def ndcg_exp(lists: Judged) -> Floats:
    """NDCG with a gain of 2^grade - 1, so that the highest grades count for much more."""
    return normalised_gain(lists, "exponential")


@metric(bounds=POSITIVE)
def dcg(lists: Judged) -> Floats:
    """The sum of the hits' gains, each divided by log2(rank + 1)."""
    return _listed(lists, _gained(lists, _gains(lists, lists.context.convention.gain)))


@metric(name="map", bounds=RATE)
def average_precision(lists: Judged) -> Floats:
    """The precision at each hit, averaged over all that the user went on to choose.

    A relevant item that the list lacks counts as a precision of 0.
    """
    precisions = lists.total(lists.hit_number / lists.hit_rank)
    return _listed(lists, precisions / _divisor(lists, lists.context.convention.map))


@metric(bounds=RATE)
def mrr(lists: Judged) -> Floats:
    """One over the rank of the first hit, or 0 for a list with none."""
    return _listed(lists, lists.total((lists.hit_number == 1) / lists.hit_rank))


@metric(bounds=RATE)
def r_precision(lists: Judged) -> Floats:
    """Precision in as many slots as the user has relevant items, or in k if that is fewer."""
    slots = np.asarray(_divisor(lists, "achievable"))
    return _listed(lists, lists.total(lists.hit_rank <= slots[lists.hit_user]) / slots)


@metric(bounds=POSITIVE)
def revenue(lists: Judged) -> Floats:
    """What a user spent on the items in the list: price times quantity, over every relevant event.

    They spent it without seeing the list, so it is revenue foreseen, not revenue caused.
    """
    if lists.truth.spend is None:
        raise Undefined("it needs prices, in the log or the item table")
    return lists.total(lists.truth.spend[lists.hit_place])


@metric(bounds=RATE)
def repeat_recall(lists: Judged) -> Floats:
    """Recall of the items that the user had seen before, among users who went back to any."""
    return _recall_of(lists, lists.repeats)


@metric(bounds=RATE)
def discovery_recall(lists: Judged) -> Floats:
    """Recall of the items that were new to the user, among users who chose any."""
    return _recall_of(lists, ~lists.repeats)


def normalised_gain(lists: Judged, gain: Gain) -> Floats:
    """NDCG with one kind of gain."""
    gains, relevant, discounts = _gains(lists, gain), lists.truth.items, _discounts(lists)
    if gains is None:
        ideal = np.cumsum(discounts)[_divisor(lists, lists.context.convention.ideal)]
    else:
        owners = relevant.owners
        ranks = np.arange(len(gains)) - relevant.starts[owners] + 1
        best_first = gains[np.lexsort((-gains, owners))]
        ideal = relevant.totals(best_first * discounts[np.where(ranks > lists.k, 0, ranks)])
    return _listed(lists, _gained(lists, gains) / ideal)


def _gains(lists: Judged, gain: Gain) -> Floats | None:
    grades = lists.truth.gains
    if grades is None or gain == "binary":
        return None
    if gain == "exponential" and grades.max() > 1000:
        raise Undefined("a grade above 1,000 is too large for a gain of 2^grade - 1")
    return grades if gain == "linear" else np.exp2(grades) - 1


def _gained(lists: Judged, gains: Floats | None) -> Floats:
    discounts = _discounts(lists)[lists.hit_rank]
    return lists.total(discounts if gains is None else discounts * gains[lists.hit_place])


def _discounts(lists: Judged) -> Floats:
    """By rank, with 0 at rank 0."""
    ranks = np.arange(1, lists.k + 1)
    return np.append(
        0, 1 / np.log2(np.maximum(ranks, 2) if lists.context.convention.flat_top else ranks + 1)
    )


def _divisor(lists: Judged, divisor: Divisor) -> Array | int:
    if divisor == "relevant":
        return lists.relevant
    slots = lists.k if divisor in ("k", "achievable") else lists.lengths
    return slots if divisor in ("k", "length") else np.minimum(lists.relevant, slots)


def _listed(lists: Judged, values: Floats) -> Floats:
    """The values of the users whom the convention scores."""
    if lists.context.convention.scores_unjudged:
        return np.where(lists.relevant > 0, values, 0.0)
    if lists.context.convention.skips_empty:
        return np.where(lists.lengths > 0, values, np.nan)
    return values


def _recall_of(lists: Judged, wanted: Array) -> Floats:
    return lists.total(wanted[lists.hit_place]) / lists.truth.items.totals(wanted)
