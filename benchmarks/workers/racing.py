"""What both sides of `rivals` share. It runs in the peers' environments too."""

import json
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pyarrow.parquet as pq

# A name, the call to time, and how to sum up its outcome in one figure.
Races = Iterator[tuple[str, Callable[[], Any], Callable[[Any], Any]]]
K, CALLS, USERS, ITEMS = 10, 500, 20_000, 5_000
_LONG_SECONDS = 5


def file(name: str) -> Path:
    return Path(sys.argv[2]) / name


@cache
def _last_items() -> np.ndarray:
    last = pq.read_table(file("last.parquet"))
    items = np.full(USERS, -2)
    items[last["user"].to_numpy()] = last["item"].to_numpy()
    return items


def hit_rate(users: Any, items: Any) -> float:
    """The share of these users whose held-out item is among the items paired with them."""
    users, items = (np.asarray(one).astype(int).ravel() for one in (users, items))
    return float((_last_items()[users] == items).sum() / len(np.unique(users)))


def in_rows(lists: Any) -> float:
    """`hit_rate` for the lists of users 0, 1, 2 and so on."""
    return hit_rate(np.repeat(np.arange(len(lists)), [*map(len, lists)]), np.concatenate(lists))


def rmse(predictions: Any) -> float:
    truth = pq.read_table(file("last.parquet"))["rating"].to_numpy()
    return float(np.sqrt(np.mean((np.asarray(predictions) - truth) ** 2)))


def race(groups: Mapping[str, Any]) -> None:
    """Time the group named in the arguments: the best of three calls, or one long one."""
    figures = {}
    for name, call, summary in groups[sys.argv[1]]():
        times: list[float] = []
        while len(times) < 3 and sum(times) < _LONG_SECONDS:
            started = perf_counter()
            outcome = call()
            times.append(perf_counter() - started)
        figures[name] = min(times), float(summary(outcome))
    print(json.dumps({"figures": figures}))
