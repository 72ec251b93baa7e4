"""Buckets of users on Spark."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial, reduce

import polars as pl
import pyarrow as pa
from pyspark import StorageLevel
from pyspark.sql import SparkSession

from recproof.data.buckets import BUCKET_ROWS, Bucket, Input, Outcome, count_for, split
from recproof.errors import InputError
from recproof.spark.frames import as_frame, collected, size_of
from recproof.spark.tasks import dealt, from_driver, from_frame, gather

_GLANCE = 1_000


class OnSpark:
    """Executors read the DataFrames and Parquet, and the driver reads any other table."""

    def __init__(
        self, inputs: Mapping[str, Input], count: int | None, session: SparkSession
    ) -> None:
        self._names = {label: one.name for label, one in inputs.items()}
        frames = {label: as_frame(session, one.given) for label, one in inputs.items()}
        self._count = count = count or count_for(
            sum(size_of(frame) for frame in frames.values() if frame is not None)
        )
        self._inputs, self._frames, self._read = inputs, frames, {}
        pieces = []
        for label, one in inputs.items():
            if (frame := frames[label]) is None:
                source = one.typed(one.given)
                self._read[label] = source.table.columns
                packed = enumerate(split(label, source, one.key, count))
                pieces.append(from_driver(session, (([n], piece) for n, piece in packed)))
            else:
                reader = replace(one, given=None, called=one.name)
                pieces.append(from_frame(frame, partial(_split, label, reader, count)))
        self._pieces = dealt(reduce(lambda one, other: one.union(other), pieces), count)

    def map(self, work: Callable[[Bucket], Outcome], again: bool = False) -> Iterator[Outcome]:
        if again and not self._pieces.is_cached:
            self._pieces.persist(StorageLevel.DISK_ONLY)
        names, found = self._names, 0
        for outcome in gather(
            self._pieces, self._count, lambda n, pieces: work(Bucket.of(n, pieces, names))
        ):
            found += 1
            yield outcome
        if not found:
            raise InputError(f"{next(iter(names.values()))} has no rows.")

    def columns(self, label: str) -> list[str]:
        if (frame := self._frames[label]) is None:
            return self._read[label]
        return self._inputs[label].typed(collected(frame.limit(_GLANCE))).table.columns

    def close(self) -> None:
        if self._pieces.is_cached:
            self._pieces.unpersist()


def _split(
    label: str, one: Input, count: int, batches: Iterator[pa.RecordBatch], first_row: int
) -> Iterator[tuple[int, bytes]]:
    for source in one.typed_slices(_slices(batches), first_row):
        yield from enumerate(split(label, source, one.key, count))


def _slices(batches: Iterator[pa.RecordBatch]) -> Iterator[pl.DataFrame]:
    """Spark's batches are too small to be worth a piece for every bucket."""
    held, rows = [], 0
    for batch in batches:
        held.append(batch)
        if (rows := rows + len(batch)) >= BUCKET_ROWS:
            yield pl.DataFrame(pa.Table.from_batches(held))
            held, rows = [], 0
    if held:
        yield pl.DataFrame(pa.Table.from_batches(held))
