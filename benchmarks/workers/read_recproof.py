"""Read, encode and sort a CSV file with recproof."""

import json
import sys
import time

import recproof as rp

rp.read({"user": ["a"], "item": ["b"], "time": [1]})  # loads the modules and the compiled kernels
started = time.perf_counter()
log = rp.read(sys.argv[1])
seconds = time.perf_counter() - started
answer = [len(log), len(log.user_ids), len(log.item_ids), str(log.last)]
print(json.dumps({"seconds": seconds, "answer": answer}))
