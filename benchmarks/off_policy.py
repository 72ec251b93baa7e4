"""Whether off-policy intervals cover the generated shop's true click rate, and a real log."""

from functools import cache

import numpy as np
import polars as pl

import recproof as rp
from benchmarks.harness import real_data, show
from recproof.closed_loop.world import click_chances
from recproof.experiments.record import between

RUNS, ITEMS, SLOTS = 1000, 30, 3
ESTIMATORS = ("IPS", "self-normalised", "doubly robust")
# Each setting: the policy, how many users the log has, and how much of it was random.
SETTINGS = {
    "personal lists": ("lists", 2000, 0.5),
    "personal lists, a short log": ("lists", 300, 0.5),
    "uniform": ("uniform", 1000, 0.5),
    "uniform, a log that seldom explores": ("uniform", 1000, 0.05),
}


@cache
def world() -> tuple[np.ndarray, np.ndarray]:
    """The chance of a click by customer, item and slot; and each customer's guessed favourites."""
    shop = rp.simulate(users=500, items=ITEMS, events=1000, seed=0)
    users = np.arange(len(shop.users))
    by_item = [click_chances(shop, users, np.full((len(users), SLOTS), i)) for i in range(ITEMS)]
    chances = np.stack(by_item, axis=1)
    guessed = chances[:, :, 0] * np.random.default_rng(0).lognormal(0, 1, chances.shape[:2])
    return chances, np.argsort(-guessed, axis=1)[:, :SLOTS]


def generate(seed: int, users: int, explored: float) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A log of bestsellers with random items mixed in, for returning users; and their own lists."""
    random, (chances, favourites) = np.random.default_rng(seed), world()
    customer = random.integers(len(chances), size=users)
    user = np.arange(users).repeat(random.geometric(0.4, users) * SLOTS)
    slot, fame = np.arange(len(user)) % SLOTS, chances.mean(axis=(0, 2)) ** 4
    logging = explored / ITEMS + (1 - explored) * fame / fame.sum()
    item = random.choice(ITEMS, len(user), p=logging)
    click = random.random(len(user)) < chances[customer[user], item, slot]
    log = {"user": user, "position": slot, "item": item, "click": click}
    lists = {"user": np.arange(users).repeat(SLOTS), "rank": np.tile(np.arange(SLOTS), users)}
    return (
        pl.DataFrame(log | {"propensity": logging[item]}),
        pl.DataFrame(lists | {"item": favourites[customer].ravel()}),
    )


def truth(policy: str) -> float:
    chances, favourites = world()
    own = chances[np.arange(len(chances))[:, None], favourites, np.arange(SLOTS)]
    return float((chances if policy == "uniform" else own).mean())


def coverage(name: str, runs: int) -> tuple[float, list[float]]:
    """The share of logs that got an answer, and of their intervals that hold the truth."""
    policy, users, explored = SETTINGS[name]
    covered = []
    for seed in range(runs):
        log, lists = generate(seed, users, explored)
        result = rp.off_policy(log, lists if policy == "lists" else policy)
        if not result.withheld:
            rows = result.record["metrics"][1:]
            covered.append([row["low"] <= truth(policy) <= row["high"] for row in rows])
    return len(covered) / runs, np.mean(covered or [[np.nan] * 3], axis=0).tolist()


def open_bandit() -> None:
    if folder := real_data("open-bandit"):
        measured = rp.off_policy(folder / "random/men.csv", "uniform").record["metrics"][0]
        result = rp.off_policy(folder / "bts/men.csv", "uniform")
        figures = [measured | {"estimator": "measured"}, *result.record["metrics"][1:]]
        rows = [[row["estimator"], f"{row['value']:.4f}", between(row)] for row in figures]
        title = f"Open Bandit: the random policy, from the other's log. {result.decision}"
        show(title, ["", "click rate", "95% interval"], rows)


def main() -> None:
    rows = []
    for name in SETTINGS:
        answered, covered = coverage(name, RUNS)
        rows.append([name, *(f"{share:.1%}" for share in (answered, *covered))])
    title = f"Intervals that cover the truth, in {RUNS:,} generated logs"
    show(title, ["policy", "answered", *ESTIMATORS], rows)
    open_bandit()
