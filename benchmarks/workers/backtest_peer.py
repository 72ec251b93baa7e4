"""A lean backtest loop around a peer. It makes lists and works out no metrics."""

import json
import os
import sys
import warnings
from collections.abc import Iterator
from time import perf_counter

NAME, EVENTS, LISTS, *CUTOFFS = sys.argv[1:]
if NAME != "irspack":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as implicit asks; its own threads use every core

import numpy as np  # noqa: E402
import pandas as pd  # noqa: E402
from scipy import sparse  # noqa: E402

warnings.filterwarnings("ignore", "Method expects CSR input")  # from inside implicit itself
K, CORES = 10, len(os.sched_getaffinity(0))
Lists = Iterator[tuple[str, np.ndarray, np.ndarray]]


def with_implicit(matrix: sparse.csr_matrix, users: np.ndarray) -> Lists:
    from implicit.als import AlternatingLeastSquares
    from implicit.nearest_neighbours import CosineRecommender

    yield "popular", users, unseen_bestsellers(matrix, users)
    als = AlternatingLeastSquares(64, regularization=10, alpha=11, iterations=15, random_state=0)
    for name, model, cells in (("item-knn", CosineRecommender(K=101), "f8"), ("als", als, "f4")):
        typed = matrix.astype(cells)
        model.fit(typed, show_progress=False)
        yield name, users, model.recommend(users, typed[users], N=K)[0]


def with_irspack(matrix: sparse.csr_matrix, users: np.ndarray) -> Lists:
    from irspack import CosineKNNRecommender, IALSRecommender
    from irspack.utils.id_mapping import retrieve_recommend_from_score

    yield "popular", users, unseen_bestsellers(matrix, users)
    knn = CosineKNNRecommender(matrix, normalize=True, top_k=100, n_threads=CORES)
    als = IALSRecommender(
        matrix * 10, n_components=64, alpha0=1, reg=10, nu=0, train_epochs=15,
        loss_type="ORIGINAL", n_threads=CORES,
    )  # fmt: skip
    for name, model in (("item-knn", knn), ("als", als)):
        model.learn()
        top = np.full((len(users), K), -1)
        for start in range(0, len(users), 256):
            scores = model.get_score_remove_seen(users[start : start + 256])
            for row, pairs in enumerate(retrieve_recommend_from_score(scores, [], K, CORES), start):
                best = [item for item, score in pairs if score > 0]
                top[row, : len(best)] = best
        yield name, users, top


def with_rectools(matrix: sparse.csr_matrix, users: np.ndarray) -> Lists:
    from implicit.als import AlternatingLeastSquares
    from implicit.nearest_neighbours import CosineRecommender
    from rectools.dataset import Dataset
    from rectools.models import ImplicitALSWrapperModel, ImplicitItemKNNWrapperModel, PopularModel

    rows, columns = matrix.nonzero()
    pairs = {"user_id": rows, "item_id": columns, "weight": 1.0, "datetime": pd.Timestamp(0)}
    dataset = Dataset.construct(pd.DataFrame(pairs))
    als = AlternatingLeastSquares(64, regularization=10, alpha=11, iterations=15, random_state=0)
    for name, model in (
        ("popular", PopularModel()),
        ("item-knn", ImplicitItemKNNWrapperModel(CosineRecommender(K=101))),
        ("als", ImplicitALSWrapperModel(als)),
    ):
        lists = model.fit(dataset).recommend(users, dataset, K, filter_viewed=True)
        top = np.full((len(users), K), -1)
        top[np.searchsorted(users, lists["user_id"]), lists["rank"] - 1] = lists["item_id"]
        yield name, users, top


def unseen_bestsellers(matrix: sparse.csr_matrix, users: np.ndarray) -> np.ndarray:
    best = np.argsort(-matrix.getnnz(axis=0), kind="stable")[:100]
    seen = matrix[users][:, best].toarray() > 0
    return best[np.argsort(seen, axis=1, kind="stable")[:, :K]]


def fold(cutoff: pd.Timestamp) -> tuple[np.ndarray, np.ndarray, list]:
    bounds = [cutoff - pd.Timedelta(days=90), cutoff, cutoff + pd.Timedelta(days=30)]
    start, middle, stop = events["time"].searchsorted(bounds)
    rows, users = pd.factorize(user_codes[start:middle])
    columns, items = pd.factorize(item_codes[start:middle])
    matrix = sparse.csr_matrix((np.ones(len(rows), "f4"), (rows, columns)))
    matrix.data[:] = 1
    asked = np.flatnonzero(np.isin(users, user_codes[middle:stop]))
    return users, items, list(globals()[f"with_{NAME}"](matrix, asked))


events = pd.read_parquet(EVENTS)
(user_codes, user_ids), (item_codes, item_ids) = map(pd.factorize, (events["user"], events["item"]))
list(globals()[f"with_{NAME}"](sparse.random(200, 200, 0.1, "csr", "f4"), np.arange(9)))  # imports
started = perf_counter()
folds = {cutoff: fold(pd.Timestamp(cutoff)) for cutoff in CUTOFFS}
seconds = (perf_counter() - started) / len(CUTOFFS)

tables = []
for cutoff, (users, items, models) in folds.items():
    for model, asked, top in models:
        row, rank = np.nonzero(top >= 0)
        lists = {"user": user_ids[users[asked[row]]], "item": item_ids[items[top[row, rank]]]}
        tables.append(pd.DataFrame(lists).assign(rank=rank, model=model, cutoff=cutoff))
pd.concat(tables).to_parquet(LISTS, index=False)
print("\n" + json.dumps({"seconds": seconds}))  # irspack leaves its progress bar unfinished
