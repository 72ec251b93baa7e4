"""Accuracy on MovieLens 100K, under the protocols of published figures."""

from typing import Any

import numpy as np
import polars as pl

import recproof as rp
from benchmarks.data import movielens, stratified_by_item
from benchmarks.harness import show

RATERS = [
    "bias",
    "svd",
    "nmf",
    "als:feedback=explicit",
    "user-knn:similarity=pearson",
    "item-knn:similarity=pearson",
]
SEEDS, TRIALS = (0, 1, 2), 40
LISTS = {"split": "given", "relevant": "all", "repeats": "exclude"}


def main() -> None:
    ratings = movielens()
    rows = _errors("5 folds", ratings, RATERS, split="kfold")
    rows += _errors("u1", ratings[20_000:], ["user-mean"], split="given", test=ratings[:20_000])
    rows += _errors(
        "u3", pl.concat([ratings[:40_000], ratings[60_000:]]), ["fm", "content-regression"],
        split="given", test=ratings[40_000:60_000],
        users=movielens("users"), items=movielens("items"),
    )  # fmt: skip
    show("Ratings, with default settings", ["", "split", "rmse", "mae"], rows)

    runs = [_lists(ratings.drop("rating"), seed) for seed in SEEDS]
    figures = {label: [run[label] for run in runs] for label in runs[0]}
    rows = [[label, *(f"{x:.4f}" for x in (*xs, np.mean(xs)))] for label, xs in figures.items()]
    header = ["", *(f"seed {seed}" for seed in SEEDS), "mean"]
    show("NDCG@10 under Microsoft Recommenders' protocol", header, rows)


def _errors(title: str, log: pl.DataFrame, models: list[str], **split: Any) -> list[list[str]]:
    result = rp.evaluate(log, models, metrics=["rmse", "mae"], baseline=models[0], **split)
    return [
        [model, title, *(f"{value(result, model, metric):.4f}" for metric in ("rmse", "mae"))]
        for model in models
    ]


def _lists(events: pl.DataFrame, seed: int) -> dict[str, float]:
    """Each search sees only this seed's training rows, split again at random."""
    train, test = stratified_by_item(events, seed)
    inner = {"split": "random", "test_share": 0.2, "relevant": "all", "repeats": "exclude"}
    tuned = {
        name: rp.tune(train, name, trials=TRIALS, seed=seed, **inner).best
        for name in ("ease", "als")
    }
    print(f"Seed {seed}: {', '.join(tuned.values())}", flush=True)
    models = {name: name for name in ("popular", "bpr", "logistic-mf", "ncf", "fm", "ease")}
    models |= {f"tuned {name}": spec for name, spec in tuned.items()}
    models["blend"] = "blend:models=({ease})+({als})+logistic-mf+fm".format(**tuned)
    result = rp.evaluate(train, models, test=test, metrics=["ndcg@10"], seed=seed, **LISTS)
    return {label: value(result, label, "ndcg@10") for label in models}


def value(result: rp.Result, model: str, metric: str) -> Any:
    return result.table().filter(model=model, metric=metric)["value"].item()
