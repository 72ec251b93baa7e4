"""A watcher that keeps, from a backtest's last fold, a few users' lists and the training curves."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from recproof.data.lists import EMPTY
from recproof.data.log import TITLE
from recproof.data.names import named_like
from recproof.evaluation.backtest import Attempt
from recproof.evaluation.plan import Plan
from recproof.models.base import Losses
from recproof.models.wrappers.base import innermost

USERS_A_SEGMENT = 4
ITEMS = 10
_MOST_CHOSEN = 20
_PEOPLE = {
    "user": pl.String,
    "segment": pl.String,
    "part": pl.String,
    "model": pl.String,
    "item": pl.String,
    "hit": pl.Boolean,
    "filled": pl.Boolean,
    "total": pl.Int64,
}


class Sampler:
    """Its table `people` has a row for each item shown, whose `part` is history, list or chosen.

    Users stand in the order of their ids' hash, so the first of each segment are a fair sample.
    `kept` has each model's rows, which may come from a sampler elsewhere.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan, self._last = plan, plan.folds[-1].name
        self.kept: dict[str, tuple[list[tuple[Any, ...]], list[dict[str, Any]]]] = {}

    def __call__(self, attempt: Attempt) -> None:
        fold = attempt.exam.fold
        if fold and fold.name == self._last and attempt.label not in self.kept:
            people = _people(attempt, self._plan.baseline) if self._plan.rules.user_data else ()
            losses = Losses.of(innermost(attempt.fitted, attempt.exam.request.train)[0])
            self.kept[attempt.label] = list(people), losses.rows(attempt.label)

    def tables(self) -> dict[str, pl.DataFrame]:
        """`people` and `losses`, where there are any."""
        rows = [row for rows, _ in self.kept.values() for row in rows]
        tables = {
            "people": self._titled(_hits_first(pl.DataFrame(rows, _PEOPLE, orient="row"))),
            "losses": pl.DataFrame([row for _, rows in self.kept.values() for row in rows]),
        }
        return {name: table for name, table in tables.items() if len(table)}

    def _titled(self, people: pl.DataFrame) -> pl.DataFrame:
        """Titles come from the item table, or else from a column of the log."""
        log = self._plan.log
        places = log.item_ids.is_in(people["item"].implode()).arg_true().cast(pl.Int32)
        extra = [name for name in log.coded.columns if name not in log.columns]
        if log.items is not None and TITLE in log.items.columns:
            titles = log.items[TITLE].gather(places)
        elif names := named_like(TITLE, extra):
            rows = log.coded.select("item", names[0]).filter(pl.col("item").is_in(places.implode()))
            latest = rows.drop_nulls().unique("item", keep="last")
            titles = places.replace_strict(latest["item"], latest[names[0]], default=None)
        else:
            return people
        known = pl.DataFrame({"item": log.item_ids.gather(places), TITLE: titles.cast(pl.String)})
        return people.join(known, on="item", how="left", maintain_order="left")


def _people(attempt: Attempt, baseline: str) -> Iterator[tuple[Any, ...]]:
    """History and choices are the same for every model, so only the baseline's attempt has them."""
    exam, judged = attempt.exam, attempt.judged
    ids, segments = exam.truth.item_ids, exam.labels.select("segment").with_row_index()
    sample = (
        segments.group_by("segment")
        .head(USERS_A_SEGMENT)
        .sort("segment", "index", descending=[True, False])
    )
    request = exam.request.take(sample["index"].to_numpy().astype(np.int64))
    for place, (segment, row) in enumerate(sample.iter_rows()):
        who, hits = (request.users[place], segment), judged.hit_rank[judged.hit_user == row] - 1
        for slot, item in enumerate(judged.items[row, :ITEMS].tolist()):
            if item != EMPTY:
                filled = bool(attempt.lists.items[row, slot] == EMPTY)
                name = ids[item] if item >= 0 else None
                yield *who, "list", attempt.label, name, slot in hits, filled, None
        if attempt.label == baseline:
            latest_first = dict.fromkeys(request.history.sequences[place][::-1].tolist())
            chosen, past = exam.truth.items[row].tolist(), list(latest_first)
            for item in past[:ITEMS]:
                yield *who, "history", None, ids[item], False, False, len(past)
            for name in ids.gather(chosen):
                yield *who, "chosen", None, name, False, False, len(chosen)


def _hits_first(people: pl.DataFrame) -> pl.DataFrame:
    """Marks the chosen items that some list held, and drops the others where there are many."""
    chosen, who = pl.col("part") == "chosen", ("user", "segment")
    found = pl.col("hit").any().over(*who, "item")
    marked = people.filter(chosen | pl.col("hit")).with_columns(hit=found).filter(chosen)
    ordered = marked.sort("hit", descending=True, maintain_order=True)
    few = ordered.filter(pl.int_range(pl.len()).over(who) < _MOST_CHOSEN)
    return pl.concat([people.filter(~chosen), few])
