"""How often `weak_spots` finds a planted weak slice, and how often it cries wolf."""

from collections.abc import Callable

import numpy as np
import polars as pl

import recproof as rp
from benchmarks.harness import show

RUNS, SLICES = 500, 200
TOWNS = pl.Series([f"town {number}" for number in range(SLICES)], dtype=pl.Categorical)


def weak_slices(seed: int, rate: float, planted: float, models: int = 1) -> set:
    """The slices reported when each user hits at `rate`, and those of slice 0 at `planted`."""
    random, ids = np.random.default_rng(seed), np.arange(SLICES * 500)
    groups = random.permutation(ids % SLICES)
    rates = np.where(groups == 0, planted, rate)
    truth = pl.DataFrame({"user": ids, "item": 1})
    lists = {
        f"model {n}": truth.with_columns(item=(random.random(len(ids)) < rates).astype(int), rank=1)
        for n in range(models)
    }
    users = pl.DataFrame({"user": ids, "town": TOWNS.gather(groups)})
    result = rp.score(lists, truth, users=users, metrics="hit_rate@1")
    return {row["slice"]["town"] for row in result.weak_spots().slices}


def main() -> None:
    def share(test: Callable[[set], bool], first_seed: int, **world: float) -> str:
        runs = (weak_slices(first_seed + seed, **world) for seed in range(RUNS))
        return f"{np.mean([test(found) for found in runs]):.1%}"

    def finds(found: set) -> bool:
        return "town 0" in found

    rows = [
        ["finds the slice at 0.1 among those at 0.2", share(finds, 0, rate=0.2, planted=0.1)],
        ["false alarm, all at 0.2", share(bool, RUNS, rate=0.2, planted=0.2)],
        ["false alarm, all at 0.02", share(bool, 2 * RUNS, rate=0.02, planted=0.02)],
        ["false alarm, all at 0.9", share(bool, 3 * RUNS, rate=0.9, planted=0.9)],
        ["false alarm, with a baseline", share(bool, 4 * RUNS, rate=0.2, planted=0.2, models=2)],
    ]
    show(f"{RUNS:,} runs each of {SLICES} slices of 500 users", ["", "runs"], rows)
