"""`recproof.score`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from recproof.api.runs import Folder, save
from recproof.data.log import Log
from recproof.data.reading.attributes import read_attributes
from recproof.data.reading.events import read_log
from recproof.data.reading.lists import read_lists, read_truth
from recproof.data.reading.options import Reading
from recproof.data.reading.urls import redacted
from recproof.data.relevance import Relevance
from recproof.data.train import Train, cut_window
from recproof.evaluation.rules import Judging
from recproof.evaluation.scoring import score_lists
from recproof.metrics import Metric, choose
from recproof.result.result import Result
from recproof.settings import route
from recproof.store.runs import check_writable


def score(
    recs: Any,
    truth: Any,
    *,
    metrics: str | Iterable[str | Metric] | None = None,
    by: str | Sequence[str] = (),
    history: Any = None,
    out: Folder | None = None,
    **settings: Any,
) -> Result:
    """Judge lists that already exist. They are never filled: a missing list scores 0.

    Args:
        recs: A path or table of user, item, and rank or score; or a dict of those by label,
            of which the first is the baseline.
        truth: A path or table of user, item, and perhaps relevance.
        metrics: Such as `["ndcg@10", "recall@20"]`. The first one decides the verdict.
        by: User attributes to slice by.
        history: The training events, which segments, coverage and novelty need.
        out: A folder for the saved run and its `report.html`.
        **settings: Any flag of `recproof score`: those of `read`, and `baseline`, `min_lift`,
            `segments`, `segment_count` and `seed`. `items` sets the catalogue if `history` doesn't.
    """
    for_reading, for_rules = route(settings, Reading, Judging)
    asked, reading, rules = choose(metrics), Reading(**for_reading), Judging(**for_rules)
    if out is not None:
        check_writable(Path(out))
    lists = {
        label: read_lists(given, f"the table {label}", reading)
        for label, given in _by_label(recs).items()
    }
    result = score_lists(
        lists,
        read_truth(truth, reading),
        _training_side(history, reading, rules.seed),
        read_attributes("user", reading),
        asked,
        [by] if isinstance(by, str) else by,
        rules,
    )
    if out is not None:
        save(result, out)
    return result


def _by_label(recs: Any) -> Mapping[str, Any]:
    """A dict is one table's columns if it holds plain lists, and otherwise tables by label."""

    def is_table(value: Any) -> bool:
        return isinstance(value, str | os.PathLike | Mapping) or hasattr(value, "columns")

    if isinstance(recs, Mapping) and recs and all(map(is_table, recs.values())):
        return recs
    return {redacted(os.fspath(recs)) if isinstance(recs, str | os.PathLike) else "recs": recs}


def _training_side(history: Any, reading: Reading, seed: int) -> Train:
    if history is not None:
        log = history if isinstance(history, Log) else read_log(history, reading)
        return cut_window(log, slice(None), Relevance("every event"), None, seed)[0]
    if items := read_attributes("item", reading):
        return Train.without_events(items.ids, items.table, seed)
    return Train.without_events(pl.Series("item", [], pl.String), None, seed)
