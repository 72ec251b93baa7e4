"""The studentised permutation test (Janssen, 1997; Chung and Romano, 2013).

It holds its level where two arms are alike, however skewed, and still tests the mean where they
are not.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from recproof.arrays import Array, Floats
from recproof.data.ids import scramble
from recproof.threads import kernel

DRAWS = 9_999
# Each draw deals out this many of the most extreme units, on average, one by one. The sum of
# the rest is close to normal and is drawn whole, so the cost does not grow with the arms.
_DEALT = 200
_TIE = 1e-9


@dataclass(frozen=True, eq=False)
class Permuted:
    """The t statistic of a ratio of sums, sorted, over random reassignments of the units."""

    draws: Floats

    @classmethod
    def of(cls, tops: Floats, bottoms: Floats, first: int) -> Self:
        """The first `first` units against the others."""
        count, fewer = len(tops), min(first, len(tops) - first)
        tops = tops - bottoms * (tops.sum() / bottoms.sum())
        # Sorting also keeps the order of the rows out of the result.
        keys = pl.DataFrame({"size": -np.abs(tops), "top": tops, "bottom": bottoms})
        order = keys.select(pl.arg_sort_by(keys.columns)).to_series().to_numpy()
        tops, bottoms = tops[order], bottoms[order]
        terms = np.stack([tops, bottoms, tops * tops, tops * bottoms, bottoms * bottoms], axis=1)
        drawn = _random_sums(terms, fewer)
        with np.errstate(all="ignore"):
            ours, our_variance = _ratio(drawn, fewer)
            theirs, their_variance = _ratio(terms.sum(axis=0) - drawn, count - fewer)
            draws = (ours - theirs) / np.sqrt(our_variance + their_variance)
        return cls(np.sort(draws[~np.isnan(draws)] * (1 if fewer == first else -1)))

    def p_value(self, t: float) -> float:
        """Twice the smaller tail."""
        slack = _TIE * (1 + abs(t))
        beyond = int(min((self.draws <= t + slack).sum(), (self.draws >= t - slack).sum()))
        p_value = min(1.0, 2 * (beyond + 1) / (len(self.draws) + 1))
        if beyond:
            return p_value
        # Past the last draw, the tail is taken to be exponential, which is slower than normal.
        last = float(self.draws[-1 if t > 0 else 0])
        return float(p_value ** max(1.0, t / last)) if last else p_value

    def limits(self, level: float) -> tuple[float, float]:
        """The values of t outside which the p-value is below `level`."""
        rank = max(0, math.ceil(level * (len(self.draws) + 1) / 2 - _TIE) - 2)
        low, high = (float(self.draws[place]) * (1 + _TIE) for place in (rank, -1 - rank))
        return low, high


def _random_sums(terms: Floats, size: int) -> Floats:
    """The column sums of `size` rows picked at random, once for each draw."""
    random = np.random.default_rng(0)
    extreme = min(len(terms), _DEALT * len(terms) // size)
    rest = terms[extreme:]
    dealt = random.hypergeometric(extreme, len(rest), size, DRAWS)
    sums = np.zeros((DRAWS, terms.shape[1]))
    _deal(terms, np.arange(extreme), dealt, sums)
    if len(rest):
        others, mean = (size - dealt)[:, None], rest.mean(axis=0)
        covariance = np.cov(rest - rest[0], rowvar=False, bias=True)
        scale = np.sqrt(np.diag(covariance))
        scaled = covariance / np.outer(*[np.where(scale, scale, 1)] * 2)
        noise = random.multivariate_normal(0 * mean, scaled, DRAWS, method="eigh") * scale
        sums += others * mean + noise * np.sqrt(others * (1 - others / len(rest)))
    return sums


def _ratio(sums: Floats, count: int) -> tuple[Floats, Floats]:
    """Each draw's ratio, and its variance by the delta method."""
    top, bottom, top_squares, products, bottom_squares = sums.T
    ratio = top / bottom
    spread = np.maximum(top_squares - 2 * ratio * products + ratio**2 * bottom_squares, 0)
    return ratio, spread / bottom**2 * count / (count - 1)


@kernel
def _deal(terms: Array, deck: Array, dealt: Array, sums: Array) -> None:
    """A partial Fisher-Yates shuffle for each draw."""
    state = np.uint64(0)
    for draw in range(len(dealt)):
        for place in range(dealt[draw]):
            state += np.uint64(0x9E3779B97F4A7C15)
            share = np.float64(scramble(state) >> np.uint64(11)) * 2.0**-53
            pick = place + np.int64(share * (len(deck) - place))
            row = deck[pick]
            deck[pick] = deck[place]
            deck[place] = row
            for term in range(5):
                sums[draw, term] += terms[row, term]
