"""Whether a model is good enough: against a baseline, and against fixed limits."""

import math
from dataclasses import replace
from typing import Any, ClassVar

from pydantic import Field

from recproof.checks.base import MetricName, ModelCheck
from recproof.checks.evidence import Evidence
from recproof.checks.reruns import earlier_plans, rerun
from recproof.display import counted, number, percent
from recproof.errors import Undefined, unknown
from recproof.finding import Finding, Status
from recproof.result.figures import Figures
from recproof.result.result import Result
from recproof.result.verdict import Verdict, decide
from recproof.settings import Relative, one_or_many
from recproof.statistics.clustered import CONFIDENCE, Estimate
from recproof.statistics.multiple import holm

MIN_USERS = 20
"""With fewer users than this, an interval is not to be trusted."""
STATUSES: dict[str, Status] = {
    "beats": "pass",
    "does not beat": "fail",
    "inconclusive": "inconclusive",
}
# Standard errors between a value and its limit that a 5% test detects four times in five.
_DETECTABLE = 2.8


class MetricCheck(ModelCheck):
    """A check on one metric of the backtest."""

    group: ClassVar[str] = "quality"

    metric: MetricName | None = None
    """By default the run's first metric, ndcg@10."""

    def metrics(self) -> list[str]:
        return [self.metric] if self.metric else []

    def figures(self, result: Result, by: str | list[str] | None = None) -> list[Figures]:
        """This check's metric, on each slice."""
        measures = [one for one in result.measures if self.metric in (None, one.name)]
        if not measures:
            raise Undefined(f"the run did not measure {self.metric}")
        return result.figures(by, measures[:1])

    def row(self, part: Figures, label: str, result: Result) -> dict[str, Any]:
        """A model's value and interval on a slice."""
        name = part.measure.name
        row = part.row(label, result.reasons.get(name, {}).get(label))
        if row["value"] is None:
            raise Undefined(f"{name} has no value: {row['reason']}")
        return row


class Comparison(MetricCheck):
    """A check of one model against another."""

    baseline: str | None = None
    """The label to compare with. By default the run's: `current`, or else `popular`."""

    def rival(self, label: str, evidence: Evidence) -> str:
        baseline = self.baseline or evidence.result.baseline
        if baseline is None or baseline == label:
            raise Undefined("it is the baseline, so there is nothing to compare it with")
        return baseline

    def verdict(self, result: Result, label: str, baseline: str, lift: float) -> Verdict:
        """Whether the lift is shown to be above `lift`, corrected for all who face the baseline."""
        overall = self.figures(result)[0]
        if overall.measure.form is None:
            raise Undefined(f"{overall.measure.name} has no interval; give it a floor or a ceiling")
        rivals = [model for model in result.models if model not in (baseline, result.baseline)]
        rivals += [label] * (label not in rivals)
        verdict = decide(overall, rivals, baseline, lift)[rivals.index(label)]
        too_few = overall.sums.users < MIN_USERS
        return replace(verdict, outcome="inconclusive") if too_few else verdict

    def describe(self, result: Result, verdict: Verdict, lift: float) -> str:
        overall = self.figures(result)[0]
        interval = f"95% interval {percent(verdict.low, True)} to {percent(verdict.high, True)}"
        limit = lift if overall.measure.higher_is_better else -lift
        period = result.protocol.get("period")
        text = (
            f"{verdict.metric} is {percent(verdict.lift, True)} against {verdict.baseline} "
            f"({'no interval' if verdict.low is None else interval}; limit {percent(limit, True)})"
            + (f" for {period[0]} to {period[1]}." if period else ".")
        )
        if verdict.outcome != "inconclusive":
            return text
        excess = overall.excess(verdict.model, verdict.baseline, limit)
        return f"{text} {more_needed(excess, 0, overall.sums.users)}"


class Beats(Comparison):
    """The model's lift over the baseline is shown to be above `min_lift`.

    A win is tried again on one fold in each of up to three earlier windows, which refits both
    models that often. A clear loss in one of them makes it inconclusive.
    """

    name: ClassVar[str] = "beats"
    by_default = "blocks"
    remedy = "Keep the baseline, improve the model, or judge on more users."

    min_lift: Relative | None = Field(default=None, ge=0, lt=1)
    """The relative lift to be shown. By default the run's, 0.01."""
    seasons: int = Field(default=3, ge=0, le=100)
    """How many earlier windows to try."""

    def judge(self, label: str, evidence: Evidence) -> Finding:
        baseline, result = self.rival(label, evidence), evidence.result
        lift = result.protocol["min_lift"] if self.min_lift is None else self.min_lift
        verdict = self.verdict(result, label, baseline, lift)
        status, message = STATUSES[verdict.outcome], self.describe(result, verdict, lift)
        losses: list[str] = []
        if status == "pass" and self.seasons:
            tried, losses = self._earlier(evidence, verdict)
            windows = counted(tried, "earlier window")
            if losses:
                status = "inconclusive"
                message += f" The win may be one season's: it clearly lost in {len(losses)} of"
                message += f" {windows}."
            else:
                message += f" No reversal in {windows}." if tried else " No earlier window to try."
        return self.finding(status, message, verdict.lift, lift, losses)

    def _earlier(self, evidence: Evidence, win: Verdict) -> tuple[int, list[str]]:
        plan = evidence.plan
        plans = earlier_plans(plan, win.model, win.baseline, self.seasons) if plan else []
        results = [result for plan in plans if (result := rerun(plan, win.metric))]
        windows = [result.figures()[0] for result in results]
        return len(results), [
            f"{percent(windows[at].lift(win.model, win.baseline), True)} "
            f"from {results[at].protocol['cutoffs'][0]}"
            for at in shown_worse(windows, win.model, win.baseline, 0.0)
        ]


