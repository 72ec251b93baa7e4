"""The metrics of whole folds, from counts of how often each item is shown."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from recproof.arrays import Ints
from recproof.data.grouping import Slice, slices_of
from recproof.errors import Undefined
from recproof.evaluation.papers import Exam
from recproof.evaluation.sheets import call
from recproof.evaluation.tally import Key, Shown, Tally, merge
from recproof.metrics import Asked, Exposure, Judged
from recproof.metrics.bias import long_tail_curve

LOG = "the log"


class Exposures:
    """Of one exam. Counts add, so they wait in the tally until all the fold's users are in."""

    def __init__(
        self, metrics: Sequence[Asked], exam: Exam, families: Sequence[list[str]], tally: Tally
    ) -> None:
        self._metrics, self._tally = metrics, tally
        self._context, self._item_labels = exam.context, exam.item_labels
        self._fold = exam.fold.name if exam.fold else ""
        self._dated = bool(exam.fold and exam.fold.cutoff)
        self._families = [names for names in families if metrics and "repeat" not in names]
        self._users: dict[Key, Ints | slice] = {(): slice(None)}
        for names in self._families:
            if of_users := [name for name in names if name in exam.labels.columns]:
                self._users |= {
                    tuple(key.items()): rows for key, rows in slices_of(exam.labels[of_users])
                }
        self._items: dict[tuple[str, ...], list[tuple[Slice, Ints]]] = {}

    def add(self, model: str, batch: Callable[[Asked], Judged]) -> None:
        for cut, asked in {(asked.k, asked.unfilled): asked for asked in self._metrics}.items():
            judged = batch(asked)
            for key, rows in self._users.items():
                if asked.unfilled and key:
                    break
                users = len(judged) if isinstance(rows, slice) else len(rows)
                shown = Shown.of(judged.exposure(rows), users)
                merge(self._tally.shown, {(self._fold, model, *cut, key): shown})

    def settle(self) -> None:
        """Turn the fold's counts into figures."""
        for name in [name for name in self._tally.shown if name[0] == self._fold]:
            (_, model, k, unfilled, users_key), total = name, self._tally.shown.pop(name)
            metrics = [one for one in self._metrics if (one.k, one.unfilled) == (k, unfilled)]
            counts = total.by_item(len(self._context.window.item_ids))
            try:
                for key, items in self._slices(dict(users_key)):
                    shown = Exposure(counts[items], items, total.users, k, self._context)
                    for asked in metrics:
                        self._measure(asked, model, key, shown)
                    if not key and self._metrics[0] in metrics:
                        self._draw(model, shown)
            except Undefined as reason:
                self._tally.reasons |= {(asked.name, model): str(reason) for asked in metrics}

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
                labels = self._item_labels.select(of_items)
                parts = slices_of(labels[eligible]) if of_items else ()
                found = [(key, eligible[rows]) for key, rows in parts]
                self._items[of_items] = found if of_items else [({}, eligible)]
            for key, items in self._items[of_items]:
                yield {name: (key | of_users)[name] for name in names}, items

    def _measure(self, asked: Asked, model: str, key: Slice, shown: Exposure) -> None:
        try:
            value = float(call(asked, asked.metric.function, shown)) if len(shown.items) else np.nan
        except Undefined as reason:
            self._tally.reasons[asked.name, model] = str(reason)
            return
        if np.isfinite(value):
            for one in [key, {"day": self._fold}] if self._dated and not key else [key]:
                merge(self._tally.wholes, {(tuple(one.items()), asked.name, model): [value]})

    def _draw(self, model: str, shown: Exposure) -> None:
        if shown.counts.any():
            self._tally.draw("long_tail", "y", model, long_tail_curve(shown.counts))
            if self._context.window.user_count:
                self._tally.draw("long_tail", "log", LOG, long_tail_curve(shown.popularity))
