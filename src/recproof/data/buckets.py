"""Sharing tables out among buckets of users, so that each bucket can be judged by itself.

A slice of a table is read as any table is, and packed into one piece for each bucket. The pieces
travel through files here, and through a shuffle on Spark.
"""

import os
import pickle
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar

import numpy as np
import polars as pl

from recproof.data.ids import encode_ids, id_keys
from recproof.data.reading.files import local_files
from recproof.data.reading.loading import batches, load
from recproof.data.reading.source import Source
from recproof.data.reading.urls import redacted
from recproof.data.rows import Rows
from recproof.errors import InputError
from recproof.threads import in_parallel

BUCKET_ROWS = 4_000_000
MAX_BUCKETS = 100_000
NUMBERED = "each row is a user of its own"
Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Input:
    """A table to share out.

    Attributes:
        given: A path, a table or a Spark DataFrame.
        called: What to call it, unless it is a path.
        read: Types a path, or a slice as a Polars table.
        key: The column of ids, once it is read. Without one, each row is a user of its own.
    """

    given: Any
    called: str
    read: Callable[[Any], Source] | None = None
    key: str = "user"

    @property
    def name(self) -> str:
        is_path = isinstance(self.given, str | os.PathLike)
        return redacted(os.fspath(self.given)) if is_path else self.called

    def typed(self, given: Any, first_row: int = 0) -> Source:
        """The whole table, or the slice of it that starts at `first_row`."""
        source = self.read(given) if self.read else load(given, self.name)
        if self.key in source.table.columns:
            return replace(source, name=self.name)
        table = source.table.with_columns((first_row + pl.int_range(pl.len())).alias(self.key))
        readings = source.readings | {self.key: NUMBERED}
        return replace(source, table=table, name=self.name, readings=readings)

    def typed_slices(self, slices: Iterable[Any], first_row: int = 0) -> Iterator[Source]:
        """Each slice in turn, unless it is empty."""
        for given in slices:
            if not (isinstance(given, pl.DataFrame) and given.is_empty()):
                source = self.typed(given, first_row)
                first_row += len(source.table)
                yield source


@dataclass(frozen=True)
class Bucket:
    """Every row of some users, by input. Each bucket has the same columns, if no rows."""

    number: int
    sources: dict[str, Source]

    @classmethod
    def of(cls, number: int, pieces: Iterable[bytes], names: Mapping[str, str]) -> Self:
        """From what `split` made for it. `names` has each input's name, by its label."""
        parts = defaultdict(list)
        for label, *part in map(pickle.loads, pieces):
            parts[label].append(part)
        sources = {}
        for label, name in names.items():
            if label not in parts:
                raise InputError(f"{name} has no rows.")
            packed, trec, set_aside, readings = zip(*parts.pop(label), strict=True)
            sources[label] = Source(
                pl.concat(in_parallel(unpack, packed), how="diagonal_relaxed"),
                name,
                trec[0],
                set_aside=sum(set_aside, Counter()),
                readings={key: value for one in readings for key, value in one.items()},
            )
        return cls(number, sources)

    def emptied(self) -> "Bucket":
        """A bucket of no users."""
        sources = {
            label: replace(one, table=one.table.clear(), set_aside=Counter())
            for label, one in self.sources.items()
        }
        return Bucket(-1, sources)


class Buckets(Protocol):
    """Tables that are shared out."""

    def map(self, work: Callable[[Bucket], Outcome], again: bool = False) -> Iterator[Outcome]:
        """What `work` makes of each bucket, in order. `again` says that another pass follows."""

    def columns(self, label: str) -> list[str]:
        """An input's columns, once it is read."""


class OnDisk:
    """Buckets in files, of which one is in memory at a time."""

    def __init__(self, inputs: Mapping[str, Input], count: int, folder: Path) -> None:
        self._names = {label: one.name for label, one in inputs.items()}
        self._files = [folder / str(number) for number in range(count)]
        self._columns: dict[str, list[str]] = {}
        try:
            for label, one in inputs.items():
                for source in one.typed_slices(_slices(one)):
                    self._columns[label] = source.table.columns
                    for path, piece in zip(
                        self._files, split(label, source, one.key, count), strict=True
                    ):
                        with path.open("ab") as file:
                            file.writelines([len(piece).to_bytes(8), piece])
        except OSError as error:
            raise InputError(
                f"Can't keep the buckets in {folder}: {error}\n"
                "Set TMPDIR to a folder on a disk with more room."
            ) from error

    def map(self, work: Callable[[Bucket], Outcome], again: bool = False) -> Iterator[Outcome]:
        for number, path in enumerate(self._files):
            yield work(Bucket.of(number, _pieces_in(path), self._names))

    def columns(self, label: str) -> list[str]:
        return self._columns.get(label, [])


def split(label: str, source: Source, key: str, count: int) -> list[bytes]:
    """A piece for every bucket. Rows with no user go to the first."""
    codes, ids = encode_ids(source.table[key], f"the {key} column of {source.name}")
    # Whether "7.0" is 7 depends on the rest of its column, so the two always travel together.
    homes = id_keys(ids.str.strip_suffix(".0")) % np.uint64(count)
    rows = Rows.group(np.append(homes.astype(np.int32), np.int32(0))[codes], count)
    whole = source.table.rechunk()  # gathering from one chunk is three times as fast

    def piece(number: int) -> bytes:
        table, set_aside = whole[rows[number]], Counter() if number else source.set_aside
        return pickle.dumps((label, pack(table), source.trec, set_aside, source.readings))

    return in_parallel(piece, range(count))


def count_for(rows: int) -> int:
    """How many buckets so many rows need."""
    return max(1, -(-rows // BUCKET_ROWS))


def pack(table: pl.DataFrame) -> bytes:
    """A table as bytes. Arrow's file format would cost a millisecond more for each."""
    return table.write_ipc_stream(None, compression="lz4").getvalue()


def unpack(packed: bytes) -> pl.DataFrame:
    return pl.read_ipc_stream(packed)


def parquet_rows(given: Any) -> int | None:
    """The number of rows, if `given` names Parquet files on this machine."""
    if not isinstance(given, str | os.PathLike):
        return None
    path = Path(given)
    with suppress(InputError, OSError, pl.exceptions.PolarsError):  # the reader will say why
        if path.is_file() or path.is_dir() or not path.exists():  # a pipe can be read only once
            paths = [file.path for file in local_files(os.fspath(given), None)]
            table = pl.scan_parquet(paths, glob=False, hive_partitioning=False)
            return int(table.select(pl.len()).collect().item())
    return None


def _slices(one: Input) -> Iterable[Any]:
    """Only Parquet is read in slices, since how to read a column of text may hang on all of it."""
    if not parquet_rows(one.given):
        return [one.given]
    return (part.table for part in batches(one.given, one.name, rows=BUCKET_ROWS))


def _pieces_in(path: Path) -> Iterator[bytes]:
    with suppress(FileNotFoundError), path.open("rb") as file:
        while size := int.from_bytes(file.read(8)):
            yield file.read(size)
