"""One of recproof's models, timed from a table in memory."""

import json
import os
import sys
from time import perf_counter

import polars as pl

import recproof as rp

SPEC, EVENTS, ANSWERS = sys.argv[1:]
if SPEC.startswith("bpr"):
    os.environ["RECPROOF_THREADS"] = "1"


def cross_validate(events: pl.DataFrame) -> pl.DataFrame:
    return pl.concat(
        rp.fit(events.filter(pl.col("fold") != fold), SPEC).predict(test["user"], test["item"])
        for (fold,), test in events.group_by("fold")
    )


events = pl.read_parquet(EVENTS)
if "rating" in events.columns:
    cross_validate(events.head(500))  # loads the compiled kernels
    started = perf_counter()
    answers = cross_validate(events)
    seconds = perf_counter() - started
else:
    rp.fit(events.head(500), SPEC)
    started = perf_counter()
    fitted = rp.fit(events.filter(fold=1), SPEC)
    seconds = perf_counter() - started
    answers = fitted.recommend(events.filter(fold=1)["user"].unique().sort()[:5000]).drop("score")
answers.write_parquet(ANSWERS)
print(json.dumps({"seconds": seconds}))
