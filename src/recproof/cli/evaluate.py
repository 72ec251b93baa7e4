"""`recproof evaluate`."""

from typing import Annotated, Any

import typer

import recproof
from recproof.cli.flags import By, Json, Metrics, Out, prints_aside, show, with_settings
from recproof.config import FILE, arguments
from recproof.data.reading.options import Reading
from recproof.data.splits import SPLITS
from recproof.evaluation.plan import incumbent_among
from recproof.evaluation.rules import Rules

LogArgument = Annotated[
    str, typer.Argument(help="A file, glob, folder or URL of events, or a TOML file.")
]
SplitName = Annotated[
    str | None, typer.Option(help=f"One of: {', '.join(SPLITS)}. Default: `rolling`.")
]
Spark = Annotated[
    str | None,
    typer.Option(help="Run on Spark: a master, such as `local[4]`, or a Connect URL, `sc://host`."),
]
BucketCount = Annotated[
    int | None,
    typer.Option(help="Judge lists in this many buckets of users. Default: by their size."),
]


@with_settings(split=list(SPLITS.values()), judging=Rules, reading=Reading)
def command(
    log: LogArgument = FILE,
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model",
            "-m",
            help="`[label=]what`: `popular`, `als:factors=64`, `ours=lists.parquet`, "
            "`mine=package.module:Class` or `live=http://host/path`. Repeats.",
        ),
    ] = None,
    split: SplitName = None,
    metrics: Metrics = None,
    by: By = None,
    out: Out = None,
    spark: Spark = None,
    buckets: BucketCount = None,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Replay a log day by day, and see how each model would have done.

    Example: `recproof evaluate orders.csv -m item-knn -m als:factors=32 --out run`
    """
    given = arguments(log, models=models, split=split, metrics=metrics, by=by, **settings)
    if isinstance(given["models"], dict):  # a gate file names its baseline by its label
        given.setdefault("baseline", incumbent_among(given["models"]))
    with prints_aside():
        result = recproof.evaluate(**given, out=out, progress=True, spark=spark, buckets=buckets)
    show(result, as_json, out)
