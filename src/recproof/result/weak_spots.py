"""Searching slices for where a model does worst, or loses to the baseline."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.special import stdtr

from recproof.data.codes import number_rows
from recproof.display import Summarised, Summary, Table, counted, number
from recproof.result.figures import THIN, Figures, Row
from recproof.result.sums import ByUser, Measure, user_keys
from recproof.statistics.clustered import CONFIDENCE, Estimate
from recproof.statistics.forms import FORMS
from recproof.statistics.multiple import holm


@dataclass(frozen=True, eq=False, repr=False)
class WeakSpots(Summarised):
    """Where models are weak, on one metric.

    Attributes:
        slices: Clearest first. A `weak` slice is worse than the model's overall figure, and one
            that `loses` is worse than the baseline there; that figure is the `reference`.
            `p_value` is corrected for the whole search.
        tests: How many comparisons the search made.
        hardest_users: For each model, those with the worst figures, most often judged first.
        divisive_items: The items whose ratings spread most.
        grey_sheep: The users whose ratings lie furthest from everyone else's.
    """

    metric: str
    slices: list[Row]
    tests: int
    hardest_users: pl.DataFrame
    divisive_items: pl.DataFrame
    grey_sheep: pl.DataFrame

    def summary(self) -> Summary:
        found = f"{len(self.slices):,} in {counted(self.tests, 'comparison')} on {self.metric}"
        slices = [
            row | {"slice": ", ".join(map("=".join, row["slice"].items()))} for row in self.slices
        ]
        tables = {
            "Slices": pl.DataFrame(slices).drop("metric", strict=False),
            "Hardest users": self.hardest_users,
            "Most divisive items": self.divisive_items,
            "Grey sheep": self.grey_sheep,
        }
        shown = [(title, _table(table)) for title, table in tables.items() if len(table)]
        return Summary([("Weak spots", f"{found}, corrected for the search.")], shown, [])


def search(
    overall: Figures, slices: Sequence[Figures], models: Sequence[str], baseline: str | None
) -> tuple[list[Row], int]:
    """The slices that are worse than chance can explain, and the number of tests made.

    Holm's correction runs over every test of every model, each of which is one-sided.
    """
    tests = [
        test
        for figures in slices
        if figures.users >= THIN
        for model in models
        for test in _tests(overall, figures, model, baseline)
        if not math.isnan(test["p_value"])
    ]
    tests.sort(key=lambda test: test["p_value"])
    adjusted = holm([test["p_value"] for test in tests])
    corrected: Iterator[Row] = (
        test | {"p_value": p} for test, p in zip(tests, adjusted, strict=True)
    )
    return [test for test in corrected if test["p_value"] < 1 - CONFIDENCE], len(tests)


def _tests(overall: Figures, figures: Figures, model: str, baseline: str | None) -> Iterator[Row]:
    measure, level = figures.measure, figures.level(model)
    share = figures.weight(model) / max(overall.weight(model), 1)

    def test(kind: str, gap: float, own: Estimate, usual: Estimate, rest: float) -> Row:
        # A slice that is low by chance also has a small variance by chance, so it is never given
        # less than that of as many users picked at random.
        error = max(own.error, usual.error / math.sqrt(share)) * math.sqrt(rest)
        better = gap if measure.higher_is_better else -gap
        return {
            "model": model,
            "metric": measure.name,
            "slice": figures.sums.key,
            "kind": kind,
            "value": level.value,
            "reference": level.value - gap,
            "n": figures.weight(model),
            "p_value": float(stdtr(own.freedom, better / error)) if error > 0 else math.nan,
        }

    # With less to find, a list scores differently for that reason alone, except on recall.
    part_of_truth = figures.sums.of_items and not measure.of_pairs
    if share > 0 and (not part_of_truth or measure.name.startswith("recall@")):
        usual = overall.level(model)
        rest = 1 if part_of_truth else max(1 - share, 0)
        yield test("weak", level.value - usual.value, level, usual, rest)
    if share > 0 and baseline not in (None, model):
        own, usual = (one.difference(model, str(baseline)) for one in (figures, overall))
        yield test("loses", own.value, own, own if figures.sums.of_items else usual, 1)


def hardest_users(
    sums: pl.DataFrame, measure: Measure, models: Sequence[str], limit: int
) -> pl.DataFrame:
    """Each model's `limit` worst served users."""
    keys = user_keys(sums)
    by_user = ByUser.of(sums, slice(None), keys)
    users = sums["user"] if keys is None else sums["user"].gather(number_rows(keys)[1])

    def of(model: str) -> pl.DataFrame:
        terms = np.array(by_user.terms(measure, model, by_user.column("n")))
        with np.errstate(all="ignore"):
            values = FORMS[str(measure.form)](terms)
        table = pl.DataFrame(
            {"model": model, "user": users, "value": values, "n": terms[-1].astype(int)}
        )
        by, order = ["value", "n", "user"], [not measure.higher_is_better, True, False]
        return table.drop_nans().bottom_k(limit, by=by, reverse=order).sort(by, descending=order)

    return pl.concat(map(of, models))


def _table(frame: pl.DataFrame) -> Table:
    def cell(value: Any) -> str:
        return number(value) if isinstance(value, float) else str(value)

    labels = sum(dtype == pl.String for dtype in frame.dtypes)
    return Table(frame.columns, [list(map(cell, row)) for row in frame.rows()], labels)
