"""Settling everything that a backtest leaves to the data: folds, repeats, models and baseline."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from recproof.data.calendar import DAY
from recproof.data.log import Log
from recproof.data.relevance import Relevance, choose_relevance
from recproof.data.repeats import excludes_seen, repeat_share
from recproof.data.splits import Fold, Rolling, Split
from recproof.errors import InputError, examples, unknown
from recproof.evaluation.rules import Rules
from recproof.finding import Finding
from recproof.metrics import Asked
from recproof.models.base import Model
from recproof.models.outside.frozen import Frozen
from recproof.models.specs import as_model, labelled_models

INCUMBENTS = ("current", "champion", "baseline")


@dataclass(frozen=True, eq=False)
class Plan:
    """A backtest with every choice made."""

    log: Log
    split: Split
    rules: Rules
    models: dict[str, Model]
    baseline: str
    folds: list[Fold]
    relevance: Relevance
    exclude_seen: bool
    repeat_share: float
    findings: list[Finding]

    @classmethod
    def of(
        cls,
        log: Log,
        models: dict[str, Model],
        split: Split,
        rules: Rules,
        metrics: Sequence[Asked] = (),
        share: float | None = None,
    ) -> Self:
        """With no models, the usual rivals run. With no baseline, `popular` joins as one, or
        `bias` if the first metric is of ratings. `share` is the `repeat_share`, if it is known."""
        if rules.graded_by and not log.has(rules.graded_by):
            raise InputError(
                f"--gain {rules.gain} needs that column, and {log.source} has none.\n"
                f"Name it with --{rules.gain}."
            )
        relevance = choose_relevance(log, rules.relevant)
        folds, findings = _folds(log, split, rules, models)
        if share is None:
            share = repeat_share(log.coded[folds[0].train], relevance)
        exclude = excludes_seen(split.repeats, share)
        findings += _unknown_ignored(log, rules)
        of_ratings = bool(metrics) and metrics[0].metric.reads == "ratings"
        rivals = ["popular", *["buy-again"] * (not exclude), "item-knn", "als"]
        if of_ratings:
            rivals = ["bias", "user-mean", "als:feedback=explicit"]
        models, usual = models or labelled_models(rivals), rivals[0]
        baseline = rules.baseline or next(
            (label for label, model in models.items() if model.name == usual), usual
        )
        if baseline in (usual, "popular") and baseline not in models:
            models = {baseline: as_model(baseline), **models}
        if baseline not in models:
            raise unknown("baseline", baseline, models)
        return cls(log, split, rules, models, baseline, folds, relevance, exclude, share, findings)

    def protocol(self) -> dict[str, Any]:
        """The settings as they were used, with a description."""
        first, last = self.folds[0], self.folds[-1]
        period = (
            first.cutoff and last.end and [f"{first.cutoff:%Y-%m-%d}", f"{last.end - DAY:%Y-%m-%d}"]
        )
        repeats = f"Repeats are {'excluded' if self.exclude_seen else 'allowed'}"
        if self.split.repeats == "auto":
            repeats += f" ({self.repeat_share:.1%} of the first window's events repeat)"
        graded = f", graded by {self.rules.gain}" * bool(self.rules.graded_by)
        hits = f"Hits: {self.relevance.description}{graded}."
        return {
            "split": self.split.name,
            **self.split.model_dump(),
            **self.rules.model_dump(mode="json"),
            "folds": len(self.folds),
            "cutoffs": [fold.name for fold in self.folds if fold.cutoff],
            "period": period,
            "timezone": self.log.timezone,
            "repeats": "exclude" if self.exclude_seen else "allow",
            "repeat_share": self.repeat_share,
            "hits": self.relevance.description,
            "baseline": self.baseline,
            "models": {label: model.spec for label, model in self.models.items()},
            "description": f"{self.split.describe(self.folds)} {hits} {repeats}."
            + self.rules.remarks,
        }


def incumbent_among(labels: Collection[str]) -> str | None:
    """The label that makes a model a gate's baseline, where none is named."""
    return next((label for label in INCUMBENTS if label in labels), None)


def _unknown_ignored(log: Log, rules: Rules) -> list[Finding]:
    absent = [item for item in rules.ignore_items if item not in log.item_ids]
    message = f"--ignore-items names items that {log.source} lacks: {examples(absent)}."
    return [Finding("ignore-items", "warn", message)] if absent else []


def _folds(
    log: Log, split: Split, rules: Rules, models: dict[str, Model]
) -> tuple[list[Fold], list[Finding]]:
    """A model that can't be refitted sets the folds for all."""
    frozen = [model for model in models.values() if isinstance(model, Frozen)]
    if not frozen:
        folds = split.plan(log, rules.seed)
        return folds, split.findings(log, folds)
    if not isinstance(split, Rolling):
        raise InputError(
            f"{frozen[0].spec} can't be refitted, so --split {split.name} would judge it on rows "
            "that it may have learnt from.\nUse the rolling backtest, or recproof score."
        )
    wanted = _cutoffs(log, frozen, rules)
    folds = split.plan_at(log, wanted)
    unjudged = sorted(set(wanted) - {fold.cutoff for fold in folds})
    if not unjudged:
        return folds, []
    message = (
        f"{len(unjudged)} of the lists' {len(wanted)} cutoffs are too near the log's ends to judge."
    )
    days = [f"{cutoff:%Y-%m-%d}" for cutoff in unjudged]
    remedy = "Shorten --horizon or --train to include them."
    return folds, [Finding("cutoffs", "warn", message, examples=days[:5], remedy=remedy)]


def _cutoffs(log: Log, frozen: list[Frozen], rules: Rules) -> list[datetime]:
    dated, undated = [], []
    for model in frozen:
        if cutoffs := model.cutoffs(log):
            dated.append(set(cutoffs))
        else:
            until = model.trained_until or rules.trained_until
            undated.append(
                model.model_copy(update={"trained_until": until}).first_honest_cutoff(log)
            )
    shared = set.intersection(*dated, *([{max(undated)}] if undated else []))
    if not shared:
        raise InputError(
            f"These models have no cutoff in common: {', '.join(model.spec for model in frozen)}.\n"
            "All models are judged on the same folds, so give them lists for the same days."
        )
    return sorted(shared)
