"""Tables of user and item attributes, with each column typed by what it holds."""

import re
from dataclasses import dataclass

import polars as pl

from recproof.data.codes import positions, rows_at
from recproof.data.features import CODE_NAME
from recproof.data.ids import as_text
from recproof.data.log import DATES, TITLE
from recproof.data.names import column_called, named_like
from recproof.data.overlap import Overlap
from recproof.data.reading.loading import load
from recproof.data.reading.nested import as_lists
from recproof.data.reading.options import Reading
from recproof.data.reading.roles import find_roles
from recproof.data.reading.source import AmbiguousError, Source
from recproof.data.reading.times import as_times, cells
from recproof.data.reading.values import as_numbers
from recproof.errors import InputError, examples

_PROSE_NAME = re.compile(r"name|title|desc|text|summary|url", re.IGNORECASE)
_GLANCE = 10_000
_UNKNOWN = r"(?i)^(unknown|missing|\?)$"
_DATE_LIKE = r"^\d+[-/.]\d+[-/.]\d+|\d.*[A-Za-z]{3}.*\d|^[A-Za-z]{3}.*\d,? \d"


@dataclass(frozen=True)
class Attributes:
    """One row of `table` for each of the distinct `ids`."""

    ids: pl.Series
    table: pl.DataFrame
    source: str

    @property
    def with_ids(self) -> pl.DataFrame:
        """The table after a column of the ids, which is named `user` or `item`."""
        return pl.DataFrame([self.ids, *self.table])

    def of(self, ids: pl.Series) -> pl.DataFrame:
        """A row for each of `ids`, with nulls for one that the table lacks."""
        return rows_at(self.table, positions(ids, self.ids))

    def require_shared(self, ids: pl.Series, other: str) -> None:
        """Refuse a table that describes none of `ids`."""
        Overlap.of(self.ids, ids).require(self.ids.name, self.source, other)


def read_attributes(role: str, reading: Reading) -> Attributes | None:
    """The table that `reading` gives for the role `user` or `item`, if it gives one."""
    given = reading.users if role == "user" else reading.items
    if given is None:
        return None
    source = load(given, f"the {role} table", reading.beside())
    if source.table.is_empty():
        raise InputError(f"{source.name} has no rows.")
    key = _id_column(source, role, getattr(reading, role))
    named = DATES if role == "item" else ()
    roles = find_roles(source, {role: key} | dict.fromkeys(named), flagless=named)
    others = [name for name in source.table.columns if name not in (*roles.values(), role)]
    if role == "item" and (titles := named_like(TITLE, others)):
        roles[TITLE] = titles[0]
    names = {column: name for name, column in roles.items()}
    columns = [as_text(source.table[key], source.name, reading.missing * (role == "user"))]
    for column in source.table.drop(key, role, strict=False):
        name = names.get(column.name, column.name)
        if re.fullmatch(r"column\d+", name) and column.null_count() == len(column):
            continue  # a separator at the end of each line
        if name in named:
            column = _as_dates(column, source, reading.timezone)
        elif name == TITLE:
            column = _tidy(column)
        elif named_like("price", [name]):
            column = as_numbers(column, source)
        else:
            column = spelt_alike(as_attribute(column, source, reading.timezone))
        columns.append(column.alias(name))
    table = pl.DataFrame(columns).drop_nulls(key).unique(maintain_order=True)
    repeated = table[key].filter(table[key].is_duplicated())
    if len(repeated):
        raise InputError(
            f"{source.name} has differing rows for one {role}: {examples(repeated.unique())}.\n"
            f"Keep one row for each {role}."
        )
    return Attributes(table[key].alias(role), table.drop(key), source.name)


def _id_column(source: Source, role: str, chosen: str | None) -> str:
    """The log's name for it, a usual name, or `id`. Without a header, the first column."""
    columns = source.table.columns
    if source.headerless:
        return columns[0]
    chosen = column_called(chosen, columns)
    ids = named_like("id", columns)
    if not chosen and ids and not any(map(CODE_NAME.search, named_like(role, columns))):
        return ids[0]
    return find_roles(source, {role: chosen}, [role])[role]


def _as_dates(column: pl.Series, source: Source, timezone: str | None) -> pl.Series:
    """A bare year stands for its last day, so that no item comes out before its time."""
    text = cells(column)
    if text.str.contains(r"^(1[89]|2\d)\d\d$").all():
        column = text + "-12-31"
    return as_times(column, source, timezone)


def as_attribute(column: pl.Series, source: Source, timezone: str | None) -> pl.Series:
    """Text as lists, dates or numbers if all of it fits. Codes, such as `02139`, stay text."""
    if column.dtype != pl.String:
        return column.cast(pl.Float64) if column.dtype == pl.Decimal else column
    text, declared = _tidy(column), source.declared.get(column.name)
    known = cells(text).str.replace(_UNKNOWN, "").replace("", None)
    filled = known.drop_nulls()

    def every(pattern: str) -> bool:
        return filled.head(100).str.contains(pattern).all() and filled.str.contains(pattern).all()

    if declared == "token" or filled.is_empty() or CODE_NAME.search(column.name):
        return text
    if declared in ("token_seq", "float_seq"):
        lists = text.str.extract_all(r"\S+")
        return _as_vectors(lists) if declared == "float_seq" else lists
    try:
        if every(r"^\[.*\]$"):
            return _as_vectors(as_lists(cells(text), source))
        if filled.str.contains("|", literal=True).any() and not _PROSE_NAME.search(column.name):
            return cells(text).str.split("|").list.eval(pl.element().str.strip_chars())
        if every(_DATE_LIKE):
            return as_times(known, source, timezone)
        if every(r"\d") and not filled.str.contains(r"^(0\d+|\+[\d ]{8,}|\d{16,})$").any():
            numbers = as_numbers(known, source)
            return numbers.cast(pl.Int64) if every(r"^-?\d+$") else numbers
    except AmbiguousError:
        raise
    except InputError:
        pass
    return text


def spelt_alike(labels: pl.Series) -> pl.Series:
    """`UK` and `uk` are one label, under its commonest spelling. Codes keep their case."""
    if labels.dtype != pl.String or CODE_NAME.search(labels.name):
        return labels
    if labels.head(_GLANCE).n_unique() > _GLANCE // 2:
        return labels
    counts = labels.alias("label").drop_nulls().value_counts()
    usual = pl.col("label").first().over(pl.col("label").str.to_lowercase())
    spellings = counts.sort("count", "label", descending=[True, False]).with_columns(usual=usual)
    odd = spellings.filter(pl.col("label") != pl.col("usual"))
    return labels.replace(odd["label"], odd["usual"]) if len(odd) else labels


def _tidy(column: pl.Series) -> pl.Series:
    text = column.cast(pl.String).str.replace_all("\xa0", " ", literal=True)
    return text.str.strip_chars().str.normalize("NFC").replace("", None)


def _as_vectors(lists: pl.Series) -> pl.Series:
    """Lists of fractions are vectors, and lists of whole numbers are labels."""
    entries = lists.explode().drop_nulls()
    if entries.cast(pl.Float64, strict=False).has_nulls() or not entries.str.contains("[.e]").any():
        return lists
    return lists.cast(pl.List(pl.Float64))
