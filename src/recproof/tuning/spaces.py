"""Which settings are searched, and over which values."""

import re
from collections.abc import Mapping
from typing import Any

from recproof.errors import InputError
from recproof.models.base import Model, Range, Space
from recproof.models.specs import literal, parse_settings

_RANGE = re.compile(r"(.+?)\.\.(.+?)(:log)?")


def search_space(model: Model, given: Any = None) -> Space:
    """The given space, or the model's own less the settings that the user fixed."""
    if given is not None and not isinstance(given, str | Mapping):
        raise InputError("Give the space as text, or as a mapping of each setting to its values.")
    named = parse_settings(given) if isinstance(given, str) else given
    space = {name: _values(name, values) for name, values in (named or {}).items()}
    space = space or model.search_space()
    if not space:
        raise InputError(
            f"{model.spec} has no settings left to tune.\n"
            "If it takes others, name them, as in --space SETTING=1..8."
        )
    for name, values in space.items():  # a misspelt name or a bad value is refused now
        for value in (values.low, values.high) if isinstance(values, Range) else values:
            model.with_settings({name: value})
    return space


def written(values: Range | list[Any]) -> str:
    """One setting's values, as `--space` takes them."""
    if isinstance(values, Range):
        return f"{values.low}..{values.high}{':log' * values.log}"
    return "+".join(map(str, values))


def _values(name: str, given: Any) -> Range | list[Any]:
    if isinstance(given, list | tuple) and given:
        return list(given)
    span = _RANGE.fullmatch(str(given))
    if span is None:
        return [literal(choice) for choice in str(given).split("+")]
    low, high, log = literal(span[1]), literal(span[2]), bool(span[3])
    numbers = isinstance(low, int | float) and isinstance(high, int | float)
    if not numbers or not low < high or (log and low <= 0):
        raise InputError(
            f"Bad range for {name}: '{given}'. Write low..high, with low above 0 for :log."
        )
    return Range(low, high, log)
