"""A saved model: one zip file of JSON, NumPy arrays and Parquet. Nothing in it is run.

`model.json` lists the objects, each after those that it holds. Any dataclass or `Settings` of
recproof's is saved field by field, so no model has saving code of its own. The names of those
classes and fields are therefore part of the format: changing one needs a migration.
"""

import dataclasses
import io
import json
import pkgutil
import re
import tempfile
import zipfile
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from recproof.errors import InputError, ModelError, blamed_on
from recproof.importing import as_written, imported
from recproof.settings import Settings
from recproof.store.durable import replacing, require_format
from recproof.version import __version__

FORMAT_VERSION = 1
FILE, CODE = "model.zip", "code.json"
_RECORD, _MARK = "model.json", "recproof_model"
_OURS = re.compile(r"recproof(\.[a-z]\w*)+:\w+")
_COLLECTIONS = {"list": list, "tuple": tuple, "set": set}


def save(value: object, folder: Path) -> None:
    """Write the file aside first, so that a failure leaves an earlier model whole."""
    try:
        with replacing(folder / FILE) as file, zipfile.ZipFile(file, "w") as archive:
            writer = _Writer(archive)
            writer.add(value, "the model")
            record = {_MARK: FORMAT_VERSION, "recproof": __version__, "parts": writer.parts}
            archive.writestr(_RECORD, json.dumps(record))
    except OSError as error:
        raise InputError(f"Can't save the model in {folder}: {error}") from error


def load(folder: Path, trust_code: bool = False) -> Any:
    """What `save` wrote. Classes that are not recproof's are imported only with `trust_code`:
    from the folder's own copy of their code, where a release has left one."""
    if not (folder / FILE).is_file():
        raise InputError(f"{folder} holds no saved model: it has no {FILE}.")
    try:
        with zipfile.ZipFile(folder / FILE) as archive:
            record = json.loads(archive.read(_RECORD))
            require_format(f"The model in {folder}", record[_MARK], FORMAT_VERSION)
            reader = _Reader(archive, trust_code)
            has_code = trust_code and (folder / CODE).exists()
            with as_written(json.loads((folder / CODE).read_bytes()) if has_code else {}):
                for kind, content in record["parts"]:
                    reader.built.append(reader.build(kind, content))
            return reader.built[-1]
    except InputError:
        raise
    except Exception as error:  # zipfile, NumPy, Polars and JSON each fail in several ways
        raise InputError(
            f"The model in {folder} is damaged ({type(error).__name__}: {error}).\n"
            "Restore it from a copy, or fit and save it again."
        ) from error


class _Writer:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self.parts: list[tuple[str, Any]] = []
        # Values are kept, so that no id is used again. One that is being saved has no place yet.
        self.places: dict[int, tuple[object, list[int] | None]] = {}

    def add(self, value: Any, where: str) -> Any:
        """A scalar stands for itself; anything else for `[its place in parts]`."""
        if isinstance(value, np.number | np.bool_):
            value = value.item()
        if value is None or isinstance(value, str | int | float):
            return value
        if id(value) not in self.places:
            self.places[id(value)] = value, None
            self.parts.append(self._describe(value, where))
            self.places[id(value)] = value, [len(self.parts) - 1]
        if (place := self.places[id(value)][1]) is None:
            raise _unsaveable(where, "holds itself")
        return place

    def _describe(self, value: Any, where: str) -> tuple[str, Any]:
        kind, member = type(value), len(self.archive.filelist)
        if kind in _COLLECTIONS.values():
            return kind.__name__, [self.add(part, where) for part in value]
        if kind is dict:
            return "dict", [self.add(list(part), where) for part in (value, value.values())]
        if kind is datetime:
            return "datetime", value.isoformat()
        if kind is np.ndarray and not value.dtype.hasobject:
            with self.archive.open(f"{member}.npy", "w", force_zip64=True) as file:
                np.save(file, value, allow_pickle=False)
            return "array", f"{member}.npy"
        if kind in (pl.DataFrame, pl.Series):
            table = io.BytesIO()
            pl.DataFrame(value).write_parquet(table)
            self.archive.writestr(f"{member}.parquet", table.getvalue())
            return kind.__name__, f"{member}.parquet"
        return self._describe_object(value, where)

    def _describe_object(self, value: Any, where: str) -> tuple[str, Any]:
        kind = value if isinstance(value, type) else type(value)
        name = f"{kind.__module__}:{kind.__qualname__}"
        if "<locals>" in name:
            raise ModelError(f"Can't save {name}: define the class at the top of a module.")
        if value is kind:
            return "class", name
        if isinstance(value, Settings):
            fields = {key.rstrip("_"): one for key, one in value}  # a default may change later
        elif _OURS.fullmatch(name) and dataclasses.is_dataclass(kind):
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(kind)}
        elif hasattr(kind, "save") and hasattr(kind, "load"):
            return "saved", [name, self._own_files(value)]
        elif _has_only_attributes(value):
            fields = vars(value)
        else:
            raise _unsaveable(where, f"is of type {kind.__qualname__}")
        fields = {key: self.add(part, f"{kind.__name__}.{key}") for key, part in fields.items()}
        return "object", [name, fields]

    def _own_files(self, value: Any) -> str:
        prefix = f"own-{len(self.parts)}"
        with tempfile.TemporaryDirectory() as folder:
            with blamed_on(f"{type(value).__name__}.save"):
                value.save(Path(folder))
            for path in sorted(Path(folder).rglob("*")):
                self.archive.write(path, f"{prefix}/{path.relative_to(folder).as_posix()}")
        return prefix


