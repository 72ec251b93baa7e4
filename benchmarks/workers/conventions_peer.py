"""One library's ranking metrics, with its own defaults."""

import json
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd

K = int(sys.argv[2])
recs, truth = map(pd.read_parquet, sys.argv[3:])
lists = recs[recs["rank"] <= K].groupby("user_id")["item_id"].agg(list).to_dict()
grades = {
    user: dict(zip(rows["item_id"].tolist(), rows["relevance"].tolist(), strict=True))
    for user, rows in truth.sort_values("relevance", ascending=False).groupby("user_id")
}
NOTHING = int(truth["item_id"].max()) + 1
# For the libraries that take only full lists.
padded = np.array([[*lists.get(user, []), *[NOTHING] * K][:K] for user in grades], np.int32)


def trec_eval() -> dict[str, float]:
    import pytrec_eval

    names = {"precision": f"P_{K}", "recall": f"recall_{K}", "map": f"map_cut_{K}"}
    names |= {"ndcg": f"ndcg_cut_{K}", "mrr": "recip_rank", "hit_rate": f"success_{K}"}
    qrels = {str(user): {str(i): g for i, g in items.items()} for user, items in grades.items()}
    run = {str(u): {str(i): -float(r) for r, i in enumerate(items)} for u, items in lists.items()}
    topics = pytrec_eval.RelevanceEvaluator(qrels, set(names.values())).evaluate(run).values()
    # Dividing by every judged topic is what trec_eval's -c does.
    return {ours: sum(one[name] for one in topics) / len(qrels) for ours, name in names.items()}


def rectools() -> dict[str, float]:
    from rectools import metrics as m

    kinds = {"precision": m.Precision, "recall": m.Recall, "map": m.MAP, "ndcg": m.NDCG}
    kinds |= {"mrr": m.MRR, "hit_rate": m.HitRate, "f1": m.F1Beta}
    return m.calc_metrics({name: kind(K) for name, kind in kinds.items()}, recs, truth)


def lenskit() -> dict[str, float]:
    from lenskit import metrics as m
    from lenskit.data import ItemListCollection
    from lenskit.metrics.ranking import AveragePrecision

    kinds = {"precision": m.Precision, "recall": m.Recall, "map": AveragePrecision}
    kinds |= {"ndcg": m.NDCG, "mrr": m.RecipRank, "hit_rate": m.Hit, "dcg": m.DCG}
    collector = m.MeasurementCollector()
    for name, kind in kinds.items():
        collector.add_metric(kind(K), name)
    sides = (ItemListCollection.from_df(side, "user_id") for side in (recs, truth))
    return collector.measure_run(*sides).list_metrics.mean().to_dict()


def recbole() -> dict[str, float]:
    import torch
    from recbole.evaluator import metrics as m

    np.float = float  # as RecBole's own Config does
    rows = [
        [*(item in items for item in listed), len(items)]
        for listed, items in zip(padded, grades.values(), strict=True)
    ]
    kinds = {"precision": m.Precision, "recall": m.Recall, "map": m.MAP, "ndcg": m.NDCG}
    kinds |= {"mrr": m.MRR, "hit_rate": m.Hit}
    config, data = {"topk": [K], "metric_decimal_place": 15}, {"rec.topk": torch.tensor(rows)}
    return {name: kind(config).calculate_metric(data).popitem()[1] for name, kind in kinds.items()}


def spark() -> dict[str, float]:
    from pyspark.mllib.evaluation import RankingMetrics
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.master("local[1]").config("spark.ui.enabled", False)
    session = builder.config("spark.driver.host", "127.0.0.1").getOrCreate()
    rows = [
        (lists.get(user, []), list(items), list(map(float, items.values())))
        for user, items in grades.items()
    ]
    m = RankingMetrics(session.sparkContext.parallelize(rows))
    found = {"precision": m.precisionAt(K), "recall": m.recallAt(K)}
    found |= {"map": m.meanAveragePrecisionAt(K), "ndcg": m.ndcgAt(K)}
    session.stop()
    return found


def implicit() -> dict[str, float]:
    from implicit.evaluation import ranking_metrics_at_k
    from scipy.sparse import csr_matrix

    shape = len(grades), NOTHING + 1
    test = csr_matrix((truth["relevance"], (truth["user_id"], truth["item_id"])), shape)
    model = SimpleNamespace(recommend=lambda users, *_, **__: (padded[users], None))
    found = ranking_metrics_at_k(model, csr_matrix(shape), test, K, show_progress=False)
    return {name: found[name] for name in ("precision", "map", "ndcg")}


print(json.dumps({"values": globals()[sys.argv[1]]()}))
