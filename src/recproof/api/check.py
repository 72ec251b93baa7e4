"""`recproof.check`."""

import os
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from recproof.api.evaluate import make_plan, run_plan, settle
from recproof.api.runs import Folder, save
from recproof.checks.evidence import Evidence
from recproof.checks.gate import Case, Gate, prepare, require_labels, run_gate, suite
from recproof.config import Config
from recproof.data.calendar import midnight_before, on_clock
from recproof.data.log import Log
from recproof.data.reading.events import read_log
from recproof.data.splits import Split
from recproof.errors import InputError
from recproof.metrics import DEFAULT_METRICS, Metric, choose
from recproof.models.specs import labelled_models
from recproof.result.result import Result
from recproof.store.runs import check_writable

_INCUMBENTS = ("current", "champion", "baseline")


def check(
    log: Any = "recproof.toml",
    models: Any = None,
    checks: Any = None,
    *,
    out: Folder | None = None,
    progress: bool = False,
    **settings: Any,
) -> Gate:
    """Run checks on a log and its models. The result has `passed`, `decision` and `findings`.

    Args:
        log: A gate file that ends in `.toml`, a log as for `evaluate`, or the `Result` of
            `evaluate` or `score`, for the checks that need only its figures.
        models: As for `evaluate`. With none, only the log is checked.
        checks: Names, dicts like a `[[check]]` table, or `Check` objects. By default the file's,
            or else the default suite.
        out: A folder for the saved run and its `report.html`.
        progress: Show a progress bar on stderr.
        **settings: Any other argument of `evaluate`. They override the file's.
    """
    if out is not None:
        check_writable(Path(out))
    is_file = isinstance(log, str | os.PathLike) and os.fspath(log).endswith(".toml")
    if is_file:
        config = Config.read(log)
        cases = suite(config.checks, config.path) if checks is None else suite(checks)
        evidence = gather(cases, progress=progress, **config.arguments(models=models, **settings))
    elif isinstance(log, Result):
        if models or settings:
            raise InputError("A finished run has its own models and settings. Give only checks.")
        cases, evidence = suite(checks), Evidence(None, ran=log)
        require_labels(cases, log.models)
    else:
        cases = suite(checks)
        evidence = gather(cases, log, models, progress=progress, **settings)
    gate = run_gate(cases, evidence)
    if is_file and not (models or checks or settings):
        gate.protocol["command"] = ["recproof", "check", os.fspath(log)]
    if out is not None:
        save(gate, out)
    return gate


def gather(
    cases: Sequence[Case],
    log: Any,
    models: Any = None,
    *,
    split: Split | str = "rolling",
    metrics: str | Iterable[str | Metric] | None = None,
    by: str | Sequence[str] = (),
    progress: bool = False,
    **settings: Any,
) -> Evidence:
    """Check every name, read the log, and plan a backtest that measures what the checks need."""
    reading, chosen, rules = settle(split, settings)
    checks = [case.check for case in cases if case.check and case.check.applies(rules)]
    if not models:
        require_labels(cases, [])
        log = read_log(log, reading)
        return Evidence(log, until=_end(log, chosen), user_data=rules.user_data)
    labelled = labelled_models(models)
    named = [rules.baseline, *(getattr(one, "baseline", None) for one in checks)]
    incumbents = (label for label in _INCUMBENTS if label in labelled)
    baseline = next(filter(None, named), None) or next(incumbents, None)
    if "popular" in named and "popular" not in labelled:
        labelled |= labelled_models("popular")
    require_labels(cases, list(labelled))
    own = choose(metrics or DEFAULT_METRICS)
    needed = [name for one in checks for name in one.metrics()]
    asked = list({one.name: one for one in [*own, *choose(needed or own[0].name)]}.values())
    slices = [*([by] if isinstance(by, str) else by), *(n for one in checks for n in one.slices())]
    plan = make_plan(log, labelled, split, settings | {"baseline": baseline}, asked)
    evidence = Evidence(
        plan.log,
        plan,
        lambda watch: run_plan(plan, asked, list(dict.fromkeys(slices)), progress, [watch]),
        k=own[0].k,
        until=_end(plan.log, chosen),
        user_data=rules.user_data,
    )
    return prepare(cases, evidence)


def _end(log: Log, split: Split) -> datetime | None:
    until = getattr(split, "until", None)
    return midnight_before(on_clock(until, log.timezone)) if until else None
