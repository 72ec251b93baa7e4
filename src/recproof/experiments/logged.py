"""Reading a log with propensities, and the policy that is to be judged on it."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import polars as pl

from recproof.data.ids import as_text
from recproof.data.names import column_called
from recproof.data.reading.loading import load
from recproof.data.reading.options import NO_ID, Format
from recproof.data.reading.roles import find_roles
from recproof.data.reading.source import Source
from recproof.data.reading.values import finite_numbers
from recproof.display import tally
from recproof.errors import InputError, examples

UNIFORM = "uniform"
_NAMES = {
    "reward": "reward / click clicked",
    "propensity": "propensity propensityscore pscore",
    "probability": "probability prob",
    "position": "position rank slot",
}
_IDS = ("user", "item", "position")
_SLACK = 1e-3


class Logging(Format):
    """Where things are in a log of what a policy showed."""

    user: str | None = None
    """The column of user ids. With none, each row counts as independent."""
    item: str | None = None
    """The column of the items shown."""
    position: str | None = None
    """The column of their places in the list."""
    reward: str | None = None
    """The column of outcomes, such as a click or an amount."""
    propensity: str | None = None
    """The column of the chance that the logging policy had of showing that item there."""


@dataclass(frozen=True, eq=False)
class Logged:
    """A log beside a target policy.

    Attributes:
        rows: item, reward, propensity, the `target` policy's chance of the same choice, and
            perhaps user and position.
        choices: item and probability, by user and position where the policy depends on them.
            None if only the chances of the logged choices are known.
    """

    rows: pl.DataFrame
    choices: pl.DataFrame | None
    policy: str
    input: dict[str, Any]


def read_logged(log: Any, policy: Any, logging: Logging) -> Logged:
    """`policy` is `uniform`, a column of the log, or a table."""
    source = load(log, "the log", logging)
    wanted = {role: getattr(logging, role) for role in (*_IDS, "reward", "propensity")}
    roles = find_roles(source, wanted, ["item", "reward", "propensity"], _NAMES)
    in_log = isinstance(policy, str) and column_called(policy, source.table.columns)
    rows = _typed(source, roles | ({"target": in_log} if in_log else {}))
    set_aside = Counter(source.set_aside)
    for role in rows.columns:
        set_aside[f"no {role}"], rows = rows[role].null_count(), rows.drop_nulls(role)
    if rows.is_empty():
        raise InputError(f"{source.name} has no usable rows.{tally('Set aside', set_aside)}")
    if (rows["propensity"] == 0).any():
        raise InputError(
            f"{source.name} has a propensity of 0 for an item that was shown.\n"
            "Export propensities with all their digits."
        )
    name, choices = policy, None
    if not in_log:
        name, choices = _choices(policy, rows, logging)
        keys = [key for key in _IDS if key in choices.columns]
        rows = rows.join(choices, on=keys, how="left", maintain_order="left")
        rows = rows.with_columns(target=pl.col("probability").fill_null(0)).drop("probability")
    counts = {"rows": len(rows) + set_aside.total(), "used": len(rows), "set_aside": {**+set_aside}}
    return Logged(rows, choices, name, {"source": source.name, **counts, "columns": roles})


def _typed(source: Source, roles: dict[str, str]) -> pl.DataFrame:
    typed = {}
    for role, name in roles.items():
        cells = source.table[name]
        if role in _IDS:
            ids = as_text(cells, source.name, NO_ID * (role == "user"))
            typed[role] = _from_one(ids) if role == "position" else ids
            continue
        typed[role] = finite_numbers(cells, source).cast(pl.Float64)
        if role != "reward" and len(wrong := (~typed[role].is_between(0, 1)).arg_true()):
            raise source.unreadable(cells, wrong[0], "a chance from 0 to 1")
    return pl.DataFrame(typed)


def _from_one(positions: pl.Series) -> pl.Series:
    """A log may count its places from 0 and a file of lists from 1, or the other way round."""
    numbers = positions.cast(pl.Int32, strict=False)
    from_zero = numbers.null_count() == positions.null_count() and numbers.min() == 0
    return (numbers + 1).cast(pl.String) if from_zero else positions


def _choices(policy: Any, rows: pl.DataFrame, logging: Logging) -> tuple[str, pl.DataFrame]:
    if isinstance(policy, str) and policy == UNIFORM:
        items = rows.select(pl.col("item").unique().sort())
        return f"uniform over {len(items):,} items", items.with_columns(probability=1 / len(items))
    source = load(policy, "the policy", logging.beside())
    named = {role: getattr(logging, role) for role in _IDS}
    wanted = {role: name if name in source.table.columns else None for role, name in named.items()}
    roles = find_roles(source, wanted | {"probability": None}, ["item"], _NAMES)
    if not roles.keys() & {"position", "probability"} and find_roles(source, {"score": None}):
        raise InputError(
            f"{source.name} has scores, which don't say how often each item would be shown.\n"
            "Add a rank column, or a probability column."
        )
    choices = _typed(source, roles).drop_nulls()
    context = [key for key in ("user", "position") if key in choices.columns]
    for key in set(context) - set(rows.columns):
        raise InputError(f"{source.name} goes by {key}, and the log has none. Give --{key}.")
    if "probability" not in choices.columns:
        choices = choices.with_columns(probability=1 / pl.len().over(context or pl.lit(0)))
    choices = choices.group_by(*context, "item").agg(pl.col("probability").sum())
    total = pl.col("probability").sum().over(context or pl.lit(0))
    if len(wrong := choices.select(total.filter((total - 1).abs() > _SLACK)).to_series()):
        raise InputError(
            f"The probabilities in {source.name} add up to {wrong[0]:g}. They must add up to 1"
            f"{' for each ' * bool(context)}{' and '.join(context)}."
        )
    if context and len(lost := rows.join(choices, on=context, how="anti").select(context)):
        raise InputError(
            f"{source.name} makes no choice for {len(lost):,} of the log's rows, such as those "
            f"with {' and '.join(context)} {examples(map('/'.join, lost.head(3).rows()))}.\n"
            "Cover them, or take them out of the log."
        )
    return source.name, choices
