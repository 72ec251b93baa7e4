"""One model of Surprise, implicit or irspack, timed from its own form of the data."""

import json
import os
import sys
from time import perf_counter

NAME, EVENTS, ANSWERS = sys.argv[1:]
if NAME == "bpr":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np  # noqa: E402
import pandas as pd  # noqa: E402
from scipy import sparse  # noqa: E402


def with_surprise(events: pd.DataFrame) -> tuple[float, pd.DataFrame]:
    import surprise

    model = {
        "svd": surprise.SVD(random_state=0),
        "nmf": surprise.NMF(random_state=0),
        "knn": surprise.KNNWithMeans(sim_options={"name": "pearson"}, verbose=False),
    }[NAME]
    seconds, predicted, triples = 0.0, [], events[["user", "item", "rating"]]
    for fold in range(5):
        train = surprise.Dataset.load_from_df(triples[events["fold"] != fold], surprise.Reader())
        train, test = train.build_full_trainset(), triples[events["fold"] == fold].values.tolist()
        started = perf_counter()
        predicted += model.fit(train).test(test)
        seconds += perf_counter() - started
    rows = [(one.uid, one.iid, float(one.est)) for one in predicted]
    return seconds, pd.DataFrame(rows, columns=["user", "item", "prediction"])


def with_lists(events: pd.DataFrame) -> tuple[float, pd.DataFrame]:
    train = events[events["fold"] == 1]
    (rows, users), (columns, items) = (pd.factorize(train[r], sort=True) for r in ("user", "item"))
    matrix = sparse.csr_matrix((np.ones(len(rows), "f4"), (rows, columns)))
    asked = np.arange(min(len(users), 5000))
    if NAME == "bpr":
        from implicit.cpu.bpr import BayesianPersonalizedRanking

        model = BayesianPersonalizedRanking(63, 0.01, 0.01, iterations=100, num_threads=1)
        started = perf_counter()
        model.fit(matrix, show_progress=False)
        seconds, top = perf_counter() - started, model.recommend(asked, matrix[asked])[0]
    else:
        from irspack import DenseSLIMRecommender

        started = perf_counter()
        model = DenseSLIMRecommender(matrix, reg=500).learn()
        seconds = perf_counter() - started
        top = np.argsort(-np.asarray(model.get_score_remove_seen(asked)))[:, :10]
    lists = {"user": users[asked.repeat(10)], "item": items[top.ravel()]}
    return seconds, pd.DataFrame(lists).assign(rank=np.tile(np.arange(10), len(asked)))


events = pd.read_parquet(EVENTS)
seconds, answers = (with_surprise if "rating" in events else with_lists)(events)
answers.to_parquet(ANSWERS, index=False)
print(json.dumps({"seconds": seconds}))
