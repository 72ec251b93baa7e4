"""Stepping through sessions, one event of each user at a time."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from recproof.arrays import Ints
from recproof.data.log import Log
from recproof.data.relevance import Relevance
from recproof.data.rows import Rows
from recproof.data.splits import Fold


@dataclass(frozen=True, eq=False)
class Step:
    """The rows of a log that one exam judges, and any that models are told of beside training."""

    judged: slice | Ints
    known: slice | Ints | None = None
    left_out: Counter[str] = field(default_factory=Counter)


def steps_of(log: Log, fold: Fold, relevance: Relevance) -> Iterator[Step]:
    """A fold's exams. In sessions, the nth holds every user's nth step and the events before it.

    A user is thus in a request only once, and no request holds what one of its users did next.
    """
    if fold.steps is None:
        yield Step(fold.test, fold.train if fold.fitted_on else None)
        return
    session = ["user", "session"] if log.has("session") else ["user"]
    events = (
        log.coded.with_row_index("row of the log")[fold.test]
        .select(
            *session, row="row of the log", hit=True if relevance.hit is None else relevance.hit
        )
        .with_columns(before=pl.int_range(pl.len()).over(session))
        .sort(*session, "row")
    )
    rows, before = events["row"].to_numpy(), events["before"].to_numpy()
    targets = events.with_row_index("place").filter("hit", pl.col("before") > 0).sort("row")
    turns = targets.select(pl.int_range(pl.len()).over("user")).to_series().to_numpy()
    left_out = Counter(
        {
            "first events of sessions": int((before == 0).sum()),
            "steps with nothing relevant": int((before > 0).sum()) - len(targets),
            "steps past --steps": int((turns >= fold.steps).sum()),
        }
    )
    count = min(fold.steps, turns.max(initial=-1) + 1)
    by_turn = Rows.group(np.where(turns < count, turns, -1), count, targets["place"].to_numpy())
    for turn in range(count):
        places = by_turn[turn]
        lengths = before[places]
        earlier = np.repeat(places - np.cumsum(lengths), lengths) + np.arange(lengths.sum())
        yield Step(rows[places], rows[earlier], Counter() if turn else left_out)
