"""`recproof tune`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import recproof
from recproof.cli.flags import Json, prints_aside, show, with_settings
from recproof.data.reading.options import Reading
from recproof.data.splits import SPLITS
from recproof.evaluation.rules import Rules
from recproof.tuning.options import Tuning


@with_settings(search=Tuning, split=list(SPLITS.values()), judging=Rules, reading=Reading)
def command(
    log: Annotated[str, typer.Argument(help="A log, or a TOML file.")] = "recproof.toml",
    model: Annotated[
        str, typer.Option("--model", "-m", help="A model, or its label in the TOML file.")
    ] = "candidate",
    split: Annotated[str | None, typer.Option(help="The split that you will report on.")] = None,
    metric: Annotated[
        str | None, typer.Option(help="What to make best. Default: `ndcg@10`.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="A folder to save in and resume from.")] = None,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Search for a model's best settings, on folds before those that `evaluate` reports.

    Example: `recproof tune orders.csv -m als --trials 40 --out tuning`
    """
    from recproof.config import Config, arguments
    from recproof.metrics import choose

    searching = Config.read(log).section("tune") if log.endswith(".toml") else {}
    given = arguments(log, split=split, **searching | settings)
    models, metrics = given.pop("models") or {}, given.pop("metrics", None)
    given.pop("by", None)
    if model == "candidate" and model not in models:
        raise recproof.InputError("Say which model to tune, as in -m als.")
    given["metric"] = metric or given.get("metric") or choose(metrics)[0].name
    with prints_aside():
        tuned = recproof.tune(model=models.get(model, model), out=out, progress=True, **given)
    show(tuned, as_json, out)
