"""The peers' side of `rivals`. Each starts from its own form of the data, with ids as positions."""

import os
import sys
import warnings

if sys.argv[1] == "implicit":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as implicit asks; its own threads use every core

from functools import partial
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from benchmarks.workers import racing
from benchmarks.workers.racing import CALLS, ITEMS, USERS, K, Races, file, in_rows, race, rmse

warnings.simplefilter("ignore")
CORES = len(os.sched_getaffinity(0))


def frame(name: str) -> Any:
    return pq.read_table(file(f"{name}.parquet")).to_pandas()


def matrix(width: int = ITEMS, cells: str = "f4") -> Any:
    from scipy.sparse import csr_matrix

    train = frame("train")
    return csr_matrix((np.ones(len(train), cells), (train.user, train.item)), (USERS, width))


def implicit() -> Races:
    from implicit.als import AlternatingLeastSquares
    from implicit.cpu.lmf import LogisticMatrixFactorization
    from implicit.nearest_neighbours import CosineRecommender

    def fitted(model: Any, seen: Any) -> Any:
        model.fit(seen, show_progress=False)
        return model

    def listed(model: Any, seen: Any, count: int = USERS) -> Any:
        return model.recommend(np.arange(count), seen[:count], N=K)[0]

    def each(model: Any, seen: Any, **more: Any) -> Any:
        return [model.recommend(user, seen[user], N=K, **more)[0] for user in range(CALLS)]

    new_als = partial(AlternatingLeastSquares, 64, regularization=10, alpha=11, iterations=15)
    singles, doubles, wide = matrix(), matrix(cells="f8"), matrix(200 * ITEMS)
    als, knn = fitted(new_als(), singles), fitted(CosineRecommender(K=101), doubles)
    for name, model, seen in (("als", als, singles), ("item-knn", knn, doubles)):
        yield f"{name}: list everyone", partial(listed, model, seen), in_rows
        yield f"{name}: one user a call", partial(each, model, seen), in_rows
    yield "als: a new history a call", partial(each, als, singles, recalculate_user=True), in_rows
    every = np.unique(singles.indices)
    yield "als: all similar items", lambda: als.similar_items(every, K + 1)[1][:, 1:], np.mean
    yield (
        "als: one item's similar a call",
        lambda: [als.similar_items(item, K + 1)[1][1:] for item in every[:CALLS]],
        np.mean,
    )
    for name, make, seen in (
        ("item-knn", partial(CosineRecommender, K=101), doubles),
        ("logistic-mf", partial(LogisticMatrixFactorization, 32), singles),
    ):
        yield f"{name}: fit and list", lambda m=make, s=seen: listed(fitted(m(), s), s), in_rows
    name = "als, 1M items: fit, list 2,000"
    yield name, lambda: listed(fitted(new_als(), wide), wide, 2_000), in_rows


def rectools() -> Races:
    from rectools.dataset import Dataset
    from rectools.metrics import Recall
    from rectools.model_selection import LastNSplitter, RandomSplitter, cross_validate
    from rectools.models import PopularInCategoryModel, PopularModel, RandomModel

    names = {"user": "user_id", "item": "item_id", "time": "datetime"}
    train = frame("train").rename(columns=names).assign(weight=1.0).drop(columns="rating")
    items = frame("items").melt("item", var_name="feature").rename(columns={"item": "id"})
    items = items[items.id.isin(train.item_id)]
    described = {"item_features_df": items, "cat_item_features": ["category"]}

    def listed(model: Any, **features: Any) -> Any:
        dataset = Dataset.construct(train, **features)
        return model.fit(dataset).recommend(np.arange(USERS), dataset, K, filter_viewed=True)

    def judged(splitter: Any) -> float:
        given = Dataset.construct(train), splitter, {"r": Recall(K)}, {"p": PopularModel()}, K, True
        return cross_validate(*given)["metrics"][0]["r"]

    for name, call in {
        "popular": partial(listed, PopularModel()),
        "random": partial(listed, RandomModel()),
        "popular-in-category": partial(listed, PopularInCategoryModel("category"), **described),
    }.items():
        yield f"{name}: fit and list", call, lambda t: racing.hit_rate(t.user_id, t.item_id)
    for name, splitter in (("last", LastNSplitter(1)), ("random", RandomSplitter(0.2))):
        yield f"split {name}: judge popular", partial(judged, splitter), float


