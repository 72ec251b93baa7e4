"""Choosing between this machine and Spark. PySpark is imported only if it is used."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from recproof.data.buckets import MAX_BUCKETS, Buckets, Input, OnDisk, count_for, parquet_rows
from recproof.errors import InputError


def is_spark(table: Any) -> bool:
    """Whether it is a Spark DataFrame."""
    return type(table).__module__.startswith("pyspark.sql")


def spark_for(spark: Any, tables: Iterable[Any]) -> Any:
    """The Spark that was asked for, or else that of a DataFrame, or `None`."""
    return spark or next((table.sparkSession for table in tables if is_spark(table)), None)


def on_driver(table: Any) -> Any:
    """A Spark DataFrame as a Polars one. Anything else passes through."""
    if not is_spark(table):
        return table
    from recproof.spark.frames import collected
    from recproof.spark.session import session_of

    with session_of(table.sparkSession):
        return collected(table)


def check_buckets(buckets: Any) -> None:
    if buckets is not None and not (isinstance(buckets, int) and 1 <= buckets <= MAX_BUCKETS):
        raise InputError(f"Bad buckets {buckets!r}: give a whole number from 1 to {MAX_BUCKETS:,}.")


def streamed_rows(inputs: Mapping[str, Input]) -> int:
    """How many rows are in Parquet files, which need not be in memory all at once."""
    return sum(parquet_rows(one.given) or 0 for one in inputs.values())


@contextmanager
def bucketed(
    inputs: Mapping[str, Input], spark: Any = None, buckets: int | None = None
) -> Iterator[Buckets]:
    """Share tables out by user: on Spark if it is asked for or holds one, and else on disk."""
    if spark := spark_for(spark, (one.given for one in inputs.values())):
        from recproof.spark.buckets import OnSpark
        from recproof.spark.session import session_of

        with session_of(spark) as session, closing(OnSpark(inputs, buckets, session)) as shared:
            yield shared
    else:
        with tempfile.TemporaryDirectory(prefix="recproof-") as folder:
            yield OnDisk(inputs, buckets or count_for(streamed_rows(inputs)), Path(folder))
