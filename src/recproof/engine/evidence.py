"""Planning the backtest that a gate's checks need."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from recproof.checks.evidence import Evidence
from recproof.checks.gate import prepare
from recproof.checks.suites import Case, require_labels
from recproof.data.calendar import midnight_of
from recproof.data.log import Log
from recproof.data.reading.events import read_log
from recproof.data.splits import Split
from recproof.engine.backtests import run_plan
from recproof.engine.planning import make_plan, settle
from recproof.evaluation.plan import incumbent_among
from recproof.metrics import DEFAULT_METRICS, Metric, choose
from recproof.models.specs import labelled_models
from recproof.settings import one_or_many


def gather(
    cases: Sequence[Case],
    log: Any,
    models: Any = None,
    *,
    split: Split | str = "rolling",
    metrics: str | Iterable[str | Metric] | None = None,
    by: str | Sequence[str] = (),
    progress: bool = False,
    **settings: Any,
) -> Evidence:
    """Check every name, read the log, and plan a backtest that measures what the checks need."""
    reading, chosen, rules = settle(split, settings)
    checks = [case.check for case in cases if case.check and case.check.applies(rules)]
    if not models:
        require_labels(cases, [])
        log = read_log(log, reading)
        return Evidence(log, until=_end(log, chosen), user_data=rules.user_data)
    labelled = labelled_models(models)
    named = [rules.baseline, *(getattr(one, "baseline", None) for one in checks)]
    baseline = next(filter(None, named), None) or incumbent_among(labelled)
    if "popular" in named and "popular" not in labelled:
        labelled |= labelled_models("popular")
    require_labels(cases, list(labelled))
    own = choose(metrics or DEFAULT_METRICS)
    needed = [name for one in checks for name in one.metrics()]
    asked = list({one.name: one for one in [*own, *choose(needed or own[0].name)]}.values())
    slices = [*one_or_many(by), *(n for one in checks for n in one.slices())]
    plan = make_plan(log, labelled, split, settings | {"baseline": baseline}, asked)
    evidence = Evidence(
        plan.log,
        plan,
        lambda watch: run_plan(plan, asked, list(dict.fromkeys(slices)), progress, [watch]),
        k=own[0].k,
        until=_end(plan.log, chosen),
        user_data=rules.user_data,
    )
    return prepare(cases, evidence)


def _end(log: Log, split: Split) -> datetime | None:
    until = getattr(split, "until", None)
    return midnight_of(until, log.timezone) if until else None
