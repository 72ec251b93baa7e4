"""Figures, intervals and paired comparisons, worked out from a slice's moments."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from scipy.special import stdtrit

from recproof.arrays import Array
from recproof.result.sums import Measure, SliceSums
from recproof.statistics.clustered import CONFIDENCE, Estimate, fieller
from recproof.statistics.forms import FORMS, contrasts
from recproof.statistics.multiple import holm

Row = dict[str, Any]
THIN = 30
_DOMINANT = 0.8
_NOT_KEPT = "it can't be made from users' sums; name the slice with --by"
_NO_VALUE = "no user has a value"
_CONSTANT = "the predictions, or the ratings, are all the same"
_NO_SPREAD = "no interval: too few users, or all have the same value"


@dataclass(frozen=True)
class Figures:
    """One metric on one slice, for any of the models."""

    sums: SliceSums
    measure: Measure
    models: Sequence[str]

    @property
    def users(self) -> int:
        """How many distinct users stand behind the figures."""
        moments = self.sums.moments.get(self.measure.name)
        return moments.count if moments else self.sums.users

    def level(self, model: str) -> Estimate:
        return self._estimate(lambda value: value, model)

    def difference(self, model: str, baseline: str) -> Estimate:
        return self._estimate(lambda ours, theirs: ours - theirs, model, baseline)

    def lift(self, model: str, baseline: str) -> float:
        """The difference as a share of the baseline's size; NaN over a baseline of 0."""
        size = abs(self.level(baseline).value)
        return self.difference(model, baseline).value / size if size else math.nan

    def excess(self, model: str, baseline: str, lift: float) -> Estimate:
        """By how much the difference passes that lift. Unlike a ratio, it stays near normal
        however small and noisy the baseline is, so every test of a lift is a test of this."""
        bar = 1 + math.copysign(1, self.level(baseline).value) * lift
        return self._estimate(lambda ours, theirs: ours - bar * theirs, model, baseline)

    def p_of_lift(self, model: str, baseline: str, lift: float) -> float | None:
        """Two-sided, for the hypothesis that this is the true lift."""
        difference = self.difference(model, baseline)
        if not self._testable(model, difference):
            return None
        return self.excess(model, baseline, lift).p_value() if difference.error else float(not lift)

    def row(self, model: str, reason: str | None, whole: SliceSums | None = None) -> Row:
        """The model's figure. Where it has none, `reason` says why. `whole` is what was sliced."""
        level, n = self.level(model), self.weight(model)
        low, high = self._clipped(level) if level.error > 0 else (None, None)
        if math.isnan(level.value):
            kept = self.measure.name in self.sums.moments | self.sums.wholes
            own = _CONSTANT if n and self.measure.form == "correlation" else _NO_VALUE
            reason = reason or (own if kept or self.sums.of_items else _NOT_KEPT)
        else:
            reason = _NO_SPREAD if low is None and self.measure.form else None
        return self._named(model=model) | {
            "value": _finite(level.value),
            "low": low,
            "high": high,
            "n": n,
            "reason": reason,
            "flag": self._flag(whole),
        }

    def comparison(self, model: str, baseline: str) -> Row:
        difference = self.difference(model, baseline)
        testable = self._testable(model, difference)
        low, high = difference.interval() if testable else (None, None)
        lift_low, lift_high = self._fieller(model, baseline) if testable else (None, None)
        return self._named(model=model, baseline=baseline) | {
            "difference": _finite(difference.value),
            "low": low,
            "high": high,
            "p_value": difference.p_value() if testable else None,
            "lift": _finite(self.lift(model, baseline)),
            "lift_low": _finite(lift_low),
            "lift_high": _finite(lift_high),
        }

    def _testable(self, model: str, difference: Estimate) -> bool:
        """Two models that agree on every user differ by exactly 0, if the users differ at all."""
        return difference.error > 0 or (difference.value == 0 and self.level(model).error > 0)

    def _fieller(self, model: str, baseline: str) -> tuple[float | None, float | None]:
        difference, level = self.difference(model, baseline), self.level(baseline)
        if not difference.error:
            return 0.0, 0.0
        if not math.isfinite(lift := self.lift(model, baseline)):
            return None, None
        # Taken about the lift itself, so that a narrow interval loses no digits.
        left, further = (self.excess(model, baseline, lift + step) for step in (0, 1))
        covariance = (left.error**2 + level.error**2 - further.error**2) / 2
        t = float(stdtrit(difference.freedom, (1 + CONFIDENCE) / 2))
        size, left = replace(level, value=abs(level.value)), replace(left, value=0)
        low, high = (fieller(left, size, covariance, side * t) for side in (1, -1))
        return (None, None) if low is None or high is None else (lift + low, lift + high)

    def _flag(self, whole: SliceSums | None) -> str | None:
        if self.users < THIN:
            return "thin"
        if whole is None or not self.sums.key.keys() - {"day"}:
            return None
        own, total = (one.pairs if self.sums.of_items else one.n for one in (self.sums, whole))
        return "dominant" if own > _DOMINANT * total else None

    def _named(self, **models: str) -> Row:
        return {**models, "metric": self.measure.name, "slice": dict(self.sums.key)}

    def _estimate(self, combine: Any, *models: str) -> Estimate:
        places = [self.models.index(model) for model in models]
        if self.measure.form is None:
            wholes = self.sums.wholes.get(self.measure.name) or [None] * len(self.models)
            values = [math.nan if wholes[place] is None else wholes[place] for place in places]
            try:
                return Estimate(combine(*values), math.nan, math.nan)
            except ZeroDivisionError:
                return Estimate(math.nan, math.nan, math.nan)
        moments, form = self.sums.moments.get(self.measure.name), FORMS[self.measure.form]
        if moments is None:
            return Estimate(math.nan, math.nan, math.nan)
        terms = self.measure.terms

        def formula(means: Array) -> Any:
            return combine(*(form(means[place * terms : (place + 1) * terms]) for place in places))

        return moments.estimate(formula)

    def weight(self, model: str) -> int:
        """How many user-days, or pooled rows, stand behind the figure."""
        moments = self.sums.moments.get(self.measure.name)
        if moments is None:
            return 0 if self.measure.form else self.sums.n
        last = (self.models.index(model) + 1) * self.measure.terms - 1
        return round(float(moments.means[last]) * moments.count)

    def _clipped(self, level: Estimate) -> tuple[float, float]:
        confidence = 1 - (1 - CONFIDENCE) / contrasts(self.measure.form, self.measure.terms)
        (low, high), (least, most) = level.interval(confidence), self.measure.bounds
        return low if least is None else max(low, least), high if most is None else min(high, most)


def corrected(comparisons: list[Row]) -> list[Row]:
    """One family of comparisons, with Holm's correction applied within each metric."""
    for metric in {row["metric"] for row in comparisons}:
        rows = [row for row in comparisons if row["metric"] == metric]
        for row, adjusted in zip(rows, holm([row["p_value"] for row in rows]), strict=True):
            row["p_unadjusted"], row["p_value"] = row["p_value"], adjusted
    return comparisons


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None
