"""`recproof.evaluate`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from recproof.api.progress import progress_bar
from recproof.api.runs import Folder, save
from recproof.data.log import Log
from recproof.data.reading.events import read_log
from recproof.data.reading.options import Reading
from recproof.data.splits import SPLITS, Given, Split
from recproof.data.splits.given import joined
from recproof.display import printable
from recproof.errors import InputError, unknown
from recproof.evaluation.backtest import Watcher, backtest
from recproof.evaluation.plan import Plan
from recproof.evaluation.rules import Rules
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
        out: A folder for the saved run and its `report.html`.
        progress: Show a progress bar on stderr.
        **settings: Any flag of `recproof evaluate`: those of `read`, those of the split (such as
            `train`, `horizon`, `folds`, `test_share`, `test`, `repeats`), and those of judging
            (such as `baseline`, `min_lift`, `relevant`, `ignore_items`, `protected`, `seed`).
    """
    asked = choose(metrics)
    if out is not None:
        check_writable(Path(out))
    result = run_plan(make_plan(log, models, split, settings, asked), asked, by, progress)
    if out is not None:
        save(result, out)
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
            labelled[label] = model.replace(reading=like_log)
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
) -> Result:
    """Run the backtest, with a progress bar if asked."""
    with progress_bar(len(plan.folds) * len(plan.models), progress) as advance:
        names, sampler = [by] if isinstance(by, str) else by, Sampler(plan)
        if watchers or not all(asked.metric.of_pairs for asked in metrics):
            watchers = [*watchers, sampler]
        result = backtest(plan, metrics, names, watchers, lambda label: advance(printable(label)))
    result.tables |= sampler.tables()
    return result
