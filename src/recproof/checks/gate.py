"""Running checks, and deciding."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from recproof.checks import outputs
from recproof.checks.base import CHECKS, Check, ModelCheck, as_check
from recproof.checks.evidence import Evidence
from recproof.errors import InputError, Undefined, blamed_on, unknown
from recproof.finding import Finding
from recproof.result.result import Result
from recproof.result.sums import SliceSums

GROUPS = (
    "data",
    "features",
    "quality",
    "lists",
    "leakage",
    "objective",
    "embeddings",
    "sessions",
    "training",
    "inference",
)
HEALTH = ("lists", "embeddings", "training", "inference")
_DEFAULT = "default"


@dataclass(frozen=True)
class Case:
    """A check in a suite. One that was asked for blocks the gate if it can't run."""

    kind: type[Check]
    check: Check | None
    asked: bool

    def run(self, evidence: Evidence) -> list[Finding]:
        if self.check is None:
            return [Finding(self.kind.name, "skip", "it runs only when asked for.")]
        try:
            with blamed_on(f"The check {self.kind.name}"):
                answer = self.check.run(evidence)
        except Undefined as reason:
            answer = self.check.finding("skip", f"{reason}.")
        findings = answer if isinstance(answer, list) else [answer]
        if not findings or not all(isinstance(finding, Finding) for finding in findings):
            raise InputError(
                f"The check {self.kind.name} returned {answer!r:.60}, not a finding.\n"
                "Return self.at_most(...) or self.finding(...) from its run method."
            )
        return [self._weighed(finding, self.check.warn) for finding in findings]

    def _weighed(self, finding: Finding, warn: bool) -> Finding:
        if finding.status == "skip" and self.asked:
            finding = replace(
                finding, status="inconclusive", message=f"Could not run: {finding.message}"
            )
        return replace(finding, status="warn") if warn and outputs.blocks(finding) else finding


def default_suite(groups: Iterable[str] = GROUPS) -> list[Case]:
    """The built-in checks of some groups. Those that must be asked for are listed as skipped."""
    built_in = [kind for kind in CHECKS.values() if kind.is_built_in()]
    kinds = [kind for group in groups for kind in built_in if kind.group == group]
    return [
        Case(kind, kind(warn=kind.by_default == "warns") if kind.by_default else None, False)
        for kind in kinds
    ]


def suite(given: Any = None, locate: Callable[[str], str] = str) -> list[Case]:
    """The checks asked for, or the default suite. The name `default` adds it to the others."""
    given = [given] if isinstance(given, str | Mapping | Check | type) else list(given or ())
    named = [one for one in given if one not in (_DEFAULT, {"name": _DEFAULT})]
    checks = [as_check(one, locate) for one in named]
    cases = [Case(type(check), check, True) for check in checks]
    if given and len(named) == len(given):
        return cases
    kinds = {case.kind for case in cases}
    return cases + [case for case in default_suite() if case.kind not in kinds]


def require_labels(cases: Sequence[Case], labels: Sequence[str]) -> None:
    """Refuse a check that names a model which the gate lacks."""
    for case in cases:
        for key in ("model", "baseline"):
            if (label := getattr(case.check, key, None)) not in (None, *labels):
                raise unknown(f"{key} in the check '{case.kind.name}':", str(label), labels)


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
