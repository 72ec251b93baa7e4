"""tea-tasting's `Experiment.analyze` on the same Polars frame."""

import json
import sys
from time import perf_counter

import polars as pl
import tea_tasting as tt

experiment = tt.Experiment(
    sessions=tt.Mean("sessions"),
    per_session=tt.RatioOfMeans("orders", "sessions"),
    revenue=tt.Mean("revenue"),
)
users = pl.read_parquet(sys.argv[1])
times = []
for _ in range(4):
    started = perf_counter()
    result = experiment.analyze(users)
    times.append(perf_counter() - started)
print(json.dumps({"seconds": min(times), "p": [one.pvalue for one in result.values()]}))
