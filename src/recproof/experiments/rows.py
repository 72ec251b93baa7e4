"""Reading an experiment's table, and its assignments, into compact typed rows."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from recproof.data.codes import encode
from recproof.data.ids import as_text, encode_ids, id_keys
from recproof.data.reading.names import USUAL_NAMES
from recproof.data.reading.roles import find_roles
from recproof.data.reading.sources import Source, batches, load
from recproof.data.reading.values import as_numbers, as_times
from recproof.data.relevance import purchase_types
from recproof.errors import InputError, unknown
from recproof.experiments.arms import few_values
from recproof.experiments.design import Columns
from recproof.experiments.measures import Vocabulary, column_in, parse

_NAMES = {
    "unit": f"unit unitid {USUAL_NAMES['user']} deviceid cookieid",
    "event": USUAL_NAMES["event"].partition("/")[0],
    "variant": "variant variantid variation arm group treatment bucket version condition "
    "testgroup abgroup experimentgroup",
    "value": "value revenue amount spend",
}
_LAST_DAY_NUMBER = 3650


@dataclass(frozen=True, eq=False)
class Typed:
    """An experiment's rows.

    Attributes:
        rows: `variant`, and where they exist `unit` and `item` as 64-bit keys, `time`, `event`,
            `value`, `number:COLUMN` and `slice:COLUMN`. `listed` marks the rows of the
            assignment table, which come first.
        columns: All the source's columns.
        roles: The source's column for each role.
    """

    rows: pl.DataFrame
    source: str
    columns: list[str]
    roles: dict[str, str]
    set_aside: Counter[str]

    @property
    def events(self) -> pl.DataFrame:
        """The rows without the assignments."""
        return self.rows[int(self.rows["listed"].sum()) :]

    @property
    def vocabulary(self) -> Vocabulary:
        events = self.events
        numbers = {
            name.removeprefix("number:"): events[name].null_count()
            for name in events.columns
            if name.startswith("number:")
        }
        types = events["event"].unique().drop_nulls() if "event" in events.columns else []
        unpriced = 0
        if "value" in events.columns:
            bought = events["event"].is_in(purchase_types(types)) if len(types) else True
            unpriced = int((events["value"].is_null() & bought).sum())
        return Vocabulary(numbers, frozenset(events.columns), sorted(types), unpriced)


def read_rows(
    data: Any, chosen: Columns, metrics: Sequence[str], by: Sequence[str], cuped: Sequence[str]
) -> Typed:
    """Read a slice at a time, and keep only the columns that are needed."""
    extras = {f"slice:{name}": name for name in by} | {f"number:{name}": name for name in cuped}
    parts, roles = [], {}
    if chosen.assignments is not None:
        listing = load(chosen.assignments, "the assignments", chosen.beside())
        own = {role: getattr(chosen, role) for role in ("unit", "variant", "time")}
        own = {role: name if name in listing.table.columns else None for role, name in own.items()}
        found = find_roles(listing, own, ["unit", "variant"], _NAMES)
        found |= {key: extras.pop(key) for key in list(extras) if extras[key] in listing.table}
        parts.append(_typed(listing, found, chosen).with_columns(listed=True))
    set_aside: Counter[str] = Counter()
    for source in batches(data, "the table", chosen):
        if not roles:
            named = [column_in(p) for spec in metrics for p in parse(spec, source.table.columns)[1]]
            roles = _roles(source, chosen, named)
            for name in set(extras.values()) - set(source.table.columns):
                raise unknown(f"column in {source.name}:", name, source.table.columns)
            extras |= {f"number:{name}": name for name in named if name in source.table}
        parts.append(_typed(source, roles | extras, chosen).with_columns(listed=False))
        set_aside.update(source.set_aside)
    rows = pl.concat(parts, how="diagonal_relaxed")
    if "time" not in roles:
        rows = rows.drop("time", strict=False)
    return Typed(rows, source.name, source.table.columns, roles, set_aside)


def _roles(source: Source, chosen: Columns, named: Sequence[str]) -> dict[str, str]:
    """A role is looked for only where it is needed, so that no needless doubt stops a run."""
    others = replace(source, table=source.table.drop(named, strict=False))
    if chosen.assignments is None:
        wanted = {"unit": chosen.unit, "variant": chosen.variant}
        roles = find_roles(source, wanted, ["variant"], _NAMES)
    else:
        roles = find_roles(source, {"unit": chosen.unit}, ["unit"], _NAMES)
    roles |= find_roles(others, {"time": chosen.time, "event": chosen.event}, names=_NAMES)
    ready = {name.partition("@")[0] for name in named if name not in source.table}
    if "diversity" in ready:
        roles |= find_roles(source, {"item": chosen.item})
    if not named or ready & {"revenue", "clv", "roi"}:
        money = find_roles(source, {"value": chosen.value}, names=_NAMES)
        roles |= money or find_roles(
            source, {"price": None, "quantity": None}, flagless=["price", "quantity"]
        )
    return roles


def _typed(source: Source, roles: Mapping[str, str], chosen: Columns) -> pl.DataFrame:
    typed = {}
    for role, name in roles.items():
        cells = source.table[name]
        if role == "unit" and cells.dtype.is_integer() and _ids_can_stand(chosen):
            typed[role] = cells
        elif role in ("unit", "item"):
            codes, ids = encode_ids(cells, source.name, chosen.missing)
            typed[role] = pl.Series(id_keys(ids)).gather(pl.Series(codes).replace(-1, None))
        elif role == "time":
            typed[role] = _times(cells, source, chosen.timezone)
        elif role in ("variant", "event") or role.startswith("slice:"):
            typed[role] = _labels(cells, role, source, chosen)
        else:
            typed[role] = finite_numbers(cells, source)
    if "price" in typed:
        typed["value"] = typed.pop("price") * typed.pop("quantity", pl.Series([1])).fill_null(1)
    return pl.DataFrame(typed)


def _ids_can_stand(chosen: Columns) -> bool:
    """Integer ids need not become text, unless they are to be matched with text."""
    return chosen.assignments is None and "missing" not in chosen.model_fields_set


def _labels(cells: pl.Series, role: str, source: Source, chosen: Columns) -> pl.Series:
    def tidied(distinct: pl.Series) -> pl.Series:
        labels = as_text(distinct, source.name, chosen.missing if role == "variant" else ())
        return (labels.str.to_lowercase() if role == "event" else labels).cast(pl.Categorical)

    if few := few_values(cells):
        distinct, marks = few
        named = zip(marks, tidied(distinct), strict=True)
        options = (pl.when(mark).then(pl.lit(label, pl.Categorical)) for mark, label in named)
        return pl.select(pl.coalesce(options)).to_series()
    codes, distinct = encode(cells)
    return tidied(distinct).gather(codes)


def _times(cells: pl.Series, source: Source, timezone: str | None) -> pl.Series:
    """Small whole numbers count days."""
    numbers = cells.head(1000).cast(pl.Float64, strict=False) if cells.dtype == pl.String else cells
    if numbers.dtype.is_numeric() and (numbers.abs() <= _LAST_DAY_NUMBER).any():
        days = as_numbers(cells, source)
        if (days.abs() <= _LAST_DAY_NUMBER).all():
            return (days.cast(pl.Float64) * 86_400e6).cast(pl.Int64).cast(pl.Datetime("us"))
    return as_times(cells, source, timezone)


def finite_numbers(cells: pl.Series, source: Source) -> pl.Series:
    """Numbers, with null for a blank or NaN."""
    numbers = as_numbers(cells, source)
    if numbers.dtype.is_integer():
        return numbers
    numbers = numbers.cast(pl.Float64)
    if math.isfinite(numbers.sum()):
        return numbers
    if numbers.is_infinite().any():
        raise InputError(
            f"The column {cells.name} of {source.name} holds an infinite value, so it has no "
            "mean.\nCorrect that row, or leave its cell blank."
        )
    return numbers.fill_nan(None)
