"""How near predicted ratings come to the real ones."""

import numpy as np
import polars as pl

from recproof.arrays import Floats, Ints
from recproof.data.rows import sums_by
from recproof.errors import Undefined
from recproof.metrics.pairs import Pairs
from recproof.metrics.registry import POSITIVE, RATE, Sums, metric
from recproof.threads import in_parallel

_BESIDE = ("prediction_coverage",)
_CORRELATION = (-1.0, 1.0)


@metric(reads="ratings", form="root", higher_is_better=False, bounds=POSITIVE, beside=_BESIDE)
def rmse(pairs: Pairs) -> Sums:
    """The root of the mean squared error of the predicted ratings.

    Over every rating that has a prediction, so read it beside `prediction_coverage`.
    """
    return pairs.mean((pairs.predicted - pairs.actual) ** 2)


@metric(reads="ratings", higher_is_better=False, bounds=POSITIVE, beside=_BESIDE)
def mae(pairs: Pairs) -> Sums:
    """The mean size of the error of the predicted ratings."""
    return pairs.mean(np.abs(pairs.predicted - pairs.actual))


@metric(reads="ratings", form="root", higher_is_better=False, bounds=POSITIVE, beside=_BESIDE)
def nrmse(pairs: Pairs) -> Sums:
    """RMSE as a share of the rating scale: the highest rating less the lowest."""
    if not pairs.scale:
        raise Undefined("every rating is the same")
    return pairs.mean(((pairs.predicted - pairs.actual) / pairs.scale) ** 2)


@metric(reads="ratings", form="correlation", bounds=_CORRELATION, beside=_BESIDE)
def pearson(pairs: Pairs) -> Sums:
    """The linear correlation of predicted and actual ratings, over all pairs."""
    x, y = pairs.predicted, pairs.actual
    return *map(pairs.total, (x, y, x * x, y * y, x * y)), pairs.count


@metric(reads="ratings", merges=False, bounds=_CORRELATION, beside=_BESIDE)
def spearman(pairs: Pairs) -> Sums:
    """The correlation of the ranks of predicted and actual ratings, over all pairs.

    Ties share their mean rank.
    """
    levels = in_parallel(_levels, (pairs.predicted, pairs.actual))
    if not all(level.any() for level in levels):
        raise Undefined("the predictions, or the ratings, are all the same")
    count = len(pairs.owners)
    ranks = in_parallel(lambda level: _up_to(np.bincount(level) / count)[level], levels)
    spreads = [rank.std() for rank in ranks]
    x, y = ((rank - 0.5) / spread for rank, spread in zip(ranks, spreads, strict=True))
    value = float(np.mean(x * y))
    pull = x * y - value * (x * x + y * y) / 2
    # A pair that weighs more also raises the rank of every pair above it.
    sides = zip(levels, (y - value * x, x - value * y), spreads, strict=True)
    pull -= sum(in_parallel(lambda side: _raised(*side), sides)) / count
    return pairs.linearised(value, pairs.total(pull / count))


def _levels(values: Floats) -> Ints:
    """Each value's place among the distinct ones."""
    return (pl.Series(values).rank("dense") - 1).to_numpy()


def _raised(levels: Ints, slopes: Floats, spread: float) -> Floats:
    return (_up_to(sums_by(levels, slopes, 0)) / spread)[levels]


def _up_to(per_level: Floats) -> Floats:
    """The sum of the levels below each one, and half of its own."""
    return np.cumsum(per_level) - per_level / 2


@metric(reads="ratings", bounds=RATE)
def prediction_coverage(pairs: Pairs) -> Sums:
    """The share of ratings for which there is a prediction."""
    return pairs.answered
