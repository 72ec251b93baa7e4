"""Eight ranking metrics of 1M users' lists on Spark's `local[2]`, beside MLlib's evaluator."""

from collections.abc import Callable
from time import perf_counter
from typing import Any

import recproof as rp
from benchmarks.harness import show
from benchmarks.score import parts

NAMES = {
    "precision": "precisionAtK",
    "recall": "recallAtK",
    "ndcg": "ndcgAtK",
    "map": "meanAveragePrecisionAtK",
}
METRICS = [f"{name}@{k}" for name in NAMES for k in (10, 20)]
Values = dict[str, float]


def main() -> None:
    from recproof.spark.session import session_of

    with session_of("local[2]") as spark:
        recs, truth = (spark.read.parquet(glob) for glob in parts(1))
        few = [frame.where("user_id < 50000000") for frame in (recs, truth)]
        contestants: dict[str, Callable[..., Values]] = {"recproof": ours, "MLlib": mllib}
        seconds, values = {}, {}
        for name, score in contestants.items():
            score(*few)  # warms the JVM and the Python workers
            started = perf_counter()
            values[name] = score(recs, truth)
            seconds[name] = perf_counter() - started
    gap = max(abs(values["recproof"][name] - values["MLlib"][name]) for name in METRICS)
    rows = [[name, f"{s:.1f}", f"{s / seconds['recproof']:.1f}x"] for name, s in seconds.items()]
    show(f"1M users; the answers differ by at most {gap:.0e}", ["", "s", "ratio"], rows)


def ours(recs: Any, truth: Any) -> Values:
    table = rp.score(recs, truth, metrics=METRICS, convention="spark").table()
    return dict(table.select("metric", "value").rows())


def mllib(recs: Any, truth: Any) -> Values:
    """The evaluator takes two arrays a user. They are built once, and cached for all eight."""
    from pyspark.ml.evaluation import RankingEvaluator
    from pyspark.sql import functions as sql

    item = sql.col("item_id").cast("double").alias("item")
    ranked = sql.sort_array(sql.collect_list(sql.struct("rank", item))).getField("item")
    lists = recs.groupBy("user_id").agg(ranked.alias("prediction"))
    labels = truth.groupBy("user_id").agg(sql.collect_list(item).alias("label"))
    both = labels.join(lists, "user_id").cache()
    values = {
        f"{name}@{k}": RankingEvaluator(metricName=theirs, k=k).evaluate(both)
        for name, theirs in NAMES.items()
        for k in (10, 20)
    }
    both.unpersist()
    return values
