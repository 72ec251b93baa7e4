"""A backtest of dated lists on Spark's `local[2]`, which the docs' sizing estimate rests on."""

from datetime import timedelta
from time import perf_counter

import polars as pl

import recproof as rp
from benchmarks.harness import show, work_file


def main() -> None:
    from recproof.spark.session import session_of

    events, lists = generated()
    with session_of("local[2]") as spark:
        few = [spark.read.parquet(file).where("user like '%77'") for file in (events, lists)]
        rp.evaluate(*few)  # warms the JVM and the Python workers
        seconds, results = {}, {}
        for name, engine in (("Spark", spark), ("in memory", None)):
            started = perf_counter()
            results[name] = rp.evaluate(events, lists, spark=engine).table()["value"]
            seconds[name] = perf_counter() - started
    gap = (results["Spark"] - results["in memory"]).abs().max()
    rows = [[name, f"{took:.1f}"] for name, took in seconds.items()]
    show(f"8M events, 4 folds; the answers differ by at most {gap:.0e}", ["", "s"], rows)


def generated() -> tuple[str, str]:
    """A log of 200,000 users, and 10 items for each of them at four weekly cutoffs."""
    events, lists = work_file("dated-events.parquet"), work_file("dated-lists.parquet")
    if not lists.exists():
        shop = rp.simulate(users=200_000, items=20_000, events=8_000_000, funnel=False)
        shop.events.select("user", "item", "time").write_parquet(events)
        log = rp.read(events)
        cutoffs = [log.end - timedelta(days=30 + 7 * weeks) for weeks in range(4)]
        models = {day: rp.fit(log, "buy-again", train="90d", until=day) for day in cutoffs}
        made = (one.recommend(log.user_ids).with_columns(cutoff=day) for day, one in models.items())
        pl.concat(made).drop("score").write_parquet(lists)
    return str(events), str(lists)
