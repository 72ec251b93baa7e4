"""Whom the candidate faces in the backtest, and which checks it must pass."""

from collections.abc import Sequence

from recproof.checks.base import Check
from recproof.checks.evidence import CANDIDATE
from recproof.checks.quality import Beats, Comparison, NoWorse
from recproof.checks.suites import Case, default_suite
from recproof.evaluation.plan import INCUMBENTS, incumbent_among
from recproof.models.base import Model
from recproof.models.specs import as_model
from recproof.releasing.options import Job

CHAMPION, POPULAR = "champion", "popular"


def with_defaults(asked: Sequence[Case]) -> list[Case]:
    """The checks asked for, and every default one that they don't replace, comparisons aside."""
    kinds = {case.kind for case in asked}
    usual = (case for case in default_suite() if case.check and case.kind not in kinds)
    return [*asked, *(case for case in usual if not isinstance(case.check, Comparison))]


def incumbent(job: Job) -> tuple[str, Model]:
    """Whom a first release faces: the file's baseline or `current`, or else `popular`."""
    named = job.rules.baseline if job.rules.baseline in job.models else None
    label = named or incumbent_among(job.models) or POPULAR
    return label, job.models.get(label) or as_model(POPULAR)


def contest(
    job: Job, candidate: Model, rival: tuple[str, Model] | None, must_beat: bool
) -> tuple[list[Case], dict[str, Model]]:
    """The backtest's checks, and its models with the baseline first.

    A routine refresh has no `rival`. A candidate with the rival's own settings can't be expected
    to beat it, so it must only be no worse. Every candidate must be no worse than `popular`.
    """
    stand_ins = {None, *INCUMBENTS, job.rules.baseline} - {POPULAR}
    facing, others = [], []
    for case in with_defaults(job.cases):
        check = case.check
        named = isinstance(check, Comparison) and check.model in (None, CANDIDATE)
        if isinstance(check, Comparison) and named and check.baseline in stand_ins:
            facing.append(check.replace(baseline=None))
        elif case.kind.group != "data":
            others.append(case)
    checks: list[Check] = [] if rival is None else list(_against_rival(facing, must_beat))
    floors = (case.check for case in others if isinstance(case.check, Beats | NoWorse))
    if (rival is None or rival[0] != POPULAR) and all(one.baseline != POPULAR for one in floors):
        checks.append(NoWorse(baseline=POPULAR, by=[]))
    cases = [*(Case(type(check), check, True) for check in checks), *others]
    named_models = {
        getattr(case.check, key, None) for case in cases for key in ("model", "baseline")
    }
    models = dict([rival or (POPULAR, job.models.get(POPULAR) or as_model(POPULAR))])
    models |= {
        label: job.models[label] for label in job.models if label in named_models - {*models}
    }
    return cases, models | {CANDIDATE: candidate}


def _against_rival(asked: list[Comparison], must_beat: bool) -> list[Comparison]:
    if not must_beat:
        kept: list[Comparison] = [check for check in asked if isinstance(check, NoWorse)]
        return kept or [NoWorse(metric=next((check.metric for check in asked), None))]
    if any(isinstance(check, Beats | NoWorse) and not check.warn for check in asked):
        return asked
    return asked + [kind() for kind in (Beats, NoWorse) if kind not in map(type, asked)]
