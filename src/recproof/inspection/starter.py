"""A first `recproof.toml` for a log."""

import json
from typing import Any

from recproof.data.log import Log
from recproof.data.reading.urls import shown_path
from recproof.data.splits import Split
from recproof.evaluation.rules import Rules

_ALWAYS_SHOWN = ("train", "horizon", "folds")


def starter(given: Any, log: Log, split: Split, rules: Rules) -> str:
    """It pins the columns, so that a new column in a later export can't change the reading."""
    shown = split.model_dump(mode="json", include={*_ALWAYS_SHOWN, *split.model_fields_set})
    sections: dict[str, dict[str, Any]] = {
        "[log]": {"path": shown_path(given) or "orders.csv"} | log.settings | log.columns,
        "[split]": {"split": split.name} | shown,
        "[evaluate]": {"metrics": ["ndcg@10", "recall@10", "coverage@10"]}
        | rules.model_dump(mode="json", exclude_unset=True),
        "[models]": {"current": "popular", "candidate": "item-knn"},
        "[[check]]": {"name": "default"},
    }
    return "\n".join(
        f"{heading}\n" + "".join(_line(key, value) for key, value in keys.items())
        for heading, keys in sections.items()
    )


def _line(key: str, value: Any) -> str:
    """JSON writes strings, numbers and lists as TOML does."""
    return "" if value is None else f"{key} = {json.dumps(value, ensure_ascii=False)}\n"
