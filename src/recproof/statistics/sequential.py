"""Always-valid p-values: Robbins's normal mixture (1970), as used by Johari et al. (2022).

`clock` is the information gathered so far, in multiples of the mixture's own. The boundary is
3.66 standard errors at 1, and stays between 3.03 and 3.3 from 2 to 100.
"""

import math

from scipy.special import ndtr, ndtri


def always_valid(p_value: float, clock: float) -> float:
    """A single look's two-sided p-value, made safe to check at every look."""
    evidence = float(ndtri(p_value / 2)) ** 2 * clock / (1 + clock) - math.log1p(clock)
    return math.exp(-max(evidence, 0) / 2)


def single_look_level(level: float, clock: float) -> float:
    """The p-value that one look must reach for its always-valid p-value to be `level`."""
    boundary = math.sqrt((1 + 1 / clock) * (math.log1p(clock) - 2 * math.log(level)))
    return float(2 * ndtr(-boundary))
