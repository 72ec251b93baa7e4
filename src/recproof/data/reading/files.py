"""The files behind a path, a glob, a folder or a cloud URL."""

import glob
import gzip
import os
import re
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self
from urllib.parse import unquote

import polars as pl

from recproof.data.reading.urls import redacted
from recproof.errors import InputError

MAX_LINE_BYTES = 2_000_000
_NOT_DATA = re.compile(r"[._].*|(readme|license|licence)(\..*)?|.*\.(md|toml|crc)", re.IGNORECASE)


@dataclass(frozen=True)
class File:
    """A file by the name to show. `path` holds its bytes, and may be a temporary copy."""

    name: str
    path: str
    encoding: str | None = None

    @classmethod
    def temporary(cls, name: str, encoding: str | None = None) -> Self:
        """An empty file that lasts as long as this object."""
        handle, path = tempfile.mkstemp(prefix="recproof-")
        os.close(handle)
        file = cls(name, path, encoding)
        weakref.finalize(file, os.unlink, path)
        return file

    @property
    def gzipped(self) -> bool:
        return self.path.lower().endswith(".gz")

    @contextmanager
    def open(self, mode: str = "rt") -> Iterator[IO[Any]]:
        """Its text with plain line ends, or with `rb` its bytes."""
        options: Any = {"encoding": self.encoding or "utf-8-sig"} if mode == "rt" else {}
        opener: Any = gzip.open if self.gzipped else open
        try:
            with opener(self.path, mode, **options) as stream:
                yield stream
        except UnicodeError as error:
            raise self.not_text() from error
        except (OSError, EOFError) as error:
            raise InputError(f"Can't read {self.name}: {error}") from error

    def not_text(self) -> InputError:
        return InputError(
            f"{self.name} is not {self.encoding or 'UTF-8'} text.\n"
            "Give its encoding, as in --encoding cp1252 or --encoding utf-16. Unpack an archive."
        )

    def as_utf8(self) -> Self:
        """A copy in UTF-8, with plain line ends."""
        copy = self.temporary(self.name)
        with self.open() as text, open(copy.path, "w", encoding="utf-8", newline="") as target:
            shutil.copyfileobj(text, target)
        return copy


def local_files(pattern: str, encoding: str | None) -> list[File]:
    """The files that are not empty, in the order of their names."""
    path = os.path.expanduser(pattern)
    if os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)):
        pipe = File.temporary(pattern, encoding)  # a pipe can be read only once
        with File(pattern, path).open("rb") as stream, open(pipe.path, "wb") as target:
            shutil.copyfileobj(stream, target)
        return [pipe]
    found = [path]
    if not os.path.isfile(path):
        roots = [path] if os.path.isdir(path) else glob.glob(path, recursive=True)
        found = sorted({file for root in roots for file in _within(Path(root))})
    if not found:
        raise InputError(f"No such file: {pattern}\nGive a file, a glob, a folder or a URL.")
    if files := [File(file, file, encoding) for file in found if os.path.getsize(file)]:
        return files
    raise InputError(f"{pattern} is empty. Export it again.")


def _within(root: Path) -> list[str]:
    """Markers such as `_SUCCESS`, and notes such as a README, are no part of a table."""
    found = [root] if root.is_file() else [file for file in root.rglob("*") if file.is_file()]
    return [
        str(file)
        for file in found
        if not any(map(_NOT_DATA.fullmatch, file.relative_to(root.parent).parts[1:] or [file.name]))
    ]


def cloud_files(url: str) -> list[File]:
    """Local copies of the text files that a URL or a glob of URLs names."""
    lines = pl.scan_lines(url, include_file_paths="file").cast({"file": pl.Categorical})
    copies: dict[str, File] = {}
    for batch in lines.collect_batches():
        for (name,), part in batch.group_by("file", maintain_order=True):
            if name not in copies:
                copies[name] = File.temporary(redacted(name))
            with open(copies[name].path, "ab") as copy:
                part.select("line").write_csv(copy, include_header=False, quote_style="never")
    if not copies:
        raise InputError(f"No such file: {redacted(url)}")
    return list(copies.values())


def partition_of(file: File, pattern: str) -> tuple[tuple[str, str], ...]:
    """The columns that folders such as `day=2024-01-31` stand for, below what was typed."""
    folders = (part for part in Path(file.name).parts[:-1] if part not in Path(pattern).parts)
    pairs = (unquote(folder).partition("=") for folder in folders)
    return tuple((key, value) for key, equals, value in pairs if equals)
