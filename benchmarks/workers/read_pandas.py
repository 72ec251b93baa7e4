"""Read and encode a CSV file with pandas."""

import json
import sys
import time

import pandas as pd

started = time.perf_counter()
log = pd.read_csv(sys.argv[1])
log["timestamp"] = pd.to_datetime(log["timestamp"])
log["user_id"], users = pd.factorize(log["user_id"])
log["item_id"], items = pd.factorize(log["item_id"])
seconds = time.perf_counter() - started
answer = [len(log), len(users), len(items), str(log["timestamp"].max())]
print(json.dumps({"seconds": seconds, "answer": answer}))
