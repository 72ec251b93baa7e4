"""What pages of several kinds have in common: changes, findings and the method."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from recproof.finding import WORST_FIRST, counted_by_status
from recproof.report.charts import Cell, Interval, Intervals, Key, Tone
from recproof.report.layout import Note, Panel, Section
from recproof.report.words import DIFFERENCE, LIFT, Digits, Row, lift_digits, listed, sentence, span
from recproof.statistics.clustered import CONFIDENCE

MARKS = (
    "Lines are 95% intervals. A mark is hollow where the change could be chance, allowing for "
    "the number of comparisons."
)
_FIRST_SCREEN_NOTES = 3
_BARE = re.compile(r"[-\d.]+|true|false|yes|no", re.IGNORECASE)


def reading(change: Row, higher_is_better: bool | None) -> Cell:
    """What a comparison shows, in a word."""
    if change["difference"] == change["low"] == change["high"] == 0:
        return Cell("same")
    if change["p_value"] is None or change["p_value"] >= 1 - CONFIDENCE:
        return Cell("" if change["low"] is None else "unclear")
    higher = change["superiority"] > 0.5 if "superiority" in change else change["difference"] > 0
    if higher_is_better is None:
        return Cell("higher" if higher else "lower", tone="unsure")
    return Cell("better", tone="good") if higher == higher_is_better else Cell("worse", tone="bad")


def changes_chart(
    changes: Sequence[tuple[Cell, Key, Row]],
    higher_is_better: bool | None,
    relative: bool,
    among: Sequence[Row] = (),
    title: Cell | None = None,
) -> Intervals:
    """Labelled comparisons, on an axis that also fits those `among`.

    They are drawn as lifts if that is asked and all have one, and otherwise as differences.
    """
    rows = among or [row for *_, row in changes]
    relative = relative and all(r["lift"] is not None for r in rows if r["difference"] is not None)
    names = LIFT if relative else DIFFERENCE
    figures = [span(row, names) for row in rows]
    lifts = lift_digits(span(row, LIFT) for row in rows)
    digits = lifts if relative else Digits.fitting(figures, signed=True)

    def interval(label: Cell, key: Key, row: Row) -> Interval:
        word = reading(row, higher_is_better)
        if not relative and row["lift"] and word.text:
            word = replace(word, note=lifts(row["lift"]))
        return Interval(label, span(row, names), key, word, open=word.text == "unclear")

    axis = Intervals.axis_for(figures, digits)
    return Intervals([interval(*change) for change in changes], digits, axis, title)


def size_of(change: Row, tone: Tone) -> Cell:
    """A change as one large figure, above its interval."""
    figure = span(change, DIFFERENCE if change["lift"] is None else LIFT)
    digits = Digits.fitting([figure], percent=change["lift"] is not None, signed=True)
    within = digits.between(figure)
    return Cell(digits(figure[0]), f"95% interval {within}" if within else "no interval", tone=tone)


def notes_of(
    findings: Iterable[Row], purpose: Callable[[str], str] = lambda check: ""
) -> list[Note]:
    """The worst first."""
    ordered = sorted(findings, key=lambda one: WORST_FIRST.index(one["status"]))
    return [
        Note(
            one["status"],
            one["check"],
            one["message"],
            one["examples"],
            one["remedy"],
            purpose(one["check"]),
        )
        for one in ordered
    ]


def statuses(notes: Sequence[Note]) -> str:
    """`1 failed and 22 passed.`"""
    return f"{listed(counted_by_status(note.status for note in notes), len(WORST_FIRST))}."


def notes_panel(title: str, notes: Sequence[Note], otherwise: str) -> Panel:
    """The worst problems, or else some words."""
    problems = [note for note in notes if note.status not in ("pass", "skip")]
    room = _FIRST_SCREEN_NOTES - (len(problems) > _FIRST_SCREEN_NOTES)
    shown, hidden = problems[:room], problems[room:]
    names = listed(list(dict.fromkeys(note.check for note in hidden)))
    more = [f"And {len(hidden)} more, below: {names}."] * bool(hidden)
    return Panel(title, more if problems else [otherwise], notes=shown)


def gains_panel(title: str, chart: Intervals) -> Panel:
    """Who gains and who loses."""
    doubtful = any(row.remark.text == "unclear" for row in chart.rows)
    aside = "Unclear: it could be chance, given how many groups were compared." * doubtful
    return Panel(title, chart=chart, aside=aside)


def method(paragraphs: Iterable[tuple[str, str]], command: Sequence[str] = ()) -> Section:
    """The closing section."""
    return Section("Method", facts=list(paragraphs), command=command)


def about(summary: str, higher_is_better: bool | None = None) -> str:
    """A metric's sentence."""
    return sentence(summary.replace("`", "")) + " Lower is better." * (higher_is_better is False)


def explained(metric: str, summary: str) -> str:
    """A metric's sentence, after its name."""
    first = summary[:1].lower() if summary[1:2].islower() else summary[:1]
    return f"{metric}: {first}{summary[1:]}"


def slice_name(labels: Mapping[str, object]) -> str:
    """A label such as `1` or `true` says nothing without the name of what it is."""
    return ", ".join(
        f"{attribute_name(name)} = {label}" if _BARE.fullmatch(str(label)) else str(label)
        for name, label in labels.items()
    )


def attribute_name(by: str) -> str:
    """`age`, of `age:30,50`."""
    return re.sub(r":[-\d.,]+$", "", by)
