"""RecTools' `calc_metrics`, set to the same definitions."""

import json
import sys
from time import perf_counter

import pandas as pd
from rectools.metrics import MAP, MRR, NDCG, HitRate, Precision, Recall, calc_metrics

KINDS = {"precision": Precision, "recall": Recall, "map": MAP, "mrr": MRR, "hit_rate": HitRate}
METRICS = {f"{name}@{k}": kind(k) for name, kind in KINDS.items() for k in (10, 20)}
METRICS |= {f"ndcg@{k}": NDCG(k, divide_by_achievable=True) for k in (10, 20)}

recs, truth = map(pd.read_parquet, sys.argv[1:])
calc_metrics(METRICS, recs[:400], truth[:100])
started = perf_counter()
values = calc_metrics(METRICS, recs, truth)
print(json.dumps({"seconds": perf_counter() - started, "values": values}))
