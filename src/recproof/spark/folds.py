"""A backtest's folds and models, spread over executors."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, pairwise

import polars as pl
from pyspark.sql import SparkSession

from recproof.data.buckets import pack, unpack
from recproof.data.splits import Fold
from recproof.evaluation.backtest import Backtest
from recproof.evaluation.tally import Tally
from recproof.report.sampling import Sampler
from recproof.spark.tasks import dealt, from_driver, gather

_PIECE_ROWS = 1_000_000


def spread(
    session: SparkSession, whole: Backtest, fittings: Sequence[list[Fold]]
) -> Iterator[Tally]:
    """The tally of each fitting. Each model in it is a task, which gets only the rows it needs."""
    log, labels = whole.plan.log, whole.board.models
    windows = [_window(folds, whole) for folds in fittings]
    tasks = [(number, label) for number in range(len(fittings)) for label in labels]
    hollow = whole.on(replace(log, coded=log.coded.clear()))

    def pieces() -> Iterator[tuple[Sequence[int], bytes]]:
        edges = {edge for window in windows for edge in (window.start, window.stop)}
        edges = {*edges, *range(min(edges), max(edges), _PIECE_ROWS)}
        for start, stop in [(0, 0), *pairwise(sorted(edges))]:
            needed = [start == stop or start in windows[number] for number, _ in tasks]
            yield [task for task, need in enumerate(needed) if need], pack(log.coded[start:stop])

    def work(task: int, pieces: list[bytes]) -> Tally:
        number, label = tasks[task]
        rows = pl.concat(map(unpack, pieces), rechunk=True)
        part = hollow.on(replace(hollow.plan.log, coded=rows))
        folds, sampler = (
            [_moved(f, windows[number].start) for f in fittings[number]],
            Sampler(part.plan),
        )
        tally = part.run(folds, Tally(), [sampler] * part.board.judges_lists, only=label)
        tally.samples = sampler.kept
        return tally

    outcomes = gather(dealt(from_driver(session, pieces()), len(tasks)), len(tasks), work)
    for _ in fittings:
        tally = Tally()
        for outcome in islice(outcomes, len(labels)):
            tally += outcome
        whole.board.close_days(tally)
        yield tally


def _window(folds: list[Fold], whole: Backtest) -> range:
    """The rows that a fitting reads. A split that picks rows one by one reads them all."""
    first, last, everything = folds[0].train, folds[-1].test, range(len(whole.plan.log))
    if not isinstance(first, slice) or not isinstance(last, slice):
        return everything
    # A user's label from a column of the log may date from before the training window.
    return everything[0 if whole.examiner.slicing.of_events else first.start : last.stop]


def _moved(fold: Fold, start: int) -> Fold:
    """The same fold, in a log that has lost its rows before `start`."""
    if not start:
        return fold
    assert isinstance(fold.train, slice)
    assert isinstance(fold.test, slice)
    train, test = (slice(rows.start - start, rows.stop - start) for rows in (fold.train, fold.test))
    fitted_on = fold.fitted_on and _moved(fold.fitted_on, start)
    return replace(fold, train=train, test=test, fitted_on=fitted_on)
