"""`recproof.check`."""

import os
from typing import Any

from recproof.checks.evidence import Evidence
from recproof.checks.gate import Gate, run_gate
from recproof.checks.suites import require_labels, suite
from recproof.config import Config
from recproof.engine.evidence import gather
from recproof.engine.saving import destination, saved
from recproof.errors import InputError
from recproof.result.result import Result
from recproof.store.saved import Folder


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
    folder = destination(out)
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
    return saved(gate, folder)
