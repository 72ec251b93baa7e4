"""From two frames to six ranking metrics at 10 and 20, for 1M users."""

import numpy as np
import polars as pl

from benchmarks.harness import RECTOOLS, peer_python, run, show, work_file

ITEMS, LENGTH = 50_000, 20


def main() -> None:
    python = peer_python("rectools", *RECTOOLS)
    files = work_file("score-recs.parquet"), work_file("score-truth.parquet")
    for users in (10_000, 1_000_000):
        for table, file in zip(generate(users), files, strict=True):
            table.write_parquet(file)
        ours, theirs = run("score_recproof", *files), run("score_rectools", *files, python=python)
        gap = max(abs(ours["values"][name] - value) for name, value in theirs["values"].items())
        rows = [
            [
                name,
                f"{one['seconds']:.3f}",
                f"{one['seconds'] / ours['seconds']:.1f}x",
                f"{one['peak_gb']:.2f}",
            ]
            for name, one in (("recproof", ours), ("rectools", theirs))
        ]
        show(
            f"{users:,} users; the answers differ by at most {gap:.0e}",
            ["", "s", "ratio", "GB"],
            rows,
        )


def parts(millions: int) -> tuple[str, str]:
    """Globs for the lists and the truth of up to 10M users, in a Parquet file for each million."""
    for part in range(millions):
        files = work_file(f"recs-{part}.parquet"), work_file(f"truth-{part}.parquet")
        if not files[1].exists():
            for table, file in zip(generate(1_000_000, part), files, strict=True):
                table.with_columns(pl.col("user_id") + part * 10**9).write_parquet(file)
    return tuple(str(work_file(f"{name}-[0-{millions - 1}].parquet")) for name in ("recs", "truth"))


def generate(users: int, seed: int = 0) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Lists of 20 distinct items, and about 5 relevant items a user, a fifth of them listed."""
    random = np.random.default_rng(seed)
    user_ids = random.choice(10**9, users, replace=False)
    item_ids = np.random.default_rng(ITEMS).choice(10**9, ITEMS, replace=False)
    steps = random.integers(1, ITEMS // LENGTH, (users, LENGTH))
    listed = (random.integers(ITEMS, size=(users, 1)) + steps.cumsum(axis=1)) % ITEMS
    recs = {
        "user_id": user_ids.repeat(LENGTH),
        "item_id": item_ids[listed.ravel()],
        "rank": np.tile(np.arange(1, LENGTH + 1), users),
    }
    owners = np.arange(users).repeat(1 + random.poisson(4, users))
    from_list = listed[owners, random.integers(LENGTH, size=len(owners))]
    chosen = np.where(
        random.random(len(owners)) < 0.2, from_list, random.integers(ITEMS, size=len(owners))
    )
    truth = pl.DataFrame({"user_id": user_ids[owners], "item_id": item_ids[chosen]})
    return pl.DataFrame(recs), truth.unique(maintain_order=True)
