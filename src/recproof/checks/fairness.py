"""Whether lists treat groups alike, and whether they crowd onto the bestsellers."""

from typing import ClassVar

from pydantic import Field

from recproof.checks.base import MetricName
from recproof.checks.evidence import Evidence
from recproof.checks.quality import Comparison, Floor
from recproof.display import number
from recproof.errors import Undefined
from recproof.evaluation.rules import Rules
from recproof.finding import Finding


class Parity(Floor):
    """The protected group that is served least is shown to get at least `limit` of what the group
    that is served most gets.

    The run's `protected` setting names the attribute, of users or of items.
    """

    name: ClassVar[str] = "parity"
    by_default = "blocks"
    remedy = "Slice by the attribute to see who is left out, and re-rank or add training data."

    metric: MetricName = "disparate_impact@10"
    """The ratio to judge."""
    limit: float = 0.8
    """The lowest ratio. The default is the four-fifths rule."""

    def applies(self, rules: Rules) -> bool:
        return rules.protected is not None

    def judge(self, label: str, evidence: Evidence) -> Finding:
        if evidence.plan and not self.applies(evidence.plan.rules):
            raise Undefined("it needs an attribute, named by `protected` under [evaluate]")
        return super().judge(label, evidence)


class Amplification(Comparison):
    """The lists favour bestsellers little more than the baseline's do.

    Amplification is the Gini coefficient of the lists less that of the log. The default suite only
    warns, since a narrower model may still be the better one.
    """

    name: ClassVar[str] = "amplification"
    by_default = "warns"
    remedy = "Wrap the model in `popularity-penalty`, or weaken its regularisation."

    metric: MetricName = "amplification@10"
    """Or `category_amplification` or `creator_amplification`."""
    margin: float = Field(default=0.05, ge=0)
    """How far it may be above the baseline's."""
    limit: float | None = None
    """A fixed ceiling, in place of the baseline's figure and the margin."""

    def judge(self, label: str, evidence: Evidence) -> Finding:
        value, limit, against = self._value(label, evidence), self.limit, ""
        if limit is None:
            baseline = self.rival(label, evidence)
            usual = self._value(baseline, evidence)
            limit, against = usual + self.margin, f", and {number(usual)} for {baseline}"
        message = f"{self.metric} is {number(value)}{against} (limit {number(limit)})."
        return self.at_most(value, limit, message)

    def _value(self, label: str, evidence: Evidence) -> float:
        return float(self.row(self.figures(evidence.result)[0], label, evidence.result)["value"])
