"""The three kinds of chart. They hold places and words; the templates draw them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from math import inf
from statistics import median
from typing import Literal, TypeVar

from recproof.report.axes import Axis
from recproof.report.words import Digits, Span

Tone = Literal["good", "bad", "unsure", ""]
Style = Literal["line", "dashed", "guide", "dots", "bars"]
T = TypeVar("T")
COLOURS = 7
_SHAPES = (
    "M-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0",
    "M0-5.5 5.5 0 0 5.5-5.5 0z",
    "M0-5 5.2 4H-5.2z",
    "M0 5 5.2-4H-5.2z",
    "M-1.8-5h3.6v3.2H5v3.6H1.8V5h-3.6V1.8H-5v-3.6h3.2z",
)
_SQUARE = "M-3.8-3.8h7.6v7.6h-7.6z"
_MOST_MARKS = 11
_MOST_READINGS = 400
_LABEL_HEIGHT = 7.5


@dataclass(frozen=True)
class Key:
    """A model's colour and shape. Place 0 is grey, for the baseline."""

    label: str
    place: int = 1

    @property
    def colour(self) -> str:
        return f"k{self.place and 1 + (self.place - 1) % COLOURS}"

    @property
    def shape(self) -> str:
        return _SHAPES[(self.place - 1) % len(_SHAPES)] if self.place else _SQUARE


def keys_of(labels: Sequence[str], baseline: str | None = None) -> dict[str, Key]:
    others = [label for label in labels if label != baseline]
    return {one: Key(one, 0 if one == baseline else others.index(one) + 1) for one in labels}


@dataclass(frozen=True)
class Cell:
    """Words, perhaps after a model's key, with a quieter `note` beneath."""

    text: str
    note: str = ""
    key: Key | None = None
    tone: Tone = ""
    strong: bool = False


class Chart:
    """Its `kind` names the macro that draws it."""

    @property
    def kind(self) -> str:
        return type(self).__name__.lower()


@dataclass(frozen=True)
class Grid(Chart):
    """A table. The first `labels` columns align left."""

    header: Sequence[Cell]
    rows: Sequence[Sequence[Cell]]
    labels: int = 1
    title: Cell | None = None

    @classmethod
    def plain(cls, header: Sequence[str], rows: Sequence[Sequence[str]], labels: int = 1) -> "Grid":
        return cls(list(map(Cell, header)), [list(map(Cell, row)) for row in rows], labels)


@dataclass(frozen=True)
class Interval:
    """One row of a chart of intervals. An `open` mark could be chance."""

    label: Cell
    figure: Span
    key: Key
    remark: Cell = field(default=Cell(""))
    open: bool = False


@dataclass(frozen=True)
class Intervals(Chart):
    """Figures with their intervals, one to a row, on one axis that holds 0."""

    rows: Sequence[Interval]
    digits: Digits
    axis: Axis
    title: Cell | None = None
    bars: bool = False

    @staticmethod
    def axis_for(figures: Sequence[Span], digits: Digits) -> Axis:
        """An interval far wider than the rest runs off the end, instead of crushing them."""
        sizes = [max(abs(end or 0) for end in one) for one in figures]
        values = [abs(value or 0) for value, *_ in figures]
        reach = max(3 * median(sizes or [0]), 1.5 * max(values, default=0)) or inf
        ends = (max(-reach, min(end, reach)) for one in figures for end in one if end is not None)
        return Axis.around_zero(ends, digits)

    @classmethod
    def of(
        cls, rows: Sequence[Interval], digits: Digits, title: Cell | None = None, bars: bool = False
    ) -> "Intervals":
        return cls(rows, digits, cls.axis_for([row.figure for row in rows], digits), title, bars)


@dataclass(frozen=True)
class Trace:
    """Points as `(x, figure)`. A `guide` is a quiet line to judge the others by."""

    key: Key
    points: Sequence[tuple[float, Span]]
    style: Style = "line"

    @cached_property
    def known(self) -> list[tuple[float, float, float | None, float | None]]:
        return [(x, y, low, high) for x, (y, low, high) in self.points if y is not None]

    @property
    def marks(self) -> list[tuple[float, float, float | None, float | None]]:
        """The points that carry the model's shape, which tells lines apart without colour."""
        step = 1 + len(self.known) // _MOST_MARKS
        some = self.known[2 * self.key.place % step :: step]  # staggered, as lines may coincide
        return {"dots": self.known, "line": some}.get(self.style, [])

    @classmethod
    def exact(
        cls, key: Key, xs: Sequence[float], ys: Sequence[float | None], style: Style = "line"
    ) -> "Trace":
        """Of values that have no interval."""
        return cls(key, [(x, (y, None, None)) for x, y in zip(xs, ys, strict=True)], style)


