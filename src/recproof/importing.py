"""Importing what a user names: their own model, check or function."""

import importlib
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from recproof.errors import blamed_on, unknown

# By module: its file, and its text.
Code = Mapping[str, tuple[str, str]]


def search_in(folder: Path) -> None:
    """Make a folder's modules importable."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


@contextmanager
def as_written(code: Code) -> Iterator[None]:
    """Within the block, these modules are imported from this text, whatever their files hold now.

    What they define lives on in the objects made from it, so two versions can run side by side.
    """
    finder, shelved = _Finder(code), forget(code)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        forget(code)
        sys.modules.update(shelved)


def forget(modules: Iterable[str]) -> dict[str, ModuleType]:
    """Have these modules imported afresh next time. Returns them as they were."""
    return {name: sys.modules.pop(name) for name in modules if name in sys.modules}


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


class _Finder(MetaPathFinder):
    """A module keeps its old path, so that it still finds the files that lie beside it."""

    def __init__(self, code: Code) -> None:
        self._code = code

    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        if name not in self._code:
            return None
        file, text = self._code[name]

        class Loader(SourceFileLoader):
            def get_code(self, fullname: str) -> CodeType:
                return compile(text, file, "exec")

        return spec_from_file_location(name, file, loader=Loader(name, file))
