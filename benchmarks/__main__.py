"""`python -m benchmarks [NAME...]` runs the named benchmarks, or all of them."""

import importlib
import pkgutil
import sys
from pathlib import Path

NAMES = [
    module.name
    for module in pkgutil.iter_modules([str(Path(__file__).parent)])
    if not module.ispkg and module.name not in ("__main__", "harness")
]

if unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"No benchmark named {', '.join(unknown)}. There are: {', '.join(NAMES)}")
for name in sys.argv[1:] or NAMES:
    importlib.import_module(f"benchmarks.{name}").main()
