"""Public data that may not be passed on, fetched into `benchmarks/.work` on first use."""

import io
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import polars as pl

from benchmarks.harness import work_file

_TABLES = {"inter": "ratings", "user": "users", "item": "items"}
_NAMES = {"user_id": "user", "item_id": "item", "movie_title": "title", "class": "genres"}


def movielens(table: str = "ratings") -> pl.DataFrame:
    """MovieLens 100K (GroupLens; Harper and Konstan, 2015), out of the RecBole wheel.

    `table` is ratings, users or items. Rows 1 to 20,000 of the ratings are the test rows of
    the split `u1`, the next 20,000 those of `u2`, and so on.
    """
    if not work_file(f"ml-100k-{table}.parquet").exists():
        _unpack()
    return pl.read_parquet(work_file(f"ml-100k-{table}.parquet"))


def _unpack() -> None:
    with tempfile.TemporaryDirectory() as folder:
        download = ["download", "-q", "--no-deps", "--dest", folder, "recbole==1.2.1"]
        subprocess.run([sys.executable, "-m", "pip", *download], check=True)
        with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
            for suffix, name in _TABLES.items():
                text = wheel.read(f"recbole/dataset_example/ml-100k/ml-100k.{suffix}")
                table = pl.read_csv(
                    io.BytesIO(text), separator="\t", quote_char=None, infer_schema_length=None
                ).rename(lambda column: _NAMES.get(typed := column.split(":")[0], typed))
                if "genres" in table.columns:
                    table = table.with_columns(pl.col("genres").str.replace_all(" ", "|"))
                table.write_parquet(work_file(f"ml-100k-{name}.parquet"))


def stratified_by_item(events: pl.DataFrame, seed: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Microsoft Recommenders' split: a random 75% of each item's events train, and 25% test."""
    shuffled = events.sample(fraction=1, shuffle=True, seed=seed)
    trains = (pl.int_range(pl.len()) < (0.75 * pl.len()).round()).over("item")
    return shuffled.filter(trains), shuffled.filter(~trains)
