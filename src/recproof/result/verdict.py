"""Whether a model beats the baseline."""

from dataclasses import dataclass
from typing import Literal

from recproof.display import percent
from recproof.result.figures import Figures
from recproof.statistics.clustered import CONFIDENCE
from recproof.statistics.multiple import holm

Outcome = Literal["beats", "does not beat", "inconclusive"]
_SAME_CASES = 0.999


@dataclass(frozen=True)
class Verdict:
    """A model against the baseline on one metric. `lift`, `low` and `high` are relative changes.

    `reason` says why a lead is still no win.
    """

    model: str
    baseline: str
    metric: str
    outcome: Outcome
    lift: float | None
    low: float | None
    high: float | None
    reason: str | None = None

    def __str__(self) -> str:
        claim = {
            "beats": "beats",
            "does not beat": "does not beat",
            "inconclusive": "is inconclusive against",
        }[self.outcome]
        interval = f"95% interval {percent(self.low, True)} to {percent(self.high, True)}"
        return (
            f"{self.model} {claim} {self.baseline} on {self.metric}: "
            f"{percent(self.lift, True)} ({'no interval' if self.low is None else interval})."
            + (f" {self.reason}" if self.reason else "")
        )


def decide(
    figures: Figures, candidates: list[str], baseline: str, min_lift: float
) -> list[Verdict]:
    """A model beats the baseline when its lift is shown to be above `min_lift`, and does not when
    it is shown to be below. Holm's correction runs across the candidates."""
    better = 1 if figures.measure.higher_is_better else -1
    rows = [figures.comparison(model, baseline) for model in candidates]
    p_values = [figures.p_of_lift(model, baseline, better * min_lift) for model in candidates]
    verdicts = []
    for row, p_value in zip(rows, holm(p_values), strict=True):
        outcome: Outcome = "inconclusive"
        reason = None
        if p_value is not None and p_value < 1 - CONFIDENCE:
            enough = better * figures.excess(row["model"], baseline, better * min_lift).value > 0
            sides = (row["model"], baseline) if enough else (baseline, row["model"])
            if not (reason := _skipped_cases(figures, *sides)):
                outcome = "beats" if enough else "does not beat"
                if not enough and better * row["difference"] > 0:
                    reason = f"It takes a lift of {percent(min_lift)}."
        lifts = row["lift"], row["lift_low"], row["lift_high"]
        verdicts.append(Verdict(row["model"], baseline, row["metric"], outcome, *lifts, reason))
    return verdicts


def _skipped_cases(figures: Figures, winner: str, loser: str) -> str | None:
    """A model could win just by giving no answer where the answer is hard."""
    own, other = figures.weight(winner), figures.weight(loser)
    if own >= _SAME_CASES * other:
        return None
    return f"{winner} has a value for only {own:,} cases, against {other:,} for {loser}."
