"""Fingerprints of what goes into a model: its settings, rules, source and libraries."""

import ast
import hashlib
import importlib.metadata
import importlib.util
import json
import platform
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from recproof.importing import Code, forget
from recproof.models.base import Model
from recproof.models.outside.python import PythonModel
from recproof.version import __version__

Recipe = dict[str, Any]
PARTS = ("settings", "rules", "source", "libraries")
_INSTALLED = {"site-packages", "dist-packages"}
_met: dict[str, tuple[str, str]] = {}


def recipe_of(model: Model, rules: Mapping[str, Any]) -> Recipe:
    """Two models with one recipe, fitted on the same data, give the same lists."""
    files: dict[str, Path] = {}
    libraries = {"python": platform.python_version(), "recproof": __version__}
    for part in parts_of(model):
        _follow(_module_of(part), _module_of(part).partition(".")[0], files, libraries)
    sources = {module: _parsed(file.read_bytes())[0] for module, file in files.items()}
    recipe = {"settings": settings_of(model), "rules": rules, "source": digest(sources)}
    return dict(json.loads(json.dumps(recipe | {"libraries": libraries}, default=str)))


def own_code(model: Model) -> Code:
    """The user's modules that a model is made of, and the packages that hold them."""
    files: dict[str, Path] = {}
    for module in (_module_of(one) for one in parts_of(model) if isinstance(one, PythonModel)):
        names = module.split(".")
        for length in range(len(names)) if names[0] != "recproof" else ():
            _follow(".".join(names[: length + 1]), names[0], files, {})
    return {
        module: (str(file), importlib.util.decode_source(file.read_bytes()))
        for module, file in files.items()
    }


def forget_edited(models: Iterable[Model]) -> bool:
    """Whether these models' code was edited since this process met it. If so, it is forgotten."""
    code = {module: one for model in models for module, one in own_code(model).items()}
    edited = any(_met.get(module, one) != one for module, one in code.items())
    _met.update(code)
    return bool(edited and forget(code))


def changes(old: Recipe, new: Recipe) -> list[str]:
    """The parts that differ. Another model brings its own source and libraries with it."""
    changed = [part for part in PARTS if old[part] != new[part]]
    return [part for part in changed if "settings" not in changed or part in PARTS[:2]]


def settings_of(value: Any) -> Any:
    """A model's every setting, so that spelling out a default changes nothing."""
    if isinstance(value, PythonModel):
        return {"model": ":".join(value.spec.split(":")[:2]), **value.arguments}
    if isinstance(value, Model):
        return {"model": value.name, **{name: settings_of(one) for name, one in value}}
    return [settings_of(one) for one in value] if isinstance(value, list | tuple) else value


def parts_of(value: Any) -> Iterator[Model]:
    """A model, and any that it wraps."""
    if isinstance(value, Model):
        yield value
        value = [one for _, one in value]
    for one in value if isinstance(value, list | tuple) else ():
        yield from parts_of(one)


def digest(value: Any) -> str:
    """A short hash of plain data."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:32]


def _module_of(model: Model) -> str:
    return str((model.template if isinstance(model, PythonModel) else type(model)).__module__)


def _follow(module: str, home: str, files: dict[str, Path], libraries: dict[str, str]) -> None:
    """Find a module and all that it imports. Of other installed packages, note the version."""
    top, *inner = module.split(".")
    if module in files or top in sys.stdlib_module_names or (top == "recproof" != home):
        return
    if module == "recproof" or not top or (spec := importlib.util.find_spec(top)) is None:
        return
    roots = spec.submodule_search_locations or ([spec.origin] if spec.origin and not inner else [])
    if top != home and _INSTALLED & set(Path(spec.origin or next(iter(roots), "")).parts):
        libraries.update(_versions(top))
        return
    paths = (Path(root, *inner) for root in roots)
    for file in (one for path in paths for one in (path / "__init__.py", path.with_suffix(".py"))):
        if file.is_file():
            files[module], imports = file, _parsed(file.read_bytes())[1]
            package = module if file.name == "__init__.py" else module.rpartition(".")[0]
            for name in imports:
                if package or not name.startswith("."):
                    _follow(importlib.util.resolve_name(name, package), home, files, libraries)


@cache
def _parsed(source: bytes) -> tuple[str, list[str]]:
    """A hash that ignores comments and layout, and every name that may be an imported module."""
    tree, imports = ast.parse(source), []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = "." * node.level + (node.module or "")
            imports += [base, *(base + "." * bool(node.module) + one.name for one in node.names)]
    return digest(ast.dump(tree)), imports


@cache
def _versions(package: str) -> dict[str, str]:
    return {name: importlib.metadata.version(name) for name in _distributions().get(package, ())}


_distributions = cache(importlib.metadata.packages_distributions)