class NoWorse(Comparison):
    """The model is no worse than the baseline, overall or for any slice of users, beyond a margin.

    Overall, that has to be shown. A slice fails only if it is shown to be worse, after correction
    for the number of slices. Those that can't be decided are listed, and don't block.
    """

    name: ClassVar[str] = "no-worse"
    by_default = "blocks"
    remedy = "Keep the baseline, at least for the users who lose, or judge on more users."

    margin: Relative = Field(default=0.02, ge=0, lt=1)
    """The relative loss that is tolerated."""
    by: list[str] | str | None = None
    """What to slice by. By default segments, and whatever else the run slices by."""

    def slices(self) -> list[str]:
        return one_or_many(self.by)

    def judge(self, label: str, evidence: Evidence) -> Finding:
        baseline, result = self.rival(label, evidence), evidence.result
        verdict = self.verdict(result, label, baseline, -self.margin)
        status, message = STATUSES[verdict.outcome], self.describe(result, verdict, -self.margin)
        names = result.by if self.by is None else self.slices()
        parts = [part for name in names for part in self.figures(result, name)]
        worse = [parts[at] for at in shown_worse(parts, label, baseline, self.margin)]
        undecided = [
            slice_name(part)
            for part in parts
            if part not in worse
            and decide(part, [label], baseline, -self.margin)[0].outcome != "beats"
        ]
        losses = [
            f"{slice_name(part)} ({percent(part.lift(label, baseline), True)})" for part in worse
        ]
        if worse:
            status = "fail"
            message = f"it is worse than {baseline} for {_listed(losses, 3)}. Overall, {message}"
        message += f" Undecided: {_listed(undecided, 10)}." * bool(undecided)
        return self.finding(status, message, verdict.lift, -self.margin, losses[3:])


class Floor(MetricCheck):
    """A metric is shown to be at least `limit`.

    The whole 95% interval must clear the limit. A metric with no interval, such as coverage, is
    judged by its value.
    """

    name: ClassVar[str] = "floor"
    remedy = "Improve the model, or judge on more users if the interval holds the limit."
    side: ClassVar[int] = 1

    limit: float
    """The limit."""
    slice: dict[str, str] = Field(default_factory=dict)
    """The users to judge, such as `{ segment = "vip" }`. By default everyone."""

    def slices(self) -> list[str]:
        return list(self.slice)

    def judge(self, label: str, evidence: Evidence) -> Finding:
        result = evidence.result
        parts = self.figures(result, list(self.slice))
        part = next((part for part in parts if part.sums.key == self.slice), None)
        if part is None:
            wanted = ", ".join(f"{name}={value}" for name, value in self.slice.items())
            raise unknown("slice", wanted, map(slice_name, parts[:20]))
        name, row = part.measure.name, self.row(part, label, result)
        ends = [row["value"]] if row["low"] is None else [row["low"], row["high"]]
        cleared = [self.side * (end - self.limit) >= 0 for end in ends]
        status: Status = "pass" if all(cleared) else "inconclusive" if any(cleared) else "fail"
        interval = f"95% interval {number(ends[0])} to {number(ends[-1])}; " * (len(ends) > 1)
        where = f" for {slice_name(part)}" if self.slice else ""
        message = f"{name} is {number(row['value'])}{where} ({interval}limit {self.limit:g})."
        if status == "inconclusive" or (part.measure.form and part.sums.users < MIN_USERS):
            status = "inconclusive"
            message += f" {more_needed(part.level(label), self.limit, part.sums.users)}"
        return self.finding(status, message, row["value"], self.limit)


class Ceiling(Floor):
    """A metric is shown to be at most `limit`, in the same way."""

    name: ClassVar[str] = "ceiling"
    side: ClassVar[int] = -1


def shown_worse(parts: list[Figures], model: str, baseline: str, margin: float) -> list[int]:
    """The places of those of a family where the model loses more than `margin`, after Holm."""

    def p_value(part: Figures) -> float | None:
        better = 1 if part.measure.higher_is_better else -1
        p = part.p_of_lift(model, baseline, -better * margin)
        if p is None or part.sums.users < MIN_USERS:
            return None
        return p if better * part.excess(model, baseline, -better * margin).value < 0 else 1.0

    adjusted = holm([p_value(part) for part in parts])
    return [at for at, p in enumerate(adjusted) if p is not None and p < 1 - CONFIDENCE]


def more_needed(estimate: Estimate, limit: float, users: int) -> str:
    """How many users would settle it, if the value stays where it is."""
    gap = abs(estimate.value - limit)
    if not estimate.error > 0:
        return f"Too little to go on: {counted(users, 'user')}, and it takes {MIN_USERS} with hits."
    times = (_DETECTABLE * estimate.error / gap) ** 2 if gap else math.inf
    if times > 100:
        return f"It is so near the limit that 100 times the {users:,} users would not settle it."
    needed = max(MIN_USERS, float(f"{users * times:.2g}"), users + 1)
    return f"Settling it would take about {needed:,.0f} users, and there are {users:,}."


def _listed(names: list[str], most: int) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def slice_name(part: Figures) -> str:
    """Such as `segment=vip`."""
    return ", ".join(f"{name}={value}" for name, value in part.sums.key.items())
