"""From `[label=]what`, or from an object, to a labelled model."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from recproof.data.reading.urls import redacted
from recproof.errors import InputError, examples, unknown
from recproof.importing import imported
from recproof.models import builtin, saving
from recproof.models.base import Model
from recproof.models.fitted import Fitted
from recproof.models.outside.endpoint import Endpoint
from recproof.models.outside.files import ListsFile
from recproof.models.outside.python import python_model
from recproof.models.wrappers import WRAPPERS, wrapper_class

_LABELLED = re.compile(r"([^=:]+)=(.+)", re.DOTALL)
_IMPORTED = re.compile(r"([\w.]+:\w+)(?::(.*))?")


def labelled_models(given: Any) -> dict[str, Model]:
    """Models by label, from one model, a sequence of them, or a mapping of labels to them."""
    if given is None:
        return {}
    if isinstance(given, Mapping):
        return {str(label): as_model(what) for label, what in given.items()}
    single = isinstance(given, str | Model) or hasattr(given, "columns")
    models: dict[str, Model] = {}
    for what in [given] if single or not isinstance(given, Iterable) else given:
        label, what = split_label(what) if isinstance(what, str) else (None, what)
        model = as_model(what)
        label = label or (redacted(what) if isinstance(what, str) else model.spec)
        if label in models:
            raise InputError(f"Two models are labelled '{label}'. Name one, as in other={label}.")
        models[label] = model
    return models


def split_label(text: str) -> tuple[str | None, str]:
    """The label of `[label=]what`, if it has one, and the rest."""
    match = _LABELLED.fullmatch(text)
    if match is None or os.path.exists(text):
        return None, text.strip()
    return match[1].strip(), match[2].strip()


def as_model(what: Any) -> Model:
    """The model that a spec, a mapping of settings, lists or a Python object stands for."""
    if isinstance(what, Model):
        return what
    if isinstance(what, str):
        return _parse(what)
    if isinstance(what, Mapping):
        return _from_table(what)
    if hasattr(what, "fit"):
        return python_model(what)
    if isinstance(what, os.PathLike) or hasattr(what, "columns"):
        return ListsFile(lists=what)
    if isinstance(what, Fitted):
        raise _already_fitted(what.spec)
    raise InputError(f"{what!r:.80} is not a model: it has no fit method.")


def model_kinds() -> list[str]:
    """The names of the built-in models and the wrappers."""
    return [*builtin.NAMES, *WRAPPERS]


def _parse(text: str) -> Model:
    name, _, settings = text.partition(":")
    if name in model_kinds():
        return _named(name, parse_settings(settings))
    if name in ("http", "https") or text.startswith("${"):
        url, _, settings = text.partition("#")
        return Endpoint(url=url, **parse_settings(settings))
    if own := _IMPORTED.fullmatch(text):
        arguments = {key: literal(value) for key, value in parse_settings(own[2]).items()}
        if not hasattr(template := imported(own[1]), "fit"):
            raise InputError(f"{own[1]} is not a model: it has no fit method.")
        return python_model(template, typed=own[1]).with_settings(arguments)
    if os.path.exists(os.path.join(text, saving.FILE)):
        raise _already_fitted(text)
    if os.path.exists(text) or re.search(r"[./\\*]", name):
        return ListsFile(lists=text)
    raise unknown("model", name, model_kinds())


def _already_fitted(name: str) -> InputError:
    return InputError(
        f"{name} is already fitted, and a backtest fits each model afresh for every fold.\n"
        "Give its settings, such as als:factors=32. To judge this very fit, give the table from "
        "its recommend(), with trained_until."
    )


def _from_table(table: Mapping[str, Any]) -> Model:
    """From `{"model": "als", "factors": 64}`, as TOML gives it."""
    settings = dict(table)
    if "model" not in settings:
        raise InputError(f'Say which model {examples(settings)} are for, as in model = "als".')
    what = settings.pop("model")
    if isinstance(what, str) and what in model_kinds():
        return _named(what, settings)
    return as_model(what).with_settings(settings) if settings else as_model(what)


def _named(name: str, settings: dict[str, Any]) -> Model:
    if name not in WRAPPERS:
        return builtin.model_class(name)(**settings)
    known = [key.rstrip("_") for key in wrapper_class(name).model_fields]
    if stray := [key for key in settings if key not in known]:
        raise InputError(
            f"{unknown(f'setting of {name}:', stray[0], known)}\n"
            "Put a part's own settings in brackets, as in base=(als:factors=8,sweeps=3)."
        )
    for key in ("models", "weights"):
        if isinstance(settings.get(key), str):
            settings[key] = [_unbracketed(part) for part in _split(settings[key], "+")]
    if isinstance(settings.get("events"), str):
        settings["events"] = parse_settings(settings["events"])
    if "base" in settings:
        settings["base"] = as_model(settings["base"])
    if isinstance(settings.get("models"), list | tuple):
        settings["models"] = [as_model(what) for what in settings["models"]]
    return wrapper_class(name)(**settings)


def parse_settings(text: str | None) -> dict[str, Any]:
    """`factors=64,sweeps=15` as a mapping. Brackets keep a value's own commas to itself."""
    settings = {}
    for part in _split(text, ",") if text else ():
        name, equals, value = part.partition("=")
        if not equals:
            raise InputError(f"Can't read the setting '{part}'. Write it as name=value.")
        name = name.strip()
        settings[name] = value.strip() if name == "models" else _unbracketed(value)
    return settings


def _split(text: str, separator: str) -> list[str]:
    parts, depth = [""], 0
    for character in text:
        depth += (character in "([") - (character in ")]")
        if character == separator and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    if depth:
        raise InputError(f"The brackets in '{text}' don't pair up.")
    return parts


def _unbracketed(text: str) -> str:
    text = text.strip()
    return text[1:-1] if text.startswith("(") and text.endswith(")") else text


def literal(text: str) -> Any:
    """A number or other JSON value, or else the text itself."""
    try:
        return json.loads(text)
    except ValueError:
        return text
