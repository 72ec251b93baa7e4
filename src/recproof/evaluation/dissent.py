"""The items on which raters disagree, and the users who disagree with everyone (grey sheep)."""

import numpy as np
import polars as pl

from recproof.arrays import Floats, Ints
from recproof.data.log import Log
from recproof.data.rows import sums_by

_KEPT = 100
_ENOUGH_RATINGS = 10


def dissent(log: Log) -> dict[str, pl.DataFrame]:
    """The tables `divisive_items` and `grey_sheep`, for a log that has ratings.

    Both go by `spread`: the root mean square of how far ratings lie from their item's mean. Users
    are judged only on items with enough ratings to have a consensus.
    """
    if not log.has("rating"):
        return {}
    rated = log.coded.select("user", "item", "rating").drop_nulls()
    users, items, ratings = (column.to_numpy() for column in rated)
    counts = np.bincount(items)[items]
    squares = (ratings - sums_by(items, ratings, 0)[items] / counts) ** 2
    known = counts >= _ENOUGH_RATINGS
    return {
        "divisive_items": _widest(log.item_ids.alias("item"), items[known], squares[known]),
        "grey_sheep": _widest(log.user_ids.alias("user"), users[known], squares[known]),
    }


def _widest(ids: pl.Series, owners: Ints, squares: Floats) -> pl.DataFrame:
    counts = np.bincount(owners, minlength=len(ids))
    spread = np.sqrt(sums_by(owners, squares, len(ids)) / np.maximum(counts, 1))
    enough = np.flatnonzero(counts >= _ENOUGH_RATINGS)
    widest = enough[np.argsort(-spread[enough], kind="stable")[:_KEPT]]
    return ids.gather(widest).to_frame().with_columns(spread=spread[widest], ratings=counts[widest])
