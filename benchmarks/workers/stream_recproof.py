"""`recproof.score` from Parquet files, with the process's memory capped unless the cap is 0."""

import json
import resource
import sys
from time import perf_counter

recs, truth, cap = sys.argv[1], sys.argv[2], int(sys.argv[3]) * 10**9
if cap:
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))

import recproof as rp  # noqa: E402 - under the cap

NAMES = ("precision", "recall", "ndcg", "map", "mrr", "hit_rate")

started = perf_counter()
table = rp.score(recs, truth, metrics=[f"{name}@{k}" for name in NAMES for k in (10, 20)]).table()
seconds = perf_counter() - started
print(json.dumps({"seconds": seconds, "values": dict(table.select("metric", "value").rows())}))
