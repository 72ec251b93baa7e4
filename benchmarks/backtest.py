"""Seconds per fold of popular, item-knn and ALS, with repeats excluded."""

from pathlib import Path

import polars as pl

import recproof as rp
from benchmarks.harness import RECTOOLS, peer_python, real_data, run, show, work_file

PEERS = {
    "irspack": ("irspack==0.5.2", "pandas", "pyarrow"),
    "implicit": ("implicit==0.7.3", "pandas", "pyarrow"),
    "rectools": RECTOOLS,
}
MODELS = ("popular", "item-knn", "als")


def main() -> None:
    shop = rp.simulate(users=100_000, items=10_000, events=2_000_000, funnel=False)
    compare("Generated: 2M events, 100k users, 10k items", shop.log, folds=2)
    if retail := real_data("online-retail"):
        compare("Online Retail", rp.read(retail), folds=10)


def compare(title: str, log: rp.Log, folds: int) -> None:
    events = work_file("backtest.parquet")
    log.events.select("user", "item", "time").write_parquet(events)
    ours = run("backtest_recproof", events, folds)
    rows = [_row("recproof", ours["seconds"], ours["seconds"], ours["ndcg"])]
    for name, requirements in PEERS.items():
        python = peer_python(name, *requirements)
        lists = work_file("backtest-lists.parquet")
        theirs = run("backtest_peer", name, events, lists, *ours["cutoffs"], python=python)
        rows.append(_row(name, theirs["seconds"], ours["seconds"], _ndcg(events, lists)))
    show(title, ["", "s per fold", "ratio", *(f"ndcg@10 {model}" for model in MODELS)], rows)


def _ndcg(events: Path, lists: Path) -> list[float]:
    """A peer's lists are filled and judged as ours are. That isn't counted in its time."""
    table = pl.read_parquet(lists)
    models = {model: table.filter(model=model) for model in MODELS}
    result = rp.evaluate(events, models, repeats="exclude", metrics=["ndcg@10"])
    return result.table()["value"].to_list()


def _row(name: str, seconds: float, ours: float, ndcg: list[float]) -> list[str]:
    return [name, f"{seconds:.3f}", f"{seconds / ours:.1f}x", *(f"{value:.4f}" for value in ndcg)]
