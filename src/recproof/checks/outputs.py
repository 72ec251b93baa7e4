"""A gate's findings for the terminal, a notebook, a pull request and a CI server."""

import html
import re
import textwrap
from collections import Counter
from collections.abc import Sequence
from xml.etree import ElementTree

from recproof.display import Table, labelled, markdown_text, printable
from recproof.finding import WORST_FIRST, Finding, counted_by_status
from recproof.result import summary
from recproof.result.result import Result

_DECISIONS = {"pass": "Passed", "fail": "Failed", "inconclusive": "Inconclusive, so not passed"}


def headline(gate: Result) -> str:
    """The decision, with the count of each status."""
    parts = counted_by_status(finding.status for finding in gate.findings)
    return f"{_DECISIONS[str(gate.decision)]}: {', '.join(parts)}."


def details(finding: Finding) -> list[str]:
    """A finding's message, examples and remedy, one to a line."""
    examples = [f"For example: {'; '.join(finding.examples)}"] * bool(finding.examples)
    return [printable(line) for line in (finding.message, *examples, finding.remedy) if line]


def as_text(gate: Result) -> str:
    """The backtest, then the findings with the worst last, next to the decision."""
    ran = [finding for finding in gate.findings if finding.status != "skip"]
    ran.sort(key=lambda finding: -WORST_FIRST.index(finding.status))
    width = max((len(finding.check) for finding in ran), default=0)
    lines = []
    for finding in ran:
        status = finding.status.upper() if finding.blocks else finding.status
        margin = f"{status:<12} {printable(finding.check):<{width}}  "
        for line in details(finding):
            blank = " " * len(margin)
            lines.append(textwrap.fill(line, 100, initial_indent=margin, subsequent_indent=blank))
            margin = blank
    skipped = [labelled("Skipped" * (not at), line) for at, line in enumerate(_skipped(gate))]
    parts = summary.as_text(_figures(gate)), "\n".join(skipped), "\n".join(lines)
    return "\n\n".join([*filter(None, parts), labelled("Gate", headline(gate))])


def as_html(gate: Result) -> str:
    """The same, for a notebook."""
    head = f"<h3>Gate: {html.escape(headline(gate))}</h3>"
    return head + _table(_worst_first(gate)).html() + summary.as_html(_figures(gate))


def as_markdown(gate: Result) -> str:
    """The problems in plain view, and everything else folded away."""
    findings, record = _worst_first(gate), _figures(gate)
    problems = [finding for finding in findings if finding.status not in ("pass", "skip")]
    parts = [f"## recproof check\n\n**{headline(gate)}**"]
    parts += [_table(problems).markdown()] * bool(problems)
    parts += [
        f"{markdown_text(title)}\n\n{one.markdown()}" for title, one in summary.tables(record)
    ]
    parts += [f"**{label}** {markdown_text(text)}" for label, text in summary.preamble(record)]
    if rest := findings[len(problems) :]:
        parts += ["<details><summary>Passed and skipped</summary>", _table(rest).markdown()]
        parts += ["</details>"]
    return "\n\n".join(parts) + "\n"


def as_junit(gate: Result) -> str:
    """One test case for each finding. Whatever blocks the gate is a failure."""
    findings = list(gate.findings)
    if gate.decision != "pass" and not any(one.blocks for one in findings):
        findings.append(Finding("gate", "inconclusive", "No check could run."))
    suite = ElementTree.Element(
        "testsuite",
        name="recproof",
        tests=str(len(findings)),
        failures=str(sum(finding.blocks for finding in findings)),
        errors="0",
        skipped=str(sum(finding.status == "skip" for finding in findings)),
    )
    seen: Counter[str] = Counter()
    for finding in findings:
        seen[finding.check] += 1
        name = finding.check + (f"[{seen[finding.check]}]" if seen[finding.check] > 1 else "")
        case = ElementTree.SubElement(suite, "testcase", classname="recproof", name=_xml(name))
        message = _xml(finding.message)
        if finding.blocks:
            body = ElementTree.SubElement(case, "failure", type=finding.status, message=message)
        elif finding.status == "skip":
            body = ElementTree.SubElement(case, "skipped", message=message)
        else:
            body = ElementTree.SubElement(case, "system-out")
        body.text = _xml("\n".join(details(finding)))
    suites = ElementTree.Element("testsuites")
    suites.append(suite)
    ElementTree.indent(suites)
    return ElementTree.tostring(suites, "unicode", xml_declaration=False) + "\n"


def _xml(text: str) -> str:
    """XML has no way to write these characters."""
    return re.sub("[\ud800-\udfff\ufffe\uffff]", "\ufffd", printable(text))


def _figures(gate: Result) -> summary.Record:
    return gate.to_dict() | {"findings": [], "verdicts": [], "decision": None}


def _worst_first(gate: Result) -> list[Finding]:
    return sorted(gate.findings, key=lambda finding: WORST_FIRST.index(finding.status))


def _skipped(gate: Result) -> list[str]:
    """The skipped checks, gathered by reason."""
    names: dict[str, list[str]] = {}
    for finding in gate.findings:
        if finding.status == "skip":
            names.setdefault(finding.message, []).append(finding.check)
    return [f"{', '.join(checks)} ({reason.rstrip('.')})." for reason, checks in names.items()]


def _table(findings: Sequence[Finding]) -> Table:
    rows = [[one.status, one.check, " ".join(details(one))] for one in findings]
    return Table(["status", "check", "finding"], rows, labels=3)
