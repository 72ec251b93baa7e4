"""Figures and dates in words, with no more digits than their intervals support."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from statistics import median
from typing import Any, Self

from recproof.display import MISSING

Row = dict[str, Any]
Span = tuple[float | None, float | None, float | None]
"""A value, and the low and high ends of its interval."""

LEVEL = ("value", "low", "high")
DIFFERENCE = ("difference", "low", "high")
LIFT = ("lift", "lift_low", "lift_high")


def span(row: Mapping[str, Any], names: Sequence[str] = LEVEL) -> Span:
    return row.get(names[0]), row.get(names[1]), row.get(names[2])


@dataclass(frozen=True)
class Digits:
    """How a set of figures that stand together is written."""

    decimals: int = 0
    percent: bool = False
    signed: bool = False

    @classmethod
    def fitting(cls, spans: Iterable[Span], percent: bool = False, signed: bool = False) -> Self:
        """One or two digits of the usual margin of error, and otherwise three of the value."""
        spans, unit = list(spans), 100 if percent else 1
        size = unit * max((abs(end) for one in spans for end in one if end), default=0)
        if not size:
            return cls(0, percent, signed)
        margins = [unit * (high - low) / 2 for _, low, high in spans if low and high and high > low]
        first = -math.floor(math.log10(size))
        decimals = -math.floor(math.log10(median(margins) / 3.5)) if margins else first + 2
        most = max(1, first + 1) if percent else first + 3
        return cls(max(0, min(decimals, most)), percent, signed)

    @classmethod
    def of(cls, values: Iterable[float | None], percent: bool = False) -> Self:
        """For figures that have no interval."""
        return cls.fitting(((value, None, None) for value in values), percent)

    def __call__(self, value: float | None) -> str:
        if value is None:
            return MISSING
        text = f"{abs(value):,.{self.decimals}{'%' if self.percent else 'f'}}"
        if not text.strip("0.%"):
            return text
        return ("−" if value < 0 else "+" if self.signed else "") + text

    def between(self, figure: Span) -> str:
        """`0.18 to 0.21`, or nothing where there is no interval."""
        return (
            ""
            if None in figure[1:] or figure[1] == figure[2]
            else f"{self(figure[1])} to {self(figure[2])}"
        )

    def for_step(self, step: float) -> Self:
        """For the ticks of an axis."""
        exponent = math.log10(step * (100 if self.percent else 1))
        return replace(self, decimals=max(0, -math.floor(exponent + 1e-9)))


def lift_digits(lifts: Iterable[Span]) -> Digits:
    return Digits.fitting(lifts, percent=True, signed=True)


def listed(names: Sequence[str], most: int = 4, last: str = "and") -> str:
    """`a, b and c`, or `a, b, c and 5 more`."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return f" {last} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def sentence(text: str) -> str:
    """`text` with a capital and a full stop."""
    return text[:1].upper() + text[1:] + "." * (not text.endswith("."))


def period(ends: Sequence[str] | None) -> str:
    """`16 May to 27 June 2024`. An experiment's days may be numbered instead of dated."""
    if not ends or not ends[0][0].isdigit():
        return " to ".join(ends or ())
    first, last = (date.fromisoformat(end[:10]) for end in ends)
    start = f"{first.day}\xa0{first:%B}" + f" {first.year}" * (first.year != last.year)
    return f"{start} to " * (first != last) + f"{last.day}\xa0{last:%B %Y}"


def p_value(p: float | None) -> str:
    return MISSING if p is None else "< 0.001" if p < 0.001 else f"{p:.{3 if p < 0.1 else 2}f}"
