"""What the default suite adds to the time of the backtest that it checks."""

from time import perf_counter

import recproof as rp
from benchmarks.harness import real_data, show

RUNS = 3


def race(log: rp.Log, model: str, folds: int, runs: int) -> list[str]:
    """The best of a few runs of each, after one fold that loads the kernels."""
    models = {"current": "popular", "candidate": model}
    rp.check(log, models, folds=1)
    best = []
    for run in (rp.evaluate, rp.check):
        seconds = []
        for _ in range(runs):
            started = perf_counter()
            run(log, models, folds=folds)
            seconds.append(perf_counter() - started)
        best.append(min(seconds))
    return [model, str(folds), *(f"{one:.2f}" for one in best), f"{best[1] / best[0] - 1:+.0%}"]


def main() -> None:
    large = rp.simulate(users=100_000, items=10_000, events=2_000_000, funnel=False).log
    rows = [["Generated, 2M events", *race(large, "als", 14, 1)]]
    if path := real_data("online-retail"):
        log = rp.read(path)
        for model, folds in (("als", 30), ("als", 14), ("item-knn", 30), ("buy-again", 30)):
            rows.append(["Online Retail", *race(log, model, folds, RUNS)])
    header = ["log", "candidate", "folds", "backtest", "with the default suite", "added"]
    show("Seconds to check a candidate against popular", header, rows)
