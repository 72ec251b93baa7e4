"""The AUCs against scikit-learn, beyond-accuracy metrics against RecTools, and slicing."""

from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score, roc_auc_score

import recproof as rp
from benchmarks.harness import RECTOOLS, peer_python, run, show, work_file

BEYOND = ("coverage", "user_coverage", "novelty", "mean_popularity", "serendipity", "disparity")
ITEMS, K = 10_000, 10


def main() -> None:
    aucs()
    beyond_accuracy()
    slicing()


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    started = perf_counter()
    outcome = work(*arguments)
    return perf_counter() - started, outcome


def best_of_two(work: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    return min((timed(work, *arguments) for _ in range(2)), key=lambda run: run[0])


def aucs(rows: int = 10_000_000) -> None:
    random = np.random.default_rng(0)
    labels = random.random(rows) < 0.1
    scores = random.normal(size=rows) + labels
    plain = pl.DataFrame({"score": scores, "label": labels.astype(np.int8)})
    with_ids = plain.with_columns(
        user=random.integers(100_000, size=rows), item=random.integers(ITEMS, size=rows)
    )

    def ours(table: pl.DataFrame) -> np.ndarray:
        return rp.score(table, metrics=["roc_auc", "pr_auc"]).table()["value"][:2].to_numpy()

    peer, theirs = best_of_two(
        lambda: [f(labels, scores) for f in (roc_auc_score, average_precision_score)]
    )
    lines = [["scikit-learn", f"{peer:.2f}", "", ""]]
    for name, table in {"scores and labels": plain, "with 100k users": with_ids}.items():
        seconds, found = best_of_two(ours, table)
        gap = np.abs(found - theirs).max()
        lines.append(
            [f"recproof, {name}", f"{seconds:.2f}", f"{peer / seconds:.1f}x", f"{gap:.0e}"]
        )
    show(f"ROC AUC and PR AUC of {rows:,} rows", ["", "s", "ratio", "gap"], lines)


def generate(users: int) -> dict[str, pl.DataFrame]:
    """Lists of 10, and a history of about 20 items a user and a truth of 5, with a long tail."""
    random = np.random.default_rng(0)

    def chosen(count: int) -> pl.DataFrame:
        items = (ITEMS * random.random(users * count) ** 3).astype(int)
        pairs = pl.DataFrame({"user_id": np.arange(users).repeat(count), "item_id": items})
        return pairs.unique(maintain_order=True)

    recs = chosen(2 * K).with_columns(rank=pl.int_range(1, pl.len() + 1).over("user_id"))
    items = pl.DataFrame({"item_id": np.arange(ITEMS), "category": random.integers(30, size=ITEMS)})
    return {
        "recs": recs.filter(pl.col("rank") <= K),
        "truth": chosen(5),
        "history": chosen(20),
        "items": items.with_columns(category=pl.format("c{}", "category")),
    }


def beyond_accuracy(users: int = 100_000) -> None:
    tables = generate(users)
    files = [work_file(f"beyond-{name}.parquet") for name in tables]
    for table, file in zip(tables.values(), files, strict=True):
        table.write_parquet(file)
    theirs = run("metrics_rectools", *files, python=peer_python("rectools", *RECTOOLS))

    def ours(names: list[str], tables: dict[str, Any]) -> float:
        return rp.score(**tables, metrics=names).table()["value"][0]

    ours(list(BEYOND), generate(100))
    lines = []
    for name, names in {**{one: [one] for one in BEYOND}, "all six": list(BEYOND)}.items():
        needed = tables | {"history": None} if name.endswith("coverage") else tables
        (seconds, value), (peer, other) = timed(ours, names, needed), theirs[name]
        figures = [f"{one:.4f}" * (name in BEYOND) for one in (value, other)]
        lines.append([name, f"{seconds:.3f}", f"{peer:.3f}", f"{peer / seconds:.1f}x", *figures])
    header = ["", "recproof s", "RecTools s", "ratio", "ours", "theirs"]
    show(f"From frames to beyond-accuracy figures, {users:,} users", header, lines)


def slicing(users: int = 1_000_000) -> None:
    random, ids = np.random.default_rng(0), np.arange(users)
    people = pl.DataFrame({"user": random.permutation(ids)}).with_columns(
        country=pl.format("country {}", pl.Series(random.integers(20, size=users))),
        town=pl.format("town {}", pl.Series(random.integers(200, size=users))),
        age=random.integers(18, 90, users),
    )
    truth = pl.DataFrame({"user": ids, "item": random.integers(5, size=users)})
    lists = {
        name: truth.with_columns(item=random.integers(5, size=users), rank=1) for name in "abc"
    }
    metrics = ["ndcg", "precision", "recall", "f1"]
    result = rp.score(lists, truth, users=people, metrics=metrics)
    lines = []
    for by in ("country", "age", "town", "country+age"):
        seconds, table = timed(result.table, by)
        lines.append([by, f"{len(table) // 12:,}", f"{seconds:.2f}"])
    lines.append(["weak_spots()", "", f"{timed(result.weak_spots)[0]:.2f}"])
    title = f"Slicing a finished result: {users:,} users, 3 models, 4 metrics"
    show(title, ["by", "slices", "s"], lines)
