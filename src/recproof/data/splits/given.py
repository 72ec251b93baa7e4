"""The user's own training and test tables."""

from collections import Counter
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import polars as pl
from pydantic import Field

from recproof.data.log import Log
from recproof.data.overlap import Overlap
from recproof.data.splits.base import Fold, Split
from recproof.data.splits.by_row import holding_out
from recproof.errors import InputError
from recproof.finding import Finding

HELD_OUT = "held out"


class Given(Split):
    """Train on the log, and judge on another table of events."""

    name: ClassVar[str] = "given"

    test: Any = Field(exclude=True)
    """Your own held-out events. The log is then all for training."""

    def plan(self, log: Log, seed: int = 0) -> list[Fold]:
        """`log` comes from `joined`."""
        return [holding_out(log, np.flatnonzero(log.coded[HELD_OUT].to_numpy()), self.name)]

    def describe(self, folds: list[Fold]) -> str:
        return "Training and test tables as given."

    def findings(self, log: Log, folds: list[Fold]) -> list[Finding]:
        """Also whether test rows were copied into the training table."""
        roles = [role for role in ("user", "item", "time", "rating", "event") if log.has(role)]
        rows = log.coded.select(roles).hash_rows()
        found = super().findings(log, folds)
        test, train = rows[folds[0].test], rows[folds[0].train]
        shared = train.filter(train.is_in(test.implode()))  # so that the long side is never hashed
        if copies := int(test.is_in(shared.implode()).sum()):
            message = f"{copies:,} of the test rows are also in the training table."
            remedy = "Unless they are true repeats, take them out of it."
            found.append(Finding("shared-rows", "warn", message, observed=copies, remedy=remedy))
        return found


def joined(train: Log, test: Log) -> Log:
    """One log of both, with the rows of `test` marked. The attributes are those of `train`."""
    for role in ("time", "rating", "event"):
        if train.has(role) != test.has(role):
            raise InputError(
                f"Only one of {train.source} and {test.source} has a column for the {role}.\n"
                "Give both tables the same columns."
            )
    Overlap.of(test.item_ids, train.item_ids).require("item", test.source, train.source)
    train = train.including("user", test.user_ids).including("item", test.item_ids)
    test = test.including("user", train.user_ids).including("item", train.item_ids)

    def marked(log: Log, held_out: bool) -> pl.DataFrame:
        return log.coded.with_columns(
            pl.selectors.by_name("event", require_all=False).cast(pl.String),
            pl.lit(held_out).alias(HELD_OUT),
        )

    coded = pl.concat([marked(train, False), marked(test, True)], how="diagonal_relaxed")
    if train.has("event"):
        coded = coded.cast({"event": pl.Enum(coded["event"].drop_nulls().unique().sort())})
    return replace(
        train,
        coded=coded.sort("time", maintain_order=True) if train.has("time") else coded.rechunk(),
        source=f"{train.source} and {test.source}",
        set_aside=dict(Counter(train.set_aside) + Counter(test.set_aside)),
    )
