"""Importing what a user names: their own model, check or function."""

import importlib
import sys
from pathlib import Path
from typing import Any

from recproof.errors import blamed_on, unknown


def search_in(folder: Path) -> None:
    """Make a folder's modules importable."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def imported(text: str) -> Any:
    """What `package.module:name` stands for. The working folder counts, as for `python -m`."""
    module, _, names = text.partition(":")
    search_in(Path.cwd())
    with blamed_on(f"Importing {module}"):
        found: Any = importlib.import_module(module.removesuffix(".py"))
    for name in names.split("."):
        if not hasattr(found, name):
            raise unknown(f"name in {module}:", name, [one for one in vars(found) if one[0] != "_"])
        found = getattr(found, name)
    return found
