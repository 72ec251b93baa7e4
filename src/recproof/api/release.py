"""`recproof.release`."""

import os
import re
from functools import partial
from pathlib import Path
from typing import Any

from recproof.checks.evidence import CANDIDATE
from recproof.checks.suites import suite
from recproof.config import FILE, Config
from recproof.data.reading.events import read_log
from recproof.data.reading.options import Reading
from recproof.data.splits import Rolling
from recproof.engine.planning import settle
from recproof.errors import InputError
from recproof.evaluation.rules import Rules
from recproof.metrics import choose
from recproof.models.outside.frozen import Frozen
from recproof.models.specs import labelled_models
from recproof.releasing import pipeline, tracking
from recproof.releasing.alarm import alarm, webhook_url
from recproof.releasing.draft import Outcome
from recproof.releasing.options import Job, Releasing
from recproof.releasing.recipe import forget_edited
from recproof.store.versions import Store
from recproof.tuning.options import Tuning

_KEYS = {*Reading.model_fields, *Rolling.model_fields, *Rules.model_fields}


def release(
    file: str | os.PathLike[str] = FILE,
    *,
    step: str | None = None,
    wait: bool = False,
    **settings: Any,
) -> Outcome:
    """Retrain the model labelled `candidate`, gate it, and publish it if it passes.

    The outcome's `status` is `published`, `unchanged` or `rejected`.

    Args:
        file: The config file.
        step: Run only this step, for an orchestrator. In order: ingest, validate, label, tune,
            backtest, refit, verify, publish. The status is `pending` while others remain.
        wait: Wait for a running release to end, where the default is to raise `InputError`.
        **settings: Any key of `[release]`, such as `store`. They override the file's.
    """
    options = Releasing(**settings)  # a webhook given here is told even of a broken file
    try:
        config = Config.read(file)
        options = options_for(config, settings)
        job = make_job(config, options)
        outcome = pipeline.run(job, Store.create(str(options.store)), step, wait)
    except Exception as error:
        known = isinstance(error, InputError)
        alarm(options, "failed", str(error) if known else f"{type(error).__name__}: {error}")
        if known and set(re.findall(r"--(\w+)", str(error))) & _KEYS:
            raise type(error)(f"{error}\nFor a release, write those as keys in {file}.") from error
        raise
    if outcome.gate and not outcome.passed:
        alarm(options, "rejected", outcome.message, outcome.version, outcome.reasons)
    return outcome


def options_for(config: Config, settings: dict[str, Any]) -> Releasing:
    """`[release]`, with these settings over it."""
    written = dict(config.section("release"))
    if "store" in written:
        written["store"] = config.path(str(written["store"]))
    options = Releasing(**written | settings)
    if options.store is None:
        raise InputError('Say where versions go: --store DIR, or store = "DIR" under [release].')
    if "://" in str(options.store):
        raise InputError("A store is a folder on a disk, since it needs locks and atomic renames.")
    webhook_url(options)
    return options


def make_job(config: Config, options: Releasing) -> Job:
    """Check every name and setting, before any data is read."""
    given = config.arguments()
    source, metrics, by = given.pop("log"), given.pop("metrics", None), given.pop("by", ())
    models = labelled_models(written := given.pop("models"))
    if forget_edited(models.values()):
        models = labelled_models(written)
    reading, split, rules = settle(given.pop("split"), given)
    if CANDIDATE not in models:
        raise InputError(
            f"{config.file} has no model labelled '{CANDIDATE}'.\n"
            f'Add one under [models], such as: {CANDIDATE} = "als"'
        )
    if isinstance(models[CANDIDATE], Frozen):
        raise InputError(
            "The candidate is a file of lists or an endpoint, so it can't be retrained."
        )
    if not isinstance(split, Rolling):
        raise InputError(f"A release needs the rolling backtest. Remove the {split.name} split.")
    if lies_in(options.store, source):
        raise InputError(f"The store would be read as part of the log. Put it outside {source}.")
    if options.mlflow:
        tracking.imported()
    search = dict(config.section("tune"))
    tuned_for = choose(search.pop("metric", metrics))[0]
    return Job(
        options,
        models,
        [case for case in suite(config.checks, config.path) if case.asked],
        split,
        rules,
        choose(metrics)[0],
        (tuned_for, Tuning(**search)) if options.tune else None,
        [config.checks, config.section("split"), config.section("evaluate"), _specs(models)],
        ["recproof", "release", str(config.file), "--store", str(options.store)],
        partial(read_log, source, reading),
        {"metrics": metrics, "by": by},
    )


def lies_in(store: str | Path | None, folder: str) -> bool:
    """Whether the store is this folder, or somewhere below it."""
    return Path(str(store)).resolve().is_relative_to(Path(folder).resolve())


def _specs(models: dict[str, Any]) -> dict[str, str]:
    return {
        label: model.name if isinstance(model, Frozen) else model.spec
        for label, model in models.items()
    }
