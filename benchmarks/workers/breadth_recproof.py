"""Times the features whose names match a pattern, on one size or shape of log."""

import json
import re
import signal
import sys
import tempfile
from contextlib import ExitStack, suppress
from itertools import chain
from pathlib import Path
from time import perf_counter

import recproof as rp
from benchmarks.survey import features, shapes


def gigabytes(field: str) -> float:
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) * 1024 / 1e9


def give_up(*_: object) -> None:
    raise KeyboardInterrupt  # stops the threads too


name, pattern = sys.argv[1:]
patience = 60 if name in shapes.SIZES else 15
signal.signal(signal.SIGALRM, give_up)
figures = {}
with ExitStack() as stack:
    tiny, given = (
        features.Inputs(shop, Path(stack.enter_context(tempfile.TemporaryDirectory())), k)
        for shop, k in (
            (shapes.shop(5_000, items=100), 10),
            ((shapes.SIZES | shapes.SHAPES)[name](), 100 if name == "k=100" else 10),
        )
    )
    warm_ups = dict(features.python(tiny))
    for feature, set_up in chain(
        features.python(given), features.commands(given), features.requests(given, stack)
    ):
        if not re.search(pattern, feature):
            continue
        with suppress(KeyError, rp.InputError):
            warm_ups[feature]()()  # loads modules and kernels
        try:
            call = set_up()
            Path("/proc/self/clear_refs").write_text("5")  # starts the peak afresh
            before, started = gigabytes("VmRSS"), perf_counter()
            signal.alarm(patience)
            call()
            added = gigabytes("VmHWM") - before
            figures[feature] = {"seconds": perf_counter() - started, "gb": added}
        except rp.InputError as error:
            figures[feature] = {"refused": str(error).splitlines()[0]}
        except KeyboardInterrupt:
            if signal.alarm(0):
                raise
            figures[feature] = {"refused": f"Stopped after {patience} s."}
        signal.alarm(0)
        print(name, feature, figures[feature], file=sys.stderr)
print(json.dumps({"figures": figures}))