@dataclass(frozen=True)
class Stop:
    """A strip of a plot that shows exact values when it is hovered or focused."""

    left: float
    width: float
    at: float
    title: str
    readings: list[tuple[Trace, str, str]]


@dataclass(frozen=True)
class Plot(Chart):
    """Lines, dots or bars on two axes. With `named`, dots carry their labels."""

    traces: Sequence[Trace]
    x: Axis
    y: Axis
    title: Cell | None = None
    named: bool = False
    bands: bool = True

    @staticmethod
    def y_for(
        traces: Sequence[Trace],
        title: str = "",
        *also: float,
        percent: bool = False,
        signed: bool = False,
    ) -> Axis:
        """An axis for the traces' figures, which `also` holds these values."""
        figures = [figure for trace in traces for _, figure in trace.points]
        digits = Digits.fitting(figures, percent, signed)
        return Axis.of([*also, *(end for one in figures for end in one)], digits, title)

    @property
    def legend(self) -> list[Trace]:
        labelled = [trace for trace in self.traces if trace.key.label]
        return labelled if len(labelled) > 1 and not self.named else []

    def line(self, trace: Trace) -> str:
        return " ".join(f"{self.x.at(x):g},{100 - self.y.at(y):.4g}" for x, y, *_ in trace.known)

    def band(self, trace: Trace) -> str:
        ends = [
            (x, low, high)
            for x, _, low, high in trace.known
            if low is not None and high is not None
        ]
        edge = [(x, low) for x, low, _ in ends] + [(x, high) for x, _, high in reversed(ends)]
        return " ".join(f"{self.x.at(x):g},{100 - self.y.at(y):.4g}" for x, y in edge)

    def bar_width(self, trace: Trace) -> float:
        places = [self.x.at(x) for x, _ in trace.points]
        return round(0.82 * min((b - a for a, b in pairwise(places)), default=25), 2)

    def names(self) -> Iterator[tuple[Key, float, float]]:
        """Each dot's label and place, moved down where it would cover another."""
        dots = [
            (t.key, self.x.at(x), 100 - self.y.at(y)) for t in self.traces for x, y, *_ in t.known
        ]
        placed: list[tuple[float, float]] = []
        for key, left, top in sorted(dots, key=lambda dot: dot[2]):
            above = [other for beside, other in placed if abs(beside - left) < 40]
            placed.append((left, max(top, max(above, default=-99) + _LABEL_HEIGHT)))
            yield key, *placed[-1]

    def stops(self) -> Iterator[Stop]:
        traces = [trace for trace in self.traces if trace.style != "guide" and trace.known]
        xs = spread(
            sorted({x for trace in traces for x, *_ in trace.known}),
            max(31, _MOST_READINGS // (len(traces) or 1)),
        )
        places = [self.x.at(x) for x in xs]
        edges = [0, *((a + b) / 2 for a, b in pairwise(places)), 100]
        for x, place, (left, right) in zip(xs, places, pairwise(edges), strict=False):
            readings = [one for trace in traces for one in self._reading(trace, x)]
            within = 100 * (place - left) / (right - left or 1)
            yield Stop(
                round(left, 2), round(right - left, 2), round(within), self.x.text(x), readings
            )

    def _reading(self, trace: Trace, x: float) -> Iterator[tuple[Trace, str, str]]:
        """A line with no point at `x` gives its nearest, and says where that is."""
        near, y, low, high = min(trace.known, key=lambda point: abs(point[0] - x))
        if near == x:
            ends = [self.y.text(end) for end in (low, high) if end is not None]
            yield trace, self.y.text(y), " to ".join(ends)
        elif trace.style == "line" and trace.known[0][0] < x < trace.known[-1][0]:
            yield trace, self.y.text(y), f"at {self.x.text(near)}"


def spread(values: Sequence[T], most: int) -> list[T]:
    """At most `most` of the values, evenly spaced, with the first and the last."""
    if len(values) <= most:
        return list(values)
    return [values[round(place * (len(values) - 1) / (most - 1))] for place in range(most)]
