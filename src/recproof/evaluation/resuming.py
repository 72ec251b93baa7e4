"""Keeping each finished fold's tally, so that a backtest that was killed can go on."""

import hashlib
import json
import shutil
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from recproof.data.splits import Fold
from recproof.display import counted
from recproof.evaluation.backtest import Backtest
from recproof.evaluation.tally import Tally
from recproof.models.outside.files import ListsFile
from recproof.result.sums import SliceSums
from recproof.store.runs import write_table

FOLDER = ".unfinished"
_FORMAT = 1
_PLAIN = ("sizes", "wholes", "reasons", "terms", "orders")
Run = Callable[[Sequence[list[Fold]]], Iterator[Tally]]


class Checkpoints:
    """A Parquet file for each fitting but the last, named for the log and the settings."""

    def __init__(self, out: Path, whole: Backtest) -> None:
        self._folder, self._fittings, self._run = out / FOLDER, whole.fittings, _fingerprint(whole)

    def tallies(self, run: Run, announce: bool) -> Iterator[Tally]:
        """The tally of the fittings that were kept, and then that of each of the others."""
        total, done = self._resume(run)
        if done and announce:
            left = counted(sum(map(len, self._fittings[done:])), "fold")
            print(f"Resuming, with {left} to go.", file=sys.stderr)
        yield total
        for number, tally in enumerate(run(self._fittings[done:]), done):
            self._keep(number, tally)
            yield tally

    def _resume(self, run: Run) -> tuple[Tally, int]:
        """The tally so far, and the number of fittings in it.

        No fingerprint covers a model's code, or a service. So the last fitting that was kept runs
        again, and unless its figures come out the same, the backtest starts afresh.
        """
        files = list(takewhile(Path.exists, map(self._file, count())))
        done, total = len(files), Tally()
        with suppress(_DamagedError):
            if done and all(
                _same(one, _load(files[-1])) for one in run([self._fittings[done - 1]])
            ):
                for file in files:
                    total += _load(file)
                return total, done
        for file in self._folder.glob(f"{self._run}-*"):
            file.unlink()
        return Tally(), 0

    def _keep(self, number: int, tally: Tally) -> None:
        if number + 1 < len(self._fittings):
            with suppress(OSError):  # the run itself may yet be saved
                self._folder.mkdir(parents=True, exist_ok=True)
                _save(tally, aside := self._file(number).with_suffix(".new"))
                aside.replace(self._file(number))

    def _file(self, number: int) -> Path:
        return self._folder / f"{self._run}-{number}.parquet"


def discard(out: Path) -> None:
    """Remove a folder's checkpoints."""
    shutil.rmtree(out / FOLDER, ignore_errors=True)


class _DamagedError(Exception):
    """A checkpoint can't be read."""


def _fingerprint(whole: Backtest) -> str:
    plan, log, board = whole.plan, whole.plan.log, whole.board
    settings = _FORMAT, plan.protocol(), [asked.name for asked in board.metrics], board.families
    lists = [model.source.table for model in plan.models.values() if isinstance(model, ListsFile)]
    everything = json.dumps([settings, log.fingerprint(*lists)], default=str)
    return hashlib.sha256(everything.encode()).hexdigest()[:16]


def _same(ours: Tally, theirs: Tally) -> bool:
    return (
        ours.wholes == theirs.wholes
        and ours.ledgers.keys() == theirs.ledgers.keys()
        and all(
            one.table().equals(theirs.ledgers[key].table()) for key, one in ours.ledgers.items()
        )
    )


def _save(tally: Tally, path: Path) -> None:
    """The ledgers stand end to end in one table, and the rest is in its metadata."""
    tables = {key: ledger.table() for key, ledger in tally.ledgers.items()}
    record = {name: list(getattr(tally, name).items()) for name in _PLAIN} | {
        "ledgers": [(key, len(table), table.columns) for key, table in tables.items()],
        "slices": [(key, sums.to_record()) for key, sums in tally.slices.items()],
        "counts": list(tally.counts.items()),
        "drawings": [(key, points.tolist(), n) for key, (points, n) in tally.drawings.items()],
    }
    table = pl.concat([pl.DataFrame(schema={"n": pl.Float64}), *tables.values()], how="diagonal")
    write_table(table, path, compression="lz4", metadata={"tally": json.dumps(record)})


def _load(path: Path) -> Tally:
    try:
        content = path.read_bytes()
        record = json.loads(pl.read_parquet_metadata(content)["tally"])
        table = pl.read_parquet(content)
    except (OSError, KeyError, ValueError, pl.exceptions.PolarsError) as error:
        raise _DamagedError from error
    tally, start = Tally(), 0
    for name in _PLAIN:
        getattr(tally, name).update({_key(key): value for key, value in record[name]})
    for key, rows, columns in record["ledgers"]:
        tally.ledgers[_key(key)].add(table.slice(start, rows).select(columns))
        start += rows
    tally.slices |= {_key(key): SliceSums.from_record(sums) for key, sums in record["slices"]}
    tally.counts |= {kind: Counter(counts) for kind, counts in record["counts"]}
    tally.drawings |= {_key(key): (np.array(points), n) for key, points, n in record["drawings"]}
    return tally


def _key(key: Any) -> Any:
    """JSON has turned its tuples into lists."""
    return tuple(map(_key, key)) if isinstance(key, list) else key
