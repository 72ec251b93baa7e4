"""`recproof.toml`: the arguments of `evaluate`, and sections that other commands read."""

import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

from recproof.data.reading.loading import SUFFIXES
from recproof.data.reading.options import Reading
from recproof.data.splits import SPLITS
from recproof.errors import InputError, unknown
from recproof.evaluation.rules import Rules
from recproof.importing import search_in

FILE = "recproof.toml"
_SECTIONS = ("log", "split", "models", "evaluate", "check", "release", "serve", "tune")


@dataclass(frozen=True)
class Config:
    """A file's sections, with the paths in `[log]` and `[models]` made relative to it."""

    file: Path
    sections: dict[str, Any]

    @classmethod
    def read(cls, file: str | PathLike[str] = FILE) -> Self:
        """Read a file and check its keys. Modules in its folder become importable."""
        config = cls(Path(file), _parse(Path(file)))
        _check_keys(config.sections, config.file)
        for section in map(config.section, ("log", "split")):
            for key in {"path", "items", "users", "test"} & set(section):
                section[key] = config.path(str(section[key]))
        models = config.section("models")
        models.update({label: config._model(what) for label, what in models.items()})
        search_in(config.file.parent.resolve())
        return config

    def section(self, name: str) -> dict[str, Any]:
        """A section as it was written, or an empty one."""
        section: dict[str, Any] = self.sections.get(name, {})
        return section

    @property
    def checks(self) -> list[dict[str, Any]]:
        """The `[[check]]` tables as they were written."""
        return list(self.sections.get("check", ()))

    def path(self, text: str) -> str:
        """A path from the file, as seen from the working folder. URLs stand as they are."""
        if "://" in text or text.startswith("${"):
            return text
        return str(self.file.parent / Path(text).expanduser())

    def arguments(self, **overrides: Any) -> dict[str, Any]:
        """The keyword arguments of `evaluate`. An override of `None` is ignored."""
        log, split = dict(self.section("log")), self.section("split")
        overrides = {name: value for name, value in overrides.items() if value is not None}
        if kind := SPLITS.get(overrides.get("split", "")):
            split = {name: value for name, value in split.items() if name in kind.model_fields}
        given = {"log": log.pop("path", None), "models": self.section("models") or None}
        given |= {"split": "rolling", **log, **split, **self.section("evaluate"), **overrides}
        if given["log"] is None:
            raise InputError(f'{self.file} names no log. Add path = "orders.csv" under [log].')
        return given

    def _model(self, what: Any, is_model: bool = True) -> Any:
        if isinstance(what, Mapping):
            if "://" in str(what.get("model")):  # an endpoint's settings hold no paths
                return what
            return {
                k: self._model(value, k in ("model", "base", "models")) for k, value in what.items()
            }
        if isinstance(what, list):
            return [self._model(value, is_model) for value in what]
        if not isinstance(what, str) or re.match(r"[\w.-]{2,}:", what):
            return what
        is_path = what.lower().endswith(SUFFIXES) or (is_model and ("/" in what or "*" in what))
        return self.path(what) if is_path else what


def arguments(log: str, **flags: Any) -> dict[str, Any]:
    """The arguments of `evaluate` for a command's LOG, which may be a TOML file, and its flags."""
    if log.endswith(".toml"):
        return Config.read(log).arguments(**flags)
    return Config(Path(FILE), {}).arguments(log=log, **flags)


def _parse(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"Can't open {file}: {error.strerror}.\n`recproof inspect LOG` prints a starter."
        ) from error
    except ValueError as error:
        raise InputError(f"{file} is not TOML in UTF-8: {error}") from error


def _check_keys(sections: dict[str, Any], file: Path) -> None:
    of_splits = {name: None for split in SPLITS.values() for name in split.model_fields}
    keys: dict[str, Collection[str]] = {
        "log": ["path", *Reading.model_fields],
        "split": ["split", *of_splits],
        "evaluate": ["metrics", "by", *Rules.model_fields],
    }

    def misplaced(key: str, kind: str, known: Collection[str]) -> InputError:
        home = next((name for name in keys if key in keys[name]), None)
        if home:
            return InputError(f"In {file}, the key '{key}' belongs under [{home}].")
        return unknown(f"{kind} in {file}:", key, known)

    for name, section in sections.items():
        if name not in _SECTIONS:
            raise misplaced(name, "section", _SECTIONS)
        tables = section if name == "check" and isinstance(section, list) else [section]
        if (name == "check") != isinstance(section, list) or set(map(type, tables)) - {dict}:
            heading = "[[check]]" if name == "check" else f"[{name}]"
            raise InputError(f"In {file}, write {heading} on a line, with its keys below it.")
        for key in section if name in keys else ():
            if key not in keys[name]:
                raise misplaced(key, f"key of [{name}]", keys[name])
