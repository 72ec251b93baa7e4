"""Which checks run: those asked for, and the default suite."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from recproof.checks.base import CHECKS, Check, as_check
from recproof.checks.evidence import Evidence
from recproof.errors import InputError, Undefined, blamed_on, unknown
from recproof.finding import Finding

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
        return replace(finding, status="warn") if warn and finding.blocks else finding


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