def _has_only_attributes(value: Any) -> bool:
    """A class with a `__new__` of its own may keep state that `vars` doesn't show."""
    return value.__new__ is object.__new__ and hasattr(value, "__dict__")


def _unsaveable(where: str, problem: str) -> ModelError:
    return ModelError(
        f"Can't save {where}, which {problem}.\n"
        "Give your model a save(folder) method and a load(folder) class method."
    )


class _Reader:
    def __init__(self, archive: zipfile.ZipFile, trust_code: bool) -> None:
        self.archive, self.trust_code = archive, trust_code
        self.built: list[Any] = []

    def build(self, kind: str, content: Any) -> Any:
        match kind:
            case "dict":
                return dict(zip(*map(self._value, content), strict=True))
            case "datetime":
                return datetime.fromisoformat(content)
            case "array":
                return np.load(io.BytesIO(self.archive.read(content)), allow_pickle=False)
            case "DataFrame" | "Series":
                table = pl.read_parquet(self.archive.read(content)).rechunk()
                return table if kind == "DataFrame" else table.to_series()
            case "class":
                return self._class(content)
            case "object":
                fields = {key: self._value(part) for key, part in content[1].items()}
                return self._object(self._class(content[0]), fields)
            case "saved":
                return self._from_own_files(self._class(content[0]), content[1])
        return _COLLECTIONS[kind](map(self._value, content))

    def _value(self, stored: Any) -> Any:
        return self.built[stored[0]] if isinstance(stored, list) else stored

    def _class(self, name: str) -> Any:
        if _OURS.fullmatch(name):
            kind = pkgutil.resolve_name(name)
            if not (_is_plain_data(kind) and f"{kind.__module__}:{kind.__name__}" == name):
                raise TypeError(f"{name} is no part of a model")
            return kind
        if not self.trust_code:
            raise InputError(
                f"This model needs {name}, which is not recproof's, and importing it runs code.\n"
                "If you know where the file came from, load it with trust_code."
            )
        return imported(name)

    def _object(self, kind: Any, fields: dict[str, Any]) -> Any:
        if issubclass(kind, Settings) or kind.__module__.startswith("recproof."):
            return kind(**fields)
        value = object.__new__(kind)
        vars(value).update(fields)
        return value

    def _from_own_files(self, kind: Any, prefix: str) -> Any:
        if not self.trust_code:
            raise TypeError(f"{kind.__name__} has no files of its own")
        with tempfile.TemporaryDirectory() as folder:
            names = [name for name in self.archive.namelist() if name.startswith(f"{prefix}/")]
            self.archive.extractall(folder, names)
            with blamed_on(f"{kind.__name__}.load"):
                return kind.load(Path(folder, prefix))


def _is_plain_data(kind: Any) -> bool:
    return isinstance(kind, type) and (dataclasses.is_dataclass(kind) or issubclass(kind, Settings))
