"""Calling metrics on one exam, or one slice of it, and keeping their per-user sums."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from recproof.arrays import Array, Ints
from recproof.data.grouping import Slice, slices_of
from recproof.errors import InputError, Undefined, blamed_on
from recproof.evaluation.papers import Exam, Paper
from recproof.evaluation.slicing import either
from recproof.evaluation.tally import Tally
from recproof.metrics import Asked, Judged, Pairs
from recproof.result.sums import WEIGHT, term_column
from recproof.threads import in_parallel

# Below this many users, handing metrics to other threads costs more than it saves.
_WORTH_THREADS = 20_000


@dataclass(eq=False)
class Sheet:
    """The sums of some metrics on a paper, for each model.

    Attributes:
        key: The slice that the paper was cut down to; empty for a whole one.
        rows: The rows of a model's answer that belong to it.
        counted: Whether its users count as scored user-days. Only one paper of an exam's do.
    """

    key: Slice
    paper: Paper
    rows: Ints | slice
    metrics: Sequence[Asked]
    counted: bool
    columns: dict[str, Array] = field(default_factory=dict)

    def mark(self, model: str, batch: Callable[[Asked], Judged | Pairs], tally: Tally) -> None:
        def measure(asked: Asked) -> None:
            try:
                answer = call(asked, asked.metric.function, batch(asked))
                terms, weights = _terms(asked, answer, users)
                tally.terms[asked.name] = len(terms) + 1
            except Undefined as reason:
                terms, weights = [], np.zeros(users)
                if not self.key:
                    tally.reasons[asked.name, model] = str(reason)
            for index, term in enumerate(terms):
                self.columns[term_column(asked.name, model, index)] = term
            if asked.metric.of_pairs:
                self.columns[term_column(asked.name, model, WEIGHT)] = (
                    np.ones(users) if weights is None else weights
                )
            elif weights is not None:
                self.columns[term_column(asked.name, model, WEIGHT)] = weights - 1
            if terms and asked.metric.draws and not self.key:
                chart, draw = asked.metric.draws
                tally.draw(chart, asked.name, model, call(asked, draw, batch(asked)))

        users = len(self.paper.request)
        built_in = all(
            one.metric.function.__module__.startswith("recproof.") for one in self.metrics
        )
        if users >= _WORTH_THREADS and built_in and isinstance(self.paper, Exam):
            in_parallel(measure, self.metrics)
        else:
            for asked in self.metrics:
                measure(asked)

    def table(self) -> pl.DataFrame:
        users = self.paper.request.users
        columns = {"user": users, "n": np.full(len(users), float(self.counted))}
        labels = self.paper.labels.drop("user", strict=False).get_columns()
        return pl.DataFrame(columns | dict(sorted(self.columns.items()))).hstack(labels)


def sheets_of(
    paper: Paper,
    item_labels: pl.DataFrame,
    families: Sequence[list[str]],
    metrics: Sequence[Asked],
    counted: bool,
) -> Iterator[Sheet]:
    """A sheet for the whole paper, and one for each slice that its sums can't be cut down to."""

    def labels(name: str) -> pl.Series:
        if name == "repeat":
            return either(name, paper.repeats, "repeat", "discovery")
        if name in item_labels.columns:
            return item_labels[name].gather(paper.items)
        return paper.labels[name].gather(paper.owners)

    yield Sheet({}, paper, slice(None), metrics, counted)
    for names in families:
        of_users = set(names) <= set(paper.labels.columns)
        afresh = [asked for asked in metrics if not (of_users and asked.metric.merges)]
        if afresh or not of_users:
            for key, places in slices_of(pl.DataFrame([labels(name) for name in names])):
                part, rows = paper.part(places)
                yield Sheet(key, part, rows, afresh, counted)


def call(asked: Asked, function: Callable[[Any], Any], batch: Any) -> Any:
    """A metric's function, with its faults laid at its own door."""
    with blamed_on(f"The metric {asked.name}"), np.errstate(invalid="ignore", divide="ignore"):
        return function(batch)


def _terms(asked: Asked, answer: Any, users: int) -> tuple[list[Array], Array | None]:
    """A metric's per-user sums, and their weights unless each is 1. NaN drops out of both."""
    terms = [
        np.asarray(term, np.float64) for term in (answer if isinstance(answer, tuple) else [answer])
    ]
    if any(term.shape != (users,) for term in terms):
        raise InputError(
            f"The metric {asked.name} must return one value for each of the {users:,} users, "
            f"not an array of shape {terms[0].shape}."
        )
    weights: Array | None = terms.pop() if isinstance(answer, tuple) else None
    if all(np.isfinite(term.sum()) for term in terms):
        return terms, weights
    defined = np.isfinite(terms).all(axis=0)
    weights = np.where(defined, 1.0 if weights is None else weights, 0.0)
    return [np.where(defined, term, 0.0) for term in terms], weights
