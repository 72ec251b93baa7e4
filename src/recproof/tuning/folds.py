"""Folds to tune on, cut from rows that no reported fold is judged on."""

from dataclasses import replace

from recproof.data.calendar import days, midnight_before
from recproof.data.splits import SPLITS, Rolling, Split
from recproof.data.splits.given import Given
from recproof.errors import InputError
from recproof.evaluation.plan import Plan
from recproof.models.outside.frozen import Frozen


def tuning_plan(reported: Plan, label: str, folds: int) -> Plan:
    """The same protocol for one model, moved back to before the first reported fold."""
    if isinstance(model := reported.models[label], Frozen):
        raise InputError(
            f"{model.spec} can't be tuned: it was trained elsewhere, perhaps on the days that a "
            "search would judge it on."
        )
    log, first = reported.log, reported.folds[0]
    if isinstance(reported.split, Rolling):
        split: Split = _before(reported.split, reported, folds)
    elif first.cutoff is None and len(reported.folds) > 1:
        raise InputError(
            f"Every row is judged in some fold of --split {reported.split.name}, which leaves none "
            f"to tune on.\nTune with a split that has one fold, such as random."
        )
    else:
        log, split = replace(log, coded=log.coded[first.train]), reported.split
        if isinstance(split, Given):
            split = SPLITS["random"]()
    split = split.replace(repeats="exclude" if reported.exclude_seen else "allow")
    return Plan.of(log, {label: model}, split, reported.rules.replace(baseline=label))


def _before(split: Rolling, reported: Plan, folds: int) -> Rolling:
    """Where the log is short, the training window gives way first, then the horizon."""
    end = reported.folds[0].cutoff
    assert end is not None
    span = (end - midnight_before(reported.log.first)).days
    if span < 2:
        raise InputError(
            "The log has no days before the first cutoff to tune on. Use fewer --folds."
        )
    horizon = max(1, min(days(split.horizon).days, span // 3))
    every = max(1, horizon // folds)
    folds = min(folds, 1 + span // 3 // every)
    room = span - horizon - (folds - 1) * every
    train = min(days(split.train).days, room)
    return split.replace(train=train, horizon=horizon, every=every, folds=folds, until=end)
