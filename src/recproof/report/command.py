"""The command that makes a run again. It never holds a password."""

import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from recproof.data.reading.urls import redacted
from recproof.data.splits import SPLITS, Rolling
from recproof.evaluation.rules import Judging, Rules
from recproof.metrics import DEFAULT_METRICS
from recproof.report.words import Row
from recproof.settings import Settings

_URL = re.compile(r"[\w+.-]+://.*", re.DOTALL)


def command(name: str, arguments: list[str], flags: Mapping[str, Any]) -> list[str]:
    """Quoted for a shell, in pieces that each belong on one line.

    A list repeats its flag, and a truth value is a switch.
    """
    pieces = [["recproof", name], *([one] for one in arguments), *_flags(flags)]
    return [shlex.join(_URL.sub(_redacted, word) for word in piece) for piece in pieces]


def recorded_command(name: str, record: Row) -> list[str]:
    """Of a run whose protocol holds its whole `command`, or else its `settings`."""
    protocol = record["protocol"]
    if typed := protocol.get("command"):
        return command(typed[1], typed[2:], {})
    source = [record["input"]["source"]] if "input" in record else []
    return command(name, source, protocol.get("settings", {}))


def backtest_command(record: Row) -> list[str]:
    """Of `check`, `score` or `evaluate`. Settings at their defaults are left out."""
    protocol, source = record["protocol"], record["input"]
    if "command" in protocol or "models" not in protocol:
        return recorded_command("check", record)
    models = [
        spec if label == spec else f"{label}={spec}" for label, spec in protocol["models"].items()
    ]
    metrics = [measure["name"] for measure in record["measures"]]
    families = ("+".join(row["slice"]) for row in record["metrics"])
    flags = {
        "model": models,
        "metric": [] if metrics == list(DEFAULT_METRICS) else metrics,
        "by": [name for name in dict.fromkeys(families) if name not in ("", "segment")],
        **source.get("settings", {}),
    }
    if "hits" in protocol:
        flags["split"] = None if protocol["split"] == Rolling.name else protocol["split"]
        settings = _changed(protocol, SPLITS[protocol["split"]]) | _changed(protocol, Rules)
        return command("evaluate", [source["source"]], flags | settings)
    files = list(dict.fromkeys([models[0], source["source"]]))
    return command("score", files, flags | {"model": models[1:]} | _changed(protocol, Judging))


def _redacted(url: re.Match[str]) -> str:
    return redacted(url[0])


def _changed(protocol: Row, kind: type[Settings]) -> dict[str, Any]:
    def text(value: Any) -> Any:
        return ",".join(map(str, value)) or None if isinstance(value, list | tuple) else value

    return {
        name: text(protocol[name])
        for name, field in kind.model_fields.items()
        if name in protocol and text(protocol[name]) != text(field.default)
    }


def _flags(flags: Mapping[str, Any]) -> Iterator[list[str]]:
    for name, given in flags.items():
        flag = name.replace("_", "-")
        for value in given if isinstance(given, list) else [given]:
            if isinstance(value, bool):
                yield [f"--{flag}" if value else f"--no-{flag}"]
            elif value is not None:
                yield [f"--{flag}", str(value)]
