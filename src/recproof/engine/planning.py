"""From flat settings to a plan. Every setting is checked before the log is read."""

from collections.abc import Mapping, Sequence
from typing import Any

from recproof.data.log import Log
from recproof.data.reading.events import read_log
from recproof.data.reading.options import Reading
from recproof.data.splits import SPLITS, Given, Split
from recproof.data.splits.given import joined
from recproof.engine.choosing import on_driver
from recproof.errors import InputError, unknown
from recproof.evaluation.plan import Plan
from recproof.evaluation.rules import Rules
from recproof.metrics import Asked
from recproof.models.base import Model
from recproof.models.outside.files import ListsFile
from recproof.settings import route

_ARGUMENTS = ("models", "split", "metrics", "by")


def settle(split: Split | str, settings: dict[str, Any]) -> tuple[Reading, Split, Rules]:
    """Share out and check the settings. A `test` table needs no --split."""
    if split == "rolling" and "test" in settings:
        split = Given.name
    if not isinstance(split, Split) and split not in SPLITS:
        raise unknown("split", str(split), SPLITS)
    kind = type(split) if isinstance(split, Split) else SPLITS[split]
    for name in set(settings) - set(kind.model_fields):
        if any(name in other.model_fields for other in SPLITS.values()):
            raise InputError(f"The {kind.name} split has no setting '{name}'.")
    for_reading, for_split, for_rules = route(settings, Reading, kind, Rules, also=_ARGUMENTS)
    split = split.replace(**for_split) if isinstance(split, Split) else kind(**for_split)
    return Reading(**for_reading), split, Rules(**for_rules)


def make_plan(
    log: Any,
    models: Mapping[str, Model],
    split: Split | str,
    settings: dict[str, Any],
    metrics: Sequence[Asked] = (),
) -> Plan:
    """Read the log, and settle the folds and the models."""
    reading, split, rules = settle(split, settings)
    log, labelled = read_log(log, reading), dict(models)
    like_log = _like(log, reading)
    if isinstance(split, Given):
        is_read = isinstance(split.test, Log)
        log = joined(
            log, split.test if is_read else read_log(split.test, like_log, "the test table")
        )
    for label, model in labelled.items():
        if isinstance(model, ListsFile) and "reading" not in model.model_fields_set:
            labelled[label] = model.replace(lists=on_driver(model.lists), reading=like_log)
    return Plan.of(log, labelled, split, rules, metrics)


def _like(log: Log, reading: Reading) -> Reading:
    """How to read another table whose format and column names are the log's."""
    ids = {role: log.columns.get(role) for role in ("user", "item")}
    return reading.beside().model_copy(
        update=ids | {"timezone": log.timezone, "items": None, "users": None}
    )
