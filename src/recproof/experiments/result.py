"""An experiment's result, and how it reads."""

from collections import Counter
from collections.abc import Iterator
from typing import Self

import polars as pl

from recproof.display import (
    MISSING,
    Summary,
    Table,
    number,
    percent,
    rows_used,
    tally,
    with_interval,
)
from recproof.errors import unknown
from recproof.experiments.contrast import MOST_SKEW, SMALL_ARM, Row
from recproof.experiments.record import Recorded, between, signed
from recproof.store.saved import FEWEST_UNNAMED

_RULES = {
    "auto": "Welch's t-test of the mean, with the delta method for ratios. A studentised "
    f"permutation test takes over where an arm has under {SMALL_ARM} units, or where arms are "
    f"skewed and unequal (the difference's skewness is above {MOST_SKEW}).",
    "welch": "Welch's t-test of the mean, with the delta method for ratios.",
    "permutation": "A studentised permutation test of the mean.",
    "mann-whitney": "Mann-Whitney, which asks whether one arm's units tend to rank higher, not "
    "whether its mean is. The intervals are still Welch's, for the mean.",
}
_CLAIMS = {"beats": "beats", "loses": "loses to", "inconclusive": "is inconclusive against"}


class Experiment(Recorded):
    """What `recproof.ab` found."""

    kind = "ab"

    def table(self, by: str | None = None) -> pl.DataFrame:
        """One row per arm and metric: mean with its interval, n, median and mode."""
        return self._frame("metrics", self._known(by))

    def compare(self, by: str | None = None) -> pl.DataFrame:
        """Each variant against the control. `by="day"` follows the first metric over time."""
        if by == "day" and by not in self.record["protocol"]["by"] and self.record["daily"]:
            return self._frame("daily", by)
        return self._frame("comparisons", self._known(by))

    @property
    def decision(self) -> str:
        """What to do, in one line."""
        verdicts, control = self.record["verdicts"], self.record["protocol"]["control"]
        first = self.record["protocol"]["metrics"][0]
        if self.withheld:
            failed = [finding.check for finding in self.findings if finding.status == "fail"]
            return f"No verdict: the {' and the '.join(failed)} check failed."
        winners = [one for one in verdicts if one["outcome"] == "beats"]
        better = f"{'raises' if first['higher_is_better'] else 'lowers'} {first['name']}"
        if clean := [one["variant"] for one in winners if not one["harmed"]]:
            each = "it" if len(clean) == 1 else "each"
            return f"Ship {' or '.join(clean)}: {each} {better} against {control}."
        if winners:
            name, harmed = winners[0]["variant"], " and ".join(winners[0]["harmed"])
            return f"A trade-off: {name} {better} against {control}, but is worse on {harmed}."
        if all(one["outcome"] == "loses" for one in verdicts):
            who = verdicts[0]["variant"] if len(verdicts) == 1 else "every variant"
            return f"Keep {control}: {who} is worse on {first['name']}."
        return f"Not enough evidence that any variant {better} against {control}."

    def to_dict(self) -> Row:
        return super().to_dict() | {"decision": self.decision}

    def without_user_data(self) -> Self:
        """The label of a very small group, such as an e-mail address, may name a person."""
        record, sizes = super().without_user_data().record, Counter[tuple[str, str]]()
        for row in record["metrics"]:
            sizes[str(row["slice"]), row["metric"]] += row["n"] + row["missing"]
        for part in ("metrics", "comparisons"):
            record[part] = [
                row
                for row in record[part]
                if not row["slice"] or sizes[str(row["slice"]), row["metric"]] >= FEWEST_UNNAMED
            ]
        return type(self)(record)

    def summary(self) -> Summary:
        return Summary(self._preamble(), self._tables(), self._conclusions())

    def _known(self, by: str | None) -> str | None:
        if by is not None and by not in self.record["protocol"]["by"]:
            raise unknown("slice (ask `ab` for it with by=)", by, self.record["protocol"]["by"])
        return by

    def _overall(self, part: str) -> list[Row]:
        return [row for row in self.record[part] if not row["slice"]]

    def _preamble(self) -> Iterator[tuple[str, str]]:
        protocol, source, people = (self.record[k] for k in ("protocol", "input", "population"))
        when = ", {} to {}".format(*protocol["period"]) if protocol["period"] else ""
        yield "Input", rows_used(source, when)
        unit = source["columns"].get("unit")
        how = f", one for each {unit or 'row'}."
        yield "Units", f"{people['units']:,}{how}" + tally("Left out", people["left_out"])
        for place, metric in enumerate(protocol["metrics"]):
            rows = [row for row in self._overall("metrics") if row["metric"] == metric["name"]]
            lower = "" if metric["higher_is_better"] else " Lower is better."
            lost = tally("Left out, with no value", {r["variant"]: r["missing"] for r in rows})
            yield (
                "" if place else "Metrics",
                f"{metric['name']}: {metric['definition']}.{lower}{lost}",
            )
        yield "Test", _RULES[protocol["test"]]
        looks = (
            "Intervals and p-values are always valid, so it is safe to look every day."
            if protocol["sequential"]
            else "Intervals and p-values hold for one look, at an end fixed in advance."
        )
        yield (
            "",
            f"{looks} Holm's correction across arms and metrics applies to p, not to intervals.",
        )
        if protocol["cuped"]:
            yield "", f"Comparisons are adjusted by CUPED for {', '.join(protocol['cuped'])}."

    def _tables(self) -> Iterator[tuple[str, Table]]:
        levels = [
            [row["metric"], row["variant"], f"{row['n']:,}", with_interval(row)]
            + [number(row[name], like=row["value"]) for name in ("median", "mode")]
            for row in self._overall("metrics")
        ]
        yield "Arms", Table(["metric", "arm", "units", "mean", "median", "mode"], levels, 2)
        control = self.record["protocol"]["control"]
        for by in (None, *self.record["protocol"]["by"]):
            rows = [
                [*row["slice"].values(), row["metric"], row["variant"], *_change(row)]
                for row in self.record["comparisons"]
                if next(iter(row["slice"]), None) == by
            ]
            labels = [*([by] if by else []), "metric", "arm"]
            header = [*labels, "difference", "95% interval", "lift", "95% interval", "p", "test"]
            title = f"By {by}, corrected apart" if by else f"Against {control}"
            yield title, Table(header, rows, len(labels))

    def _conclusions(self) -> Iterator[tuple[str, str]]:
        yield "Decision", self.decision
        rows = self._overall("comparisons")
        for verdict, row in zip(self.record["verdicts"], rows, strict=False):
            if not self.withheld:
                claim = f"{row['variant']} {_CLAIMS[verdict['outcome']]} {row['control']}"
                yield "", f"{claim} on {row['metric']}: {_evidence(row)}."
        for row in self.record["omnibus"]:
            found = row["reason"] or f"p = {_p(row['p_value'])}"
            yield "All arms", f"{row['metric']}, by {row['test']}: {found}."
        for row in (row for row in rows if row["reason"]):
            yield "Undefined", f"{row['metric']} for {row['variant']}: {row['reason']}."
        yield from self.notes


def _change(row: Row) -> list[str]:
    """The difference and the lift, each with its interval, then p and the test."""
    size = max(abs(row[name] or 0) for name in ("difference", "low", "high"))
    lift, least, most = (percent(row[name], True) for name in ("lift", "lift_low", "lift_high"))
    lifts = MISSING if MISSING in (least, most) else f"{least} to {most}"
    difference = signed(row["difference"], size), between(row, signs=True)
    return [*difference, lift, lifts, _p(row["p_value"]), row["test"] or MISSING]


def _evidence(row: Row) -> str:
    difference, interval, lift, lifts, p_value, _ = _change(row)
    change, within = (difference, interval) if lifts == MISSING else (lift, lifts)
    return row["reason"] or f"{change} (95% interval {within}; corrected p = {p_value})"


def _p(p_value: float | None) -> str:
    return MISSING if p_value is None else f"{p_value:.2g}"
