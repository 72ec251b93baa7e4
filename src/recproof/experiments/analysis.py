"""From one row per unit to an experiment's figures and verdicts."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import polars as pl

from recproof.data.grouping import Grouping, slices_of
from recproof.data.reading.attributes import spelt_alike
from recproof.errors import InputError
from recproof.experiments import checks
from recproof.experiments.arms import Judge, arm_labels, coded, covariates
from recproof.experiments.contrast import Row
from recproof.experiments.design import Design
from recproof.experiments.measures import Measure
from recproof.experiments.period import Period, day_name
from recproof.experiments.samples import ABSENT
from recproof.experiments.survey import Survey
from recproof.experiments.units import SEVERAL, TWO_ARMS, Units
from recproof.finding import Finding
from recproof.statistics.clustered import CONFIDENCE
from recproof.statistics.multiple import holm

MAX_SLICES = 200
_MOST_POINTS = 40
_UNITS_A_TICK = 1000


def analyse(
    units: Units, measures: Sequence[Measure], period: Period | None, design: Design, has: Survey
) -> dict[str, Any]:
    """The record of an `Experiment`."""
    table = _with_usable_covariates(units.table)
    shares = design.shares or _logged_shares(has)
    arms = arm_labels(table["variant"].unique().to_list(), shares, design.control)
    judge = Judge(coded(arms), design.test, _clock(design, period, len(table)), period)
    figures, counts = judge.figures(table, measures, {}), judge.sizes(table)
    comparisons = _corrected(figures["comparisons"])
    by = [name.removeprefix("slice:") for name in table.columns if name.startswith("slice:")]
    slices = [judge.figures(part, measures, key) for key, part in _slices(table, by)]
    ratio = checks.sample_ratio(counts, shares or dict.fromkeys(counts, 1 / len(counts)))
    findings = [
        checks.check_ratio(ratio),
        *checks.check_two_arms(units.left_out[TWO_ARMS], len(table)),
        *checks.check_end(design.end, period),
        *(
            finding
            for name in design.cuped
            for finding in checks.check_covariate(
                name, table["variant"], judge.arms.values(), table[f"cuped:{name}"]
            )
        ),
        *_missing(measures, figures["metrics"], counts),
    ]
    withheld = any(finding.status == "fail" for finding in findings)
    return {
        "protocol": _protocol(judge, design, measures, table) | {"by": by},
        "input": _input(has, units),
        "population": {"units": len(table), "left_out": {**units.left_out}},
        "metrics": [row for one in (figures, *slices) for row in one["metrics"]],
        "comparisons": comparisons + _corrected([r for one in slices for r in one["comparisons"]]),
        "omnibus": figures["omnibus"],
        "verdicts": _verdicts(comparisons, measures, withheld),
        "sample_ratio": ratio,
        "daily": list(_over_time(replace(units, table=table), measures[0], judge)),
        "findings": [asdict(finding) for finding in findings],
    }


def _logged_shares(has: Survey) -> dict[str, float] | None:
    """The server writes each arm's planned share beside its events."""
    shares = dict(sorted(has.planned))
    if shares and (len(shares) < len(has.planned) or abs(sum(shares.values()) - 1) > 0.01):
        found = ", ".join(f"{arm} {share:g}" for arm, share in sorted(has.planned)[:10])
        raise InputError(
            f"The column {has.origin.roles['planned']} holds no single split: {found}.\n"
            "Analyse the rows of one split, or give --shares."
        )
    return {arm: share / sum(shares.values()) for arm, share in shares.items()} or None


def _with_usable_covariates(table: pl.DataFrame) -> pl.DataFrame:
    """Drops the earlier sums that are 0 for everyone. A unit with no covariate gets the mean."""
    empty = [c.name for c in table if c.name.startswith("before:") and not (c != 0).any()]
    given = pl.selectors.starts_with("cuped:").fill_nan(None)
    return table.drop(empty).with_columns(given.fill_null(strategy="mean").fill_null(0))


def _input(has: Survey, units: Units) -> dict[str, Any]:
    return {
        "source": has.origin.name,
        "rows": has.rows + has.origin.set_aside.total(),
        "used": has.rows - units.set_aside.total(),
        "set_aside": {**has.origin.set_aside + units.set_aside},
        "columns": has.origin.roles,
    }


def _clock(design: Design, period: Period | None, units: int) -> float | None:
    """Days, since returning users add information without adding units."""
    asked = "sequential" in design.model_fields_set
    if not (design.sequential if asked else period and not design.end):
        return None
    return len(period.days) if period else max(1, units / _UNITS_A_TICK)


def _slices(table: pl.DataFrame, by: list[str]) -> Iterator[tuple[dict[str, str], pl.DataFrame]]:
    for name in by:
        labels = _grouped(name, table[f"slice:{name}"]).to_frame()
        yield from ((key, table[rows]) for key, rows in slices_of(labels, MAX_SLICES))


def _grouped(name: str, labels: pl.Series) -> pl.Series:
    """As in a backtest: many numbers go into bins, and a label's case doesn't matter."""
    known = labels.replace(SEVERAL, None)
    numbers = known.cast(pl.Float64, strict=False).alias(name.partition(":")[0])
    if numbers.null_count() == known.null_count() and not known.str.contains(r"^0\d").any():
        grouping = Grouping.of(name, numbers.to_frame()) or Grouping(name, numbers.name)
        return grouping.labels(numbers.to_frame())
    return spelt_alike(labels.alias(name))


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


def _over_time(units: Units, measure: Measure, judge: Judge) -> Iterator[Row]:
    """The first metric's comparisons as they stood at the end of each day."""
    if not (period := judge.period):
        return
    table, arms = units.table, units.table["variant"].to_physical().to_numpy()
    fixed = {
        name: table[name].to_numpy() for name in ["entered", *covariates(table.columns, measure)]
    }
    sums = {f"sum:{measure.name}:{term}": np.zeros(len(table)) for term in units.steps}
    stride, done = -(-len(period.days) // _MOST_POINTS), period.days[0] - 1
    for place in range((len(period.days) - 1) % stride, len(period.days), stride):
        day = period.days[place]
        for totals, steps in zip(sums.values(), units.steps.values(), strict=True):
            new = (steps["day"] > done) & (steps["day"] <= day)
            added = steps["added"].filter(new).cast(pl.Float64).to_numpy()
            np.add.at(totals, steps["unit"].filter(new).to_numpy(), added)
        so_far = replace(period, whole_until=min(period.whole_until, day + 1))
        then, done = replace(judge, period=so_far, clock=judge.clock and place + 1), day
        present = {"variant": np.where(fixed["entered"] <= day, arms, ABSENT)}
        yield from then.changes(fixed | sums | present, measure, {"day": day_name(day)})


def _protocol(
    judge: Judge, design: Design, measures: Sequence[Measure], table: pl.DataFrame
) -> dict[str, Any]:
    days = judge.period.days if judge.period else None
    earlier = any(name.startswith("before:") for name in table.columns)
    return {
        "control": judge.control,
        "variants": list(judge.arms),
        "metrics": [
            {"name": m.name, "definition": m.definition, "higher_is_better": m.higher_is_better}
            for m in measures
        ],
        "test": design.test,
        "sequential": judge.clock is not None,
        "period": days and [day_name(days[0]), day_name(days[-1])],
        "cuped": [*design.cuped, *(["rows from before each unit entered"] if earlier else [])],
    }
