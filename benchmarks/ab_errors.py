"""How often `recproof.ab` errs on generated experiments whose true effect is known."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from numpy.random import Generator

import recproof as rp
from benchmarks.harness import show

RUNS, DAYS = 2000, 30
_TENTH = {"shares": "A=90,B=10"}


def arms(*sizes: int) -> pl.Series:
    return pl.Series("arm", list("ABC")).gather(np.arange(len(sizes)).repeat(sizes))


def event_rows(random: Generator, users: int = 600) -> pl.DataFrame:
    """Users differ in activity and in how they click, so their rows are far from independent."""
    shown = 1 + random.poisson(6 * random.lognormal(0, 1, users))
    clicked = random.binomial(shown, random.beta(1, 6, users))
    user = np.tile(np.arange(users), 2).repeat([*shown, *clicked])
    event = pl.Series(["impression", "click"]).gather(np.repeat([0, 1], [sum(shown), sum(clicked)]))
    return pl.DataFrame({"user": user, "arm": user % 2, "event": event})


def revenue(random: Generator, *sizes: int) -> pl.DataFrame:
    bought = random.random(sum(sizes)) < 0.02
    return pl.DataFrame({"arm": arms(*sizes), "y": bought * random.lognormal(3, 1, sum(sizes))})


def ratios(random: Generator, users: int = 1000) -> pl.DataFrame:
    views = random.poisson(6 * random.lognormal(0, 1, users))
    clicks = random.binomial(views, random.beta(1, 6, users))
    return pl.DataFrame({"arm": arms(users // 2, users // 2), "clicks": clicks, "views": views})


def skewed(random: Generator, *sizes: int, missing: float = 0) -> pl.DataFrame:
    """`before` is a covariate that explains most of the spread."""
    before = random.lognormal(0, 1, sum(sizes))
    values = before * random.lognormal(0, 0.4, sum(sizes))
    values[random.random(sum(sizes)) < missing] = np.nan
    return pl.DataFrame({"arm": arms(*sizes), "y": values, "before": before})


def returning(random: Generator, users: int = 1000) -> pl.DataFrame:
    """Each user comes back at a rate of their own, and spends at a level of their own."""
    user, day = np.nonzero(random.random((users, DAYS)) < random.beta(1, 4, (users, 1)))
    spend = random.lognormal(0, 0.5, users)[user] * random.exponential(10, len(user))
    return pl.DataFrame({"user": user, "arm": user % 2, "day": day, "y": spend})


# Each setting: its table, how it is analysed, and a careless analysis to set beside that.
NO_EFFECT: dict[str, tuple[Callable[[Generator], pl.DataFrame], dict[str, Any], dict[str, Any]]] = {
    "event rows": (event_rows, {"metrics": "click/impression"}, {}),
    "revenue, 2% buy, 9,000/1,000": (lambda r: revenue(r, 9000, 1000), _TENTH, {"test": "welch"}),
    "a ratio": (ratios, {"metrics": "clicks/views"}, {}),
    "half the values missing": (lambda r: skewed(r, 500, 500, missing=0.5), {}, {}),
    "three arms": (lambda r: skewed(r, 400, 400, 400), {}, {}),
    "30 daily looks, returning users": (returning, {}, {"sequential": False}),
    "skewed, 24/8": (lambda r: skewed(r, 24, 8), {"shares": "A=3,B=1"}, {"test": "welch"}),
    "CUPED": (lambda r: skewed(r, 500, 500), {"cuped": "before"}, {}),
}
PLANS: dict[str, dict[str, Any]] = {
    "a rate of 10%, +20%": {"mean": 0.1, "lift": 0.2},
    "the same, split 90/10": {"mean": 0.1, "lift": 0.2, **_TENTH},
    "a skewed amount, +10%": {"mean": 20, "sd": 30, "lift": 0.1},
    "the same, three arms": {"mean": 20, "sd": 30, "lift": 0.1, "shares": "A,B,C"},
    "a score, +12%, 90% power": {"mean": 4, "sd": 1, "lift": 0.12, "power": 0.9},
}


def found(table: pl.DataFrame, **settings: Any) -> bool:
    """Whether any look finds that an arm differs from the control."""
    record = rp.ab(table, **{"metrics": "y", **settings}).record
    rows = record["daily"] or record["comparisons"]
    return any(row["p_value"] is not None and row["p_value"] < 0.05 for row in rows)


def false_positives(name: str, runs: int, careless: bool = False) -> float:
    make, settings, other = NO_EFFECT[name]
    settings = settings | other if careless else settings
    tables = (make(np.random.default_rng(seed)) for seed in range(runs))
    return sum(found(table, **settings) for table in tables) / runs


def planted(random: Generator, plan: dict[str, Any], units: int) -> pl.DataFrame:
    """A test as planned, in which only arm B has the effect. Units arrive over `DAYS` days."""
    shares = rp.Assignment(salt="any", shares=plan.get("shares", "A,B")).shares
    arm = arms(*(round(units * share) for share in shares.values()))
    shift = (arm == "B").to_numpy() * plan["mean"] * plan["lift"]
    if "sd" in plan:
        shape = (plan["mean"] / plan["sd"]) ** 2
        values = random.gamma(shape, plan["mean"] / shape, len(arm)) + shift
    else:
        values = random.random(len(arm)) < plan["mean"] + shift
    return pl.DataFrame({"arm": arm, "y": values, "day": random.integers(DAYS, size=len(arm))})


def power(plan: dict[str, Any], runs: int) -> tuple[int, float]:
    """The planned units, and the share of tests of that size in which B wins at one look."""
    units, wins = rp.plan(**plan).table()["units"][0], 0
    for seed in range(runs):
        table = planted(np.random.default_rng(seed), plan, units).drop("day")
        result = rp.ab(table, metrics="y", shares=plan.get("shares"))
        wins += result.record["verdicts"][0]["outcome"] == "beats"
    return units, wins / runs


def sequential_power(plan: dict[str, Any], multiple: float, runs: int) -> tuple[float, float]:
    """With a multiple of the fixed sample: the share that B wins at any look, and at the last."""
    units, wins = int(multiple * rp.plan(**plan).table()["units"][0]), []
    for seed in range(runs):
        looks = rp.ab(planted(np.random.default_rng(seed), plan, units), metrics="y").compare("day")
        won = looks["low"] > 0
        wins.append((won.any(), won[-1]))
    ever, last = np.mean(wins, axis=0)
    return ever, last


def main() -> None:
    rows = []
    for name, (_, _, other) in NO_EFFECT.items():
        careless = f"{false_positives(name, RUNS, True):.1%} with {other}" if other else ""
        rows.append([name, f"{false_positives(name, RUNS):.1%}", careless])
    show(f"False positives in {RUNS:,} A/A tests", ["setting", "default", "otherwise"], rows)
    rows = []
    for name, plan in PLANS.items():
        units, reached = power(plan, RUNS)
        rows.append([name, f"{units:,}", f"{plan.get('power', 0.8):.0%}", f"{reached:.1%}"])
    show(f"Power in {RUNS:,} tests of the planned size", ["plan", "units", "stated", "won"], rows)
    shares = sequential_power(PLANS["a rate of 10%, +20%"], 2, RUNS)
    title = f"Power of {DAYS} daily looks with twice the fixed sample"
    show(title, ["at any look", "at the last"], [[f"{share:.1%}" for share in shares]])
