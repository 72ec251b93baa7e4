"""`recproof.evaluate`."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from recproof.api.dated import backtest_in_buckets, fits_in_buckets
from recproof.api.engine import check_buckets, on_driver, spark_for
from recproof.api.progress import progress_bar
from recproof.api.runs import Folder, save
from recproof.data.log import Log
from recproof.data.reading.events import read_log
from recproof.data.reading.options import Reading
from recproof.data.splits import SPLITS, Fold, Given, Split
from recproof.data.splits.given import joined
from recproof.display import counted, printable
from recproof.errors import InputError, unknown
from recproof.evaluation.backtest import Backtest, Watcher
from recproof.evaluation.plan import Plan
from recproof.evaluation.resuming import Checkpoints, Run, discard
from recproof.evaluation.rules import Rules
from recproof.evaluation.tally import Tally
from recproof.metrics import Asked, Metric, choose
from recproof.models.outside.files import ListsFile
from recproof.models.specs import labelled_models
from recproof.report.sampling import Sampler
from recproof.result.result import Result
from recproof.settings import route
from recproof.store.runs import check_writable


def evaluate(
    log: Any,
    models: Any = None,
    *,
    split: Split | str = "rolling",
    metrics: str | Iterable[str | Metric] | None = None,
    by: str | Sequence[str] = (),
    out: Folder | None = None,
    progress: bool = False,
    spark: Any = None,
    buckets: int | None = None,
    **settings: Any,
) -> Result:
    """Backtest models on a log.

    Args:
        log: A `Log`, or anything that `read` takes.
        models: A list of `[label=]what` specs and model objects, or a dict of them by label.
            By default popular, item-knn and als, and buy-again where repeats are allowed.
        split: A split, such as `Rolling(folds=14)`, or its name.
        metrics: Such as `["ndcg@10", "coverage@10"]`. The first one decides the verdict.
        by: What to slice by, besides segments: `country`, `age:25,40`, `country+segment`.
        out: A folder for the saved run and its `report.html`. If the run is killed, the same
            call goes on from its last finished fold.
        progress: Show a progress bar on stderr.
        spark: A SparkSession, a master or a Connect URL, over which folds and models are spread.
            Lists made elsewhere are judged there in buckets of users, so the log may be any size.
        buckets: How many buckets that takes. By default one for every 4M rows.
        **settings: Any flag of `recproof evaluate`: those of `read`, those of the split (such as
            `train`, `horizon`, `folds`, `test_share`, `test`, `repeats`), and those of judging
            (such as `baseline`, `min_lift`, `relevant`, `ignore_items`, `protected`, `seed`).
    """
    asked, by = choose(metrics), [by] if isinstance(by, str) else by
    check_buckets(buckets)
    if out is not None:
        check_writable(Path(out))
    settings = {name: on_driver(value) for name, value in settings.items()}
    labelled = {} if models is None else labelled_models(models)
    lists = [model.lists for model in labelled.values() if isinstance(model, ListsFile)]
    spark = spark_for(spark, [log, *lists])
    if (spark or buckets) and fits_in_buckets(log, labelled, asked):
        reading, split, rules = settle(split, settings)
        result = backtest_in_buckets(
            log, labelled, reading, split, rules, asked, by, spark, buckets
        )
    elif buckets:
        raise InputError(
            "Buckets are for ranking metrics of lists made elsewhere, beside popular or "
            "buy-again.\nAny other model needs all users at once, so leave --buckets out."
        )
    else:
        plan = make_plan(on_driver(log), labelled or None, split, settings, asked)
        kept_in = Path(out) if out is not None and plan.rules.user_data else None
        result = run_plan(plan, asked, by, progress, spark=spark, out=kept_in)
    if out is not None:
        save(result, out)
        discard(Path(out))
    return result


def settle(split: Split | str, settings: dict[str, Any]) -> tuple[Reading, Split, Rules]:
    """Share out and check the settings. A `test` table needs no --split."""
    if split == "rolling" and "test" in settings:
        split = Given.name
    if not isinstance(split, Split) and split not in SPLITS:
        raise unknown("split", str(split), SPLITS)
    kind = type(split) if isinstance(split, Split) else SPLITS[split]
    for name in set(settings) - set(kind.model_fields):
        if any(name in other.model_fields for other in SPLITS.values()):
            raise InputError(f"The {kind.name} split has no setting '{name}'.")
    for_reading, for_split, for_rules = route(settings, Reading, kind, Rules)
    split = split.replace(**for_split) if isinstance(split, Split) else kind(**for_split)
    return Reading(**for_reading), split, Rules(**for_rules)


def make_plan(
    log: Any,
    models: Any,
    split: Split | str,
    settings: dict[str, Any],
    metrics: Sequence[Asked] = (),
) -> Plan:
    """Check every setting before the log is read, since reading may take a while."""
    reading, split, rules = settle(split, settings)
    labelled = {} if models is None else labelled_models(models)
    log = read_log(log, reading)
    like_log = _like(log, reading)
    if isinstance(split, Given):
        log = joined(
            log, split.test if isinstance(split.test, Log) else read_log(split.test, like_log)
        )
    for label, model in labelled.items():
        if isinstance(model, ListsFile) and "reading" not in model.model_fields_set:
            labelled[label] = model.replace(lists=on_driver(model.lists), reading=like_log)
    return Plan.of(log, labelled, split, rules, metrics)


def _like(log: Log, reading: Reading) -> Reading:
    """How to read another table whose format and column names are the log's."""
    ids = {role: log.columns.get(role) for role in ("user", "item")}
    return reading.beside().model_copy(
        update=ids | {"timezone": log.timezone, "items": None, "users": None}
    )


def run_plan(
    plan: Plan,
    metrics: Sequence[Asked],
    by: str | Sequence[str],
    progress: bool,
    watchers: Sequence[Watcher] = (),
    spark: Any = None,
    out: Path | None = None,
) -> Result:
    """Run the backtest, here or on Spark. With `out`, finished folds are kept there meanwhile."""
    whole, sampler = Backtest.of(plan, metrics, [by] if isinstance(by, str) else by), Sampler(plan)
    if watchers or whole.board.judges_lists:
        watchers = [*watchers, sampler]

    def here(
        fittings: Sequence[list[Fold]], advance: Callable[[str], Any] = str
    ) -> Iterator[Tally]:
        for folds in fittings:
            yield whole.run(folds, Tally(), watchers, lambda label: advance(printable(label)))

    with ExitStack() as stack:
        run: Run = here
        if spark:
            from recproof.spark.folds import spread
            from recproof.spark.session import session_of

            run = partial(spread, stack.enter_context(session_of(spark)), whole)
        checkpoints = Checkpoints(out, whole) if out else None
        total, done = checkpoints.resume(run) if checkpoints else (Tally(), 0)
        left = sum(map(len, whole.fittings[done:]))
        if done and progress:
            print(f"Resuming, with {counted(left, 'fold')} to go.", file=sys.stderr)
        advance = stack.enter_context(progress_bar(left * len(plan.models), progress and not spark))
        tallies = run(whole.fittings[done:]) if spark else here(whole.fittings[done:], advance)
        for number, tally in enumerate(tallies, done):
            if checkpoints:
                checkpoints.keep(number, tally)
            total += tally
    result = whole.result(total)
    sampler.kept |= total.samples
    result.tables |= sampler.tables()
    return result
