"""The default backtest of two models, from a file."""

import json
import sys
from time import perf_counter

import recproof as rp

started = perf_counter()
log = rp.read(sys.argv[1])
read = perf_counter()
rp.evaluate(log, ["popular", "item-knn"]).to_dict()
print(json.dumps({"read": read - started, "backtest": perf_counter() - read}))
