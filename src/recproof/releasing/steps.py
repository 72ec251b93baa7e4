"""The steps of a release. Each returns what is worth logging."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from recproof.checks.base import ModelCheck
from recproof.checks.days import Freshness
from recproof.checks.embeddings import EmbeddingDrift
from recproof.checks.evidence import CANDIDATE, Evidence, Fit
from recproof.checks.gate import Gate, decide, run_gate
from recproof.checks.suites import HEALTH, Case
from recproof.data.calendar import DAY, days, midnight_before, midnight_of
from recproof.data.eligibility import blocked_items
from recproof.data.splits import Rolling
from recproof.engine.evidence import gather
from recproof.engine.fitting import Fitting, fit_model
from recproof.errors import InputError
from recproof.finding import Finding
from recproof.models import saving
from recproof.models.base import Model
from recproof.models.fitted import Fitted
from recproof.models.specs import as_model
from recproof.releasing import guards
from recproof.releasing.contest import CHAMPION, contest, incumbent, with_defaults
from recproof.releasing.draft import Draft
from recproof.releasing.feedback import with_feedback
from recproof.releasing.options import Job
from recproof.releasing.recipe import changes, digest, own_code, recipe_of, settings_of
from recproof.releasing.stored_lists import Keeper, stored_lists
from recproof.store.durable import replace_text
from recproof.store.events import read_feedback
from recproof.store.versions import Store
from recproof.tuning.search import search

Notes = dict[str, Any]
ROUTINE = "routine"
_PART = "recipe's "


def written_rules(job: Job) -> dict[str, Any]:
    """Whatever shapes a model's lists, besides its own settings and the data."""
    rules = job.rules.model_dump(include={"relevant", "fill", "seed", "segments", "segment_count"})
    rules |= job.split.model_dump(include={"train", "repeats"})
    return rules | {
        "ignore_items": sorted(job.rules.ignore_items),
        "feedback": job.options.feedback,
    }


def asked_for(job: Job) -> dict[str, Any]:
    """The recipe as the file has it, before the data or a search settles anything."""
    tuning = job.tuning and [job.tuning[0].name, job.tuning[1].model_dump()]
    return recipe_of(job.models[CANDIDATE], written_rules(job)) | {"tuning": tuning}


