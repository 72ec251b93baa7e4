"""`recproof.score`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from recproof.api.runs import Folder, save
from recproof.data.log import Log
from recproof.data.reading.attributes import Attributes, read_attributes
from recproof.data.reading.events import read_log
from recproof.data.reading.lists import read_lists, read_truth
from recproof.data.reading.options import Reading
from recproof.data.reading.roles import find_roles
from recproof.data.reading.sources import Source, load
from recproof.data.reading.urls import redacted
from recproof.data.reading.values import as_numbers
from recproof.data.relevance import Relevance
from recproof.data.train import Train, cut_window
from recproof.errors import InputError
from recproof.evaluation.rules import Judging
from recproof.evaluation.scoring import score_lists
from recproof.metrics import Metric, choose
from recproof.result.result import Result
from recproof.settings import route
from recproof.store.runs import check_writable

_FIGURES = ("rating", "score", "label", "relevance")


def score(
    recs: Any,
    truth: Any = None,
    *,
    metrics: str | Iterable[str | Metric] | None = None,
    by: str | Sequence[str] = (),
    history: Any = None,
    out: Folder | None = None,
    **settings: Any,
) -> Result:
    """Judge lists or predictions that already exist. Nothing is filled: a missing list scores 0.

    Args:
        recs: A path or table of user, item, and rank or score; or a dict of those by label,
            of which the first is the baseline.
        truth: A path or table of user, item, and perhaps relevance, rating or label. Leave it
            out if `recs` has a label or rating beside each score; ids are then optional.
        metrics: Such as `["ndcg@10", "recall@20"]`. The first one decides the verdict.
        by: Attributes of users or items to slice by.
        history: The training events, which segments, coverage and novelty need.
        out: A folder for the saved run and its `report.html`.
        **settings: Any flag of `recproof score`: those of `read`, and those of judging, such as
            `baseline`, `relevant` and `convention`. Without `history`, `items` is the catalogue.
    """
    for_reading, for_rules = route(settings, Reading, Judging)
    asked, reading, rules = choose(metrics), Reading(**for_reading), Judging(**for_rules)
    if out is not None:
        check_writable(Path(out))
    if truth is None:
        known = _scored_truth(recs, reading)
        lists = dict.fromkeys(_by_label(recs), known)
    else:
        lists = {
            label: read_lists(given, f"the table {label}", reading)
            for label, given in _by_label(recs).items()
        }
        known = read_truth(truth, reading)
    users, items = read_attributes("user", reading), read_attributes("item", reading)
    train = _training_side(history, items, reading, rules.seed)
    names = [by] if isinstance(by, str) else by
    result = score_lists(lists, known, train, users, asked, names, rules, items)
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


def _scored_truth(recs: Any, reading: Reading) -> Source:
    """One table of scores and outcomes. With no user column, each row is a user of its own."""
    given, *others = _by_label(recs).values()
    source = load(given, "the table", reading)
    chosen = {role: getattr(reading, role, None) for role in ("user", "item", *_FIGURES)}
    roles = find_roles(source, chosen, ["score"], flagless=["score", "label", "relevance"])
    if others or len(roles.keys() & _FIGURES) < 2:
        raise InputError(
            "There is no truth to judge by.\n"
            "Give a table of it, or one table that has a label or a rating beside each score."
        )
    columns = {role: source.table[column] for role, column in roles.items()}
    table = pl.DataFrame(
        {
            role: as_numbers(one, source) if role in _FIGURES else one
            for role, one in columns.items()
        }
    )
    absent = {"user": pl.int_range(pl.len()), "item": pl.lit(0, pl.Int64)}
    table = table.with_columns(**{role: ids for role, ids in absent.items() if role not in roles})
    return Source(table, source.name, set_aside=source.set_aside)


def _training_side(history: Any, items: Attributes | None, reading: Reading, seed: int) -> Train:
    if history is not None:
        log = history if isinstance(history, Log) else read_log(history, reading)
        return cut_window(log, slice(None), Relevance("every event"), None, seed)[0]
    if items:
        return Train.without_events(items.ids, items.table, seed)
    return Train.without_events(pl.Series("item", [], pl.String), None, seed)
