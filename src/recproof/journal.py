"""What the commands that run unattended write to stderr."""

import json
import sys
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any


def now() -> str:
    """The present in UTC, to the millisecond."""
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def note(event: str, severity: str = "INFO", **fields: Any) -> None:
    """One line on stderr: words at a terminal, and JSON anywhere else."""
    if sys.stderr.isatty():
        words = " ".join(f"{name}={value!r}" for name, value in fields.items())
        line = f"{now()[11:19]} {event:<10} {words}"
    else:
        line = json.dumps({"time": now(), "severity": severity, "event": event, **fields})
    with suppress(OSError):  # a log on a full disk must not stop the work
        print(line, file=sys.stderr, flush=True)