@dataclass(eq=False)
class Steps:
    """Each step reads the draft and adds to it."""

    job: Job
    store: Store
    draft: Draft

    def ingest(self) -> Notes:
        job, export = self.job, self.job.read()
        job.split.plan(export)
        log = with_feedback(export, read_feedback(self.store.events), job.options.feedback)
        self.draft.logs = [export, log]
        data = guards.described(export, self._until) | {"feedback": len(log) - len(export)}
        asked = asked_for(job)
        inputs = {
            "data": digest([export.fingerprint(), job.split.until]),
            "feedback": log.fingerprint() if data["feedback"] else "",
            "asked": digest(asked),
            "written": digest(asked["settings"]),
            "gate": self.draft.state.config,
        }
        self.record.update(faced=self.store.pointer().champion, data=data, inputs=inputs)
        self.record.update(model=job.models[CANDIDATE].spec)
        return data | {"fingerprint": inputs["data"]}

    def validate(self) -> Notes:
        """Feedback must not make a stalled export look fresh, but it can bring bots."""
        (export, log), findings = self.draft.logs, []
        cases = [case for case in with_defaults(self.job.cases) if case.kind.group == "data"]
        bots = [case for case in cases if case.kind.name == "bots"]
        others = [case for case in cases if case not in bots]
        if self.champion and not self._until and all(one.kind is not Freshness for one in cases):
            others += [Case(Freshness, one, True) for one in guards.freshness_of(self.champion)]
        self.draft.gate = run_gate(others, Evidence(export, until=self._until))
        findings += run_gate(bots, Evidence(log)).findings
        if self.champion:
            findings += [
                guards.lost_events(export, self.champion["data"], self.job.options.max_lost)
            ]
        return self._add(findings)

    def label(self) -> Notes:
        """Settles what is a hit and what a repeat. Objectives weigh the events in each fit."""
        plan = self._gather([], {CANDIDATE: self.job.models[CANDIDATE]}).plan
        assert plan
        settled = {key: plan.protocol()[key] for key in ("hits", "repeats", "timezone")}
        self.record["recipe"] = {"rules": written_rules(self.job) | settled}
        self._choose(self.job.models[CANDIDATE])
        return settled

    def tune(self) -> Notes:
        if self.job.tuning is None:
            return {"skipped": True}
        plan = self._gather([], {CANDIDATE: self.job.models[CANDIDATE]}).plan
        assert plan
        tuned = search(plan, CANDIDATE, *self.job.tuning)
        self.draft.state.tuned, self._gate.charts["tuning"] = tuned.best, tuned.to_dict()
        return {"trials": len(tuned.trials), "best": tuned.best}

    def backtest(self) -> Notes:
        """If nightly tuning finds no winner, the champion's settings are refreshed instead."""
        tuned, champion, findings = self.draft.state.tuned, self.champion, []
        gate = self._contest(as_model(tuned) if tuned else self.job.models[CANDIDATE])
        as_before = champion and champion["inputs"]["written"] == self.record["inputs"]["written"]
        if champion and tuned and as_before and not gate.passed and "settings" in self._changes:
            message = f"{tuned} did not pass against the champion, whose settings were kept."
            findings = [Finding("tuning", "warn", message)]
            gate = self._contest(as_model(champion["model"]))
        if champion and self.record["change"] == ROUTINE and self._shares_days_with(champion):
            findings += guards.metric_drop(gate, champion["metrics"], self.job.options.max_drop)
        gate.findings = self._gate.findings + gate.findings
        gate.tables, gate.charts = self._gate.tables | gate.tables, self._gate.charts | gate.charts
        self.draft.gate = gate
        return {"change": self.record["change"], "baseline": gate.baseline, **self._add(findings)}

    def refit(self) -> Notes:
        """The window is as long as in the backtest, plus any feedback after the export's end."""
        (export, log), rules = self.draft.logs, self.record["recipe"]["rules"]
        late = DAY * 0 if self._until else midnight_before(log.last) - midnight_before(export.last)
        settings = {name: rules[name] for name in ("repeats", "relevant", "fill", "seed")}
        settings |= {"train": days(rules["train"]) + late, "until": self.job.split.until}
        fitted = fit_model(log, self._model, Fitting(**settings))
        train = fitted.train
        blocked = blocked_items(train.item_ids, train.items, rules["ignore_items"], train.cutoff)
        fitted = replace(fitted, unavailable=blocked)
        fitted.save(self.draft.files)
        if code := own_code(self._model):
            replace_text(self.draft.files / saving.CODE, json.dumps(code))
        self._add([guards.round_trip(fitted, self._saved)])
        return {"events": len(train.coded), "items": len(train.item_ids)}

    def verify(self) -> Notes:
        """The health checks again, on the saved file. Only a routine refresh may not drift."""
        routine, cases, findings = self.record["change"] == ROUTINE, [], []
        for case in with_defaults(self.job.cases):
            check = case.check
            if (
                isinstance(check, ModelCheck)
                and check.group in HEALTH
                and check.model in (None, CANDIDATE)
            ):
                loose = isinstance(check, EmbeddingDrift) and not routine
                cases.append(Case(case.kind, check.replace(warn=True) if loose else check, False))
        fits, options = [Fit.of(self._saved, self._model)], self.job.options
        try:
            if faced := self.record["faced"]:
                fits.insert(0, Fit.of(Fitted.load(self.store.folder(faced), trust_code=True)))
                findings += [
                    guards.lost_ids(self.draft.logs[1], fits[0].train, options.max_lost),
                    guards.list_drift(fits[1], fits[0], options.min_overlap * routine),
                ]
        except InputError as error:
            findings += [Finding("list-drift", "warn", f"The champion won't open: {error}")]
        gate = run_gate(cases, Evidence(self.draft.logs[1], fits={CANDIDATE: fits}))
        self._gate.tables |= gate.tables
        ran = (one for one in gate.findings if one.status != "skip")
        return self._add(
            [*(replace(one, message=f"saved {one.message}") for one in ran), *findings]
        )

    @property
    def record(self) -> dict[str, Any]:
        return self.draft.state.record

    @cached_property
    def champion(self) -> dict[str, Any] | None:
        """The record of the champion that this release began with."""
        return self.store.record(self.record["faced"]) if self.record["faced"] else None

    def on_trial(self) -> dict[str, Any] | None:
        """The challenger's record, if the candidate is that model."""
        name = self.store.pointer().challenger
        record = self.store.record(name) if name else None
        keys = "asked", "written", "recipe", "settings"
        return record if record and self._same_change(record["inputs"], *keys) else None

    def _contest(self, model: Model) -> Gate:
        self._choose(model)
        if refusal := self._withdrawn():
            return replace(self._gate, findings=[refusal], decision="fail")
        rival: tuple[str, Model] | None = None
        must_beat = "settings" in self._changes
        if self.champion is None:
            rival = incumbent(self.job)
            must_beat = settings_of(rival[1]) != settings_of(model)
        elif self._changes:
            rival = CHAMPION, self._champion_model(self.champion)
        cases, models = contest(self.job, model, rival, must_beat)
        evidence = self._gather(cases, models)
        keeper = Keeper.watching(evidence)
        gate = run_gate(cases, evidence)
        keeper.save(self.draft.files)
        self.record["k"] = keeper.k
        return gate

    def _shares_days_with(self, champion: dict[str, Any]) -> bool:
        """Whether both were judged on much the same days, so that no season parts their figures."""
        ours, theirs = (
            datetime.fromisoformat(one["data"]["last"]) for one in (self.record, champion)
        )
        return abs(ours - theirs) < days(self.job.split.horizon) / 2

    def _champion_model(self, champion: dict[str, Any]) -> Model:
        """Its settings, refitted on today's folds, if that still makes the same model."""
        with suppress(InputError):
            model = as_model(champion["model"])
            if recipe_of(model, self.record["recipe"]["rules"]) == champion["recipe"]:
                return model
        if champion["k"] < self.job.metric.k:
            raise InputError(
                f"The champion's stored lists have {champion['k']} items, too few for "
                f"{self.job.metric.name}.\nChange the metric in a release of its own."
            )
        self.store.verify(champion["version"])
        return stored_lists(self.store.folder(champion["version"]))

    def _choose(self, model: Model) -> None:
        recipe = recipe_of(model, self.record["recipe"]["rules"])
        self.record.update(model=model.spec, recipe=recipe)
        self.record["inputs"].update(recipe=digest(recipe), settings=digest(recipe["settings"]))
        parts = {"source": [recipe["settings"], recipe["source"]], **recipe["rules"]}
        self.record["inputs"].update({f"{_PART}{key}": digest(one) for key, one in parts.items()})
        self.record["change"] = (", ".join(self._changes) or ROUTINE) if self.champion else "first"

    def _withdrawn(self) -> Finding | None:
        """A change that was rolled back would win the same backtest again the next night."""
        withdrawn = {} if self.job.options.force else self.store.pointer().withdrawn
        for name, inputs in withdrawn.items():
            if self._same_change(inputs, "recipe", "settings"):
                message = f"This is the model of {name}, which was rolled back."
                remedy = "Restore the champion's settings and code, or release with --force."
                return Finding("rolled-back", "fail", message, remedy=remedy)
        return None

    def _same_change(self, inputs: dict[str, str], *keys: str) -> bool:
        """Whether the candidate departs from the champion as another version did."""
        ours, champions = self.record["inputs"], (self.champion or {}).get("inputs", {})
        keys += tuple(key for key in ours if key.startswith(_PART))
        return any(inputs.get(k) == ours[k] != champions.get(k) for k in keys if k in ours)

    def _gather(self, cases: Sequence[Case], models: dict[str, Model]) -> Evidence:
        """Folds end with the export, since the days after it hold nothing but feedback."""
        export, log = self.draft.logs
        rules = self.record.get("recipe", {}).get("rules", {})
        split: Rolling = self.job.split.replace(
            until=self._until or export.end, repeats=rules.get("repeats", self.job.split.repeats)
        )
        settings = self.job.measuring | self.job.rules.model_dump(exclude_unset=True)
        settings |= {"split": split, "baseline": next(iter(models))}
        return gather(cases, log, models, **settings)

    def _add(self, findings: Iterable[Finding]) -> Notes:
        self._gate.findings += findings
        self._gate.decision = decide(self._gate.findings)
        return {"decision": self._gate.decision}

    @property
    def _gate(self) -> Gate:
        assert self.draft.gate
        return self.draft.gate

    @property
    def _changes(self) -> list[str]:
        return changes(self.champion["recipe"], self.record["recipe"]) if self.champion else []

    @property
    def _model(self) -> Model:
        return (
            as_model(self.record["model"]) if self.draft.state.tuned else self.job.models[CANDIDATE]
        )

    @property
    def _until(self) -> datetime | None:
        until = self.job.split.until
        return midnight_of(until, self.draft.logs[0].timezone) if until else None

    @cached_property
    def _saved(self) -> Fitted:
        return Fitted.load(self.draft.files, trust_code=True)
