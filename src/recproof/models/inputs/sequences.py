"""Events in order, for the models that go by what a user did last."""

import numpy as np
import polars as pl

from recproof.arrays import Ints
from recproof.data.codes import encode
from recproof.data.history import History
from recproof.data.rows import Rows
from recproof.data.train import Train
from recproof.errors import ModelError


def require_order(train: Train, model: str) -> None:
    """Refuse a log without times, whose events are in no meaningful order."""
    if not {"time", "position"} & set(train.coded.columns):
        raise ModelError(
            f"{model} learns from the order of events, but the log has no times.\n"
            "Name their column with --time, or use item-knn, which needs no order."
        )


def sessions_of(train: Train) -> History:
    """One row of events per session, the latest to end last.

    Without a session column, each user has one long session.
    """
    keys = train.coded.select(pl.col("^(user|session)$")).to_struct()
    codes, distinct = encode(keys.reverse())
    events = Rows.group(len(distinct) - 1 - codes[::-1], len(distinct))
    return History(train.coded, events, len(train.item_ids))


def steps_back(rows: Rows) -> Ints:
    """How many values follow each one in its row."""
    return rows.starts[1:].repeat(rows.lengths) - np.arange(1, len(rows.values) + 1)


def latest(rows: Rows, count: int) -> Rows:
    """The last `count` values of each row."""
    return rows.where(steps_back(rows) < count)
