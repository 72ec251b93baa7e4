"""The features that have no benchmark of their own, each beside a peer that has it too.

`python -m benchmarks.rivals PEER...` races only those peers.
"""

import os
import sys
from pathlib import Path

import numpy as np
import polars as pl

import recproof as rp
from benchmarks import conventions
from benchmarks.backtest import PEERS
from benchmarks.harness import TEA_TASTING, peer_python, run, show, work_file
from benchmarks.models import SURPRISE
from benchmarks.survey.features import Inputs
from benchmarks.workers.racing import ITEMS, USERS

REQUIREMENTS = PEERS | {
    "surprise": SURPRISE,
    "recbole": conventions.PEERS["recbole"],
    "myfm": ("myfm==0.4.0", "pandas", "pyarrow"),
    "tea_tasting": TEA_TASTING,
    "sklearn": ("scikit-learn", "pandas", "pyarrow"),
    "pandas": ("pandas", "pyarrow", "python-calamine"),
}


def main(*chosen: str) -> None:
    folder, rows = _inputs(), []
    for peer in chosen or REQUIREMENTS:
        newer = os.environ.get("RECPROOF_PYTHON312") if peer == "tea_tasting" else None
        home = peer.replace("_", "-")
        python = peer_python(home, *REQUIREMENTS[peer], python=newer or sys.executable)
        ours = run("rivals_recproof", peer, folder)["figures"]
        for name, theirs in run("rivals_peer", peer, folder, python=python)["figures"].items():
            times, answers = zip(ours[name], theirs, strict=True)
            seconds, ratio = (f"{one:.3f}" for one in times), f"{times[1] / times[0]:.1f}x"
            rows.append([name, home, *seconds, ratio, *(f"{one:.4g}" for one in answers)])
    header = ["feature", "peer", "recproof s", "peer s", "ratio", "our answer", "theirs"]
    show("Hit rates of lists, RMSEs of ratings, p-values of tests, users read", header, rows)


def _inputs() -> Path:
    folder = work_file("rivals")
    if not (folder / "users.parquet").exists():
        folder.mkdir(exist_ok=True)
        _write_shop(folder)
        random, rows = np.random.default_rng(0), 5_000_000
        score = random.random(rows)
        label = (random.random(rows) < score).astype(np.int8)
        scores = pl.DataFrame(
            {"score": score, "label": label, "rating": score + random.random(rows)}
        )
        scores.write_parquet(folder / "scores.parquet")
        before = random.lognormal(size=(count := 2_000_000))
        users = {"user": np.arange(count), "variant": random.integers(2, size=count)}
        users |= {"before": before, "revenue": (before + random.exponential(size=count)).round(2)}
        pl.DataFrame(users).write_parquet(folder / "users.parquet")
    return folder


def _write_shop(folder: Path) -> None:
    """As a log in each format, and as pairs in which each user's last item is held out."""
    shop = rp.simulate(users=2 * USERS, items=ITEMS, events=1_000_000, funnel=False, seed=3)
    log = shop.events.select("user", "item", "time")
    for suffix in ("parquet", "csv", "csv.gz", "jsonl", "db", "xlsx"):
        Inputs(shop, folder).file(f"log.{suffix}", log.head(200_000) if suffix == "xlsx" else log)
    item = pl.col("item").str.slice(1).cast(int) - 1
    shop.items.select(item, "category").write_parquet(folder / "items.parquet")
    pairs = log.unique(["user", "item"], keep="first", maintain_order=True)
    pairs = pairs.filter(pl.len().over("user") > 2).with_columns(
        item, user=pl.col("user").rank("dense").cast(int) - 1
    )
    pairs = pairs.filter(pl.col("user") < USERS)
    random = np.random.default_rng(0)
    users, items = (random.normal(size=(count, 3)) for count in (USERS, ITEMS))
    one, other = users[pairs["user"]], items[pairs["item"]]
    stars = 3.5 + 0.4 * (one[:, 0] + other[:, 0] + (one * other)[:, 1:].sum(axis=1))
    pairs = pairs.with_columns(rating=random.normal(stars, 0.5).round().clip(1, 5))
    is_last = pl.col("user").is_last_distinct()
    pairs.filter(~is_last).write_parquet(folder / "train.parquet")
    pairs.filter(is_last).write_parquet(folder / "last.parquet")


if __name__ == "__main__":
    main(*sys.argv[1:])