def irspack() -> Races:
    from irspack import CosineUserKNNRecommender
    from irspack.utils.id_mapping import retrieve_recommend_from_score

    def listed(seen: Any) -> Any:
        model = CosineUserKNNRecommender(seen, top_k=101, n_threads=CORES).learn()
        blocks = map(model.get_score_remove_seen, np.array_split(np.arange(USERS), USERS // 256))
        found = (retrieve_recommend_from_score(scores, [], K, CORES) for scores in blocks)
        return [[item for item, _ in pairs] for block in found for pairs in block]

    yield "user-knn: fit and list", partial(listed, matrix()), in_rows


def surprise() -> Races:
    from surprise import BaselineOnly, Dataset, KNNWithMeans, Reader

    train, last = (frame(name)[["user", "item", "rating"]] for name in ("train", "last"))

    def predicted(model: Any) -> list[float]:
        model.fit(Dataset.load_from_df(train, Reader()).build_full_trainset())
        return [one.est for one in model.test(last.itertuples(index=False))]

    knn = KNNWithMeans(sim_options={"name": "pearson", "user_based": False}, verbose=False)
    yield "bias: fit and predict", partial(predicted, BaselineOnly(verbose=False)), rmse
    yield "item-knn: fit and predict", partial(predicted, knn), rmse


def myfm() -> Races:
    from myfm import MyFMRegressor
    from scipy.sparse import eye, hstack

    users, items = (eye(count, format="csr") for count in (USERS, ITEMS))
    train, last = frame("train"), frame("last")
    known, asked = (hstack([users[t.user], items[t.item]], "csr") for t in (train, last))

    def predicted() -> Any:
        model = MyFMRegressor(rank=10)
        model.fit(known, train.rating.to_numpy(copy=True), n_iter=50, group_shapes=[USERS, ITEMS])
        return model.predict(asked)

    yield "fm: fit and predict", predicted, rmse


def recbole() -> Races:
    import torch
    from recbole.config import Config
    from recbole.data import create_dataset, data_preparation
    from recbole.trainer import Trainer
    from recbole.utils import get_model

    os.chdir(file("."))  # it writes logs beside itself
    train = frame("train").assign(time=lambda t: np.arange(len(t)))[["user", "item", "time"]]
    file("shop").mkdir(exist_ok=True)
    header = ["user_id:token", "item_id:token", "timestamp:float"]
    train.to_csv(file("shop/shop.inter"), sep="\t", header=header, index=False)
    shared = {
        "data_path": ".", "load_col": None, "epochs": 2, "learning_rate": 0.005,
        "eval_args": {"split": {"RS": [1, 0, 0]}, "order": "TO"},
    }  # fmt: skip
    ncf = {"mf_embedding_size": 32, "mlp_embedding_size": 32, "mlp_hidden_size": [32, 16]}
    gru = {"embedding_size": 32, "hidden_size": 32, "MAX_ITEM_LIST_LENGTH": 20}
    recent = train.groupby("user")["item"].agg(list)

    def some_listed(config: Any, dataset: Any, batches: Any) -> Any:
        model = get_model(config["model"])(config, batches.dataset)
        Trainer(config, model).fit(batches, saved=False, verbose=False)
        model.eval().requires_grad_(False)
        every, lists = torch.arange(dataset.item_num), []
        for user in range(CALLS):
            had = torch.tensor(dataset.token2id("item_id", [*map(str, recent[user])]))
            if config["model"] == "NeuMF":
                who = torch.full_like(every, dataset.token2id("user_id", str(user)))
                scores = model.forward(who, every)
            else:
                state = model.forward(had[None, -20:], torch.tensor([len(had[-20:])]))
                scores = model.item_embedding.weight @ state[0]
            scores[had], scores[0] = -np.inf, -np.inf
            lists.append(dataset.id2token("item_id", scores.topk(K).indices.numpy()))
        return lists

    for name, model, settings, negatives in (
        ("ncf", "NeuMF", ncf, {"distribution": "uniform", "sample_num": 8}),
        ("gru", "GRU4Rec", gru, None),
    ):
        config = Config(
            model, "shop", None, shared | settings | {"train_neg_sample_args": negatives}
        )
        dataset = create_dataset(config)
        call = partial(some_listed, config, dataset, data_preparation(config, dataset)[0])
        yield f"{name}: 2 epochs, list 500", call, in_rows


def sklearn() -> Races:
    from scipy import stats
    from sklearn import metrics

    table = frame("scores")
    for name, figure in {
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "pearson": stats.pearsonr,
        "spearman": stats.spearmanr,
        "log_loss": metrics.log_loss,
    }.items():
        call = partial(figure, table.label if name == "log_loss" else table.rating, table.score)
        yield f"{name}: 5M rows", call, lambda found: getattr(found, "statistic", found)


def tea_tasting() -> Races:
    import polars as pl
    import tea_tasting as tt

    def p(users: Any, metric: Any) -> float:
        return tt.Experiment(revenue=metric).analyze(users)["revenue"].pvalue

    users = pl.read_parquet(file("users.parquet"))
    yield "ab: 10,000 users", partial(p, users.head(10_000), tt.Mean("revenue")), float
    yield "ab: CUPED, 2M users", partial(p, users, tt.Mean("revenue", "before")), float
    yield "ab: Mann-Whitney, 2M users", partial(p, users, tt.MannWhitneyU("revenue")), float


def pandas() -> Races:
    import sqlite3

    import pandas as pd

    def read(reader: Any, name: str) -> int:
        table = reader(file(name))
        table["time"], table["item"] = pd.to_datetime(table["time"]), table["item"].factorize()[0]
        return len(table["user"].factorize()[1])

    for name, reader in {
        "log.parquet": pd.read_parquet,
        "log.csv": pd.read_csv,
        "log.csv.gz": pd.read_csv,
        "log.jsonl": partial(pd.read_json, lines=True),
        "log.xlsx": partial(pd.read_excel, engine="calamine"),
        "log.db": lambda path: pd.read_sql("select * from log", sqlite3.connect(path)),
    }.items():
        yield f"read {name}", partial(read, reader, name), float


race(globals())
