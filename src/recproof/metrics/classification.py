"""How well scores tell hits from misses."""

import numpy as np
import polars as pl

from recproof.arrays import Array, Bools, Floats
from recproof.errors import Undefined
from recproof.metrics.judged import Judged
from recproof.metrics.pairs import Pairs
from recproof.metrics.registry import GRID, POSITIVE, RATE, Sums, metric

_BESIDE = ("score_coverage",)


def _roc_curve(pairs: Pairs) -> Floats:
    """The true positive rate at each false positive rate."""
    true, false = (np.append(0, counts[::-1] / counts[0]) for counts in pairs.sweep.flagged)
    return np.asarray(np.interp(GRID, false, true))


def _precision_curve(pairs: Pairs) -> Floats:
    """The precision at the highest threshold that reaches each recall."""
    true, false = (counts[::-1] for counts in pairs.sweep.flagged)
    bands = np.searchsorted(true, np.maximum(GRID * true[-1], 1))
    return np.asarray(true[bands] / (true + false)[bands])


@metric(reads="labels", merges=False, bounds=RATE, draws=("roc", _roc_curve), beside=_BESIDE)
def roc_auc(pairs: Pairs) -> Sums:
    """The chance that a pair labelled 1 outscores one labelled 0, whoever's they are.

    A tie counts half. It keeps the ROC curve.
    """
    sweep = pairs.sweep
    positives, negatives = sweep.positives, sweep.negatives
    beaten = (np.cumsum(negatives) - negatives / 2) / negatives.sum()
    beating = 1 - (np.cumsum(positives) - positives / 2) / positives.sum()
    banded = np.average(beaten, weights=positives)
    pulls = (beating - banded) / negatives.sum(), (beaten - banded) / positives.sum()
    return _with_pulls(pairs, sweep.roc_area, *pulls)


@metric(
    reads="labels",
    merges=False,
    bounds=RATE,
    draws=("precision_recall", _precision_curve),
    beside=_BESIDE,
)
def pr_auc(pairs: Pairs) -> Sums:
    """The area under the precision-recall curve, as average precision over all pairs.

    It is not interpolated, and it keeps its curve. Chance is the share of pairs labelled 1.
    """
    sweep = pairs.sweep
    (true, false), shares = sweep.flagged, sweep.positives / sweep.positives.sum()
    precision, slope = true / (true + false), shares / (true + false) ** 2.0
    own = (precision - shares @ precision) / true[0]
    pulls = -np.cumsum(slope * true), own + np.cumsum(slope * false)
    return _with_pulls(pairs, sweep.average_precision, *pulls)


def _with_pulls(pairs: Pairs, value: float, negative: Floats, positive: Floats) -> Sums:
    """Given the pull on `value` of a pair of each label in each band."""
    pulls = pairs.sweep.by_cell(negative * pairs.miss_weight, positive)
    return pairs.linearised(value, pairs.total_of(pulls, pairs.sweep.cells))


@metric(reads="labels", bounds=RATE, beside=_BESIDE)
def user_auc(pairs: Pairs) -> Floats:
    """ROC AUC within each user's own pairs, averaged over the users who have both labels."""
    table = pl.DataFrame({"user": pairs.owners, "score": pairs.predicted})
    ranks = table.select(pl.col("score").rank().over("user")).to_series().to_numpy()
    positives = pairs.total(pairs.actual)
    wins = pairs.total(ranks * pairs.actual) - positives * (positives + 1) / 2
    return wins / (positives * (pairs.count - positives))


@metric(reads="labels", higher_is_better=False, bounds=POSITIVE, beside=_BESIDE)
def log_loss(pairs: Pairs) -> Sums:
    """The mean of -ln(the probability given to the true label). Scores must lie from 0 to 1.

    A probability of 0 counts as 2^-52.
    """
    if not _are_probabilities(pairs):
        raise Undefined("some scores lie outside 0 to 1, so they are not probabilities")
    given = np.where(pairs.actual > 0, pairs.predicted, 1 - pairs.predicted)
    return pairs.mean(-np.log(np.maximum(given, 2.0**-52)))


def _are_probabilities(pairs: Pairs) -> bool:
    return bool(pairs.predicted.min(initial=0) >= 0 and pairs.predicted.max(initial=1) <= 1)


def _flagged(pairs: Pairs) -> Bools:
    threshold = pairs.context.options.threshold
    if threshold is None and not _are_probabilities(pairs):
        raise Undefined("the scores are not probabilities, so it needs a --threshold")
    return pairs.predicted >= (0.5 if threshold is None else threshold)


def _confusion(pairs: Pairs) -> Array:
    """True positives, false positives, false negatives and true negatives."""
    return np.bincount(2 * ~_flagged(pairs) + (pairs.actual == 0), pairs.weights, 4).round()


@metric(reads="labels", bounds=RATE, draws=("confusion", _confusion), beside=_BESIDE)
def accuracy(pairs: Pairs) -> Sums:
    """The share of pairs on the right side of `--threshold`. It keeps the confusion matrix.

    With a k, as in `accuracy@10`, it stands for `list_accuracy`.
    """
    return pairs.mean(_flagged(pairs) == (pairs.actual > 0))


def _list_confusion(lists: Judged) -> Array:
    """The same four counts for each user, whose candidates are all the items they may be shown."""
    size, excluded = len(lists.request.train.item_ids), lists.request.excluded
    eligible = np.zeros(size)
    eligible[lists.context.eligible] = 1
    relevant = lists.truth.items
    items = eligible.sum() - excluded.totals(eligible[excluded.values])
    items += relevant.totals(relevant.values >= size)
    hits = lists.hit_count
    false, missed = lists.lengths - hits, relevant.lengths - hits
    return np.array([hits, false, missed, np.maximum(items - hits - false - missed, 0)])


@metric(bounds=RATE, draws=("confusion", lambda lists: _list_confusion(lists).sum(axis=1)))
def list_accuracy(lists: Judged) -> Sums:
    """The share of a user's candidates that are rightly in the list or rightly out of it.

    It keeps the confusion matrix at k. In a large catalogue it is near 1 for any model.
    """
    counts = _list_confusion(lists)
    return counts[0] + counts[3], counts.sum(axis=0)


@metric(reads="labels", bounds=RATE)
def score_coverage(pairs: Pairs) -> Sums:
    """The share of labelled pairs for which there is a score."""
    return pairs.answered
