"""Fitting single models beside Surprise, implicit and irspack, at equal settings."""

from pathlib import Path

import numpy as np
import polars as pl

import recproof as rp
from benchmarks.backtest import PEERS
from benchmarks.data import movielens, stratified_by_item
from benchmarks.harness import peer_python, run, show, work_file

SURPRISE = ("scikit-surprise==1.1.5", "pandas", "pyarrow")
# Surprise's defaults. BPR draws its negatives as implicit does.
SPECS = {
    "svd": "svd:factors=100,epochs=20,learning_rate=0.005,regularization=0.02",
    "nmf": "nmf:factors=15,epochs=50,regularization=0.06",
    "knn": "user-knn:similarity=pearson,neighbours=40",
    "bpr": "bpr:factors=63,epochs=100,learning_rate=0.01,regularization=0.01,sampling=popularity",
    "ease": "ease:regularization=500",
}
HEADER = ["", "recproof s", "peer s", "ratio", "recproof", "peer"]


def main() -> None:
    ratings = movielens().select("user", "item", "rating")
    folds = np.random.default_rng(0).permutation(len(ratings)) % 5
    path = _written(ratings.with_columns(fold=folds))
    python = peer_python("surprise", *SURPRISE)
    rows = [_race(name, name, path, python) for name in ("svd", "nmf", "knn")]
    show("MovieLens 100K, 5 folds, fit and predict, beside Surprise; RMSE", HEADER, rows)

    shop = rp.simulate(users=50_000, items=10_000, events=1_000_000, funnel=False).events
    implicit, irspack = (peer_python(name, *PEERS[name]) for name in ("implicit", "irspack"))
    rows = [_race("bpr, MovieLens 100K", "bpr", _held_out(ratings), implicit)]
    path = _held_out(shop.select("user", "item").unique(maintain_order=True))
    rows.append(_race("bpr, generated", "bpr", path, implicit))
    rows.append(_race("ease, generated", "ease", path, irspack))
    show("Fitting bpr beside implicit (one thread), and ease beside irspack; NDCG@10", HEADER, rows)


def _written(table: pl.DataFrame) -> Path:
    table.write_parquet(path := work_file("models.parquet"))
    return path


def _held_out(pairs: pl.DataFrame) -> Path:
    train, test = stratified_by_item(pairs.select("user", "item"), seed=0)
    return _written(pl.concat([train.with_columns(fold=1), test.with_columns(fold=0)]))


def _race(title: str, name: str, path: Path, python: str) -> list[str]:
    answers = work_file("models-answers.parquet")
    ours = run("models_recproof", SPECS[name], path, answers)["seconds"]
    our_figure = _judge(answers, path)
    theirs = run("models_peer", name, path, answers, python=python)["seconds"]
    times = [f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}x"]
    return [title, *times, f"{our_figure:.4f}", f"{_judge(answers, path):.4f}"]


def _judge(answers: Path, path: Path) -> float:
    given, truth = (
        pl.read_parquet(file).cast({"user": str, "item": str}) for file in (answers, path)
    )
    if "prediction" in given.columns:
        both = given.join(truth, on=["user", "item"])
        return float(np.sqrt(((both["prediction"] - both["rating"]) ** 2).mean()))
    asked = truth.filter(pl.col("user").is_in(given["user"].implode()), fold=0).drop("fold")
    return rp.score(given, asked, metrics=["ndcg@10"]).table()["value"][0]
