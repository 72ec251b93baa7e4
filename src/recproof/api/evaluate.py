"""`recproof.evaluate`."""

from collections.abc import Iterable, Sequence
from typing import Any

from recproof.data.splits import Split
from recproof.engine.backtests import run_plan
from recproof.engine.choosing import check_buckets, on_driver, spark_for
from recproof.engine.dated import backtest_in_buckets, fits_in_buckets
from recproof.engine.planning import make_plan, settle
from recproof.engine.saving import destination, saved
from recproof.errors import InputError
from recproof.evaluation.resuming import discard
from recproof.metrics import Metric, choose
from recproof.models.outside.files import ListsFile
from recproof.models.specs import labelled_models
from recproof.result.result import Result
from recproof.settings import one_or_many
from recproof.store.saved import Folder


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
    asked, by = choose(metrics), one_or_many(by)
    check_buckets(buckets)
    folder = destination(out)
    settings = {name: on_driver(value) for name, value in settings.items()}
    labelled = labelled_models(models)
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
        plan = make_plan(on_driver(log), labelled, split, settings, asked)
        result = run_plan(plan, asked, by, progress, spark=spark, out=folder)
    saved(result, folder)
    if folder:
        discard(folder)
    return result
