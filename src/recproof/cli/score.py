"""`recproof score`."""

from typing import Annotated, Any

import typer

import recproof
from recproof.cli.evaluate import BucketCount, Spark
from recproof.cli.flags import By, Json, Metrics, Out, show, with_settings
from recproof.data.reading.options import Reading
from recproof.data.reading.urls import redacted
from recproof.evaluation.rules import Judging


@with_settings(judging=Judging, reading=Reading)
def command(
    recs: Annotated[str, typer.Argument(help="Lists: user, item, and rank or score.")],
    truth: Annotated[
        str | None,
        typer.Argument(
            help="What was chosen: user, item, perhaps relevance. Leave it out if RECS has a "
            "label or a rating beside each score."
        ),
    ] = None,
    models: Annotated[
        list[str] | None,
        typer.Option("--model", "-m", help="`[label=]file`: more lists to compare. Repeats."),
    ] = None,
    history: Annotated[
        str | None, typer.Option(help="The training events, for segments, coverage and novelty.")
    ] = None,
    metrics: Metrics = None,
    by: By = None,
    out: Out = None,
    per_user: Annotated[
        str | None, typer.Option(help="A new folder for each user's figures, as Parquet.")
    ] = None,
    spark: Spark = None,
    buckets: BucketCount = None,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Judge lists that already exist against what users went on to choose.

    Example: `recproof score lists.parquet bought.csv --metric ndcg@10 --metric recall@20`
    """
    from recproof.models.specs import split_label

    lists = {
        label or redacted(path): path for label, path in map(split_label, [recs, *(models or ())])
    }
    if len(lists) <= len(models or ()):
        raise recproof.InputError("Two files of lists share a label. Name each, as in new=b.csv.")
    settings |= {"per_user": per_user, "spark": spark, "buckets": buckets}
    result = recproof.score(
        lists, truth, metrics=metrics, by=by or (), history=history, out=out, **settings
    )
    show(result, as_json, out)
