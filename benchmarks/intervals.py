"""Whether the intervals are honest, on generated logs whose true figures are known."""

import numpy as np
import polars as pl

import recproof as rp
from benchmarks.harness import show
from recproof.data.lists import Lists
from recproof.data.train import Request, Train

ITEMS, K, DAYS = 12, 3, 14
WINDOWS = rp.Rolling(train="1d", horizon="8d", folds=6, repeats="allow")


class Slice:
    """The same three items for everyone. No item is liked more than another overall."""

    def __init__(self, first: int) -> None:
        self.first = first

    def fit(self, train: Train) -> None:
        self.items = (
            train.item_ids.cast(pl.Int64).arg_sort()[self.first : self.first + K].to_numpy()
        )

    def recommend(self, request: Request) -> Lists:
        return Lists(np.tile(self.items.astype(np.int32), (len(request), 1)))


def generate(seed: int, users: int = 400) -> rp.Log:
    """Users with heavy-tailed activity and lasting tastes, so that their days are far from
    independent. By symmetry, the true recall of any fixed list is `K / ITEMS`."""
    random = np.random.default_rng(seed)
    owners = np.arange(users).repeat(random.poisson(0.7 * random.pareto(1.5, users).clip(max=200)))
    tastes = random.dirichlet([0.2] * ITEMS, users).cumsum(axis=1)
    items = (random.random((len(owners), 1)) > tastes[owners, :-1]).sum(axis=1)
    times = np.datetime64("2024-01-01") + random.integers(DAYS, size=len(owners))
    stock = pl.DataFrame({"item": range(ITEMS), "released": "2023-01-01"})
    return rp.read(pl.DataFrame({"user": owners, "item": items, "time": times}), items=stock)


def simulate(runs: int) -> tuple[float, float]:
    """The share of intervals that cover the truth, and of equal models found to differ."""
    covered = differed = 0
    models = {"a": Slice(0), "b": Slice(K)}
    for seed in range(runs):
        result = rp.evaluate(
            generate(seed), models, split=WINDOWS, metrics=f"recall@{K}", baseline="a", fill=False
        )
        row = result.rows()[0]
        covered += row["low"] <= K / ITEMS <= row["high"]
        differed += result.comparisons()[0]["p_value"] < 0.05
    return covered / runs, differed / runs


def main() -> None:
    rates = [f"{rate:.1%}" for rate in simulate(2000)]
    show("2,000 runs of six overlapping folds", ["covered", "false differences"], [rates])
