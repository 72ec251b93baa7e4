"""What is measured on each unit. Every metric is made from sums over the unit's rows."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from recproof.arrays import Array
from recproof.data.relevance import purchase_types
from recproof.display import counted
from recproof.errors import InputError, unknown
from recproof.experiments.design import Design
from recproof.experiments.specs import (
    MONEY,
    READY,
    column_in,
    is_averaged,
    is_ready,
    is_unwelcome,
    parse,
)
from recproof.experiments.survey import Survey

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
        is_return: Whether the difference is a return on a cost, and so has no lift.
    """

    definition: str
    terms: dict[str, pl.Expr]
    values: Callable[[Sums], Sequence[Array]] = lambda sums: [sums["top"]]
    ordered: bool = False
    name: str = ""
    higher_is_better: bool = True
    is_return: bool = False


def choose(specs: Sequence[str], has: Survey, design: Design) -> list[Measure]:
    """The metrics asked for, or else those that the event types suggest."""
    measures = {}
    for name, parts in (parse(spec, has.origin.columns) for spec in specs or _usual(has)):
        if name in measures:
            raise InputError(f"Two metrics are called '{name}'. Name one, as in other={name}.")
        measures[name] = _measure(parts, has, design)
    lower = design.lower_is_better
    if lower is None:
        lower = tuple(filter(is_unwelcome, measures))
    for name in set(lower) - {*measures, "", "none"}:
        raise unknown("metric in --lower-is-better:", name, measures)
    return [
        replace(m, name=name, higher_is_better=name not in lower) for name, m in measures.items()
    ]


def _of_kind(kind: str, types: Sequence[str]) -> list[str]:
    """The event types that plainly mean a purchase, an impression, a click or an assignment."""
    if kind == "purchase":
        return purchase_types(types)
    found = [name for name in types if re.fullmatch(_KINDS[kind], name)]
    if not found and kind == "impression" and _of_kind("click", types):
        return _of_kind("view", types)
    return found


def _usual(has: Survey) -> list[str]:
    bought = bool(_of_kind("purchase", has.types))
    offered = {
        "conversion": bought,
        "ctr": _of_kind("click", has.types) and _of_kind("impression", has.types),
        "revenue": bought and "value" in has.typed,
    }
    if not any(offered.values()):
        raise InputError(
            "Say what to measure with --metric: a column, an event type or a ratio of two.\n"
            f"  There are: {', '.join([*has.types[:20], *has.origin.columns[:40]])}"
        )
    return [name for name, possible in offered.items() if possible]


def _measure(parts: list[str], has: Survey, design: Design) -> Measure:
    names, alone = [column_in(part) for part in parts], len(parts) == 1
    if alone and has.has_number(names[0]) and is_averaged(parts[0]):
        return _own_mean(names[0])
    if alone and not has.has_number(names[0]) and is_ready(parts[0]):
        return _ready(parts[0], has, design)
    if not alone and any(part.startswith("mean(") for part in parts):
        raise InputError(f"Can't read the metric '{'/'.join(parts)}'. A ratio is of two sums.")
    terms, words = zip(*(_summed(name, has, READY * alone) for name in names), strict=True)
    if alone:
        plain = Measure(f"{words[0]} per unit", {"top": terms[0]})
    else:
        plain = _ratio(" over ".join(words), *terms)
    gappy = [f"number:{name}" for name in names if has.blanks[f"number:{name}"]]
    if not gappy:
        return plain
    if "event" in has.typed:  # there, a column is blank for events that don't have it
        return replace(plain, definition=f"{plain.definition}, with blanks as 0")
    cells = counted(sum(has.blanks[name] for name in gappy), "blank cell")
    plain = replace(plain, definition=f"{plain.definition}, without the rows of {cells}")
    return _without_blanks(plain, pl.any_horizontal(pl.col(name).is_null() for name in gappy))


def _summed(name: str, has: Survey, others: Sequence[str]) -> tuple[pl.Expr, str]:
    """What a row adds for a column or an event type, and that in words."""
    if has.has_number(name):
        return pl.col(f"number:{name}"), f"the sum of {name}"
    if name.lower() in has.types:
        return pl.col("event") == name.lower(), f"{name} events"
    raise unknown("metric", name, [*has.origin.columns, *has.types[:20], *others])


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


def _ready(name: str, has: Survey, design: Design) -> Measure:
    def need(role: str) -> pl.Expr:
        if role not in has.typed:
            raise InputError(
                f"The metric {name} needs a column for the {role}: give --{role}.\n"
                "Or measure the table's own columns, as in --metric ctr=clicks/views."
            )
        return pl.col(role)

    def events(kind: str) -> pl.Expr:
        need("unit")
        column = need("event")
        if not (types := _of_kind(kind, has.types)):
            raise InputError(
                f"The metric {name} needs {kind} events, and no type is plainly that.\n"
                f"  There are: {', '.join(has.types[:20])}\n"
                "Name the types themselves, as in --metric ctr=tap/display."
            )
        return column.is_in(types)

    kind, _, at = name.partition("@")
    kept = ~pl.col("returned") if has.returns else pl.lit(True)
    note = f"; {counted(has.returns, 'return')} left out" * bool(has.returns)
    if kind in MONEY:
        spent = pl.when(events("purchase") & kept if "event" in has.typed else kept)
        if at:
            need("time")
        money = _money(kind, int(at or 0), spent.then(need("value")), design)
        if unpriced := has.blanks["value"]:
            note += f"; {counted(unpriced, 'blank value')} counted as 0"
        return replace(money, definition=money.definition + note)
    need("unit")
    if kind == "ctr":
        return _ratio("clicks over impressions", events("click"), events("impression"))
    if kind == "purchases":
        return Measure(f"purchase events per unit{note}", {"top": events("purchase") & kept})
    if kind == "conversion":
        return Measure(
            f"the share of units that bought{note}", {"top": events("purchase") & kept}, _any
        )
    if kind == "engagement":
        passive = [*_of_kind("impression", has.types), *_of_kind("assignment", has.types)]
        acted = ~need("event").is_in(passive)
        return Measure("events per unit, other than impressions", {"top": acted})
    if kind == "diversity":
        shown = events("impression") & need("item").is_not_null()
        fresh = shown & pl.struct("unit", "item", shown).is_first_distinct()
        definition = "the share of impressions that showed a unit an item for the first time"
        return replace(_ratio(definition, fresh, shown), ordered="time" in has.typed)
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
