"""A store of released models: versions that never change, and one small file that points at them.

A version is written aside and renamed into `versions/` whole. Only then is `store.json` replaced.
"""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from recproof.display import Table, number
from recproof.errors import InputError, unknown
from recproof.store.durable import checksum, locked, replace_text, require_format, sync, writing

FORMAT_VERSION = 1
POINTER, RECORD = "store.json", "version.json"
_MARK = "recproof_store"
_NAME = re.compile(r"v\d+")


@dataclass
class Pointer:
    """Which versions are in use.

    Attributes:
        history: The champions, oldest first. The last is the current one.
        challenger: The version that a split may show beside the champion.
        withdrawn: For each version that was rolled back, the `inputs` of its record.
    """

    history: list[str] = field(default_factory=list)
    challenger: str | None = None
    withdrawn: dict[str, dict[str, str]] = field(default_factory=dict)

    @property
    def champion(self) -> str | None:
        return self.history[-1] if self.history else None

    def crown(self, name: str) -> None:
        self.history = [*(one for one in self.history if one != name), name]
        self.challenger = None if self.challenger == name else self.challenger
        self.withdrawn.pop(name, None)

    def status(self, name: str) -> str | None:
        """What a version is now, if it was ever a champion or is the challenger."""
        if name in (self.champion, self.challenger):
            return "champion" if name == self.champion else "challenger"
        if name in self.withdrawn:
            return "withdrawn"
        return "earlier" if name in self.history else None


