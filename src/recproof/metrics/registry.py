"""Declaring metrics, and asking for them by name."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, overload

import numpy as np

from recproof.arrays import Array
from recproof.data.lists import MAX_K
from recproof.display import summary_of
from recproof.errors import InputError, unknown

DEFAULT_K = 10
DEFAULT_METRICS = ("ndcg@10", "precision@10", "recall@10", "f1@10", "coverage@10")
RATE = (0.0, 1.0)
POSITIVE = (0.0, None)
# Curves are kept at these points, so that folds can be averaged.
GRID = np.linspace(0, 1, 101)

Bounds = tuple[float | None, float | None]
Reads = Literal["lists", "exposure", "ratings", "labels"]
Sums = tuple[Array, ...]
Drawing = tuple[str, Callable[[Any], Array]]


@dataclass(frozen=True)
class Metric:
    """A named function, with what is needed to average it and to explain it."""

    name: str
    function: Callable[[Any], Any]
    reads: Reads = "lists"
    form: str = "mean"
    higher_is_better: bool = True
    bounds: Bounds = (None, None)
    merges: bool = True
    takes_k: bool = True
    beside: tuple[str, ...] = ()
    draws: Drawing | None = None

    @property
    def of_pairs(self) -> bool:
        """Whether it reads predictions, and needs no lists."""
        return self.reads in ("ratings", "labels")

    @property
    def is_cut(self) -> bool:
        """Whether its name ends in `@k`."""
        return self.takes_k and not self.of_pairs

    @property
    def typed(self) -> str:
        """The name as it is asked for."""
        return self.name + "@k" * self.is_cut

    @property
    def summary(self) -> str:
        """The docstring's first paragraph."""
        return summary_of(self.function)


METRICS: dict[str, Metric] = {}


@overload
def metric(function: Callable[[Any], Any], /) -> Metric: ...
@overload
def metric(
    *,
    name: str | None = None,
    reads: Reads = "lists",
    form: str = "mean",
    higher_is_better: bool = True,
    bounds: Bounds = (None, None),
    merges: bool = True,
    takes_k: bool = True,
    beside: tuple[str, ...] = (),
    draws: Drawing | None = None,
) -> Callable[[Callable[[Any], Any]], Metric]: ...
def metric(function: Callable[[Any], Any] | None = None, /, **traits: Any) -> Any:
    """Register a function as a metric, to be asked for as `name@k`.

    The function takes `Judged` lists and returns one value per user, with NaN for a user who has
    none. It may instead return a tuple of per-user sums and their weight, which are pooled.
    With `reads="exposure"` it takes an `Exposure` and returns one number for the fold.
    With `reads="ratings"` or `"labels"` it takes `Pairs`, and answers as for lists.
    The first paragraph of its docstring explains it in the report.

    Args:
        name: The name to ask for, if not the function's own.
        reads: `lists`, `exposure`, `ratings` or `labels`.
        form: How pooled sums become the figure.
        higher_is_better: Which way a win lies.
        bounds: The lowest and highest possible values, which no interval passes.
        merges: False if one user's sums depend on the other users, as ranks do. Such a metric
            is worked out afresh for each slice, and can't be added up over batches of users.
        takes_k: False if the length of the lists has no bearing on it.
        beside: The metrics that are always shown with it.
        draws: The name of a chart, and a function that gives its points.
    """

    def register(function: Callable[[Any], Any]) -> Metric:
        name = traits.pop("name", None) or function.__name__
        if name in METRICS and METRICS[name].function.__module__ != function.__module__:
            raise InputError(f"There is already a metric named '{name}'. Choose another name.")
        METRICS[name] = Metric(name, function, **traits)
        return METRICS[name]

    return register(function) if function else register


@dataclass(frozen=True)
class Asked:
    """A metric at a list length, perhaps of the lists as they were before filling."""

    metric: Metric
    k: int
    unfilled: bool = False

    @property
    def name(self) -> str:
        return "unfilled " * self.unfilled + self.metric.name + f"@{self.k}" * self.metric.is_cut


def list_length(metrics: Iterable[Asked]) -> int:
    """How long the lists must be for all of these metrics."""
    return max((asked.k for asked in metrics if asked.metric.is_cut), default=DEFAULT_K)


def pair_kinds(metrics: Iterable[Asked]) -> list[Reads]:
    """Which of `ratings` and `labels` these metrics read."""
    return list(dict.fromkeys(asked.metric.reads for asked in metrics if asked.metric.of_pairs))


def choose(wanted: str | Metric | Iterable[str | Metric] | None) -> list[Asked]:
    """The metrics that `ndcg@10`, `ndcg` or a `Metric` stand for, in order and once each."""
    if isinstance(wanted, str | Metric):
        wanted = [wanted]
    asked = [
        Asked(one, DEFAULT_K) if isinstance(one, Metric) else _parse(str(one))
        for one in wanted or DEFAULT_METRICS
    ]
    asked += [Asked(METRICS[name], one.k) for one in asked for name in one.metric.beside]
    return list({one.name: one for one in asked}.values())


def _parse(text: str) -> Asked:
    name, at, k = text.strip().partition("@")
    found = METRICS.get(name) or METRICS.get(name.lower())
    if found is None:
        raise unknown("metric", name, METRICS)
    if at and not found.is_cut:
        found = METRICS.get(f"list_{found.name}")
        if found is None:
            raise InputError(f"Bad metric '{text}': {name} has no k. Ask for it as {name}.")
    if at and not (k.isdecimal() and 1 <= int(k[:9]) <= MAX_K):
        raise InputError(f"Bad metric '{text}': k is a whole number from 1 to {MAX_K:,}.")
    return Asked(found, int(k) if at else DEFAULT_K)
