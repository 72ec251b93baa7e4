"""Validated settings, declared once for keyword arguments, flags and TOML keys."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from recproof.errors import InputError, unknown


def _split_commas(value: Any) -> Any:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


def _share(value: Any) -> Any:
    if isinstance(value, str) and value.strip().endswith("%"):
        return float(value.strip()[:-1]) / 100
    if isinstance(value, str | int | float) and abs(float(value)) >= 1:
        raise ValueError(f"for {value} per cent, write {value}% or {float(value) / 100:g}")
    return value


Relative = Annotated[float, BeforeValidator(_share)]
CommaSeparated = BeforeValidator(_split_commas)
Seed = Annotated[int, Field(ge=0, lt=2**63)]


class Settings(BaseModel):
    """Frozen values that can be given as text. A bad or unknown one raises `InputError`.

    The docstring under a field is its help on the command line.
    """

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        defer_build=True,
        allow_inf_nan=False,
        arbitrary_types_allowed=True,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )

    if not TYPE_CHECKING:  # type checkers keep the signature made from the fields

        def __init__(self, **values: Any) -> None:
            try:
                super().__init__(**values)
            except ValidationError as error:
                raise _explain(type(self), error) from None

    def replace(self, **changes: Any) -> Self:
        """A copy with some settings changed."""
        given = {name.rstrip("_"): getattr(self, name) for name in self.model_fields_set}
        return type(self)(**given | changes)


def _explain(kind: type[Settings], error: ValidationError) -> InputError:
    problem = error.errors()[0]
    name = str(problem["loc"][0]) if problem["loc"] else ""
    if problem["type"] == "extra_forbidden":
        return unknown("setting", name, (one.rstrip("_") for one in kind.model_fields))
    if problem["type"] == "missing":
        return InputError(f"The setting '{name}' is required.")
    reason = problem["msg"].removeprefix("Value error, ")
    # A model's spec is safe to show, where its fields may hold a password.
    given = getattr(problem["input"], "spec", problem["input"])
    return InputError(f"Bad {name} {given!r:.200}: {reason}" if name else reason)


def route(
    values: Mapping[str, Any], *kinds: type[Settings], also: Iterable[str] = ()
) -> list[dict[str, Any]]:
    """Share flat keyword arguments out among the kinds of settings that declare them.

    `also` names the caller's own arguments, which a misspelt one may have meant.
    """
    known = [name for kind in kinds for name in kind.model_fields]
    for name in values:
        if name not in known:
            raise unknown("setting", name, [*also, *known])
    return [{name: values[name] for name in values if name in kind.model_fields} for kind in kinds]


def one_or_many(given: str | Iterable[str] | None) -> list[str]:
    """A list, from an argument that takes one text or several."""
    return [given] if isinstance(given, str) else list(given or ())
