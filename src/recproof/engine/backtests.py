"""Running a plan's folds, here or on Spark, and going on from a run that was killed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from recproof.data.splits import Fold
from recproof.engine.progress import progress_bar
from recproof.evaluation.backtest import Backtest, Watcher
from recproof.evaluation.plan import Plan
from recproof.evaluation.resuming import Checkpoints, Run
from recproof.evaluation.tally import Tally
from recproof.metrics import Asked
from recproof.report.sampling import Sampler
from recproof.result.result import Result


def run_plan(
    plan: Plan,
    metrics: Sequence[Asked],
    by: Sequence[str] = (),
    progress: bool = False,
    watchers: Sequence[Watcher] = (),
    spark: Any = None,
    out: Path | None = None,
) -> Result:
    """With `out`, finished folds are kept there meanwhile, unless user data is not to be."""
    whole, sampler, total = Backtest.of(plan, metrics, by), Sampler(plan), Tally()
    if watchers or whole.board.judges_lists:
        watchers = [*watchers, sampler]
    here = nullcontext(partial(_here, whole, watchers, progress))
    with _on_spark(whole, spark) if spark else here as run:
        kept = out and plan.rules.user_data and Checkpoints(out, whole)
        for tally in kept.tallies(run, progress) if kept else run(whole.fittings):
            total += tally
    result = whole.result(total)
    sampler.kept |= total.samples
    result.tables |= sampler.tables()
    return result


def _here(
    whole: Backtest, watchers: Sequence[Watcher], progress: bool, fittings: Sequence[list[Fold]]
) -> Iterator[Tally]:
    with progress_bar(sum(map(len, fittings)) * len(whole.plan.models), progress) as advance:
        for folds in fittings:
            yield whole.run(folds, Tally(), watchers, advance)


@contextmanager
def _on_spark(whole: Backtest, spark: Any) -> Iterator[Run]:
    from recproof.spark.folds import spread
    from recproof.spark.session import session_of

    with session_of(spark) as session:
        yield partial(spread, session, whole)
