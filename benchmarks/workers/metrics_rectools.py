"""RecTools' nearest counterpart of each beyond-accuracy metric: its seconds and its figure."""

import json
import sys
from time import perf_counter

import pandas as pd
from rectools import metrics as m

recs, truth, history, items = map(pd.read_parquet, sys.argv[1:])
categories = pd.DataFrame({"category": items["category"].factorize()[0]}, items["item_id"])
METRICS = {
    "coverage": m.CatalogCoverage(10, normalize=True),
    "user_coverage": m.CoveredUsers(10),
    "novelty": m.MeanInvUserFreq(10),
    "mean_popularity": m.AvgRecPopularity(10),
    "serendipity": m.Serendipity(10),
    "disparity": m.IntraListDiversity(10, m.PairwiseHammingDistanceCalculator(categories)),
}

found = {}
for name, chosen in {**{n: {n: one} for n, one in METRICS.items()}, "all six": METRICS}.items():
    started = perf_counter()
    values = m.calc_metrics(chosen, recs, truth, history, items["item_id"])
    found[name] = perf_counter() - started, float(values.get(name, 0))
print(json.dumps(found))
