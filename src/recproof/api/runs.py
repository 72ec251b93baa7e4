"""Saving runs with their report, and opening them again."""

import os
from pathlib import Path

from recproof.result.result import Result

Folder = str | os.PathLike[str]
REPORT = "report.html"


def load(folder: Folder) -> Result:
    """Open the run that `out` or `--out` saved in a folder."""
    return Result.load(folder)


def save(result: Result, folder: Folder) -> Path:
    """Save a run with its report, and return the report's path."""
    from recproof.report.page import render

    result.save(folder, {REPORT: render(result)})
    return Path(folder, REPORT)
