"""Every built-in model with its default settings, on two real logs, as a Markdown table."""

from time import process_time
from typing import Any

import polars as pl

import recproof as rp
from benchmarks.accuracy import value
from benchmarks.data import movielens
from benchmarks.harness import real_data
from recproof.display import Table
from recproof.models.builtin import NAMES

VARIANTS = [
    "als:feedback=explicit",
    "item-knn:similarity=pearson",
    "user-knn:similarity=pearson",
]
LISTS = ["ndcg@10", "coverage@10"]
HEADER = ["Model", "Films: NDCG", "Coverage", "RMSE", "CPU s", "Shop: NDCG", "Coverage", "CPU s"]
NONE = "–"


def main() -> None:
    if not (folder := real_data("online-retail")):
        return
    films = rp.read(movielens(), users=movielens("users"), items=movielens("items"))
    few = rp.read(movielens()[:2000], users=movielens("users"), items=movielens("items"))
    lines = rp.read(folder).events
    products = lines.group_by("item").agg(title=pl.col("Description").first())
    shop = rp.read(lines.select("user", "item", "time", "order"), items=products)
    rows = []
    for spec in sorted([*NAMES, *VARIANTS]):
        # A first, small run compiles the model's kernels.
        trial = rp.evaluate(few, spec, metrics=[*LISTS, "rmse"], baseline=spec, split="random")
        rates = value(trial, spec, "rmse") is not None
        film = _figures(films, spec, [*LISTS, *["rmse"] * rates], split="random")
        if not rates:
            film.insert(2, NONE)
        retail = [NONE] * 3 if "=" in spec else _figures(shop, spec, LISTS, folds=1)
        rows.append([spec, *film, *retail])
    print("Films: MovieLens 100K. Shop: Online Retail.")
    print(Table(HEADER, rows).markdown())


def _figures(log: rp.Log, spec: str, metrics: list[str], **split: Any) -> list[str]:
    started = process_time()
    try:
        result = rp.evaluate(log, spec, metrics=metrics, baseline=spec, **split)
    except rp.InputError:  # the log lacks the ratings or the categories that this model needs
        return [NONE] * (len(metrics) + 1)
    seconds = process_time() - started
    values = [value(result, spec, metric) for metric in metrics]
    return [*(NONE if one is None else f"{one:.3f}" for one in values), f"{seconds:.1f}"]
