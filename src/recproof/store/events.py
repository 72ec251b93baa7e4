"""What the server showed and what users did, as JSON lines in two files for each day.

JSON gives every id back exactly, whatever commas, quotes or line breaks it holds. Impressions far
outnumber feedback, so they have a file of their own, which a release never reads.
"""

import mmap
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl
from pydantic_core import to_json

from recproof.errors import InputError
from recproof.journal import now
from recproof.store.durable import locked, sync

IMPRESSION, ASSIGNMENT = "impression", "assigned"
SHOWN, FEEDBACK = "shown.jsonl", "feedback.jsonl"
_FEEDBACK = {"time": pl.String, "user": pl.String, "item": pl.String, "event": pl.String}
# Every line has every key, so that any file has the same columns.
_BLANK = dict.fromkeys(
    ["time", "user", "arm", "planned_share", "event", "model", "value", "rating", "rank", "item"]
)
_NO_SLOT = b'"rank":null,"item":null}\n'


def line(event: Mapping[str, Any]) -> bytes:
    """One event, as it is stored."""
    return to_json({**_BLANK, **event}) + b"\n"


def impressions(facts: Mapping[str, Any], items: Sequence[str], first_rank: int) -> bytes:
    """A line for each item of one list.

    A user who gets no list is recorded too, or the holdout would hold only those who act.
    """
    if not items:
        return line({**facts, "event": ASSIGNMENT})
    shared = line({**facts, "event": IMPRESSION}).removesuffix(_NO_SLOT)
    slots = enumerate(map(to_json, items), first_rank)
    return b"".join([b'%b"rank":%d,"item":%b}\n' % (shared, *slot) for slot in slots])


def append(folder: Path, lines: Iterable[bytes], kind: str = FEEDBACK) -> None:
    """Add events to today's file, all or none, and return once they are on the disk."""
    file = folder / f"{now()[:10]}.{kind}"
    folder.mkdir(parents=True, exist_ok=True)
    with locked(file):
        size = _mend(file)
        try:
            with file.open("ab") as stream:
                stream.write(b"".join(lines))
        except OSError:
            os.truncate(file, size)
            raise
        for path in [file] if size else [file, *file.parents[:3]]:
            sync(path)


def mend(events: Path) -> None:
    """Drop any half line that a killed server left. It was never acknowledged."""
    for file in events.glob("*/*.jsonl"):
        with locked(file):
            _mend(file)


def read_feedback(events: Path) -> pl.DataFrame:
    """Time (in UTC), user, item, event and rating, for all the feedback that names an item."""
    schema = _FEEDBACK | {"rating": pl.Float64}
    parts = [pl.DataFrame(schema=schema)]
    named = pl.col("item").is_not_null()
    for file in sorted(events.glob(f"*/*.{FEEDBACK}")):
        with file.open("rb") as stream:
            while block := stream.read(2**26) + stream.readline():
                whole = block[: block.rfind(b"\n") + 1]  # a server may be writing the last line
                try:
                    parts += [pl.read_ndjson(whole, schema=schema).filter(named)] if whole else []
                except pl.exceptions.PolarsError as error:
                    raise InputError(f"{file} is damaged: {error}\nMend or remove it.") from error
                if whole != block:
                    break
    time = pl.col("time").str.to_datetime("%+", time_unit="us", time_zone="UTC")
    return pl.concat(parts).with_columns(time)


def _mend(file: Path) -> int:
    """Cut a file after its last whole line, and return its size."""
    if not (size := file.stat().st_size):
        return 0
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as text:
        whole = text.rfind(b"\n") + 1
    if whole < size:
        os.truncate(file, whole)
    return whole
