"""Whether lists treat groups alike, and whether they crowd onto the bestsellers."""

from typing import ClassVar

from recproof.checks.base import MetricName, Share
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
    """The lists don't crowd onto a few items far more than the baseline's do.

    Amplification is the Gini coefficient of the lists less that of the log. As the coefficient
    nears 1 it hardly moves, so the margin is a share of the room that the baseline leaves. The
    default suite only warns, since a narrower model may still be the better one.
    """

    name: ClassVar[str] = "amplification"
    by_default = "warns"
    remedy = "Wrap the model in `popularity-penalty`, or weaken its regularisation."

    metric: MetricName = "gini@10"
    """Or `category_gini` or `creator_gini`."""
    margin: Share = 0.5
    """How much of the way from the baseline's coefficient to 1 the model's may go."""
    limit: float | None = None
    """A fixed ceiling on amplification, in place of the baseline and the margin."""

    def judge(self, label: str, evidence: Evidence) -> Finding:
        def gini(model: str, name: str = self.metric) -> float:
            figures = self.replace(metric=name).figures(evidence.result)[0]
            return float(self.row(figures, model, evidence.result)["value"])

        in_log = gini(label, f"log_{self.metric.partition('@')[0]}")
        value, limit, against = gini(label) - in_log, self.limit, ""
        if limit is None:
            baseline = self.rival(label, evidence)
            usual = gini(baseline)
            limit = usual + self.margin * (1 - usual) - in_log
            against = f", and {baseline} by {number(usual - in_log)}"
        message = f"it raises the log's Gini by {number(value)}{against} (limit {number(limit)})."
        return self.at_most(value, limit, message)
