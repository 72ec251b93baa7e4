"""Axes: round ticks, and where a value lies along one, in per cent."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Self

from recproof.report.words import Digits

_ROOM = 21
_DAY_STEPS = (1, 2, 3, 7, 14, 28, 56, 91, 182, 365)


@dataclass(frozen=True)
class Axis:
    """`text` writes a value in full, for hovering."""

    low: float
    high: float
    ticks: list[tuple[float, str]]
    text: Callable[[float], str]
    title: str = ""

    def at(self, value: float) -> float:
        return round(100 * (value - self.low) / (self.high - self.low), 2)

    @property
    def minor(self) -> list[float]:
        """The ticks whose labels give way where there is little room: every other, never 0."""
        places = [place for place, _ in self.ticks]
        crowded = len(places) > 2 and sum(len(text) + 1 for _, text in self.ticks) > _ROOM
        return places[1 - sum(place < 0 for place in places) % 2 :: 2] if crowded else []

    @classmethod
    def of(
        cls, values: Iterable[float | None], digits: Digits, title: str = "", steps: int = 4
    ) -> Self:
        """From round number to round number, in about `steps` steps."""
        known = [value for value in values if value is not None] or [0.0]
        low, high = min(known), max(known)
        if math.isclose(low, high):
            low, high = (min(low, 0), max(high, 0)) if low else (0, 0.1 if digits.percent else 1)
        rough = (high - low) / steps
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(size * power for size in (1, 2, 5, 10) if size * power >= rough * 0.8)
        step = step if digits.decimals or digits.percent else max(step, 1)
        first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
        write = _shortened if step >= 10_000 else digits.for_step(step)
        ticks = [(place * step, write(place * step)) for place in range(first, last + 1)]
        return cls(first * step, last * step, ticks, digits, title)

    @classmethod
    def around_zero(cls, values: Iterable[float | None], digits: Digits) -> Self:
        """Just wide enough for 0 and the values, for charts with little room."""
        known = [0.0, *(value for value in values if value is not None)]
        whole = cls.of(known, digits, steps=4)
        if not any(known):
            return whole
        ticks = [tick for tick in whole.ticks if min(known) <= tick[0] <= max(known)]
        return cls(min(known), max(known), ticks, digits) if len(ticks) > 1 else whole

    @classmethod
    def of_counts(cls, last: int, title: str) -> Self:
        """Epochs, trials or rounds, from the first to the last."""
        ticks = cls.of([0, last], Digits(), steps=6).ticks
        ticks = [tick for tick in ticks if 1 + last / 20 < tick[0] <= last]
        return cls(1, max(last, 2), [(1, "1"), *ticks], lambda at: f"{title} {at:,.0f}", title)

    @classmethod
    def of_days(cls, days: Sequence[str], title: str = "") -> Self:
        """For values from `day_number`."""
        first, last = day_number(min(days, key=day_number)), day_number(max(days, key=day_number))
        fitting = (step for step in _DAY_STEPS if (last - first) / step < 5)
        step = next(fitting, 365 * math.ceil((last - first) / (365 * 4)))

        def text(number: float, form: str = "{0.day} {0:%b %Y}") -> str:
            dated = days[0][0].isdigit()
            return form.format(date.fromordinal(int(number))) if dated else f"Day {number:.0f}"

        form = "{0.day} {0:%b}" if step < 91 else "{0.day} {0:%b %Y}"
        ticks = [(float(day), text(day, form)) for day in range(first, last + 1, step)]
        return cls(first, max(last, first + 1), ticks, text, title)

    @classmethod
    def of_labels(cls, labels: Sequence[str], title: str = "") -> Self:
        """For bars at 0, 1, 2 and so on."""
        ticks = [(float(at), label) for at, label in enumerate(labels)][:: -(-len(labels) // 4)]
        return cls(-0.5, len(labels) - 0.5, ticks, lambda at: labels[int(at)], title)


def day_number(day: str) -> int:
    """Of `2024-05-16`, or of `day 3`."""
    return date.fromisoformat(day[:10]).toordinal() if day[0].isdigit() else int(day.split()[-1])


def _shortened(value: float) -> str:
    thousands = min(3, int(math.log10(abs(value) or 1)) // 3)
    return f"{value / 1000**thousands:g}{' kMB'[thousands]}".strip().replace("-", "−")
