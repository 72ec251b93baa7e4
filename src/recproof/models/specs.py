"""From `[label=]what`, or from an object, to a labelled model."""

import importlib
import json
import os
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from recproof.errors import InputError, blamed_on, unknown
from recproof.models import builtin
from recproof.models.base import Model
from recproof.models.outside.files import ListsFile
from recproof.models.outside.python import PythonModel

_LABELLED = re.compile(r"([^=:]+)=(.+)", re.DOTALL)
_IMPORTED = re.compile(r"([\w.]+):(\w+)(?::(.*))?")


def labelled_models(given: Any) -> dict[str, Model]:
    """Models by label, from one model, a sequence of them, or a mapping of labels to them."""
    if isinstance(given, Mapping):
        return {str(label): as_model(what) for label, what in given.items()}
    single = isinstance(given, str | Model) or hasattr(given, "columns")
    models: dict[str, Model] = {}
    for what in [given] if single or not isinstance(given, Iterable) else given:
        label, what = split_label(what) if isinstance(what, str) else (None, what)
        model = as_model(what)
        label = label or (what if isinstance(what, str) else model.spec)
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
    """The model that a spec, a path, a table of lists or a Python object stands for."""
    if isinstance(what, Model):
        return what
    if isinstance(what, str):
        return _parse(what)
    if hasattr(what, "fit"):
        return PythonModel(template=what)
    if isinstance(what, os.PathLike) or hasattr(what, "columns"):
        return ListsFile(lists=what)
    raise InputError(f"{what!r:.80} is not a model: it has no fit method.")


def _parse(text: str) -> Model:
    name, _, settings = text.partition(":")
    if name in builtin.NAMES:
        return builtin.model_class(name)(**parse_settings(settings))
    if imported := _IMPORTED.fullmatch(text):
        arguments = {key: _literal(value) for key, value in parse_settings(imported[3]).items()}
        return PythonModel(
            template=_load(imported[1], imported[2]), arguments=arguments, typed=text
        )
    if os.path.exists(text) or re.search(r"[./\\*]", name):
        return ListsFile(lists=text)
    raise unknown("model", name, builtin.NAMES)


def parse_settings(text: str | None) -> dict[str, str]:
    """`factors=64,sweeps=15` as a mapping."""
    settings = {}
    for part in text.split(",") if text else ():
        name, equals, value = part.partition("=")
        if not equals:
            raise InputError(f"Can't read the setting '{part}'. Write it as name=value.")
        settings[name.strip()] = value.strip()
    return settings


def _literal(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def _load(module_name: str, name: str) -> Any:
    """Modules in the working folder count too, as they do for `python -m`."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    with blamed_on(f"Importing {module_name}"):
        module = importlib.import_module(module_name.removesuffix(".py"))
    models = [key for key, value in vars(module).items() if hasattr(value, "fit")]
    if name not in models:
        raise unknown(f"model in {module_name}:", name, models)
    return getattr(module, name)
