"""How other libraries define the ranking metrics, as departures from trec_eval."""

from dataclasses import dataclass
from typing import Literal

# With R relevant items and a list of length L: k, L, R, min(R, k) and min(R, L).
Divisor = Literal["k", "length", "relevant", "achievable", "listed"]
Gain = Literal["linear", "binary", "exponential"]
ConventionName = Literal["trec_eval", "rectools", "lenskit", "recbole", "spark", "implicit"]


@dataclass(frozen=True)
class Convention:
    """What each metric divides by, and the choices within NDCG.

    Attributes:
        ideal: How many slots the ideal list fills.
        flat_top: Whether the discount is log2(max(rank, 2)), so that ranks 1 and 2 count alike.
        pooled: Whether precision is all users' hits over all their divisors.
        skips_empty: Whether a user with no list is left out, rather than scoring 0.
        scores_unjudged: Whether a user in the truth with nothing relevant scores 0, rather than
            being left out.
    """

    precision: Divisor = "k"
    recall: Divisor = "relevant"
    map: Divisor = "relevant"
    gain: Gain = "linear"
    ideal: Divisor = "achievable"
    flat_top: bool = False
    pooled: bool = False
    skips_empty: bool = False
    scores_unjudged: bool = False


CONVENTIONS: dict[ConventionName | None, Convention] = {
    None: Convention(),
    "trec_eval": Convention(scores_unjudged=True),
    "rectools": Convention(gain="binary", ideal="k"),
    "lenskit": Convention(
        "length", "achievable", "listed", "binary", flat_top=True, skips_empty=True
    ),
    "recbole": Convention(map="achievable", gain="binary"),
    "spark": Convention(map="achievable", gain="binary"),
    "implicit": Convention("achievable", map="achievable", gain="binary", pooled=True),
}
