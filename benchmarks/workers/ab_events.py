"""`recproof.ab` from a file of raw events."""

import json
import sys
from time import perf_counter

import recproof as rp

started = perf_counter()
result = rp.ab(sys.argv[1], metrics=sys.argv[2:]).to_dict()
print(json.dumps({"seconds": perf_counter() - started, "units": result["population"]["units"]}))
