"""Reading an experiment's table, and its assignments, into compact typed rows."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from recproof.data.codes import encode
from recproof.data.features import CODE_NAME
from recproof.data.ids import as_text
from recproof.data.names import USUAL_NAMES, column_called
from recproof.data.reading.roles import find_roles
from recproof.data.reading.source import Source
from recproof.data.reading.times import as_times
from recproof.data.reading.values import as_numbers, finite_numbers
from recproof.errors import InputError, unknown
from recproof.experiments.contrast import SMALL_ARM
from recproof.experiments.design import Columns
from recproof.experiments.period import LAST_DAY_NUMBER
from recproof.experiments.specs import MONEY, column_in, parse
from recproof.threads import in_blocks

_NAMES = {
    "unit": f"unit unitid {USUAL_NAMES['user']} deviceid cookieid",
    "event": USUAL_NAMES["event"].partition("/")[0],
    "variant": "variant variantid variation arm group treatment bucket version condition "
    "testgroup abgroup experimentgroup",
    "value": "value revenue amount spend",
    "planned": "plannedshare",
}
_FLAGLESS = ("price", "quantity", "planned")
_GLANCE, _FEW = 10_000, 6
_BLOCK = 1 << 18
_MOST_AT_ONCE, _BUCKET = 16_000_000, 2_000_000


@dataclass(frozen=True)
class Origin:
    """Where rows came from.

    Attributes:
        columns: All the table's columns.
        roles: Its column for each role.
        set_aside: The lines that were no part of the table, by reason.
    """

    name: str
    columns: list[str]
    roles: dict[str, str]
    set_aside: Counter[str]


@dataclass(frozen=True, eq=False)
class Typed:
    """All the rows of some units.

    Attributes:
        rows: `variant`, and where they exist `unit` and `item` as 64-bit keys, `time`, `event`,
            `value`, `returned`, `planned`, `number:COLUMN`, `cuped:COLUMN` and `slice:COLUMN`.
            `listed` marks the rows of the assignment table, which come first.
    """

    rows: pl.DataFrame
    origin: Origin


@dataclass(frozen=True)
class Reader:
    """Reads only the columns that the metrics, the slices and CUPED need."""

    chosen: Columns
    metrics: Sequence[str]
    by: Sequence[str]
    cuped: Sequence[str]

    def read(self, batches: Iterable[Source], listing: Source | None) -> list[Typed]:
        """The rows, in one bucket or more. `listing` is the assignment table."""
        parts: list[pl.DataFrame] = []
        set_aside: Counter[str] = Counter()
        for source in batches:
            if not parts:
                needed, listed = self.needs(source, listing)
                if listing is not None:
                    parts.append(self._typed(listing, listed, True).with_columns(listed=True))
            parts.append(self._typed(source, needed, bool(listed)).with_columns(listed=False))
            set_aside.update(source.set_aside)
        roles = {role: column for role, column in needed.items() if ":" not in role}
        origin = Origin(source.name, source.table.columns, roles, set_aside)
        return [Typed(pl.concat(one, how="diagonal_relaxed"), origin) for one in _bucketed(parts)]

    def needs(
        self, source: Source, listing: Source | None
    ) -> tuple[dict[str, str], dict[str, str]]:
        """The column behind each typed one: in the table, and in the assignments."""
        columns = source.table.columns
        parts = [column_in(part) for spec in self.metrics for part in parse(spec, columns)[1]]
        numbers = {f"number:{name}": c for name in parts if (c := column_called(name, columns))}
        ready = {name.partition("@")[0] for name in parts if f"number:{name}" not in numbers}
        needed = self._roles(source, numbers.values(), ready, listing is not None) | numbers
        listed: dict[str, str] = {}
        if listing is not None:
            roles = ["unit", "variant", *["time"] * ("time" in needed)]
            given = {role: getattr(self.chosen, role) for role in roles}
            own = {role: column_called(name, listing.table.columns) for role, name in given.items()}
            listed = find_roles(listing, own, ["unit", "variant"], _NAMES)
        for kind, names in (("slice", self.by), ("cuped", self.cuped)):
            for name in names:
                bare = name if name in columns else name.partition(":")[0]
                if listing is not None and (found := column_called(bare, listing.table.columns)):
                    listed[f"{kind}:{name}"] = found
                elif found := column_called(bare, columns):
                    needed[f"{kind}:{name}"] = found
                else:
                    raise unknown(f"column in {source.name}:", name, columns)
        return needed, listed

    def _roles(
        self, source: Source, measured: Collection[str], ready: set[str], assigned: bool
    ) -> dict[str, str]:
        """A role is looked for only where it is needed, so that no needless doubt stops a run."""

        def find(table: Source, *roles: str, required: Sequence[str] = ()) -> dict[str, str]:
            given = {role: getattr(self.chosen, role, None) for role in roles}
            return find_roles(table, given, required, _NAMES, flagless=_FLAGLESS)

        if assigned:
            found = find(source, "unit", required=["unit"])
        else:
            found = find(source, "unit", "variant", "planned", required=["variant"])
        unmeasured = replace(source, table=source.table.drop(set(measured) - {*found.values()}))
        found |= find(unmeasured, "time", "event")
        if "unit" not in found and self.chosen.unit is None:
            _require_unit_rows(unmeasured, found)
        if "diversity" in ready:
            found |= find(source, "item")
        if not self.metrics or ready & {*MONEY}:
            found |= find(source, "value") or find(source, "price")
        if not self.metrics or ready & {*MONEY, "conversion", "purchases"}:
            found |= find(source, "quantity")
        return found

    def _typed(self, source: Source, roles: Mapping[str, str], assigned: bool) -> pl.DataFrame:
        missing, typed = self.chosen.missing, {}
        # Integer ids need not become text, unless they are to be matched with text.
        integers_stand = not assigned and "missing" not in self.chosen.model_fields_set
        for role, name in roles.items():
            cells = source.table[name]
            if role in ("unit", "item") and integers_stand and cells.dtype.is_integer():
                typed[role] = cells.cast(pl.Int64, wrap_numerical=True)
            elif role in ("unit", "item"):
                typed[role] = _keys(cells, source, missing)
            elif role == "time":
                typed[role] = _times(cells, source, self.chosen.timezone)
            elif role in ("variant", "event") or role.startswith("slice:"):
                typed[role] = _labels(cells, source, missing * (role == "variant"), role == "event")
            else:
                typed[role] = finite_numbers(cells, source)
        quantity = typed.pop("quantity", None)
        if "price" in typed:
            typed["value"] = typed.pop("price") * (1 if quantity is None else quantity.fill_null(1))
        if quantity is not None:
            typed["returned"] = quantity.fill_null(1) <= 0
        return pl.DataFrame(typed)


def _require_unit_rows(source: Source, roles: dict[str, str]) -> None:
    """With no unit column each row is a unit, which finds false wins if the rows are events."""
    head, arm = source.table.head(_BLOCK), roles["variant"]

    def is_like_units(name: str) -> bool:
        """Whether it has many values that repeat, each within one arm."""
        cells = head.select(name, arm).drop_nulls()
        count = cells[name].n_unique()
        return SMALL_ARM <= count < 0.9 * len(cells) and cells.n_unique() < 1.05 * count

    ids = (c.name for c in head if c.dtype == pl.String or CODE_NAME.search(c.name))
    named = (name for name in ids if name not in roles.values())
    suspect = next(filter(is_like_units, named), None) if head[arm].n_unique() > 1 else None
    if suspect or "event" in roles:
        raise InputError(
            f"{source.name} has no column named like the unit, and its rows look like events.\n"
            f"Name what was randomised, as in --unit {suspect or 'user_id'}. If each row is a "
            "unit, give --unit none."
        )


def _bucketed(parts: list[pl.DataFrame]) -> list[list[pl.DataFrame]]:
    """Moves a long table into buckets of units, so that rolling it up takes little more memory."""
    total = sum(map(len, parts))
    if total <= _MOST_AT_ONCE or "unit" not in parts[0].columns:
        return [parts]
    buckets: list[list[pl.DataFrame]] = [[] for _ in range(total // _BUCKET)]
    while parts:
        part = parts.pop(0)
        homes = part["unit"].hash() % len(buckets)
        for home, bucket in enumerate(buckets):
            bucket.append(part.filter(homes == home).rechunk())
    return buckets


def _keys(ids: pl.Series, source: Source, missing: Sequence[str]) -> pl.Series:
    def hashed(start: int, stop: int) -> pl.Series:
        text = as_text(ids[start:stop], source.name, missing)
        keys = text.hash().reinterpret(signed=True)
        return keys.set(text.is_null(), None) if text.has_nulls() else keys

    return pl.concat(in_blocks(hashed, max(len(ids), 1), _BLOCK))


def _labels(cells: pl.Series, source: Source, missing: Sequence[str], lower: bool) -> pl.Series:
    """For a long column with very few values, comparing with each is quicker than hashing."""

    def tidied(distinct: pl.Series) -> pl.Series:
        labels = as_text(distinct, source.name, missing)
        return (labels.str.to_lowercase() if lower else labels).cast(pl.Categorical)

    if len(cells) > _GLANCE and 0 < len(few := cells[:_GLANCE].drop_nulls().unique()) <= _FEW:
        marks = [cells == value for value in few]
        if sum(mark.sum() for mark in marks) == len(cells):
            labels = [pl.lit(label, pl.Categorical) for label in tidied(few)]
            chosen = labels[0]
            for mark, label in zip(marks[1:], labels[1:], strict=True):
                chosen = pl.when(mark).then(label).otherwise(chosen)
            return cells.to_frame().with_columns(chosen.alias(cells.name)).to_series()
    codes, distinct = encode(cells)
    return tidied(distinct).gather(codes)


def _times(cells: pl.Series, source: Source, timezone: str | None) -> pl.Series:
    """Small numbers count days."""
    numbers = cells.head(1000).cast(pl.Float64, strict=False) if cells.dtype == pl.String else cells
    if numbers.dtype.is_numeric() and (numbers.abs() <= LAST_DAY_NUMBER).any():
        days = as_numbers(cells, source)
        if (days.abs() <= LAST_DAY_NUMBER).all():
            return (days.cast(pl.Float64) * 86_400e6).cast(pl.Int64).cast(pl.Datetime("us"))
    return as_times(cells, source, timezone)
