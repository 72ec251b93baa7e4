"""From one row per unit to an experiment's figures and verdicts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl

from recproof.arrays import Array
from recproof.errors import InputError, examples, unknown
from recproof.experiments import checks
from recproof.experiments.contrast import Row, Sample, contrast, omnibus, with_cuped
from recproof.experiments.design import Design
from recproof.experiments.measures import Measure
from recproof.experiments.result import Experiment
from recproof.experiments.units import EPOCH, TWO_ARMS, Period, Units
from recproof.finding import Finding
from recproof.statistics.clustered import CONFIDENCE
from recproof.statistics.multiple import holm
from recproof.statistics.sequential import single_look_level
from recproof.threads import in_parallel

MAX_ARMS = 50
MAX_SLICES = 200
_MOST_POINTS = 40
_UNITS_A_TICK = 1000
_CONTROLS = ["control", "ctrl", "champion", "baseline", "a", "0", "false", "off", "holdout"]

Columns = Mapping[str, Array]
Arms = Mapping[str, Columns]


def analyse(
    units: Units,
    measures: Sequence[Measure],
    period: Period | None,
    design: Design,
    source: dict[str, Any],
) -> Experiment:
    """`source` says what was read: its name, its `rows`, and its `columns` by role."""
    table = units.table
    labels = _arm_labels(table["variant"], design)
    judge = _Judge(labels, design.test, _clock(design, period, len(table)), period)
    arms = judge.split(table)
    figures = judge.figures(arms, measures, {})
    figures["comparisons"] = _corrected(figures["comparisons"])
    by = [name.removeprefix("slice:") for name in table.columns if name.startswith("slice:")]
    slices = [judge.figures(judge.split(part), measures, key) for key, part in _slices(table, by)]
    counts = {arm: len(columns["treated"]) for arm, columns in arms.items()}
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
    """Compares the arms, of which the first is the control, at one moment."""

    labels: list[str]
    test: str
    clock: float | None
    period: Period | None

    def split(self, table: pl.DataFrame) -> Arms:
        numbers = table.select(pl.exclude("variant", "^slice:.*$"))
        parts = in_parallel(lambda arm: numbers.filter(table["variant"] == arm), self.labels)
        return {
            arm: {"treated": np.broadcast_to(arm != self.labels[0], len(part))}
            | {column.name: column.to_numpy() for column in part}
            for arm, part in zip(self.labels, parts, strict=True)
        }

    def figures(
        self, arms: Arms, measures: Sequence[Measure], key: dict[str, str]
    ) -> dict[str, list[Row]]:
        pairs = [(measure, arm) for measure in measures for arm in arms]
        samples = {(m, arm): self.sample(m, arms[arm]) for m, arm in pairs}
        levels = in_parallel(lambda pair: self._level(samples[pair][0]), pairs)
        figures: dict[str, list[Row]] = {"metrics": [], "comparisons": [], "omnibus": []}
        for (measure, arm), level in zip(pairs, levels, strict=True):
            missing = len(arms[arm]["treated"]) - level["n"]
            names = {"variant": arm, "metric": measure.name, "slice": key}
            figures["metrics"].append(names | level | {"missing": missing})
        for measure in measures:
            adjusted = _adjusted({arm: samples[measure, arm] for arm in arms})
            rows = self.compare(measure, adjusted, key)
            figures["comparisons"] += rows
            if len(arms) > 2 and not key:
                test = omnibus(list(adjusted.values()), {row["test"] for row in rows}, self.clock)
                figures["omnibus"].append({"metric": measure.name} | test)
        return figures

    def sample(self, measure: Measure, columns: Columns) -> tuple[Sample, list[Array]]:
        """The units that have a value, and their covariates."""
        sums = {term: columns[f"sum:{measure.name}:{term}"] for term in measure.terms}
        sums["treated"] = columns["treated"]
        if self.period:
            sums["days"] = self.period.whole_until - columns["entered"]
        values = measure.values(sums)
        earlier = [columns[name] for name in _covariates(list(columns), measure)]
        if np.isnan(values[0].sum()):
            known = ~np.isnan(values[0])
            values, earlier = [one[known] for one in values], [one[known] for one in earlier]
        return Sample(*values), earlier

    def compare(
        self, measure: Measure, samples: Mapping[str, Sample], key: dict[str, str]
    ) -> list[Row]:
        control, *variants = self.labels
        no_lift = dict.fromkeys(["lift", "lift_low", "lift_high"] if measure.is_return else [])
        return [
            {"variant": arm, "control": control, "metric": measure.name, "slice": key}
            | contrast(samples[arm], samples[control], self.test, self.clock)
            | no_lift
            for arm in variants
        ]

    def _level(self, sample: Sample) -> Row:
        level = single_look_level(1 - CONFIDENCE, self.clock) if self.clock else 1 - CONFIDENCE
        reason = sample.fault or (None if sample.level.error else "every unit has the same value")
        low, high = (None, None) if reason else sample.level.interval(1 - level)
        median, mode = _median_and_mode(sample.each)
        figures = {"value": sample.level.value, "low": low, "high": high, "n": len(sample)}
        return figures | {"median": median, "mode": mode, "reason": reason}


def _median_and_mode(values: Array) -> tuple[float | None, float | None]:
    """The mode is the smallest of the commonest values, and None if no value repeats."""
    if not len(values):
        return None, None
    distinct, counts = np.unique(values, return_counts=True)
    middle = np.searchsorted(counts.cumsum(), [(len(values) + 1) // 2, len(values) // 2 + 1])
    mode = float(distinct[counts.argmax()]) if counts.max() > 1 else None
    return float(distinct[middle].mean()), mode


def _covariates(columns: Sequence[str], measure: Measure) -> list[str]:
    own = [f"before:{measure.name}:{term}" for term in measure.terms]
    return [name for name in columns if name.startswith("cuped:") or name in own]


def _adjusted(samples: Mapping[str, tuple[Sample, list[Array]]]) -> dict[str, Sample]:
    plain = {arm: sample for arm, (sample, _) in samples.items()}
    earlier = {arm: np.column_stack(columns) for arm, (_, columns) in samples.items() if columns}
    return with_cuped(plain, earlier) if earlier else plain


def _arm_labels(variants: pl.Series, design: Design) -> list[str]:
    """The control, then the others."""
    found = sorted(variants.unique())
    labels = list(design.shares or found)
    if not found or not 2 <= len(labels) <= MAX_ARMS:
        raise InputError(
            f"An experiment needs 2 to {MAX_ARMS} arms, and the usable units are in "
            f"{len(found):,}: {examples(found) or 'none'}\nCheck --variant and --unit."
        )
    for arm in set(found) - set(labels):
        raise InputError(f"--shares gives no share to the arm '{arm}'. It has: {', '.join(labels)}")
    wanted = _CONTROLS if design.control is None else [design.control.strip().lower()]
    matches = [arm for name in wanted for arm in labels if arm.lower() == name]
    if not matches and design.control is not None:
        raise unknown("arm", design.control, labels)
    if not matches:
        raise InputError(f"Say which arm is the control with --control: {', '.join(labels)}")
    control = design.control if design.control in matches else matches[0]
    return sorted(labels, key=lambda arm: arm != control)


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
    members = {arm: (table["variant"] == arm).arg_true().to_numpy() for arm in judge.labels}
    stride, done = -(-len(period.days) // _MOST_POINTS), -(2**31)
    for place in range((len(period.days) - 1) % stride, len(period.days), stride):
        day = period.days[place]
        for totals, steps in zip(sums.values(), units.steps.values(), strict=True):
            new = steps.filter(pl.col("day").is_between(done, day, closed="right"))
            np.add.at(totals, new["unit"].to_numpy(), new["added"].cast(pl.Float64).to_numpy())
        so_far = replace(period, whole_until=min(period.whole_until, day + 1))
        then, done = replace(judge, period=so_far, clock=judge.clock and place + 1), day
        samples = {}
        for arm, rows in members.items():
            present = rows[columns["entered"][rows] <= day]
            own = {name: column[present] for name, column in columns.items()}
            own["treated"] = np.broadcast_to(arm != judge.labels[0], len(present))
            samples[arm] = then.sample(measure, own)
        yield from then.compare(measure, _adjusted(samples), {"day": _date(day)})


def _date(day: int) -> str:
    return f"{EPOCH + timedelta(days=day):%Y-%m-%d}" if day > 3650 else f"day {day}"


def _protocol(
    judge: _Judge, design: Design, measures: Sequence[Measure], table: pl.DataFrame
) -> dict[str, Any]:
    days = judge.period.days if judge.period else None
    earlier = any(name.startswith("before:") for name in table.columns)
    return {
        "control": judge.labels[0],
        "variants": judge.labels,
        "metrics": [
            {"name": m.name, "definition": m.definition, "higher_is_better": m.higher_is_better}
            for m in measures
        ],
        "test": design.test,
        "sequential": judge.clock is not None,
        "period": days and [_date(days[0]), _date(days[-1])],
        "cuped": [*design.cuped, *(["rows from before each unit entered"] if earlier else [])],
    }
