"""Whether a win survives other reasonable ways to measure it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from recproof.checks.evidence import Evidence
from recproof.checks.quality import Comparison
from recproof.checks.reruns import between, rerun
from recproof.data.calendar import days
from recproof.data.splits import Rolling
from recproof.display import percent
from recproof.errors import Undefined
from recproof.evaluation.plan import Plan
from recproof.finding import Finding, Status
from recproof.settings import CommaSeparated

Change = Literal["repeats", "k", "horizon", "seed"]


class Robust(Comparison):
    """The model is still shown to be ahead under the other repeat rule, half the k, half the
    horizon and another seed.

    It reruns the backtest of both models once for each change.
    """

    name: ClassVar[str] = "robust"
    remedy = "Decide which setting matches production, and judge by that one."

    vary: Annotated[tuple[Change, ...], CommaSeparated] = Field(
        default=("repeats", "k", "horizon", "seed"), min_length=1
    )
    """What to change, one at a time."""

    def judge(self, label: str, evidence: Evidence) -> Finding:
        baseline = self.rival(label, evidence)
        if evidence.plan is None:
            raise Undefined("it needs the models, to run them again")
        verdicts = {"as set": self.verdict(evidence.result, label, baseline, 0.0)}
        plan, metric = between(evidence.plan, label, baseline), verdicts["as set"].metric
        for change, changed, measured in self._changes(plan, metric):
            if (result := rerun(changed, measured)) is None:
                raise Undefined(f"{change}, there is nothing to judge")
            verdicts[change] = self.replace(metric=measured).verdict(result, label, baseline, 0.0)
        outcomes = {verdict.outcome for verdict in verdicts.values()}
        status: Status = "pass" if outcomes == {"beats"} else "inconclusive"
        status = "fail" if "does not beat" in outcomes else status
        lifts = ", ".join(f"{percent(one.lift, True)} {name}" for name, one in verdicts.items())
        examples = (f"{name}: {one}" for name, one in verdicts.items() if one.outcome != "beats")
        return self.finding(status, f"its lift over {baseline} is {lifts}.", examples=examples)

    def _changes(self, plan: Plan, metric: str) -> Iterator[tuple[str, Plan, str]]:
        name, _, k = metric.partition("@")
        if "repeats" in self.vary:
            rule = "allowed" if plan.exclude_seen else "excluded"
            yield f"with repeats {rule}", replace(plan, exclude_seen=not plan.exclude_seen), metric
        if "k" in self.vary:
            if not k:
                raise Undefined(f"{metric} has no k to change")
            other = int(k) // 2 or 2
            yield f"at k={other}", plan, f"{name}@{other}"
        if "horizon" in self.vary:
            if not isinstance(plan.split, Rolling):
                raise Undefined("only the rolling backtest has a horizon to change")
            split = plan.split.replace(horizon=days(plan.split.horizon).days // 2 or 2)
            folds = split.plan_at(plan.log, [fold.cutoff for fold in plan.folds if fold.cutoff])
            yield f"over {split.horizon}", replace(plan, split=split, folds=folds), metric
        if "seed" in self.vary:
            rules = plan.rules.replace(seed=plan.rules.seed ^ 1)
            yield f"with seed {rules.seed}", replace(plan, rules=rules), metric
