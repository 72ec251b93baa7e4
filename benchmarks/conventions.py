"""Each `--convention` against the library that it is named after, on the same lists."""

import os
import sys
from importlib.util import find_spec

import numpy as np
import polars as pl

import recproof as rp
from benchmarks.harness import RECTOOLS, peer_python, run, show, work_file

USERS, ITEMS, K = 2_000, 60, 10
SHOWN = ("precision", "recall", "map", "ndcg", "mrr", "hit_rate", "f1", "dcg")
PEERS = {
    "trec_eval": ("pytrec-eval-terrier", "pandas", "pyarrow"),
    "rectools": RECTOOLS,
    "lenskit": ("lenskit==2026.4.0",),
    "recbole": ("recbole==1.2.1", "torch==2.13.0", "numpy<2", "pyarrow<20", "setuptools<80"),
    "spark": ("pyspark==4.3.0", "pandas", "pyarrow"),
    "implicit": ("implicit==0.7.3", "pandas", "pyarrow"),
}
# These need no environment of their own if this one has them.
MODULES = {"trec_eval": "pytrec_eval", "spark": "pyspark", "implicit": "implicit"}


def main() -> None:
    files = work_file("conventions-recs.parquet"), work_file("conventions-truth.parquet")
    for table, file in zip(generate(), files, strict=True):
        table.write_parquet(file)
    rows = []
    for name in PEERS:
        theirs = run("conventions_peer", name, K, *files, python=_python(name))["values"]
        metrics = [f"{metric}@{K}" for metric in theirs]
        ours = rp.score(*files, metrics=metrics, convention=name).table()["value"].to_numpy()
        figures = (f"{theirs[one]:.4f}" if one in theirs else "" for one in SHOWN)
        rows.append([name, *figures, f"{np.abs(ours - list(theirs.values())).max():.0e}"])
    show(f"Each library's figures at {K}", ["", *SHOWN, "our largest gap"], rows)


def _python(name: str) -> str:
    if name in MODULES and find_spec(MODULES[name]):
        return sys.executable
    # LensKit needs Python 3.12.5 or later.
    python = os.environ.get("RECPROOF_PYTHON312", sys.executable) if name == "lenskit" else None
    return peer_python(name, *PEERS[name], python=python or sys.executable)


def generate() -> tuple[pl.DataFrame, pl.DataFrame]:
    """All that the libraries disagree on: short and missing lists, grades, and R above k."""
    random = np.random.default_rng(0)

    def pairs(least: int, most: int) -> pl.DataFrame:
        lengths = random.integers(least, most + 1, USERS)
        users, places = np.nonzero(np.arange(ITEMS) < lengths[:, None])
        items = random.random((USERS, ITEMS)).argsort(axis=1)[users, places]
        return pl.DataFrame({"user_id": users, "item_id": items, "rank": places + 1})

    recs, truth = pairs(0, 15), pairs(1, 20).drop("rank")
    return recs, truth.with_columns(relevance=random.integers(1, 4, len(truth)))
