"""What is measured on each unit. Every metric is made from sums over the unit's rows."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from recproof.arrays import Array
from recproof.data.relevance import purchase_types
from recproof.display import counted
from recproof.errors import InputError, unknown
from recproof.experiments.design import Design

READY = (
    *("ctr", "conversion", "purchases", "revenue", "engagement", "time_spent", "diversity"),
    *("retention@N", "clv", "clv@N", "roi"),
)
_AT = re.compile(r"(retention|clv)@([1-9]\d{0,4})")
_MEAN = re.compile(r"mean\((.+)\)")
_UNWELCOME = re.compile(r"(?i)bounce|churn|latency|error|crash|refund|cancel|complain|unsubscri")
_KINDS = {
    "impression": r"impressions?|shown?|served|exposures?",
    "click": r"click(s|ed)?",
    "view": r"views?",
    "assignment": r"assign(ed|ment)?",
}
_BREAK_MINUTES = 30

Sums = Mapping[str, Array]


@dataclass(frozen=True, eq=False)
class Measure:
    """One metric.

    Attributes:
        terms: What each row adds to each of the unit's sums.
        values: From those sums, `days` observed and `treated`, to each unit's value, and a
            denominator for a ratio. NaN leaves a unit out.
        ordered: Whether the terms need the rows in order of time.
    """

    definition: str
    terms: dict[str, pl.Expr]
    values: Callable[[Sums], Sequence[Array]] = lambda sums: [sums["top"]]
    ordered: bool = False
    name: str = ""
    higher_is_better: bool = True
    is_return: bool = False


@dataclass(frozen=True)
class Vocabulary:
    """What a table offers to metrics.

    Attributes:
        numbers: The columns that metrics name, each with its number of blanks. In the typed
            rows, `spend` is called `number:spend`.
        roles: Which of unit, time, event, item and value it has.
        types: Its event types.
        unpriced: How many purchases have no value.
    """

    numbers: dict[str, int]
    roles: frozenset[str]
    types: list[str] = field(default_factory=list)
    unpriced: int = 0

    def of_kind(self, kind: str) -> list[str]:
        """The event types that plainly mean a purchase, an impression, a click or an assignment."""
        if kind == "purchase":
            return purchase_types(self.types)
        found = [name for name in self.types if re.fullmatch(_KINDS[kind], name)]
        if not found and kind == "impression" and self.of_kind("click"):
            return self.of_kind("view")
        return found


def parse(spec: str, columns: Sequence[str]) -> tuple[str, list[str]]:
    """The name in `[name=]what[/what]`, and its one or two parts."""
    name, _, formula = ("", "", spec) if spec in columns else spec.rpartition("=")
    parts = [formula] if formula in columns else [part.strip() for part in formula.split("/")]
    if len(parts) > 2 or not all(parts):
        raise InputError(f"Can't read the metric '{spec}'. Write spend, or ctr=clicks/views.")
    return name.strip() or formula.strip(), parts


def column_in(part: str) -> str:
    """The column that `spend` or `mean(spend)` may name."""
    return match[1].strip() if (match := _MEAN.fullmatch(part)) else part


def choose(
    specs: Sequence[str], columns: Sequence[str], has: Vocabulary, design: Design
) -> list[Measure]:
    """The metrics asked for, or else those that the event types suggest."""
    measures = {}
    for name, parts in (parse(spec, columns) for spec in specs or _usual(has, columns)):
        if name in measures:
            raise InputError(f"Two metrics are called '{name}'. Name one, as in other={name}.")
        measures[name] = _measure(parts, columns, has, design)
    lower = design.lower_is_better
    if lower is None:
        lower = tuple(filter(_UNWELCOME.match, measures))
    for name in set(lower) - {*measures, "", "none"}:
        raise unknown("metric in --lower-is-better:", name, measures)
    return [
        replace(m, name=name, higher_is_better=name not in lower) for name, m in measures.items()
    ]


def _usual(has: Vocabulary, columns: Sequence[str]) -> list[str]:
    bought = bool(has.of_kind("purchase"))
    offered = {
        "conversion": bought,
        "ctr": has.of_kind("click") and has.of_kind("impression"),
        "revenue": bought and "value" in has.roles,
    }
    if not any(offered.values()):
        raise InputError(
            "Say what to measure with --metric: a column, an event type or a ratio of two.\n"
            f"  There are: {', '.join([*has.types[:20], *columns[:40]])}"
        )
    return [name for name, possible in offered.items() if possible]


def _measure(parts: list[str], columns: Sequence[str], has: Vocabulary, design: Design) -> Measure:
    first = parts[0]
    if len(parts) == 1 and first not in has.numbers:
        if column_in(first) in has.numbers:
            return _own_mean(column_in(first))
        if _AT.fullmatch(first) or (first in READY and "@" not in first):
            return _ready(first, has, design)
    terms, words = {}, []
    for term, part in zip(("top", "bottom"), parts, strict=False):
        if part in has.numbers:
            terms[term], words = pl.col(f"number:{part}"), [*words, f"the sum of {part}"]
        elif part.lower() in has.types:
            terms[term], words = pl.col("event") == part.lower(), [*words, f"{part} events"]
        else:
            ready = READY if len(parts) == 1 else ()
            raise unknown("metric", column_in(part), [*columns, *has.types[:20], *ready])
    plain = _ratio(" over ".join(words), **terms) if len(parts) == 2 else None
    plain = plain or Measure(f"{words[0]} per unit", terms)
    blank = [pl.col(f"number:{part}").is_null() for part in parts if has.numbers.get(part)]
    if blank and "event" in has.roles:  # there, a column is blank for events that don't have it
        return replace(plain, definition=f"{plain.definition}, with blanks as 0")
    if blank:
        cells = counted(sum(has.numbers.get(part, 0) for part in parts), "blank cell")
        plain = replace(plain, definition=f"{plain.definition}, without the rows of {cells}")
        return _without_blanks(plain, pl.any_horizontal(blank))
    return plain


def _ratio(definition: str, top: pl.Expr, bottom: pl.Expr) -> Measure:
    return Measure(definition, {"top": top, "bottom": bottom}, lambda s: [s["top"], s["bottom"]])


def _without_blanks(measure: Measure, blank: pl.Expr) -> Measure:
    """A row with a blank adds nothing, and a unit with only such rows is left out."""

    def values(sums: Sums) -> Sequence[Array]:
        top, *bottom = measure.values(sums)
        return [np.where((sums["blank"] > 0) & (sums["whole"] == 0), np.nan, top), *bottom]

    terms = {name: pl.when(~blank).then(term) for name, term in measure.terms.items()}
    counts = {"blank": blank & ~pl.col("listed"), "whole": ~blank}
    return Measure(measure.definition, terms | counts, values)


def _own_mean(name: str) -> Measure:
    cells = pl.col(f"number:{name}")
    return Measure(
        f"each unit's own mean of {name}, among those that have one",
        {"top": cells, "count": cells.is_not_null()},
        lambda sums: [sums["top"] / np.where(sums["count"], sums["count"], np.nan)],
    )


def _ready(name: str, has: Vocabulary, design: Design) -> Measure:
    def need(role: str) -> pl.Expr:
        if role not in has.roles:
            raise InputError(f"The metric {name} needs a column for the {role}: give --{role}.")
        return pl.col(role)

    def events(kind: str) -> pl.Expr:
        need("unit")
        column = need("event")
        if not has.of_kind(kind):
            raise InputError(
                f"The metric {name} needs {kind} events, and no type is plainly that.\n"
                f"  There are: {', '.join(has.types[:20])}\n"
                "Name the types themselves, as in --metric ctr=tap/display."
            )
        return column.is_in(has.of_kind(kind))

    kind, _, at = name.partition("@")
    if kind in ("revenue", "clv", "roi"):
        spent = need("value")
        spent = pl.when(events("purchase")).then(spent) if "event" in has.roles else spent
        if at:
            need("time")
        money = _money(kind, int(at or 0), spent, design)
        note = f"; {counted(has.unpriced, 'blank value')} counted as 0" if has.unpriced else ""
        return replace(money, definition=money.definition + note)
    need("unit")
    if kind == "ctr":
        return _ratio("clicks over impressions", events("click"), events("impression"))
    if kind == "purchases":
        return Measure("purchase events per unit", {"top": events("purchase")})
    if kind == "conversion":
        return Measure("the share of units that bought", {"top": events("purchase")}, _any)
    if kind == "engagement":
        passive = [*has.of_kind("impression"), *has.of_kind("assignment")]
        acted = ~need("event").is_in(passive)
        return Measure("events per unit, other than impressions", {"top": acted})
    if kind == "diversity":
        shown = events("impression") & need("item").is_not_null()
        fresh = shown & pl.struct("unit", "item", shown).is_first_distinct()
        definition = "the share of impressions that showed a unit an item for the first time"
        return replace(_ratio(definition, fresh, shown), ordered="time" in has.roles)
    time = need("time")
    if kind == "time_spent":
        gap = time.diff().dt.total_microseconds() / 60e6
        within = (pl.col("unit").diff() == 0) & (gap <= _BREAK_MINUTES)
        definition = f"minutes per unit between events up to {_BREAK_MINUTES} minutes apart"
        return Measure(definition, {"top": pl.when(within).then(gap)}, ordered=True)
    return Measure(
        f"the share of units with an event {at} days after the day they entered, "
        "among those observed that long",
        {"top": pl.col("day") - pl.col("entered") == int(at)},
        lambda sums: [np.where(sums["days"] >= int(at) + 1, sums["top"] > 0, np.nan)],
    )


def _any(sums: Sums) -> Sequence[Array]:
    return [(sums["top"] > 0).astype(np.float64)]


def _money(kind: str, days: int, spent: pl.Expr, design: Design) -> Measure:
    if kind == "revenue":
        return Measure("the value of purchases per unit", {"top": spent})
    profit, margin = {"top": spent * design.margin}, f"at a margin of {design.margin:.0%}"
    if kind == "roi":
        if (cost := design.cost) is None:
            raise InputError("The metric roi needs --cost: what a variant adds in cost per unit.")
        return Measure(
            f"profit per unit {margin}, less a variant's cost of {cost:g}, in multiples of that "
            "cost; the difference from the control is the return on investment",
            profit,
            lambda sums: [sums["top"] / cost - sums["treated"]],
            is_return=True,
        )
    if not days:
        return Measure(f"profit per unit so far, {margin}", profit)
    kept = (1 - design.churn) ** (1 / 30) / (1 + design.discount) ** (1 / 365)
    worth = float((kept ** np.arange(days)).sum())
    return Measure(
        f"profit per unit projected over {days} days {margin}, assuming that daily spend stays "
        f"as observed, {design.churn:.1%} of customers leave every 30 days in every arm, and "
        f"money is discounted by {design.discount:.1%} a year",
        profit,
        lambda sums: [sums["top"] * worth, sums["days"]],
    )
