"""Running functions of ours on executors. Spark sees only numbered pieces of bytes."""

import os
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import pyarrow as pa
from pyspark import TaskContext
from pyspark.cloudpickle import dumps
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from recproof.errors import InputError

Outcome = TypeVar("Outcome")
_PIECES = "task int, place long, piece binary"
_PLACES_A_PARTITION = 2**40
_FETCHED_AT_ONCE = 8
_dumps: Callable[[Any], bytes] = dumps


def from_driver(session: SparkSession, pieces: Iterable[tuple[Sequence[int], bytes]]) -> DataFrame:
    """Each piece, for each of its tasks. It leaves the driver only once."""
    schema = pa.schema({"tasks": pa.list_(pa.int32()), "place": pa.int64(), "piece": pa.binary()})
    rows = [
        pa.record_batch([[tasks], [place], [piece]], schema)
        for place, (tasks, piece) in enumerate(pieces)
    ]
    frame = session.createDataFrame(pa.Table.from_batches(rows, schema))
    return frame.select(sql.explode("tasks").alias("task"), "place", "piece")


def from_frame(
    frame: DataFrame, split: Callable[[Iterator[pa.RecordBatch], int], Iterator[tuple[int, bytes]]]
) -> DataFrame:
    """The pieces that `split` makes of each partition's rows, given a number for the first."""
    load = _shipped(split)

    def run(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        context = TaskContext.get()
        first = context.partitionId() * _PLACES_A_PARTITION if context else 0
        for place, (task, piece) in enumerate(load()(batches, first), first):
            row = {"task": pa.array([task], pa.int32()), "place": [place], "piece": [piece]}
            yield pa.record_batch(row)

    return frame.mapInArrow(run, _PIECES)


def dealt(pieces: DataFrame, tasks: int) -> DataFrame:
    """A partition for each task. By hash, some would share one; by size, Spark would join them."""
    return pieces.repartitionById(tasks, "task")


def gather(
    pieces: DataFrame, tasks: int, work: Callable[[int, list[bytes]], Outcome]
) -> Iterator[Outcome]:
    """What `work` makes of each task's `dealt` pieces, in order.

    Pieces are put back in the order they were made in, so that no sum depends on the shuffle.
    All tasks run at once, but the driver fetches a few outcomes at a time.
    """
    load = _shipped(work)

    def run(table: pa.Table) -> pa.Table:
        outcome = load()(table["task"][0].as_py(), table.sort_by("place")["piece"].to_pylist())
        return pa.table({"task": table["task"][:1], "piece": [_dumps(outcome)]})

    outcomes = pieces.groupBy("task").applyInArrow(run, "task int, piece binary")
    rounds = -(-tasks // _FETCHED_AT_ONCE)
    outcomes = outcomes.repartitionById(rounds, (sql.col("task") / _FETCHED_AT_ONCE).cast("int"))
    for row in outcomes.sortWithinPartitions("task").toLocalIterator():
        yield pickle.loads(row.piece)


def _shipped(function: Callable[..., Any]) -> Callable[[], Any]:
    """Polars sizes its pool when it is imported, so nothing of ours is unpickled until the task
    has said how many cores Spark gave it."""
    try:
        pickled = _dumps(function)
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"A model or metric can't be sent to Spark's workers: {error}\n"
            "Open connections, files and locks inside fit, not before."
        ) from error

    def load() -> Any:
        task = TaskContext.get()
        cores = str(max(1, int(task.cpus())) if task else 1)
        os.environ.update(RECPROOF_THREADS=cores, POLARS_MAX_THREADS=cores)
        return pickle.loads(pickled)

    return load
