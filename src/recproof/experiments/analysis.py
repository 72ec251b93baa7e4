"""From one row per unit to an experiment's figures and verdicts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl

from recproof.errors import InputError
from recproof.experiments import checks
from recproof.experiments.arms import Columns, arm_labels, code_of, stretches
from recproof.experiments.contrast import Row, contrast, omnibus, with_cuped
from recproof.experiments.design import Design
from recproof.experiments.measures import Measure
from recproof.experiments.result import Experiment
from recproof.experiments.samples import Sample, Stretch
from recproof.experiments.units import EPOCH, TWO_ARMS, Period, Units
from recproof.finding import Finding
from recproof.statistics.clustered import CONFIDENCE
from recproof.statistics.multiple import holm
from recproof.statistics.sequential import single_look_level
from recproof.threads import in_parallel

MAX_SLICES = 200
_MOST_POINTS = 40
_ABSENT = np.uint32(2**32 - 1)
_UNITS_A_TICK = 1000


def analyse(
    units: Units,
    measures: Sequence[Measure],
    period: Period | None,
    design: Design,
    source: dict[str, Any],
) -> Experiment:
    """`source` says what was read: its name, its `rows`, and its `columns` by role."""
    table = units.table
    labels = arm_labels(table["variant"], design)
    clock = _clock(design, period, len(table))
    judge = _Judge({arm: code_of(arm) for arm in labels}, design.test, clock, period)
    figures = judge.figures(table, measures, {})
    figures["comparisons"] = _corrected(figures["comparisons"])
    by = [name.removeprefix("slice:") for name in table.columns if name.startswith("slice:")]
    slices = [judge.figures(part, measures, key) for key, part in _slices(table, by)]
    counts = judge.sizes(table)
    ratio = checks.sample_ratio(counts, design.shares or dict.fromkeys(labels, 1 / len(labels)))
    findings = [
        checks.check_ratio(ratio),
        *checks.check_two_arms(units.left_out[TWO_ARMS], len(table)),
        *checks.check_end(design.end, period),
        *_missing(measures, figures["metrics"], counts),
    ]
    withheld = any(finding.status == "fail" for finding in findings)
    set_aside = source["set_aside"] + units.set_aside
    record = {
        "protocol": _protocol(judge, design, measures, table) | {"by": by},
        "input": source | {"used": source["rows"] - set_aside.total(), "set_aside": {**set_aside}},
        "population": {"units": len(table), "left_out": {**units.left_out}},
        "metrics": [row for one in (figures, *slices) for row in one["metrics"]],
        "comparisons": figures["comparisons"]
        + _corrected([row for one in slices for row in one["comparisons"]]),
        "omnibus": figures["omnibus"],
        "verdicts": _verdicts(figures["comparisons"], measures, withheld),
        "sample_ratio": ratio,
        "daily": list(_over_time(units, measures[0], judge)),
        "findings": [asdict(finding) for finding in findings],
    }
    return Experiment(record)


@dataclass(frozen=True)
class _Judge:
    """Compares the arms at one moment. `arms` has their codes by label, the control first."""

    arms: dict[str, int]
    test: str
    clock: float | None
    period: Period | None

    def figures(
        self, table: pl.DataFrame, measures: Sequence[Measure], key: dict[str, str]
    ) -> dict[str, list[Row]]:
        columns, sizes = stretches(table), self.sizes(table)
        samples = {measure: self.samples(measure, columns) for measure in measures}
        pairs = [(measure, arm) for measure in measures for arm in self.arms]
        levels = in_parallel(self._level, [samples[measure][arm] for measure, arm in pairs])
        figures: dict[str, list[Row]] = {"metrics": [], "comparisons": [], "omnibus": []}
        for (measure, arm), level in zip(pairs, levels, strict=True):
            names = {"variant": arm, "metric": measure.name, "slice": key}
            figures["metrics"].append(names | level | {"missing": sizes[arm] - level["n"]})
        for measure in measures:
            adjusted = self.adjusted(measure, columns) or samples[measure]
            rows = self.compare(measure, adjusted, key)
            figures["comparisons"] += rows
            if len(self.arms) > 2 and not key:
                test = omnibus(list(adjusted.values()), {row["test"] for row in rows}, self.clock)
                figures["omnibus"].append({"metric": measure.name} | test)
        return figures

    def sizes(self, table: pl.DataFrame) -> dict[str, int]:
        return {arm: int((table["variant"] == arm).sum()) for arm in self.arms}

    def samples(self, measure: Measure, columns: Sequence[Columns]) -> dict[str, Sample]:
        return self._by_arm([self._values(measure, some) for some in columns])

    def adjusted(self, measure: Measure, columns: Sequence[Columns]) -> dict[str, Sample] | None:
        """The samples after CUPED, if there is anything to adjust for."""
        if not (names := _covariates(list(columns[0]), measure)):
            return None
        whole = {name: np.concatenate([some[name] for some in columns]) for name in columns[0]}
        arms, values = self._values(measure, whole)
        known = ~np.isnan(values[0]) & (arms != _ABSENT)
        earlier = np.column_stack([whole[name][known] for name in names])
        return self._by_arm([with_cuped(Stretch(arms[known], [v[known] for v in values]), earlier)])

    def compare(
        self, measure: Measure, samples: Mapping[str, Sample], key: dict[str, str]
    ) -> list[Row]:
        control, *variants = self.arms
        no_lift = dict.fromkeys(["lift", "lift_low", "lift_high"] if measure.is_return else [])
        return [
            {"variant": arm, "control": control, "metric": measure.name, "slice": key}
            | contrast(samples[arm], samples[control], self.test, self.clock)
            | no_lift
            for arm in variants
        ]

    def _by_arm(self, units: list[Stretch]) -> dict[str, Sample]:
        samples = in_parallel(lambda code: Sample(units, code), self.arms.values())
        return dict(zip(self.arms, samples, strict=True))

    def _values(self, measure: Measure, columns: Columns) -> Stretch:
        sums = {term: columns[f"sum:{measure.name}:{term}"] for term in measure.terms}
        if measure.is_return:
            sums["treated"] = columns["variant"] != next(iter(self.arms.values()))
        if self.period:
            sums["days"] = self.period.whole_until - columns["entered"]
        return Stretch(columns["variant"], measure.values(sums))

    def _level(self, sample: Sample) -> Row:
        level = single_look_level(1 - CONFIDENCE, self.clock) if self.clock else 1 - CONFIDENCE
        reason = sample.fault or (None if sample.level.error else "every unit has the same value")
        low, high = (None, None) if reason else sample.level.interval(1 - level)
        median, mode = sample.median_and_mode()
        figures = {"value": sample.level.value, "low": low, "high": high, "n": len(sample)}
        return figures | {"median": median, "mode": mode, "reason": reason}


def _covariates(columns: Sequence[str], measure: Measure) -> list[str]:
    own = [f"before:{measure.name}:{term}" for term in measure.terms]
    return [name for name in columns if name.startswith("cuped:") or name in own]


def _clock(design: Design, period: Period | None, units: int) -> float | None:
    """Days, since returning users add information without adding units."""
    asked = "sequential" in design.model_fields_set
    if not (design.sequential if asked else period and not design.end):
        return None
    return len(period.days) if period else max(1, units / _UNITS_A_TICK)


def _slices(table: pl.DataFrame, by: list[str]) -> Iterator[tuple[dict[str, str], pl.DataFrame]]:
    for name in by:
        column = pl.col(f"slice:{name}").cast(pl.String).fill_null("(blank)")
        labelled = table.with_columns(column)
        if (count := labelled[f"slice:{name}"].n_unique()) > MAX_SLICES:
            raise InputError(
                f"Slicing by {name} gives {count:,} slices, and the limit is {MAX_SLICES}. "
                "Group its values first."
            )
        parts = labelled.partition_by(f"slice:{name}", as_dict=True)
        yield from (({name: key[0]}, parts[key]) for key in sorted(parts))


def _corrected(rows: list[Row]) -> list[Row]:
    adjusted = holm([row["p_value"] for row in rows])
    return [
        row | {"p_value": p_value, "p_unadjusted": row["p_value"]}
        for row, p_value in zip(rows, adjusted, strict=True)
    ]


def _missing(
    measures: Sequence[Measure], rows: list[Row], counts: dict[str, int]
) -> Iterator[Finding]:
    """Only the deciding metric can withhold the verdict."""
    for measure in measures:
        lost = {row["variant"]: row["missing"] for row in rows if row["metric"] == measure.name}
        for finding in checks.check_missing(measure.name, lost, counts):
            yield finding if measure is measures[0] else replace(finding, status="warn")


def _verdicts(rows: list[Row], measures: Sequence[Measure], withheld: bool) -> list[Row]:
    """The first metric decides. Any other that is shown to be worse is named as `harmed`."""
    welcome = {measure.name: measure.higher_is_better for measure in measures}

    def outcome(row: Row) -> str:
        if withheld:
            return "withheld"
        if row["p_value"] is None or row["p_value"] >= 1 - CONFIDENCE:
            return "inconclusive"
        higher = row["superiority"] > 0.5 if "superiority" in row else row["difference"] > 0
        return "beats" if higher == welcome[row["metric"]] else "loses"

    def harmed(arm: str) -> list[str]:
        own = [row for row in rows if row["variant"] == arm][1:]
        return [row["metric"] for row in own if outcome(row) == "loses"]

    return [
        {name: row[name] for name in ("variant", "control", "metric", "lift")}
        | {"low": row["lift_low"], "high": row["lift_high"]}
        | {"outcome": outcome(row), "harmed": harmed(row["variant"])}
        for row in rows
        if row["metric"] == measures[0].name
    ]


def _over_time(units: Units, measure: Measure, judge: _Judge) -> Iterator[Row]:
    """The first metric's comparisons as they stood at the end of each day."""
    if not (period := judge.period) or not units.steps:
        return
    table = units.table
    sums = {f"sum:{measure.name}:{term}": np.zeros(len(table)) for term in units.steps}
    fixed = ["entered", *_covariates(table.columns, measure)]
    columns = sums | {name: table[name].to_numpy() for name in fixed}
    arms = table["variant"].to_physical().to_numpy()
    stride, done = -(-len(period.days) // _MOST_POINTS), -(2**31)
    for place in range((len(period.days) - 1) % stride, len(period.days), stride):
        day = period.days[place]
        for totals, steps in zip(sums.values(), units.steps.values(), strict=True):
            new = steps.filter(pl.col("day").is_between(done, day, closed="right"))
            np.add.at(totals, new["unit"].to_numpy(), new["added"].cast(pl.Float64).to_numpy())
        so_far = replace(period, whole_until=min(period.whole_until, day + 1))
        then, done = replace(judge, period=so_far, clock=judge.clock and place + 1), day
        present = [columns | {"variant": np.where(columns["entered"] <= day, arms, _ABSENT)}]
        samples = then.adjusted(measure, present) or then.samples(measure, present)
        yield from then.compare(measure, samples, {"day": _date(day)})


def _date(day: int) -> str:
    return f"{EPOCH + timedelta(days=day):%Y-%m-%d}" if day > 3650 else f"day {day}"


def _protocol(
    judge: _Judge, design: Design, measures: Sequence[Measure], table: pl.DataFrame
) -> dict[str, Any]:
    days = judge.period.days if judge.period else None
    earlier = any(name.startswith("before:") for name in table.columns)
    return {
        "control": next(iter(judge.arms)),
        "variants": list(judge.arms),
        "metrics": [
            {"name": m.name, "definition": m.definition, "higher_is_better": m.higher_is_better}
            for m in measures
        ],
        "test": design.test,
        "sequential": judge.clock is not None,
        "period": days and [_date(days[0]), _date(days[-1])],
        "cuped": [*design.cuped, *(["rows from before each unit entered"] if earlier else [])],
    }
