"""The page of a backtest, of scored lists, and of a gate."""

from collections.abc import Iterator
from dataclasses import replace

from recproof.display import summary_of
from recproof.report.command import backtest_command
from recproof.report.layout import Page, Section
from recproof.report.pages import accuracy, diagnostics
from recproof.report.pages.people import people
from recproof.report.pages.run import Run
from recproof.report.pages.shared import method, notes_of, statuses
from recproof.report.pages.verdict import first_screen
from recproof.report.words import Row
from recproof.result.result import Result
from recproof.result.summary import preamble

_SECTIONS = (
    accuracy.leaderboard,
    accuracy.daily,
    accuracy.segments,
    accuracy.slices,
    diagnostics.weak_spots,
    diagnostics.repeats,
    diagnostics.reach,
    diagnostics.parity,
    diagnostics.classification,
)


def page(result: Result, record: Row) -> Page:
    run = Run(record)
    if record["decision"]:
        notes = notes_of(record["findings"], _about)
        findings = Section("Checks", statuses(notes), notes=notes)
    else:
        findings = Section("Findings", notes=notes_of(record["findings"]))
    sections = [
        *(section(run) for section in _SECTIONS if run.measures),
        people(run, result.tables.get("people")),
        diagnostics.training(run),
        *_tuning(record),
        findings,
        method(_method(run), backtest_command(record)),
    ]
    return replace(first_screen(run, findings.notes), sections=sections)


def _tuning(record: Row) -> Iterator[Section]:
    """A release may have searched for its candidate's settings."""
    if "tuning" in record:
        from recproof.report.pages.tuning import trials_section
        from recproof.tuning.tuned import Tuned

        yield trials_section(Tuned.from_saved(record["tuning"], {}))


def _about(check: str) -> str:
    from recproof.checks import CHECKS

    # A user's own check is not at hand when a saved run is opened, so it is never explained.
    known = check in CHECKS and CHECKS[check].is_built_in()
    return summary_of(CHECKS[check]).replace("`", "") if known else ""


def _method(run: Run) -> Iterator[tuple[str, str]]:
    yield from preamble(run.record)
    if run.measures:
        specs = run.protocol["models"].items()
        named = (label if label == spec else f"{label} is {spec}" for label, spec in specs)
        yield "Models", "; ".join(named) + "."
        yield (
            "Intervals",
            "A figure is a mean over every scored user in every fold, and n is their number. "
            "Intervals allow for the same user recurring, and models are compared on the same "
            "users. Holm's correction runs across models, and apart across each family of slices.",
        )
        if run.record["decision"] and "command" not in run.protocol:
            yield "Checks", "They were set from Python, so the command repeats only the backtest."
