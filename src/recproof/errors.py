"""The errors that recproof raises, and the wording they share."""

import difflib
import importlib
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from types import ModuleType


class InputError(ValueError):
    """Something the caller gave cannot be used. The message says what, and what to do next."""


class ModelError(InputError):
    """A model failed to train or to answer, or the user's own code raised an exception."""


class Undefined(Exception):  # noqa: N818 - an answer, not a fault
    """A figure has no value for this data. The message is the reason shown in its place."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> InputError:
    """The error for a name that is not among `choices`, with the likeliest one suggested."""
    choices = list(choices)
    close = difflib.get_close_matches(name, choices, n=1)
    hint = f" Did you mean '{close[0]}'?" if close else ""
    return InputError(f"Unknown {kind} '{name}'.{hint}\n  Known: {', '.join(choices) or 'none'}")


def examples(values: Iterable[object], limit: int = 3) -> str:
    """The first few values, short enough to quote in a message."""
    return ", ".join(str(value)[:60] for value in islice(values, limit))


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that an extra provides, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"This needs the '{extra}' extra ({error}).\n"
            f'Install it from the recproof folder: pip install ".[{extra}]"'
        ) from error


@contextmanager
def blamed_on(culprit: str) -> Iterator[None]:
    """Report an exception in the user's code by its place, with the original as its cause."""
    try:
        yield
    except (InputError, Undefined):
        raise
    except (Exception, SystemExit) as error:  # a model's exit code must not pass for a verdict
        plumbing = (str(Path(__file__).parent), str(Path(importlib.__file__).parent), "<")
        frames = traceback.extract_tb(error.__traceback__)
        place = next((frame for frame in frames if not frame.filename.startswith(plumbing)), None)
        where = f"\n  {place.filename}, line {place.lineno}: {place.line}" if place else ""
        raise ModelError(f"{culprit} raised {type(error).__name__}: {error}{where}") from error
