"""How far a few items, categories or creators take over, in the lists and in the log."""

from collections.abc import Callable
from typing import Any

import numpy as np

from recproof.arrays import Array, Floats
from recproof.metrics.exposure import Exposure
from recproof.metrics.registry import GRID, POSITIVE, RATE, metric

_UNITS = {"": "items", "category_": "categories", "creator_": "creators"}


def gini(counts: Array) -> float:
    """How unevenly the slots go to {units}: 0 is evenly, and near 1 is all to one.

    The Gini coefficient, with those that are never shown counted as 0.
    """
    ranks = 2 * np.arange(1, len(counts) + 1) - len(counts) - 1
    return float(np.sum(ranks * np.sort(counts)) / (len(counts) * counts.sum()))


def entropy(counts: Array) -> float:
    """How widely the slots are spread over {units}, as Shannon's entropy in bits."""
    shares = counts[counts > 0] / counts.sum()
    return float(np.sum(shares * np.log2(1 / shares))) if len(shares) else np.nan


def top_shares(counts: Array, shares: Floats) -> Floats:
    """What the largest `shares` of the counts, rounded up, hold of their sum."""
    held = np.append(0, np.cumsum(np.sort(counts)[::-1])) / counts.sum()
    return np.asarray(held[np.ceil(shares * len(counts) - 1e-9).astype(int)])


def long_tail_curve(counts: Array) -> Floats:
    """The share of the counts that the top 0%, 1%, and so on to 100% hold."""
    return top_shares(counts, GRID)


def _top_share(percent: int) -> Callable[[Array], float]:
    def share(counts: Array) -> float:
        return float(top_shares(counts, np.array([percent / 100]))[0])

    share.__name__ = f"top{percent}_share"
    share.__doc__ = f"The share of the slots taken by the top {percent}% of {{units}}, rounded up."
    return share


def _counts(shown: Exposure, units: str, in_log: bool) -> Array:
    counts = shown.popularity if in_log else shown.counts
    if units == "items":
        return counts
    members = getattr(shown.context, units)[shown.items]
    return np.asarray((members.T @ counts)[np.unique(members.indices)])


def _declare(measure: Callable[[Array], float], prefix: str, units: str) -> None:
    """The measure of the lists, and beside it that of the log."""
    name, spreads = prefix + measure.__name__, measure is entropy
    traits: dict[str, Any] = {"higher_is_better": spreads, "bounds": POSITIVE if spreads else RATE}

    def in_lists(shown: Exposure) -> float:
        return measure(_counts(shown, units, in_log=False))

    def in_log(shown: Exposure) -> float:
        return measure(_counts(shown, units, in_log=True))

    in_lists.__doc__ = str(measure.__doc__).format(units=units)
    in_log.__doc__ = f"`{name}` of the training window, where each of an item's users is a slot."
    metric(name=name, reads="exposure", beside=(f"log_{name}",), **traits)(in_lists)
    metric(name=f"log_{name}", reads="exposure", takes_k=False, **traits)(in_log)


def _declare_amplification(prefix: str, units: str) -> None:
    def amplification(shown: Exposure) -> float:
        return gini(_counts(shown, units, in_log=False)) - gini(_counts(shown, units, in_log=True))

    amplification.__doc__ = (
        f"How much more the lists favour a few {units} than users do: "
        f"`{prefix}gini` less `log_{prefix}gini`."
    )
    name = f"{prefix}amplification"
    metric(name=name, reads="exposure", higher_is_better=False, bounds=(-1.0, 1.0))(amplification)


for _prefix, _units in _UNITS.items():
    for _measure in (gini, entropy, *map(_top_share, (1, 5, 10))):
        _declare(_measure, _prefix, _units)
    _declare_amplification(_prefix, _units)
