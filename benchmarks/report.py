"""The size of the report on 1M users and 30 folds, the time to write it, and the demo's time."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import recproof as rp
from benchmarks.harness import show, work_file
from benchmarks.pages import audit


def large_run() -> Path:
    """Saved without a page, so that the report has to search for weak spots too."""
    folder = work_file("report-run")
    if not (folder / "run.json").exists():
        shop = rp.simulate(users=2_500_000, items=5_000, events=14_000_000, days=150, funnel=False)
        log = rp.read(shop.events.select("user", "item", "time"), users=shop.users)
        del shop
        rp.evaluate(log, ["popular", "recent-popular", "buy-again"], by="country").save(folder)
    return folder


def seconds(*arguments: object, **environment: str) -> float:
    """Of a whole command, from the start of Python."""
    command, started = [sys.executable, "-m", "recproof", *map(str, arguments)], perf_counter()
    subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)
    return perf_counter() - started


def main() -> None:
    folder = large_run()
    took = min(seconds("report", folder) for _ in range(3))
    page, result = folder / "report.html", rp.load(folder)
    found = audit(page.read_text(encoding="utf-8"), result.to_dict())
    counts = (result.population["users"], result.population["n"], found.shown, len(found.wrong))
    show(
        "The report on 30 folds of three models",
        ["users scored", "user-days", "figures", "unlike --json", "MB", "seconds"],
        [[*(f"{count:,}" for count in counts), f"{page.stat().st_size / 1e6:.2f}", f"{took:.1f}"]],
    )
    with tempfile.TemporaryDirectory() as empty:
        runs = [seconds("demo", "--out", f"{empty}/run", NUMBA_CACHE_DIR=empty) for _ in range(2)]
    show("recproof demo, seconds", ["first run", "later"], [[f"{one:.1f}" for one in runs]])
