"""One straight run through the steps, or one step of it, ending in a version."""

import time
from contextlib import suppress
from typing import Any

from recproof.checks.evidence import CANDIDATE
from recproof.engine.saving import saved
from recproof.errors import InputError, unknown
from recproof.journal import note, now
from recproof.releasing import tracking
from recproof.releasing.draft import Draft, Outcome
from recproof.releasing.options import Job
from recproof.releasing.recipe import digest
from recproof.releasing.steps import ROUTINE, Steps, asked_for
from recproof.store.durable import writing
from recproof.store.runs import REPORT
from recproof.store.versions import Store

STEPS = ("ingest", "validate", "label", "tune", "backtest", "refit", "verify", "publish")
_DECIDING = {"challenger", "tune", "max_lost", "min_overlap", "max_drop"}


def run(job: Job, store: Store, step: str | None = None, wait: bool = False) -> Outcome:
    """Every step, or only the one named. Whatever goes wrong, the store's pointer is untouched."""
    if step not in (None, *STEPS):
        raise unknown("step", str(step), STEPS)
    config = digest([asked_for(job), job.gate, job.options.model_dump(include=_DECIDING)])
    with store.releasing(wait), writing(store.root):
        draft = (Draft.start if step in (None, STEPS[0]) else Draft.resume)(store.draft, config)
        if draft.state.ended:
            return Outcome(*draft.state.ended)
        try:
            outcome = _advance(Steps(job, store, draft), [step] if step else list(STEPS))
        finally:
            if step is None:
                draft.discard()
        if step:
            if outcome.status != "pending":
                draft.state.ended = [outcome.status, outcome.version, outcome.message]
            draft.rest()
    return outcome


def _advance(steps: Steps, names: list[str]) -> Outcome:
    done = steps.draft.state.done
    for name in (name for name in names if name not in done):
        if name != STEPS[len(done)]:
            raise InputError(f"The next step is {STEPS[len(done)]}. They go: {', '.join(STEPS)}.")
        if name == "publish":
            return _publish(steps)
        started = time.perf_counter()
        notes = getattr(steps, name)()
        note("step", step=name, seconds=round(time.perf_counter() - started, 2), **notes)
        done.append(name)
        if outcome := _early_end(steps, name):
            return outcome
    return Outcome("pending", None, f"The next step is {STEPS[len(done)]}.")


def _early_end(steps: Steps, name: str) -> Outcome | None:
    """Unchanged data is still validated, so that `freshness` can tell of a stalled export."""
    gate, force = steps.draft.gate, steps.job.options.force
    if gate and any(one.blocks for one in gate.findings):
        return (None if force else _rejected_before(steps)) or _reject(steps)
    if name == "validate" and not force:
        return _unchanged(steps) or _rejected_before(steps)
    return None


def _unchanged(steps: Steps) -> Outcome | None:
    store, pointer, ours = steps.store, steps.store.pointer(), steps.record["inputs"]
    for name, inputs in pointer.withdrawn.items():
        if _same(ours, inputs, "data", "asked"):
            message = f"The log and the model are those of {name}, which was rolled back."
            return Outcome("unchanged", name, f"{message} {pointer.champion} stays.")
    if (trial := steps.on_trial()) and trial["faced"] == pointer.champion:
        message = (
            f"{trial['version']} is on trial against {pointer.champion}, and fresher data would "
            "favour it. End the trial with `recproof promote` or `recproof rollback --challenger`."
        )
        return Outcome("unchanged", trial["version"], message)
    in_use = pointer.champion, pointer.challenger if steps.job.options.challenger else None
    for name in filter(None, in_use):
        with suppress(InputError):  # a damaged version is worth making again
            if _same(ours, store.record(name)["inputs"], "data", "feedback", "asked"):
                store.verify(name)
                return Outcome("unchanged", name, f"Nothing has changed since {name}.")
    return None


def _rejected_before(steps: Steps) -> Outcome | None:
    """A retry stays red, but makes no new version and raises no new alarm."""
    for last in steps.store.versions()[:1]:
        if (
            last["status"] == "rejected"
            and last["faced"] == steps.record["faced"]
            and _same(last["inputs"], steps.record["inputs"], "data", "feedback", "gate")
        ):
            message = f"Nothing has changed since {last['version']} was rejected"
            reasons = ", ".join(last["blocked_by"])
            return Outcome(
                "rejected", last["version"], f"{message} ({reasons}). --force tries again."
            )
    return None


def _same(ours: dict[str, str], theirs: dict[str, str], *keys: str) -> bool:
    return all(ours.get(key) == theirs.get(key) for key in keys)


def _reject(steps: Steps) -> Outcome:
    for file in steps.draft.files.glob("[!.]*"):
        file.unlink()
    name, faced = _add_version(steps), steps.record["faced"]
    stays = f"{faced} stays." if faced else "Nothing is published yet."
    reasons = ", ".join(steps.record["blocked_by"])
    return _wind_up(steps, "rejected", name, f"{name} was rejected by {reasons}. {stays}")


def _publish(steps: Steps) -> Outcome:
    """Only `promote` crowns a model that is on trial, and a refresh never challenges itself."""
    is_change = steps.record["change"] not in ("first", ROUTINE)
    beside = is_change and (steps.job.options.challenger or steps.on_trial() is not None)
    name, faced = _add_version(steps), steps.record["faced"]
    ended = steps.store.publish(name, faced, beside, ends_trial=is_change)
    change = {"first": "the first release", ROUTINE: f"a routine refresh of {faced}"}.get(
        steps.record["change"], f"changed from {faced} in its {steps.record['change']}"
    )
    trial = f" That ends the trial of {ended}, which never faced it." * bool(ended)
    role = "challenger" if beside else "champion"
    return _wind_up(steps, "published", name, f"{name} is the {role}: {change}.{trial}")


def _add_version(steps: Steps) -> str:
    gate, record = steps.draft.gate, steps.record
    assert gate
    rows = (row for row in gate.rows() if row["model"] == CANDIDATE) if gate.models else ()
    record.update(
        created=now(),
        decision=gate.decision,
        blocked_by=list(dict.fromkeys(one.check for one in gate.findings if one.blocks)),
        metrics={row["metric"]: row["value"] for row in rows},
    )
    gate.protocol.update(command=steps.job.command, user_data=steps.job.rules.user_data)
    saved(gate, steps.draft.files)
    return steps.store.add(steps.draft.files, record)


def _wind_up(steps: Steps, status: Any, name: str, message: str) -> Outcome:
    """The decision stands, so a failure from here on is only logged."""
    store, options, gate = steps.store, steps.job.options, steps.draft.gate
    assert gate
    report = store.folder(name) / REPORT
    note("step", step="publish", status=status, version=name, report=str(report))
    if options.mlflow:
        tracking.track(options, store.record(name), gate, report)
    try:
        if removed := store.prune(options.keep):
            note("pruned", versions=removed)
    except InputError as error:
        note("unpruned", "WARNING", reason=str(error))
    return Outcome(status, name, message, gate)
