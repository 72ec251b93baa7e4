"""`recproof.ab` on a table in memory, with every check and summary that it always makes."""

import json
import sys
from time import perf_counter

import polars as pl

import recproof as rp

METRICS = ["sessions", "per_session=orders/sessions", "revenue"]

users = pl.read_parquet(sys.argv[1])
times = []
for _ in range(4):
    started = perf_counter()
    result = rp.ab(users, metrics=METRICS)
    times.append(perf_counter() - started)
print(json.dumps({"seconds": min(times), "p": result.compare()["p_unadjusted"].to_list()}))
