"""The metrics of whole folds, from counts of how often each item is shown."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean

import numpy as np
import polars as pl

from recproof.arrays import Ints
from recproof.data.grouping import Slice, slices_of
from recproof.errors import Undefined
from recproof.evaluation.papers import Exam
from recproof.evaluation.sheets import Notes, call
from recproof.metrics import Asked, Exposure, Judged
from recproof.metrics.bias import long_tail_curve

Key = tuple[tuple[str, str], ...]
LOG = "the log"


class Exposures:
    """Call `begin` and then `add` for each exam of a fold, and `settle` once the fold is over.

    Counts add, so a fold's users may come in several exams. They wait in `pending` only if
    `in_parts` says so, since they take room for every slice and item.
    """

    def __init__(self, metrics: Sequence[Asked], notes: Notes) -> None:
        self.metrics, self._notes = metrics, notes
        self.pending: dict[tuple[str, int, bool, Key], tuple[Ints, int]] = {}
        self.values: dict[Key, dict[tuple[str, str], list[float]]] = defaultdict(
            lambda: defaultdict(list)
        )

    def begin(self, exam: Exam, families: Sequence[list[str]], day: Slice, in_parts: bool) -> None:
        self._context, self._item_labels = exam.context, exam.item_labels
        self._day, self._in_parts = day, in_parts
        self._families = [names for names in families if self.metrics and "repeat" not in names]
        self._users: dict[Key, Ints | slice] = {(): slice(None)}
        for names in self._families:
            if of_users := [name for name in names if name in exam.labels.columns]:
                self._users |= {
                    tuple(key.items()): rows for key, rows in slices_of(exam.labels[of_users])
                }
        self._items: dict[tuple[str, ...], list[tuple[Slice, Ints]]] = {}

    def add(self, model: str, batch: Callable[[Asked], Judged]) -> None:
        for cut, asked in {(asked.k, asked.unfilled): asked for asked in self.metrics}.items():
            judged = batch(asked)
            for key, rows in self._users.items():
                if asked.unfilled and key:
                    break
                counts, users = self.pending.get((model, *cut, key), (0, 0))
                users += len(judged) if isinstance(rows, slice) else len(rows)
                self.pending[model, *cut, key] = counts + judged.exposure(rows), users
                if not self._in_parts:
                    self.settle()

    def settle(self) -> None:
        """Turn the counts into figures."""
        for (model, k, unfilled, users_key), (counts, users) in self.pending.items():
            metrics = [one for one in self.metrics if (one.k, one.unfilled) == (k, unfilled)]
            try:
                for key, items in self._slices(dict(users_key)):
                    shown = Exposure(counts[items], items, users, k, self._context)
                    for asked in metrics:
                        self._measure(asked, model, key, shown)
                    if not key and self.metrics[0] in metrics:
                        self._draw(model, shown)
            except Undefined as reason:
                for asked in metrics:
                    self._notes.reasons[asked.name][model] = str(reason)
        self.pending = {}

    def wholes(self, key: Slice, models: Sequence[str]) -> dict[str, list[float | None]]:
        """Each model's figures on one slice, averaged over folds."""
        values = self.values.get(tuple(key.items()), {})
        return {
            name: [fmean(found) if (found := values.get((name, m))) else None for m in models]
            for name in (asked.name for asked in self.metrics)
        }

    def _slices(self, of_users: Slice) -> Iterator[tuple[Slice, Ints]]:
        """The slices of these users, each with its items."""
        eligible = self._context.eligible
        if not of_users:
            yield {}, eligible
        for names in self._families:
            of_items = tuple(name for name in names if name in self._item_labels.columns)
            if [name for name in names if name not in of_items] != list(of_users):
                continue
            if of_items not in self._items:
                labels: pl.DataFrame = self._item_labels.select(of_items)
                parts = slices_of(labels[eligible]) if of_items else [({}, slice(None))]
                self._items[of_items] = [(key, eligible[rows]) for key, rows in parts]
            for key, items in self._items[of_items]:
                yield {name: (key | of_users)[name] for name in names}, items

    def _measure(self, asked: Asked, model: str, key: Slice, shown: Exposure) -> None:
        try:
            value = float(call(asked, asked.metric.function, shown)) if len(shown.items) else np.nan
        except Undefined as reason:
            self._notes.reasons[asked.name][model] = str(reason)
            return
        if np.isfinite(value):
            for one in [key, self._day] if self._day and not key else [key]:
                self.values[tuple(one.items())][asked.name, model].append(value)

    def _draw(self, model: str, shown: Exposure) -> None:
        if shown.counts.any():
            self._notes.draw("long_tail", "y", model, long_tail_curve(shown.counts))
            if not self._context.window.coded.is_empty():
                self._notes.draw("long_tail", "log", LOG, long_tail_curve(shown.popularity))
