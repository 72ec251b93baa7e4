"""recproof's backtest, from a table in memory to figures with intervals."""

import json
import sys
from time import perf_counter

import polars as pl

import recproof as rp

MODELS = [
    "popular",
    "item-knn:neighbours=100",
    "als:factors=64,sweeps=15,regularization=10,alpha=10",
]

log, folds = rp.read(pl.read_parquet(sys.argv[1])), int(sys.argv[2])
rp.evaluate(log, MODELS, folds=1, train="7d", repeats="exclude")  # loads the compiled kernels
started = perf_counter()
result = rp.evaluate(log, MODELS, folds=folds, repeats="exclude")
ndcg = result.table().filter(metric="ndcg@10")["value"].to_list()
seconds = (perf_counter() - started) / folds
print(json.dumps({"seconds": seconds, "ndcg": ndcg, "cutoffs": result.protocol["cutoffs"]}))
