"""`recproof.score`, with all its validation, through to intervals."""

import json
import sys
from time import perf_counter

import polars as pl

import recproof as rp

NAMES = ("precision", "recall", "ndcg", "map", "mrr", "hit_rate")
METRICS = [f"{name}@{k}" for name in NAMES for k in (10, 20)]

recs, truth = map(pl.read_parquet, sys.argv[1:])
rp.score(recs[:400], truth[:100], metrics=METRICS).table()  # loads the compiled kernels
started = perf_counter()
table = rp.score(recs, truth, metrics=METRICS).table()
seconds = perf_counter() - started
print(json.dumps({"seconds": seconds, "values": dict(table.select("metric", "value").rows())}))
