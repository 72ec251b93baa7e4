"""Our side of `rivals`, through the public API. Each function is named after the peer."""

from datetime import date
from functools import partial
from typing import Any

import polars as pl

import recproof as rp
from benchmarks.workers.racing import CALLS, ITEMS, K, Races, file, hit_rate, in_rows, race, rmse

ALS = "als:factors=64,sweeps=15,regularization=10,alpha=10"
KNN = "item-knn:neighbours=100"
# implicit trains by another method, so this is set to reach at least its hit rate.
LOGISTIC = "logistic-mf:factors=32,epochs=6,learning_rate=0.05"
train, last = (pl.read_parquet(file(f"{name}.parquet")) for name in ("train", "last"))
pairs = train.select("user", "item")
fit = partial(rp.fit, repeats="exclude")


def in_table(lists: pl.DataFrame) -> float:
    return hit_rate(lists["user"].cast(int), lists["item"].cast(int))


def in_tops(tops: list[Any]) -> float:
    return in_rows([[int(item) for item, _ in top] for top in tops])


def listed(model: str, events: pl.DataFrame = pairs, **more: Any) -> pl.DataFrame:
    return fit(events, model, **more).recommend(k=K)


def predicted(model: str) -> pl.Series:
    return rp.fit(train.drop("time"), model).predict(last["user"], last["item"])["prediction"]


def implicit() -> Races:
    als, knn = fit(pairs, ALS), fit(pairs, KNN)
    for name, model in (("als", als), ("item-knn", knn)):
        yield f"{name}: list everyone", partial(model.recommend, k=K), in_table
        yield f"{name}: one user a call", lambda m=model: [*map(m.top, range(CALLS))], in_tops
    histories = [pairs.filter(user=user)["item"].to_list() for user in range(CALLS)]
    yield "als: a new history a call", lambda: [als.top(history=h) for h in histories], in_tops
    every = pairs["item"].unique().sort()
    yield "als: all similar items", partial(als.similar_items, every), lambda t: t["score"].mean()
    yield (
        "als: one item's similar a call",
        lambda: [als.similar_items(item) for item in every[:CALLS]],
        lambda tables: pl.concat(tables)["score"].mean(),
    )
    yield "item-knn: fit and list", partial(listed, KNN), in_table
    yield "logistic-mf: fit and list", partial(listed, LOGISTIC), in_table
    wide = pl.select(item=pl.int_range(200 * ITEMS), released=date(2020, 1, 1))
    yield (
        "als, 1M items: fit, list 2,000",
        lambda: fit(train.drop("rating"), ALS, items=wide).recommend(range(2_000), K),
        in_table,
    )


def rectools() -> Races:
    items = pl.read_parquet(file("items.parquet"))
    for name in ("popular", "random"):
        yield f"{name}: fit and list", partial(listed, name), in_table
    name = "popular-in-category"
    yield f"{name}: fit and list", partial(listed, name, items=items), in_table
    judge = partial(rp.evaluate, train.drop("rating"), "popular", metrics="recall@10")
    for split in ("last", "random"):
        call = partial(judge, split=split, repeats="exclude")
        yield f"split {split}: judge popular", call, lambda result: result.table()["value"][0]


def irspack() -> Races:
    yield "user-knn: fit and list", partial(listed, "user-knn:neighbours=100"), in_table


def surprise() -> Races:
    yield "bias: fit and predict", partial(predicted, "bias"), rmse
    knn = "item-knn:similarity=pearson,neighbours=40"
    yield "item-knn: fit and predict", partial(predicted, knn), rmse


def myfm() -> Races:
    yield "fm: fit and predict", partial(predicted, "fm:feedback=explicit,sweeps=50"), rmse


def recbole() -> Races:
    def some_listed(model: str) -> pl.DataFrame:
        return fit(train.drop("rating"), f"{model}:epochs=2,validation=0").recommend(range(CALLS))

    for name in ("ncf", "gru"):
        yield f"{name}: 2 epochs, list 500", partial(some_listed, name), in_table


def sklearn() -> Races:
    def figure(table: pl.DataFrame, metric: str) -> float:
        return rp.score(table, metrics=metric).table()["value"][0]

    table = pl.read_parquet(file("scores.parquet"))
    for name in ("rmse", "mae", "pearson", "spearman", "log_loss"):
        given = table.select("score", "label" if name == "log_loss" else "rating")
        yield f"{name}: 5M rows", partial(figure, given, name), float


def tea_tasting() -> Races:
    def p(users: pl.DataFrame, **settings: Any) -> float:
        return rp.ab(users, metrics="revenue", **settings).compare()["p_unadjusted"][0]

    users = pl.read_parquet(file("users.parquet"))
    yield "ab: 10,000 users", partial(p, users.head(10_000)), float
    yield "ab: CUPED, 2M users", partial(p, users, cuped="before"), float
    yield "ab: Mann-Whitney, 2M users", partial(p, users, test="mann-whitney"), float


def pandas() -> Races:
    def user_count(log: rp.Log) -> int:
        return len(log.user_ids)

    for name in ("log.parquet", "log.csv", "log.csv.gz", "log.jsonl", "log.xlsx"):
        yield f"read {name}", partial(rp.read, file(name)), user_count
    database = f"sqlite:///{file('log.db')}#log"
    yield "read log.db", partial(rp.read, database), user_count


race(globals())
