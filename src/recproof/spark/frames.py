"""Between Spark's DataFrames, paths and Polars."""

import os
import re
from typing import Any

import polars as pl
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import ArrayType

from recproof.data.buckets import parquet_rows
from recproof.data.reading.urls import expanded

_LIST_LENGTH = 20


def collected(frame: DataFrame) -> pl.DataFrame:
    """The whole of a DataFrame, on the driver."""
    return pl.DataFrame(frame.toArrow())


def no_rows(frame: DataFrame) -> pl.DataFrame:
    """A DataFrame's columns."""
    return collected(frame.limit(0))


def as_frame(session: SparkSession, given: Any) -> DataFrame | None:
    """`None` for what the driver must read: anything but a DataFrame or Parquet."""
    if isinstance(given, DataFrame):
        return given
    if isinstance(given, str) and re.match(r"(?!http)\w+:/.*(\.parquet|\.pq|/)$", given):
        return session.read.parquet(expanded(given))
    if parquet_rows(given):
        return session.read.parquet(f"file://{os.path.abspath(os.path.expanduser(given))}")
    return None


def size_of(frame: DataFrame) -> int:
    """About how many rows it has, once any list in a cell is spread out."""
    nested = any(isinstance(field.dataType, ArrayType) for field in frame.schema)
    return frame.count() * (_LIST_LENGTH if nested else 1)
