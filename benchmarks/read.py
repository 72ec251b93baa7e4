"""Reading and encoding a generated CSV log with text ids, beside pandas."""

from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import run, show, work_file

START, SECONDS = 1_700_000_000, 180 * 86_400


def generated(rows: int) -> Path:
    """A user for every 20 rows and 100,000 items with a long tail, in no order."""
    path = work_file(f"read-{rows}.csv")
    if not path.exists():
        random = np.random.default_rng(0)
        numbers = {
            "user": random.integers(0, rows // 20, rows),
            "item": (random.random(rows) ** 3 * 100_000).astype(np.int64),
            "time": random.integers(START, START + SECONDS, rows),
        }
        pl.LazyFrame(numbers).select(
            user_id=pl.format("user-{}", "user"),
            item_id=pl.format("SKU-{}", "item"),
            timestamp=pl.from_epoch("time"),
        ).sink_csv(path, datetime_format="%Y-%m-%d %H:%M:%S")
    return path


def main() -> None:
    lines = []
    for rows in (200_000, 20_000_000):
        peer, ours = (run(f"read_{name}", generated(rows)) for name in ("pandas", "recproof"))
        assert peer["answer"] == ours["answer"], (peer, ours)
        costs = [f"{one['seconds']:.2f} s, {one['peak_gb']:.2f} GB" for one in (peer, ours)]
        lines.append([f"{rows:,}", *costs, f"{peer['seconds'] / ours['seconds']:.1f}x"])
    show(
        "Reading a CSV log (recproof sorts it too)", ["rows", "pandas", "recproof", "ratio"], lines
    )
