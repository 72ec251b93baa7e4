"""The ways in which a metric's per-user sums become its figure. The last sum is the weight."""

from dataclasses import dataclass

from recproof.statistics.clustered import Formula


@dataclass(frozen=True)
class Form:
    """How many sums a metric keeps for each user, and the formula over their means."""

    terms: int
    formula: Formula


FORMS = {"mean": Form(2, lambda sums: sums[0] / sums[1])}
