"""One fold's training side, and the items that its exams name."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from recproof.arrays import Bools, Codes, Ints
from recproof.data.codes import compact
from recproof.data.eligibility import blocked_items
from recproof.data.history import History
from recproof.data.log import Log
from recproof.data.relevance import Relevance
from recproof.data.rows import Rows
from recproof.data.splits import Fold
from recproof.data.train import Train, cut_window
from recproof.errors import InputError
from recproof.evaluation.rules import Rules


@dataclass(frozen=True, eq=False)
class Window:
    """A `Train`, with the maps from the log's codes to its own, which models must not see."""

    train: Train
    user_map: Codes
    item_map: Codes

    @classmethod
    def of(
        cls, log: Log, fold: Fold, relevance: Relevance, rules: Rules, exclude_seen: bool
    ) -> Self:
        train, user_map, item_map = cut_window(log, fold.train, relevance, fold.cutoff, rules.seed)
        if not train.user_count:
            raise InputError(
                f"The fold {fold.name} has no events to train on: {log.source} has a gap there.\n"
                "End the log before the gap with --until, or lengthen --train."
            )
        judging = rules.model_dump(
            include={"relevant", "segments", "segment_count", "fill", "ignore_items"}
        )
        judging["repeats"] = "exclude" if exclude_seen else "allow"
        return cls(replace(train, judging=judging), user_map, item_map)


@dataclass(frozen=True, eq=False)
class FoldItems:
    """The items that a fold names: its catalogue, then those outside it.

    Attributes:
        items: Their codes in the log.
        places: The place among them of each of the log's items.
        blocked: Marks those that may not be recommended at the cutoff.
        size: How many are in the catalogue.
    """

    items: Ints
    ids: pl.Series
    places: Codes
    blocked: Bools | None
    size: int

    @classmethod
    def of(cls, log: Log, fold: Fold, window: Window, rules: Rules) -> Self:
        named, places = log.coded["item"].to_numpy(), window.item_map.copy()
        named = np.append(named[fold.test], named[fold.train if fold.fitted_on else slice(0)])
        outsiders, _ = compact(named[places[named] < 0], len(places))
        items = np.append(np.flatnonzero(places >= 0), outsiders)
        places[items] = np.arange(len(items))
        ids, attributes = (
            log.item_ids.gather(items),
            None if log.items is None else log.items[items],
        )
        blocked = blocked_items(ids, attributes, rules.ignore_items, fold.cutoff)
        return cls(items, ids, places, blocked, len(window.train.item_ids))

    def history(self, events: pl.DataFrame, user_rows: Codes, relevance: Relevance) -> History:
        """Some of the log's events, by the `user_rows` of their users, with items as places."""
        owners = user_rows[events["user"].to_numpy()]
        events = events.with_columns(user=owners, item=self.places[events["item"].to_numpy()])
        seen = (
            None if relevance.seen is None else events.select(relevance.seen).to_series().to_numpy()
        )
        return History(events, Rows.group(owners, user_rows.max() + 1), len(self.ids), seen)

    def in_catalogue(self, history: History) -> History:
        """A history less its events on items that models have no code for."""
        known = history.events.where(history.column("item") < self.size)
        source = history.source[known.values]
        seen = None if history.makes_seen is None else history.makes_seen[known.values]
        return History(source, known.holding(np.arange(len(source))), self.size, seen)
