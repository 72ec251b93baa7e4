"""One generated shop as lists, truth and history, for every way of splitting a run up."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import recproof as rp
from recproof.metrics import catalogue


@dataclass
class Case:
    log: pl.DataFrame
    history: pl.DataFrame
    truth: pl.DataFrame
    recs: dict[str, pl.DataFrame]
    dated: pl.DataFrame
    tables: dict[str, pl.DataFrame]


def drawn_lists(events, seed):
    """Eight items for most users, drawn by popularity, with scores that tie."""
    random = np.random.default_rng(seed)
    users = events["user"].unique().sort().sample(fraction=0.9, seed=seed)
    rows = len(users) * 8
    table = {
        "user": users.gather(np.arange(rows) // 8),
        "item": events["item"].gather(random.integers(len(events), size=rows)),
        "score": random.integers(1, 20, rows) / 20,
    }
    return pl.DataFrame(table).unique(["user", "item"], keep="first", maintain_order=True)


@pytest.fixture(scope="session")
def case(shop):
    log = rp.read(shop.events).events.select("user", "item", "time", pl.col("event").cast(str))
    cutoff = log["time"].dt.truncate("1d").max() - timedelta(days=40)
    history, later = log.filter(pl.col("time") < cutoff), log.filter(pl.col("time") >= cutoff)
    truth = later.select("user", "item").unique(maintain_order=True)
    stars = np.random.default_rng(0).integers(1, 5, len(truth))
    stars[0] = 5  # so that most buckets lack the top of the scale
    days = [cutoff + timedelta(days=number) for number in range(3)]
    dated = [drawn_lists(history, day.day).with_columns(cutoff=day) for day in days]
    return Case(
        log,
        history,
        truth.with_columns(rating=stars),
        {"old": drawn_lists(history, 1), "new": drawn_lists(later, 2)},
        pl.concat(dated),
        {"users": shop.users, "items": shop.items},
    )


@pytest.fixture(scope="session")
def merging_metrics():
    """The name of every built-in metric that can be added up over buckets."""
    return [one.name for family in catalogue().values() for one in family if one.merges]


def _differences(ours, theirs, path):
    if isinstance(ours, dict) and isinstance(theirs, dict) and ours.keys() == theirs.keys():
        return [d for key in ours for d in _differences(ours[key], theirs[key], f"{path}.{key}")]
    if isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        pairs = enumerate(zip(ours, theirs, strict=True))
        return [d for at, pair in pairs for d in _differences(*pair, f"{path}[{at}]")]
    if isinstance(ours, float) and isinstance(theirs, float):
        theirs = pytest.approx(theirs, rel=1e-9, abs=1e-9)
    return [] if ours == theirs else [f"{path}: {ours!r:.300} != {theirs!r:.300}"]


@pytest.fixture(scope="session")
def agree():
    """Asserts that two results hold the same rows in the same order, to 1e-9."""

    def check(ours, theirs):
        records = [result.to_dict() for result in (ours, theirs)]
        for record in records:
            record.pop("weak_spots", None)  # a run in buckets searches only the slices it was given
        assert _differences(*records, "")[:10] == []

    return check
