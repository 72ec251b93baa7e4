"""A backtest's first screen: the decision, by how much, for whom, and on what evidence."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from recproof.display import counted
from recproof.report.charts import Cell, Tone
from recproof.report.layout import Note, Page, Panel
from recproof.report.pages.run import SEGMENT, Run, by_model
from recproof.report.pages.shared import (
    changes_chart,
    gains_panel,
    notes_panel,
    reading,
    size_of,
    statuses,
)
from recproof.report.words import Digits, Row, listed, period, sentence, span

_TONES: dict[str, Tone] = {"pass": "good", "fail": "bad", "inconclusive": "unsure"}
_SPOKEN = {"candidate": "the candidate", "current": "the current model", "champion": "the champion"}


def first_screen(run: Run, notes: Sequence[Note]) -> Page:
    """A page with no sections yet."""
    decision, source = run.record["decision"], run.record["input"]["source"]
    tested = _under_test(run, notes)
    change = _best_change(run, tested if decision else [])
    if decision:
        headline, tone = _gate_headline(decision, tested), _TONES[decision]
        lede = [*_comparison(run, change), _why(decision, notes)]
        checks = notes_panel("Checks", notes, "None found a problem.")
        checks = replace(checks, aside=f"In all, {statuses(notes)}")
    else:
        headline, tone = _lead(run, change)
        lede = [*_comparison(run, change), *_runner_up(run)]
        no_gate = "No release checks were run, so this page does not say whether to ship."
        checks = notes_panel("Checks", notes, f"{no_gate} For that, use recproof check.")
    return Page(
        "Release gate" if decision else "Backtest" if "hits" in run.protocol else "Scored lists",
        source,
        headline,
        " ".join(filter(None, lede)),
        [*_figures(run, change), Panel("What was tested", list(_tested(run))), checks],
        [],
        period(run.protocol.get("period")),
        tone,
    )


def _under_test(run: Run, notes: Sequence[Note]) -> list[str]:
    """The models that findings are about. The baseline counts only where no other does."""
    named = [m for m in run.keys if any(note.message.startswith(f"{m}: ") for note in notes)]
    return [model for model in named if model != run.baseline] or named


def _best_change(run: Run, tested: list[str]) -> Row | None:
    """The best model under test, against the baseline."""
    if not run.measures:
        return None
    changes = {
        row["model"]: row for row in run.changes(run.deciding) if row["difference"] is not None
    }
    rivals = [row["model"] for row in run.ranked(run.deciding) if row["model"] in changes]
    return next((changes[m] for m in sorted(rivals, key=lambda m: m not in tested)), None)


def _gate_headline(decision: str, tested: list[str]) -> str:
    if not tested:
        words = {"pass": "The checks passed.", "fail": "A check failed."}
        return words.get(decision, "The checks were not conclusive.")
    if decision == "pass":
        return f"Ship {listed(list(map(_spoken, tested)), last='or')}."
    name = f" {_spoken(tested[0])}" * (len(tested) == 1)
    return f"Don’t ship{name}." if decision == "fail" else f"Not enough evidence to ship{name}."


def _spoken(label: str) -> str:
    return _SPOKEN.get(label, label)


def _why(decision: str, notes: Sequence[Note]) -> str:
    if decision == "pass":
        return "No check stands in the way."
    names = list(dict.fromkeys(note.check for note in notes if note.status == decision))
    if not names:
        return "No check could run."
    checks = f"The {listed(names)} check{'s' * (len(names) > 1)}"
    return f"{checks} {'failed' if decision == 'fail' else 'could not be settled'}."


def _lead(run: Run, change: Row | None) -> tuple[str, Tone]:
    best = run.ranked(run.deciding)[0]
    if best["value"] is None:
        return f"{run.deciding} has no value for any model.", "unsure"
    if change is None:
        value = Digits.fitting([span(best)])(best["value"])
        return f"{best['model']} scores {value} on {run.deciding}.", ""
    outcomes = {one["model"]: one["outcome"] for one in run.record["verdicts"]}
    model = change["model"]
    if best["model"] == run.baseline or not change["difference"]:
        if set(outcomes.values()) == {"does not beat"}:
            return f"No model beats {run.baseline}.", ""
        return f"No model is shown to beat {run.baseline}.", "unsure"
    if outcomes[model] == "beats":
        return f"{model} leads, and its lead over {run.baseline} is real.", "good"
    if outcomes[model] == "does not beat":
        return f"{model} leads, but by too little to matter.", ""
    return f"{model} leads, but there is not enough evidence to call it a win.", "unsure"


def _comparison(run: Run, change: Row | None) -> Iterator[str]:
    """The change, then who gains and who loses."""
    if change is None:
        return
    model, higher = change["model"], run.higher_is_better(run.deciding)
    ahead = (change["difference"] > 0) == higher
    size = size_of(change, "").text.lstrip("+−")
    scores = (
        f"{size} {'better' if ahead else 'worse'} than" if change["difference"] else "the same as"
    )
    sure = reading(change, higher).tone
    doubt = ", though that could be chance" * bool(
        change["difference"] and change["low"] is not None and not sure
    )
    segments: dict[str, list[str]] = {"good": [], "bad": []}
    for row in _segments(run, model):
        segments.get(reading(row, higher).tone, []).append(row["slice"]["segment"])
    yield f"Overall, {_spoken(model)} scores {scores} {_spoken(run.baseline)}{doubt}."
    if reason := by_model(run.record["verdicts"])[model]["reason"]:
        yield reason
    whom = [
        f"{word} for {listed(names)} users"
        for word, names in (("better", segments["good"]), ("worse", segments["bad"]))
        if names
    ]
    if len(segments["good"]) == len(_segments(run, model)) > 1:
        yield "It is better in every segment."
    elif whom:
        yield f"It is {', but '.join(whom)}."


def _segments(run: Run, model: str) -> list[Row]:
    return [row for row in run.changes(run.deciding, SEGMENT) if row["model"] == model]


def _figures(run: Run, change: Row | None) -> Iterator[Panel]:
    if not run.measures:
        return
    metric, higher = run.deciding, run.higher_is_better(run.deciding)
    levels = by_model(run.ranked(metric))
    digits = Digits.fitting(map(span, levels.values()))
    if change is None:
        best = next(iter(levels.values()))
        within = digits.between(span(best))
        note = f"95% interval {within}" if within else sentence(best["reason"] or "no interval")
        yield Panel("The score", [], Cell(digits(best["value"]), note), aside=run.explain(metric))
        return
    model = change["model"]
    ours, theirs = (digits(levels[name]["value"]) for name in (model, run.baseline))
    said = f"{metric} is {ours} for {model} and {theirs} for {run.baseline}."
    size = size_of(change, reading(change, higher).tone)
    yield Panel("By how much", [said], size, aside=run.explain(metric))
    rows = [(run.slice_label(r["slice"]), run.keys[model], r) for r in _segments(run, model)]
    if rows:
        yield gains_panel("Who gains and who loses", changes_chart(rows, higher, relative=True))


def _runner_up(run: Run) -> Iterator[str]:
    """Whether the leader's lead over the next model is real too."""
    lead = run.record["lead"]
    if not lead or run.baseline in (lead["model"], lead["baseline"]):
        return
    second, size = lead["baseline"], size_of(lead, "").text.lstrip("+−")
    if not lead["difference"]:
        yield f"{second} scores the same."
    elif reading(lead, run.higher_is_better(run.deciding)).tone:
        yield f"Its lead of {size} over {second}, the next best, is clear."
    else:
        yield f"Its lead of {size} over {second}, the next best, could be chance."


def _tested(run: Run) -> Iterator[str]:
    source, population, protocol = run.record["input"], run.record["population"], run.protocol
    if not population:
        yield f"The log alone: {counted(source['used'], 'row')} from {source['source']}."
        return
    models, users = counted(len(run.keys), "model"), counted(population["users"], "user")
    if protocol.get("period"):
        dates = len(protocol["cutoffs"])
        yield (
            f"{models}, trained on the past{f' at each of {dates:,} dates' * (dates > 1)} and "
            f"judged on what {users} did next, from "
            f"{period(protocol['period'])}. Hits: {protocol['hits']}. Other seasons may differ."
        )
    else:
        yield f"{models}, on {users}. {protocol['description']}"
