"""The command that makes a run again. It never holds a password."""

import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from recproof.data.reading.urls import redacted
from recproof.data.splits import SPLITS
from recproof.evaluation.rules import Judging, Rules
from recproof.metrics import DEFAULT_METRICS
from recproof.report.words import Row
from recproof.settings import Settings

_URL = re.compile(r"[\w+.-]+://.*", re.DOTALL)


def command(name: str, arguments: list[str], flags: Mapping[str, Any]) -> str:
    """A list repeats its flag, and a truth value is a switch."""
    words = ["recproof", name, *arguments, *_flags(flags)]
    return shlex.join(_URL.sub(lambda url: redacted(url[0]), word) for word in words)


def backtest_command(record: Row) -> str:
    """Of `check`, `score` or `evaluate`. Settings at their defaults are left out."""
    protocol, source = record["protocol"], record["input"]
    if typed := protocol.get("command"):
        return command(typed[1], typed[2:], {})
    if not protocol.get("models"):
        return command("check", [source["source"]], {})
    models = [
        spec if label == spec else f"{label}={spec}" for label, spec in protocol["models"].items()
    ]
    metrics = [measure["name"] for measure in record["measures"]]
    families = (",".join(row["slice"]) for row in record["metrics"])
    flags = {
        "metric": [] if metrics == list(DEFAULT_METRICS) else metrics,
        "by": [name for name in dict.fromkeys(families) if name not in ("", "segment")],
        **source.get("settings", {}),
    }
    if "hits" not in protocol:
        flags = {"model": models[1:], **flags, **_changed(protocol, Judging)}
        return command("score", [models[0], source["source"]], flags)
    return command(
        "evaluate", [source["source"]], {"model": models, **flags, **protocol_flags(protocol)}
    )


def protocol_flags(protocol: Row) -> dict[str, Any]:
    """The split and the rules of a backtest, as flags."""
    split = {"split": protocol["split"]} if protocol["split"] != "rolling" else {}
    return split | _changed(protocol, SPLITS[protocol["split"]]) | _changed(protocol, Rules)


def _changed(protocol: Row, kind: type[Settings]) -> dict[str, Any]:
    def text(value: Any) -> Any:
        return ",".join(map(str, value)) or None if isinstance(value, list | tuple) else value

    return {
        name: text(protocol[name])
        for name, field in kind.model_fields.items()
        if name in protocol and text(protocol[name]) != text(field.default)
    }


def _flags(flags: Mapping[str, Any]) -> Iterator[str]:
    for name, given in flags.items():
        flag = name.replace("_", "-")
        for value in given if isinstance(given, list) else [given]:
            if isinstance(value, bool):
                yield f"--{flag}" if value else f"--no-{flag}"
            elif value is not None:
                yield from (f"--{flag}", str(value))
