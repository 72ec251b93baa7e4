"""Writes that survive a crash, and locks that end with their process."""

import fcntl
import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from recproof.errors import InputError


def sync(path: Path) -> None:
    """Wait until a file, or a folder's list of names, is on the disk."""
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


def replace_text(path: Path, text: str) -> None:
    """A reader finds the old text or the new, whenever the writer dies. Hold a lock for this."""
    aside = path.with_name(f".{path.name}.new")
    aside.write_text(text, encoding="utf-8")
    sync(aside)
    aside.replace(path)
    sync(path.parent)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` once it is whole and on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".saving-", dir=path.parent) as aside:
        yield (new := Path(aside, "new"))
        sync(new)
        new.replace(path)
    sync(path.parent)


def require_format(what: object, found: object, known: int) -> None:
    """Refuse what a later release saved."""
    if found != known:
        raise InputError(
            f"{what} has format {found}, and this recproof reads format {known}. Upgrade recproof."
        )


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Turns a full or read-only disk into a message."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Can't write to {folder}: {error.strerror or error}.") from error


def checksum(path: Path) -> str:
    """A file's SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def locked(path: Path, *, shared: bool = False, wait: bool = True) -> Iterator[None]:
    """Lock a file, making it if need be. Without `wait`, a busy one raises `BlockingIOError`."""
    # NFS grants an exclusive lock only on a file that is open for writing.
    handle = os.open(path, os.O_RDONLY if shared else os.O_RDWR | os.O_CREAT, 0o666)
    try:
        fcntl.flock(
            handle, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (not wait) * fcntl.LOCK_NB
        )
        yield
    finally:
        os.close(handle)
