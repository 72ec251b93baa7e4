"""The search itself: Optuna's TPE sampler proposes, and a backtest judges."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import Any

from recproof.data.splits import Rolling
from recproof.errors import InputError, import_extra
from recproof.evaluation.backtest import backtest
from recproof.evaluation.plan import Plan
from recproof.metrics import Asked
from recproof.models.base import Range, Space
from recproof.tuning.folds import tuning_plan
from recproof.tuning.options import Tuning
from recproof.tuning.spaces import search_space, written
from recproof.tuning.tuned import Trial, Tuned


def search(
    reported: Plan,
    label: str,
    metric: Asked,
    options: Tuning,
    out: Path | None = None,
    advance: Callable[[str], None] = lambda note: None,
) -> Tuned:
    """Tune one of a plan's models. The first trial is the model as given, so tuning never loses.

    With `out`, each trial is saved as it ends, and a later call goes on from there.
    """
    optuna = import_extra("optuna", "tune")
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    plan = tuning_plan(reported, label, options.tuning_folds)
    space = search_space(reported.models[label], options.space)
    tuned = Tuned.resumed(_identity(plan, label, metric, space), out)
    tuned.given = _given(reported, tuned.search, options)
    for trial in tuned.trials:
        advance(trial.spec)
    deadline = perf_counter() + (options.seconds or float("inf"))
    while len(tuned.trials) < options.trials and (not tuned.ranked or perf_counter() < deadline):
        settings = _propose(optuna, space, tuned, plan.rules.seed) if tuned.trials else {}
        if settings is None:
            break
        tuned.trials.append(_judge(plan, label, settings, metric))
        if out is not None:
            tuned.save(out)
        advance(tuned.trials[-1].spec)
    return tuned


def _identity(plan: Plan, label: str, metric: Asked, space: Space) -> dict[str, Any]:
    identity = {
        "model": plan.models[label].spec,
        "metric": metric.name,
        "summary": metric.metric.summary,
        "higher_is_better": metric.metric.higher_is_better,
        "space": {name: written(values) for name, values in space.items()},
        "protocol": plan.protocol(),
        "log": plan.log.fingerprint(),
        "description": plan.protocol()["description"],
    }
    return dict(json.loads(json.dumps(identity)))


def _given(reported: Plan, search: dict[str, Any], options: Tuning) -> dict[str, Any]:
    log = reported.log.accounting()
    settings = {"model": search["model"], "metric": search["metric"], **log["settings"]}
    if not isinstance(reported.split, Rolling):
        settings["split"] = reported.split.name
    for part in (reported.split, reported.rules, options):
        given = part.model_dump(mode="json", exclude_unset=True, exclude={"baseline", "space"})
        for name, value in given.items():
            settings[name] = ",".join(map(str, value)) if isinstance(value, list) else value
    if options.space:
        settings["space"] = ",".join(f"{name}={one}" for name, one in search["space"].items())
    return {"source": log["source"], "settings": settings}


def _propose(optuna: Any, space: Space, tuned: Tuned, seed: int) -> dict[str, Any] | None:
    """Settings not yet tried, or `None` once a small space is used up.

    The study is rebuilt from the trials each time, so a resumed search equals an unbroken one.
    """
    distributions = {name: _distribution(optuna, values) for name, values in space.items()}
    sampler = optuna.samplers.TPESampler(
        seed=(seed + len(tuned.trials)) % 2**32, n_startup_trials=6
    )
    direction = "maximize" if tuned.search["higher_is_better"] else "minimize"
    study = optuna.create_study(direction=direction, sampler=sampler)
    for trial in (trial for trial in tuned.trials if trial.settings):
        value = tuned.ranked[-1].value if trial.value is None else trial.value
        study.add_trial(
            optuna.create_trial(params=trial.settings, distributions=distributions, value=value)
        )
    tried = [trial.settings for trial in tuned.trials]
    for _ in range(100):
        proposed = study.ask(distributions).params
        settings = {name: _rounded(proposed[name], space[name]) for name in space}
        if settings not in tried:
            return settings
        study.sampler = optuna.samplers.RandomSampler(len(study.trials) + seed % 2**31)
    return None


def _distribution(optuna: Any, values: Range | list[Any]) -> Any:
    kinds = optuna.distributions
    if isinstance(values, list):
        return kinds.CategoricalDistribution(values)
    whole = isinstance(values.low, int) and isinstance(values.high, int)
    kind = kinds.IntDistribution if whole else kinds.FloatDistribution
    return kind(values.low, values.high, log=values.log)


def _rounded(value: Any, values: Range | list[Any]) -> Any:
    """Three figures are as many as a search can tell apart, and keep the spec readable."""
    if isinstance(values, Range) and isinstance(value, float):
        return min(max(float(f"{value:.3g}"), values.low), values.high)
    return value


def _judge(plan: Plan, label: str, settings: dict[str, Any], metric: Asked) -> Trial:
    """Settings that diverge or need too much memory only fail their trial."""
    started, spec = perf_counter(), plan.models[label].spec
    try:
        model = plan.models[label].with_settings(settings)
        spec = model.spec
        row = backtest(replace(plan, models={label: model}), [metric]).rows()[0]
        if row["value"] is None:
            raise InputError(f"{metric.name} is undefined for {spec}: {row['reason']}.")
    except InputError as error:
        if not settings:
            raise
        return Trial(settings, spec, None, perf_counter() - started, str(error))
    return Trial(settings, spec, row["value"], perf_counter() - started)