class Store:
    """The folder that `release` publishes to and `serve` reads.

    `versions` lists what it holds, `rollback` and `promote` change what is served, and
    `Fitted.load(store.folder())` opens the champion.
    """

    def __init__(self, root: str | os.PathLike[str]) -> None:
        self.root = Path(root)
        self.events, self.draft = self.root / "events", self.root / ".draft"
        self.pointer()

    @classmethod
    def create(cls, root: str | os.PathLike[str]) -> Self:
        """Open a store, or start one in a folder that is new or empty."""
        folder = Path(root)
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            names = {name for name in os.listdir(folder) if name[0] != "."} - {"lost+found"}
            if names and POINTER not in names:
                raise InputError(
                    f"{folder} is not a store, and holds other files, such as {min(names)}.\n"
                    "Choose a new or empty folder."
                )
            with locked(folder / ".pointer.lock"):
                if not (folder / POINTER).exists():
                    _write(folder, Pointer())
        return cls(root)

    def pointer(self) -> Pointer:
        """What is in use at this moment."""
        record = _read(self.root / POINTER)
        if record is None:
            raise InputError(
                f"{self.root} is not a store: it has no {POINTER}.\n"
                f"Make one with: recproof release --store {self.root}"
            )
        return Pointer(record["history"], record["challenger"], record["withdrawn"])

    def folder(self, name: str | None = None) -> Path:
        """A version's folder. By default, the champion's."""
        name = name or self.pointer().champion
        if name is None:
            raise InputError(
                f"Nothing in {self.root} has been published yet.\n"
                f"`recproof list {self.root}` says what was tried."
            )
        if not (_NAME.fullmatch(name) and (self.root / "versions" / name).is_dir()):
            raise unknown("version", name, self._names())
        return self.root / "versions" / name

    def record(self, name: str) -> dict[str, Any]:
        """A version's settings, data fingerprint, decision and checksums."""
        if (record := _read(self.folder(name) / RECORD)) is None:
            raise InputError(f"The version {name} is damaged: it has no {RECORD}.")
        return record

    def versions(self) -> list[dict[str, Any]]:
        """Every version's record, newest first, with its `status`."""
        pointer, records = self.pointer(), []
        for name in reversed(self._names()):
            try:
                record = self.record(name)
                unused = "passed" if record["decision"] == "pass" else "rejected"
                records.append(record | {"status": pointer.status(name) or unused})
            except InputError:
                records.append({"version": name, "status": "damaged"})
        return records

    def to_dict(self) -> dict[str, Any]:
        """The versions, ready for JSON."""
        return {"versions": self.versions()}

    def __repr__(self) -> str:
        header = ["version", "status", "made (UTC)", "data to", "change", "model", "result"]
        rows = [_row(record) for record in self.versions()]
        return Table(header, rows, len(header)).text() if rows else f"{self.root} has no versions."

    def verify(self, name: str) -> None:
        """Raise `InputError` unless every file of a version is as it was written."""
        for file, expected in self.record(name)["files"].items():
            path = self.folder(name) / file
            if not path.is_file() or checksum(path) != expected:
                raise InputError(f"The version {name} is damaged: {file} is missing or changed.")

    def hold(self, name: str) -> AbstractContextManager[None]:
        """Keep a version from being pruned."""
        return locked(self.folder(name) / RECORD, shared=True)

    @contextmanager
    def releasing(self, wait: bool = False) -> Iterator[None]:
        """One release at a time. A rollback needs no such turn, so it never waits for training."""
        with ExitStack() as stack:
            with writing(self.root):
                try:
                    stack.enter_context(locked(self.root / ".release.lock", wait=wait))
                except BlockingIOError:
                    raise InputError(
                        f"Another release is running in {self.root}. Try again when it ends."
                    ) from None
            yield

    def add(self, files: Path, record: dict[str, Any]) -> str:
        """Make a folder within the store its next version, not yet in use. Returns its name."""
        pointer = self.pointer()
        taken = [*self._names(), *pointer.history, *pointer.withdrawn]
        name = f"v{max((int(one[1:]) for one in taken), default=0) + 1}"
        with writing(self.root):
            sums = {
                file.name: checksum(file) for file in files.glob("[!.]*") if file.name != RECORD
            }
            record = {_MARK: FORMAT_VERSION, "version": name, **record, "files": sums}
            (files / RECORD).write_text(json.dumps(record, indent=1), encoding="utf-8")
            for path in (*files.iterdir(), files):
                sync(path)
            (self.root / "versions").mkdir(exist_ok=True)
            files.rename(self.root / "versions" / name)
            sync(self.root / "versions")
        return name

    def publish(
        self, name: str, faced: str | None, challenger: bool = False, ends_trial: bool = False
    ) -> str | None:
        """Put a version in use, provided that the champion is still the one that it `faced`.

        Returns the challenger whose trial a new champion has ended, if any.
        """
        with self._changing() as pointer:
            if pointer.champion != faced:
                raise InputError(
                    f"The champion changed from {faced} to {pointer.champion} during this release, "
                    f"so {name} was not published. Run the release again."
                )
            if challenger:
                pointer.challenger = name
                return None
            pointer.crown(name)
            ended = pointer.challenger if ends_trial else None
            pointer.challenger = None if ends_trial else pointer.challenger
        return ended

    def promote(self) -> str:
        """Make the challenger the champion, and return its name."""
        with self._changing() as pointer:
            if (name := pointer.challenger) is None:
                raise InputError(
                    f"{self.root} has no challenger. `recproof release --challenger` makes one."
                )
            self.verify(name)
            pointer.crown(name)
        return name

    def rollback(self, to: str | None = None, *, challenger: bool = False) -> str:
        """Withdraw the champion, or else the challenger, and return the champion's name.

        The latest earlier champion that is whole takes over, unless `to` names another version
        that passed its gate.
        """
        if to and challenger:
            raise InputError("Give a version to go back to, or withdraw the challenger: not both.")
        with self._changing() as pointer:
            if challenger:
                if pointer.challenger is None:
                    raise InputError(f"{self.root} has no challenger to withdraw.")
                leaving, pointer.challenger = [pointer.challenger], None
            else:
                to = self._passed(to) if to else self._last_whole(pointer.history[:-1])
                history = pointer.history
                stay = history.index(to) + 1 if to in history else len(history)
                leaving, pointer.history = history[stay:], history[:stay]
                pointer.crown(to)
            for name in leaving:
                pointer.withdrawn[name] = {}
                with suppress(InputError):  # it may be withdrawn because it is damaged
                    pointer.withdrawn[name] = self.record(name)["inputs"]
        return str(pointer.champion)

    def prune(self, keep: int) -> list[str]:
        """Remove all but the latest `keep` versions that passed and `keep` that did not.

        The champion, the one before it, the last that was another model, the challenger and
        whatever a server holds always stay.
        """
        removed, trash = [], self.root / ".trash"
        with self._changing() as pointer:
            records, needed = self.versions(), {*pointer.history[-2:], pointer.challenger}
            recipes = {one["version"]: one.get("recipe") for one in records}
            crowned = [name for name in pointer.history if name in recipes]
            needed.update([name for name in crowned if recipes[name] != recipes[crowned[-1]]][-1:])
            passed = [one["version"] for one in records if one.get("decision") == "pass"]
            others = [one["version"] for one in records if one["version"] not in passed]
            trash.mkdir(exist_ok=True)
            for name in (one for one in passed[keep:] + others[keep:] if one not in needed):
                folder = self.folder(name)
                with suppress(BlockingIOError), locked(folder / RECORD, wait=False):
                    folder.rename(trash / name)  # so that no version is ever seen half removed
                    removed.append(name)
            pointer.history = [name for name in pointer.history if name not in removed]
        shutil.rmtree(trash, ignore_errors=True)
        return removed

    def _names(self) -> list[str]:
        names = filter(_NAME.fullmatch, (path.name for path in self.root.glob("versions/*")))
        return sorted(names, key=lambda name: int(name[1:]))

    def _passed(self, name: str) -> str:
        if self.record(name)["decision"] != "pass":
            raise InputError(f"{name} did not pass its gate, so it can't be served.")
        self.verify(name)
        return name

    def _last_whole(self, names: list[str]) -> str:
        for name in reversed(names):
            with suppress(InputError):
                return self._passed(name)
        raise InputError(f"{self.root} has no earlier champion to go back to.")

    @contextmanager
    def _changing(self) -> Iterator[Pointer]:
        with writing(self.root), locked(self.root / ".pointer.lock"):
            pointer = self.pointer()
            yield pointer
            if pointer != self.pointer():
                _write(self.root, pointer)


def _row(record: dict[str, Any]) -> list[str]:
    if record["status"] == "damaged":
        return [record["version"], "damaged", *[""] * 5]
    result = [f"{name} {number(value)}" for name, value in record["metrics"].items()][:1]
    result += [f"blocked by {', '.join(record['blocked_by'])}"] * bool(record["blocked_by"])
    times = record["created"][:16].replace("T", " "), record["data"]["last"][:10]
    change = record.get("change", "")
    return [record["version"], record["status"], *times, change, record["model"], "; ".join(result)]


def _write(root: Path, pointer: Pointer) -> None:
    replace_text(root / POINTER, json.dumps({_MARK: FORMAT_VERSION, **asdict(pointer)}, indent=1))


def _read(file: Path) -> dict[str, Any] | None:
    try:
        record = dict(json.loads(file.read_bytes()))
        version = record.pop(_MARK)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise InputError(f"Can't read {file}: {error!r}.\nRestore it from a copy.") from error
    require_format(file, version, FORMAT_VERSION)
    return record
