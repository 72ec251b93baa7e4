"""Saving runs of every kind with their report, and opening them again."""

import importlib
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from recproof.errors import InputError
from recproof.store.runs import load_run

Folder = str | os.PathLike[str]
REPORT = "report.html"
_ANONYMOUS = ("losses", "drift", "divisive_items")
_CLASSES = {
    "backtest": "result.result.Result",
    "gate": "checks.gate.Gate",
    "ab": "experiments.result.Experiment",
    "off-policy": "experiments.off_policy.OffPolicy",
    "loop": "closed_loop.loop.Loop",
    "inspect": "inspection.inspection.Inspection",
    "tuning": "tuning.tuned.Tuned",
}


def load(folder: Folder) -> Any:
    """Open the run that `out` or `--out` saved in a folder, as the kind of result that it was."""
    record, tables = load_run(Path(folder))
    kind = record.get("kind") or ("gate" if record.get("decision") else "backtest")
    if kind not in _CLASSES:
        raise InputError(f"The run in {folder} is of the unknown kind '{kind}'. Upgrade recproof.")
    module, _, name = f"recproof.{_CLASSES[kind]}".rpartition(".")
    made = getattr(importlib.import_module(module), name)
    if "kind" not in record:
        return made.load(folder)
    try:
        return made.from_record(record) if hasattr(made, "from_record") else made(record, tables)
    except (KeyError, TypeError) as error:
        raise InputError(f"The run in {folder} is damaged: {error!r}") from error


def save(result: Any, folder: Folder) -> Path:
    """Save a run with its report, and return the report's path."""
    if not getattr(result, "protocol", {}).get("user_data", True):
        result = without_user_data(result)
    result.save(folder, {REPORT: report(result)})
    return Path(folder, REPORT)


def report(result: Any) -> str:
    """A result's page."""
    from recproof.report.pages import page_of

    return page_of(result).html()


def without_user_data(result: Any) -> Any:
    """A copy with the same figures, and no table, slice or example that could name a user."""
    changes: dict[str, Any] = {}
    if "findings" in vars(result):
        changes["findings"] = [replace(finding, examples=[]) for finding in result.findings]
    if "slices" in vars(result):
        result.to_dict()  # keeps the weak spots, which are found from the users' sums
        changes["tables"] = {name: one for name, one in result.tables.items() if name in _ANONYMOUS}
        changes["slices"] = [sums for sums in result.slices if "user" not in sums.key]
        changes["by"] = [by for by in result.by if "user" not in by.split("+")]
    return replace(result, **changes)
