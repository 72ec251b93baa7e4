"""`recproof.load`."""

import importlib
from pathlib import Path
from typing import Any

from recproof.errors import InputError
from recproof.store.runs import load_run
from recproof.store.saved import Folder, Saved

# Imported on use, so that opening an experiment doesn't wait for the models.
_KINDS = {
    "backtest": ("result.result", "Result"),
    "gate": ("checks.gate", "Gate"),
    "ab": ("experiments.result", "Experiment"),
    "off-policy": ("experiments.off_policy", "OffPolicy"),
    "loop": ("closed_loop.loop", "Loop"),
    "inspect": ("inspection.inspection", "Inspection"),
    "tuning": ("tuning.tuned", "Tuned"),
}


def load(folder: Folder) -> Any:
    """Open the run that `out` or `--out` saved in a folder, as the kind of result that it was."""
    record, tables = load_run(Path(folder))
    if (kind := str(record.get("kind"))) not in _KINDS:
        raise InputError(f"The run in {folder} is of the unknown kind '{kind}'. Upgrade recproof.")
    module, name = _KINDS[kind]
    made: type[Saved] = getattr(importlib.import_module(f"recproof.{module}"), name)
    return made.opened(folder, record, tables)
