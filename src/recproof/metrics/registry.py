"""Declaring metrics, and asking for them by name."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, overload

from recproof.data.lists import MAX_K
from recproof.errors import InputError, unknown

DEFAULT_K = 10
DEFAULT_METRICS = ("ndcg@10", "precision@10", "recall@10", "f1@10", "coverage@10")
RATE = (0.0, 1.0)

Bounds = tuple[float | None, float | None]
Reads = Literal["lists", "exposure"]


@dataclass(frozen=True)
class Metric:
    """A named function, with what is needed to average it and to explain it."""

    name: str
    function: Callable[[Any], Any]
    reads: Reads = "lists"
    form: str = "mean"
    higher_is_better: bool = True
    bounds: Bounds = (None, None)

    @property
    def summary(self) -> str:
        """The docstring's first paragraph."""
        return " ".join((inspect.getdoc(self.function) or "").split("\n\n")[0].split())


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
) -> Callable[[Callable[[Any], Any]], Metric]: ...
def metric(function: Callable[[Any], Any] | None = None, /, **traits: Any) -> Any:
    """Register a function as a metric, to be asked for as `name@k`.

    The function takes `Judged` lists and returns one value per user, with NaN for a user who has
    none. It may instead return a tuple of per-user sums and their weight, which are pooled.
    With `reads="exposure"` it takes an `Exposure` and returns one number for the fold.
    The first paragraph of its docstring explains it in the report.

    Args:
        name: The name to ask for, if not the function's own.
        reads: `lists` or `exposure`.
        form: How pooled sums become the figure.
        higher_is_better: Which way a win lies.
        bounds: The lowest and highest possible values, which no interval passes.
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
    """A metric at a list length."""

    metric: Metric
    k: int

    @property
    def name(self) -> str:
        return f"{self.metric.name}@{self.k}"


def choose(wanted: str | Metric | Iterable[str | Metric] | None) -> list[Asked]:
    """The metrics that `ndcg@10`, `ndcg` or a `Metric` stand for, in order and once each."""
    if isinstance(wanted, str | Metric):
        wanted = [wanted]
    asked = [
        Asked(one, DEFAULT_K) if isinstance(one, Metric) else _parse(str(one))
        for one in wanted or DEFAULT_METRICS
    ]
    return list({one.name: one for one in asked}.values())


def _parse(text: str) -> Asked:
    name, at, k = text.strip().partition("@")
    found = METRICS.get(name) or METRICS.get(name.lower())
    if found is None:
        raise unknown("metric", name, METRICS)
    if at and not (k.isdecimal() and 1 <= int(k[:9]) <= MAX_K):
        raise InputError(f"Bad metric '{text}': k is a whole number from 1 to {MAX_K:,}.")
    return Asked(found, int(k) if at else DEFAULT_K)
