"""The same two models again, on other folds or under other rules."""

from dataclasses import replace

from recproof.data.calendar import days, midnight_before
from recproof.data.splits import Rolling
from recproof.errors import InputError, ModelError
from recproof.evaluation.backtest import backtest
from recproof.evaluation.plan import Plan
from recproof.metrics import choose
from recproof.models.outside.frozen import Frozen
from recproof.result.result import Result


def between(plan: Plan, label: str, baseline: str) -> Plan:
    """The plan with only these two models."""
    models = {name: plan.models[name] for name in (baseline, label)}
    return replace(plan, models=models, baseline=baseline)


def earlier_plans(plan: Plan, label: str, baseline: str, count: int) -> list[Plan]:
    """One fold in each of up to `count` windows that overlap neither each other nor the plan's.

    They are spread over the year before, since neighbouring windows share a season.
    """
    plan, first = between(plan, label, baseline), plan.folds[0].cutoff
    frozen = any(isinstance(model, Frozen) for model in plan.models.values())
    if frozen or first is None or not isinstance(plan.split, Rolling):
        return []
    horizon = days(plan.split.horizon)
    earliest = midnight_before(plan.log.first) + days(plan.split.train)
    room = min((first - earliest) // horizon, max(count, days("365d") // horizon))
    steps = sorted({-(-room * number // count) for number in range(1, count + 1)} - {0})
    folds = plan.split.plan_at(plan.log, [first - n * horizon for n in steps]) if steps else []
    return [replace(plan, folds=[fold]) for fold in folds]


def rerun(plan: Plan, metric: str) -> Result | None:
    """The plan's result, or `None` where its folds hold nothing to train on or to judge."""
    try:
        return backtest(plan, choose(metric))
    except ModelError:
        raise
    except InputError:
        return None
