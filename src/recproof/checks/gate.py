"""Running checks, and deciding."""

from collections.abc import Sequence
from dataclasses import fields, replace

from recproof.checks import outputs
from recproof.checks.base import ModelCheck
from recproof.checks.evidence import Evidence
from recproof.checks.suites import Case
from recproof.finding import Finding
from recproof.result.result import Result
from recproof.result.sums import SliceSums


def prepare(cases: Sequence[Case], evidence: Evidence) -> Evidence:
    """Let the checks watch the backtest."""
    evidence.observers = [case.check for case in cases if isinstance(case.check, ModelCheck)]
    return evidence


def decide(findings: Sequence[Finding]) -> str:
    """`fail` if any check failed; `pass` if none is inconclusive and some check ran."""
    statuses = {finding.status for finding in findings}
    if "fail" in statuses:
        return "fail"
    return "inconclusive" if "inconclusive" in statuses or statuses <= {"skip"} else "pass"


class Gate(Result):
    """A result whose `findings` are those of its checks, with the `decision` that follows."""

    kind = "gate"

    @property
    def passed(self) -> bool:
        """Whether nothing blocks."""
        return self.decision == "pass"

    def markdown(self) -> str:
        """The decision and the findings, for a pull request."""
        return outputs.as_markdown(self)

    def junit(self) -> str:
        """The findings as JUnit XML."""
        return outputs.as_junit(self)

    def __repr__(self) -> str:
        return outputs.as_text(self)

    def _repr_html_(self) -> str:
        return outputs.as_html(self)


def run_gate(cases: Sequence[Case], evidence: Evidence) -> Gate:
    """Run every check. Those on tables go first, so that a wrong path shows before a backtest."""
    prepare(cases, evidence)
    order = sorted(range(len(cases)), key=lambda at: isinstance(cases[at].check, ModelCheck))
    found = {at: cases[at].run(evidence) for at in order}
    findings = [finding for at in sorted(found) for finding in found[at]]
    result = evidence.ran or _without_backtest(evidence)
    gate = Gate(**{one.name: getattr(result, one.name) for one in fields(result)})
    gate.decision = decide(findings)
    ran = {finding.check for finding in findings if finding.status != "skip"}
    findings += [finding for finding in result.findings if finding.check not in ran]
    gate.findings = findings if evidence.user_data else [replace(f, examples=[]) for f in findings]
    gate.tables = result.tables | evidence.tables
    return gate


def _without_backtest(evidence: Evidence) -> Result:
    protocol = {"description": "Checks alone, with no backtest."}
    everyone = [SliceSums({}, 0, 0, {})]
    return Result(protocol, evidence.log.accounting(), {}, [], None, [], [], [], everyone)
