"""A release under way. Between steps that run as separate processes, it rests in the store."""

import json
import shutil
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from recproof.checks.gate import Gate
from recproof.data.log import Log
from recproof.display import labelled
from recproof.errors import InputError
from recproof.models import saving
from recproof.store.durable import replace_text

_STATE = "draft.json"


@dataclass(frozen=True, repr=False)
class Outcome:
    """How a release ended.

    Attributes:
        status: `pending` means that a step passed and others remain.
        version: The version that was made, or that made this release needless.
        gate: The backtest and every finding, if this call made a version.
    """

    status: Literal["published", "unchanged", "rejected", "pending"]
    version: str | None
    message: str
    gate: Gate | None = None

    @property
    def passed(self) -> bool:
        """Whether nothing was turned away."""
        return self.status != "rejected"

    @property
    def reasons(self) -> list[str]:
        """What blocked it. Examples are left out, since they may name users."""
        findings = self.gate.findings if self.gate else []
        return [f"{one.check}: {one.message}" for one in findings if one.blocks]

    def to_dict(self) -> dict[str, Any]:
        """The gate's `to_dict`, if there is one, with `status`, `version` and `message`."""
        own = {"status": self.status, "version": self.version, "message": self.message}
        return (self.gate.to_dict() if self.gate else {}) | own

    def __repr__(self) -> str:
        return f"{self.gate}\n" * bool(self.gate) + labelled("Release", self.message)


@dataclass
class State:
    """What the steps so far have settled.

    Attributes:
        config: A hash of the job, which must not change between steps.
        record: What will be the version's record.
        tuned: The spec that tuning found.
        ended: The status, version and message, once there is nothing left to do.
    """

    config: str
    done: list[str] = field(default_factory=list)
    record: dict[str, Any] = field(default_factory=dict)
    tuned: str | None = None
    ended: list[Any] | None = None


@dataclass(eq=False)
class Draft:
    """The state, the data as it was read, and the findings so far.

    Attributes:
        logs: The log as exported, and with the server's feedback.
    """

    folder: Path
    state: State
    logs: list[Log] = field(default_factory=list)
    gate: Gate | None = None

    @property
    def files(self) -> Path:
        """The folder that becomes the version."""
        return self.folder / "version"

    @classmethod
    def start(cls, folder: Path, config: str) -> Self:
        """Whatever a killed release left is thrown away."""
        draft = cls(folder, State(config))
        draft.discard()
        draft.files.mkdir(parents=True)
        return draft

    @classmethod
    def resume(cls, folder: Path, config: str) -> Self:
        if not (folder / _STATE).exists():
            raise InputError("No release is under way. Start one with --step ingest.")
        draft = cls(folder, State(**json.loads((folder / _STATE).read_bytes())))
        if draft.state.config != config:
            raise InputError(
                "The settings or the model's code changed since this release began.\n"
                "Give every step the same file and flags, and start again with --step ingest."
            )
        if not draft.state.ended:
            if not draft.files.exists():  # it became a version, and a retry would publish no model
                raise InputError(
                    "This release was cut off as it ended. `recproof list` shows what is in use.\n"
                    "Start again with --step ingest."
                )
            draft.logs = saving.load(folder / "logs")
            draft.gate = Gate.load(folder / "gate") if (folder / "gate").exists() else None
        return draft

    def rest(self) -> None:
        """Save it for the next step."""
        if self.state.ended:
            self.discard()
            self.folder.mkdir()
        elif self.gate is None:
            saving.save(self.logs, self.folder / "logs")
        else:
            self.gate.save(self.folder / "gate")
        replace_text(self.folder / _STATE, json.dumps(asdict(self.state)))

    def discard(self) -> None:
        (self.folder / _STATE).unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)
