"""The arms of an experiment: which is the control, and how they compare."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise, product

import polars as pl

from recproof.arrays import Array
from recproof.errors import InputError, examples, unknown
from recproof.experiments.contrast import Row, contrast, omnibus
from recproof.experiments.measures import Measure
from recproof.experiments.period import Period
from recproof.experiments.samples import Block, Blocks, Sample, with_cuped
from recproof.statistics.clustered import CONFIDENCE
from recproof.statistics.sequential import single_look_level
from recproof.threads import in_parallel

MAX_ARMS = 50
_BLOCK = 150_000
_CONTROLS = ("control", "ctrl", "champion", "baseline", "a", "0", "false", "off", "holdout")

Columns = Mapping[str, Array]


def arm_labels(
    present: Collection[str], shares: Collection[str] | None, named: str | None
) -> list[str]:
    """The control, then the others. An arm that `shares` names counts even if it is empty."""
    found = sorted(present)
    labels = list(shares or found)
    if not found or not 2 <= len(labels) <= MAX_ARMS:
        raise InputError(
            f"An experiment needs 2 to {MAX_ARMS} arms, and the usable units are in "
            f"{len(found):,}: {examples(found) or 'none'}\nCheck --variant and --unit."
        )
    if twins := [arm for arm in found if sum(arm.lower() == a.lower() for a in found) > 1]:
        raise InputError(f"The arms {examples(twins)} differ only in case. Spell each one way.")
    for arm in set(found) - set(labels):
        raise InputError(f"--shares gives no share to the arm '{arm}'. It has: {', '.join(labels)}")
    wanted = _CONTROLS if named is None else [named.strip().lower()]
    matches = [arm for name in wanted for arm in labels if arm.lower() == name]
    if not matches and named is not None:
        raise unknown("arm", named, labels)
    if not matches:
        raise InputError(f"Say which arm is the control with --control: {', '.join(labels)}")
    return sorted(labels, key=lambda arm: arm != matches[0])


def coded(labels: list[str]) -> dict[str, int]:
    """The number that Polars stores for each label."""
    return dict(zip(labels, pl.Series(labels, dtype=pl.Categorical).to_physical(), strict=True))


def covariates(columns: Collection[str], measure: Measure) -> list[str]:
    """The columns of the units' table that CUPED adjusts a metric for."""
    own = [f"before:{measure.name}:{term}" for term in measure.terms]
    return [name for name in columns if name.startswith("cuped:") or name in own]


@dataclass(frozen=True)
class Judge:
    """Compares the arms at one moment. `arms` has their codes by label, the control first.

    With a `clock`, intervals and p-values are always valid.
    """

    arms: dict[str, int]
    test: str
    clock: float | None
    period: Period | None

    @property
    def control(self) -> str:
        return next(iter(self.arms))

    def sizes(self, table: pl.DataFrame) -> dict[str, int]:
        """How many units each arm has."""
        return {arm: int((table["variant"] == arm).sum()) for arm in self.arms}

    def figures(
        self, table: pl.DataFrame, measures: Sequence[Measure], key: dict[str, str]
    ) -> dict[str, list[Row]]:
        """Each arm's `metrics`, the `comparisons`, and the `omnibus` tests of several arms."""
        views, sizes = _views(table), self.sizes(table)
        blocks = {measure: partial(self._blocks, views, measure) for measure in measures}

        def summarised(task: tuple[Measure, str]) -> tuple[Sample, Row]:
            sample = Sample(blocks[task[0]], self.arms[task[1]], counted=True)
            return sample, self._level(sample)

        tasks = list(product(measures, self.arms))
        summaries = dict(zip(tasks, in_parallel(summarised, tasks), strict=True))
        figures: dict[str, list[Row]] = {"metrics": [], "comparisons": [], "omnibus": []}
        for (measure, arm), (_, level) in summaries.items():
            names = {"variant": arm, "metric": measure.name, "slice": key}
            figures["metrics"].append(names | level | {"missing": sizes[arm] - level["n"]})
        for measure in measures:
            samples = [summaries[measure, arm][0] for arm in self.arms]
            if covariates(table.columns, measure):
                samples = self._samples(with_cuped(blocks[measure]))
            rows = self._compare(measure, samples, key)
            figures["comparisons"] += rows
            if len(self.arms) > 2 and not key:
                test = omnibus(samples, {row["test"] for row in rows}, self.clock)
                figures["omnibus"].append({"metric": measure.name} | test)
        return figures

    def changes(self, columns: Columns, measure: Measure, key: dict[str, str]) -> list[Row]:
        """Only the comparisons, of one metric. `variant` holds the arms' codes."""
        views = [
            {name: cells[start : start + _BLOCK] for name, cells in columns.items()}
            for start in range(0, len(columns["variant"]), _BLOCK)
        ]
        blocks: Blocks = partial(self._blocks, views, measure)
        blocks = with_cuped(blocks) if covariates(columns, measure) else blocks
        return self._compare(measure, self._samples(blocks), key)

    def _samples(self, blocks: Blocks) -> list[Sample]:
        return in_parallel(partial(Sample, blocks), self.arms.values())

    def _blocks(self, views: Sequence[Columns], measure: Measure) -> Iterator[Block]:
        earlier = covariates(views[0], measure)
        for view in views:
            sums = {term: view[f"sum:{measure.name}:{term}"] for term in measure.terms}
            if measure.is_return:
                sums["treated"] = view["variant"] != self.arms[self.control]
            if self.period:
                sums["days"] = self.period.whole_until - view["entered"]
            yield Block(view["variant"], measure.values(sums), [view[name] for name in earlier])

    def _compare(self, measure: Measure, samples: list[Sample], key: dict[str, str]) -> list[Row]:
        no_lift = dict.fromkeys(["lift", "lift_low", "lift_high"] if measure.is_return else [])
        return [
            {"variant": arm, "control": self.control, "metric": measure.name, "slice": key}
            | contrast(sample, samples[0], self.test, self.clock)
            | no_lift
            for arm, sample in zip(list(self.arms)[1:], samples[1:], strict=True)
        ]

    def _level(self, sample: Sample) -> Row:
        level = single_look_level(1 - CONFIDENCE, self.clock) if self.clock else 1 - CONFIDENCE
        reason = sample.fault or (None if sample.level.error else "every unit has the same value")
        low, high = (None, None) if reason else sample.level.interval(1 - level)
        median, mode = sample.median_and_mode()
        figures = {"value": sample.level.value, "low": low, "high": high, "n": len(sample)}
        return figures | {"median": median, "mode": mode, "reason": reason}


def _views(table: pl.DataFrame) -> list[Columns]:
    """The arms' codes and the numbers in blocks, cut wherever a column's memory has a seam."""
    columns = [table["variant"].to_physical(), *(c for c in table if c.dtype.is_numeric())]
    seams = {end for column in columns for end in accumulate(column.chunk_lengths())}
    stretches = pairwise(sorted({0, *seams}))
    cuts = [*(cut for start, stop in stretches for cut in range(start, stop, _BLOCK)), len(table)]
    return [
        {column.name: column[start:stop].to_numpy() for column in columns}
        for start, stop in list(pairwise(cuts)) or [(0, 0)]
    ]
