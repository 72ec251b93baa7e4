"""The arms of an experiment: which is the control, and where each one's units are."""

from collections.abc import Mapping
from itertools import accumulate, pairwise

import polars as pl

from recproof.arrays import Array
from recproof.errors import InputError, examples, unknown
from recproof.experiments.design import Design
from recproof.experiments.samples import LONG

MAX_ARMS = 50
_FEW = 6
_STRETCH = 1 << 17
_CONTROLS = ("control", "ctrl", "champion", "baseline", "a", "0", "false", "off", "holdout")

Columns = Mapping[str, Array]


def arm_labels(variants: pl.Series, design: Design) -> list[str]:
    """The control, then the others."""
    found = sorted(few[0] if (few := few_values(variants)) else variants.unique())
    labels = list(design.shares or found)
    if not found or not 2 <= len(labels) <= MAX_ARMS:
        raise InputError(
            f"An experiment needs 2 to {MAX_ARMS} arms, and the usable units are in "
            f"{len(found):,}: {examples(found) or 'none'}\nCheck --variant and --unit."
        )
    for arm in set(found) - set(labels):
        raise InputError(f"--shares gives no share to the arm '{arm}'. It has: {', '.join(labels)}")
    wanted = _CONTROLS if design.control is None else [design.control.strip().lower()]
    matches = [arm for name in wanted for arm in labels if arm.lower() == name]
    if not matches and design.control is not None:
        raise unknown("arm", design.control, labels)
    if not matches:
        raise InputError(f"Say which arm is the control with --control: {', '.join(labels)}")
    control = design.control if design.control in matches else matches[0]
    return sorted(labels, key=lambda arm: arm != control)


def code_of(arm: str) -> int:
    """The number that stands for an arm in the `variant` of `stretches`."""
    return int(pl.Series([arm], dtype=pl.Categorical).to_physical().item())


def stretches(table: pl.DataFrame) -> list[Columns]:
    """The arms and the numbers as NumPy views, cut wherever a column's memory has a seam."""
    columns = [table["variant"].to_physical(), *(c for c in table if c.dtype.is_numeric())]
    seams = {end for column in columns for end in accumulate(column.chunk_lengths())}
    cuts = sorted(seams.union(range(0, len(table), _STRETCH)))
    return [{c.name: c[start:stop].to_numpy() for c in columns} for start, stop in pairwise(cuts)]


def few_values(cells: pl.Series) -> tuple[pl.Series, list[pl.Series]] | None:
    """A long column's values and where each stands, if it has very few. Quicker than hashing."""
    if len(cells) <= LONG or len(distinct := cells[:LONG].unique().drop_nulls()) > _FEW:
        return None
    marks = [cells == value for value in distinct]
    return (distinct, marks) if sum(mark.sum() for mark in marks) == len(cells) else None
