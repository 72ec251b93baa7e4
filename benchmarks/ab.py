"""Three metrics over 10M users beside tea-tasting, and 50M raw events from a file.

tea-tasting 2 needs Python 3.12: set `RECPROOF_PYTHON312` if this one is older.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import TEA_TASTING, peer_python, run, show, work_file

USERS, EVENTS, PARTS = 10_000_000, 50_000_000, 25
USUAL = ("conversion", "ctr", "revenue")
HEAVY = ("ctr", "diversity", "time_spent", "retention@7", "clv@365")
TABLES = (
    "counts and revenue, ids in order",
    "a 90/10 split",
    "a metric in which no value repeats",
    "random ids, arms A and B",
    "text ids, arms A and B",
)


def main() -> None:
    against_tea_tasting()
    raw_events()


def against_tea_tasting() -> None:
    newer = os.environ.get("RECPROOF_PYTHON312", sys.executable)
    python = peer_python("tea-tasting", *TEA_TASTING, python=newer)
    rows = []
    for name, file in user_files().items():
        ours, theirs = run("ab_recproof", file), run("ab_tea_tasting", file, python=python)
        gap = np.abs(np.subtract(ours["p"], theirs["p"])).max()
        times = ours["seconds"], theirs["seconds"]
        ratio = f"{times[1] / times[0]:.2f}x"
        rows.append([name, *(f"{seconds:.3f}" for seconds in times), ratio, f"{gap:.0e}"])
    header = ["table", "recproof s", "tea-tasting s", "ratio", "p-values differ by"]
    show(f"Three metrics over {USERS:,} generated users", header, rows)


def raw_events() -> None:
    rows, folders = [], event_folders()
    for name, metrics in [("Parquet", USUAL), ("CSV", USUAL), ("Parquet", HEAVY)]:
        one = run("ab_events", folders[name], *metrics)
        rows.append([name, ", ".join(metrics), f"{one['seconds']:.1f}", f"{one['peak_gb']:.2f}"])
    title = f"{EVENTS:,} generated events of {one['units']:,} users over 28 days"
    show(title, ["format", "metrics", "s", "GB"], rows)


def user_files() -> dict[str, Path]:
    files = {name: work_file(f"ab-users-{place}.parquet") for place, name in enumerate(TABLES)}
    if not all(file.exists() for file in files.values()):
        for file, table in zip(files.values(), _users(np.random.default_rng(0)), strict=True):
            table.write_parquet(file)
    return files


def _users(random: np.random.Generator) -> Iterator[pl.DataFrame]:
    sessions = 1 + random.poisson(1, USERS)
    orders = random.binomial(sessions, 0.25)
    revenue = (orders * random.lognormal(2.3, 0.5, USERS)).round(2)
    columns = {"user": np.arange(USERS), "variant": random.integers(2, size=USERS)}
    users = pl.DataFrame(columns | {"sessions": sessions, "orders": orders, "revenue": revenue})
    yield users
    yield users.with_columns(variant=(random.random(USERS) < 0.1).astype(np.int64))
    yield users.with_columns(revenue=random.lognormal(2.3, 0.5, USERS))
    lettered = users.with_columns(variant=pl.Series(["A", "B"]).gather(users["variant"]))
    yield lettered.with_columns(user=random.integers(2**62, size=USERS))
    yield lettered.with_columns(user=pl.format("user-{}", pl.col("user").shuffle(0)))


def event_folders() -> dict[str, Path]:
    folders = {"Parquet": work_file("ab-events-parquet"), "CSV": work_file("ab-events-csv")}
    for part in range(PARTS):
        files = [folder / f"{part:02}.{name.lower()}" for name, folder in folders.items()]
        if not files[1].exists():
            events = _events(np.random.default_rng(part), EVENTS // PARTS)
            events.write_parquet(files[0], mkdir=True)
            events.lazy().sink_csv(files[1], mkdir=True, datetime_format="%Y-%m-%d %H:%M:%S")
    return folders


def _events(random: np.random.Generator, count: int) -> pl.DataFrame:
    users = random.integers(EVENTS // 10, size=count)
    stage = np.searchsorted([0.88, 0.98], random.random(count))
    seconds = random.integers(28 * 86_400, size=count).astype("timedelta64[s]")
    return pl.DataFrame(
        {
            "user": "u" + pl.Series(users).cast(pl.String),
            "arm": pl.Series(["A", "B"]).gather(users % 2),
            "time": np.datetime64("2024-03-01", "us") + seconds,
            "event": pl.Series(["impression", "click", "purchase"]).gather(stage),
            "item": random.integers(50_000, size=count),
            "value": np.where(stage == 2, random.lognormal(3, 1, count).round(2), np.nan),
        },
        nan_to_null=True,
    )
