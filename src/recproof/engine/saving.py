"""Saving a run of any kind with its report."""

from pathlib import Path
from typing import TypeVar

from recproof.store.runs import REPORT, check_writable
from recproof.store.saved import Folder, Saved

Run = TypeVar("Run", bound=Saved)


def destination(out: Folder | None) -> Path | None:
    """The folder to save in, if there is one. A bad one is refused before the slow work."""
    if out is None:
        return None
    check_writable(Path(out))
    return Path(out)


def saved(result: Run, folder: Path | None) -> Run:
    """The same result, once it is in the folder, if there is one."""
    if folder is not None:
        from recproof.report.views import page_of

        private = not getattr(result, "protocol", {}).get("user_data", True)
        kept = result.without_user_data() if private else result
        kept.save(folder, {REPORT: page_of(kept).html()})
    return result
