"""What a policy would have earned, from the log of another (Dudík, Langford and Li, 2011)."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from recproof.arrays import Array, Floats
from recproof.data.ids import id_keys
from recproof.display import Summary, Table, number, rows_used
from recproof.experiments.checks import ALARM
from recproof.experiments.logged import Logged
from recproof.experiments.record import Recorded, between
from recproof.finding import Finding
from recproof.statistics.clustered import Estimate, Formula, Moments

LOGGED, DECIDING = "logging policy", "doubly robust"
_TERMS = ("reward", "weight", "weighted", "robust", "rows")
_ESTIMATORS: dict[str, Formula] = {
    LOGGED: lambda m: m[0] / m[4],
    "IPS": lambda m: m[2] / m[4],
    "self-normalised": lambda m: m[2] / m[1],
    DECIDING: lambda m: m[3] / m[4],
}
_FOLDS = 5
_PRIOR_REWARDS = 5
_FEWEST_ROWS, _FEWEST_REWARDS = 100, 20
_WEIGHT_SLACK = 0.02


class OffPolicy(Recorded):
    """What `recproof.off_policy` found."""

    kind = "off-policy"

    @property
    def decision(self) -> str:
        """What the log shows, in one line."""
        if self.withheld:
            return "This log can't support an answer."
        row = self.record["comparisons"][-1]
        if row["low"] is None or row["low"] <= 0 <= row["high"]:
            return "The log can't tell the policy from the one that made it."
        side = "more" if row["low"] > 0 else "less"
        return f"The policy would earn {side} per row than the one that made the log."

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"decision": self.decision}

    def summary(self) -> Summary:
        changes = {row["estimator"]: between(row, True) for row in self.record["comparisons"]}
        rows = [
            [
                row["estimator"],
                number(row["value"]),
                between(row),
                changes.get(row["estimator"], ""),
            ]
            for row in self.record["metrics"]
        ]
        table = Table(["estimator", "value", "95% interval", "difference from the log"], rows)
        title = f"{self.record['input']['columns']['reward']} per row"
        return Summary(
            self._preamble(), [(title, table)], [("Decision", self.decision), *self.notes]
        )

    def _preamble(self) -> Iterator[tuple[str, str]]:
        source, weights = self.record["input"], self.record["weights"]
        unit = source["columns"].get("user")
        how = f"Intervals cluster by {unit}." if unit else "Each row counts as independent."
        yield "Input", f"{rows_used(source)} {how}"
        yield "Policy", self.record["protocol"]["policy"]
        yield (
            "Weights",
            f"Mean {weights['mean']:.3f}, largest {weights['largest']:,.1f}. The effective sample "
            f"size is {weights['effective_rows']:,.0f} rows, and "
            f"{weights['effective_rewards']:,.0f} among those with a reward.",
        )


def estimate(logged: Logged, settings: dict[str, Any]) -> OffPolicy:
    """IPS, its self-normalised form and the doubly robust estimate, clustered by user."""
    rows = logged.rows
    rewards, weights = rows["reward"].to_numpy(), (rows["target"] / rows["propensity"]).to_numpy()
    shown, expected = _predictions(logged)
    robust = expected + weights * (rewards - shown)
    terms = [rewards, weights, weights * rewards, robust, np.ones(len(rows))]
    sums = pl.DataFrame(terms, _TERMS)
    if "user" in rows.columns:
        sums = sums.group_by(rows["user"]).sum().sort("user").drop("user")
    moments = Moments.of([column.to_numpy() for column in sums])
    levels, changes = [], []
    for name, formula in _ESTIMATORS.items():
        names = {"estimator": name, "slice": {}}
        levels.append(names | _figures("value", moments.estimate(formula)) | {"n": len(rows)})
        if name != LOGGED:
            change = moments.estimate(partial(_gain, formula))
            p_value = change.p_value() if change.error > 0 else None
            changes.append(names | _figures("difference", change) | {"p_value": p_value})
    mean_weight = moments.estimate(lambda m: m[1] / m[4])
    spread = {
        "mean": mean_weight.value,
        "largest": float(weights.max()),
        "effective_rows": _effective(weights),
        "effective_rewards": _effective(np.abs(weights * rewards)),
    }
    return OffPolicy(
        {
            "protocol": {"policy": logged.policy, "settings": settings},
            "input": logged.input,
            "weights": spread,
            "metrics": levels,
            "comparisons": changes,
            "findings": [asdict(finding) for finding in _doubts(spread, mean_weight)],
        }
    )


def _gain(formula: Formula, means: Array) -> Any:
    return formula(means) - _ESTIMATORS[LOGGED](means)


def _predictions(logged: Logged) -> tuple[Floats, Floats]:
    """The reward expected of each row's item, and of the policy's choice in its place.

    The model is each item's mean reward, shrunk to the overall mean, fitted on other users.
    """
    rows, choices = logged.rows, logged.choices
    context = [key for key in ("user", "position") if choices is not None and key in choices]
    if "user" in rows.columns:
        folds = (id_keys(rows["user"]) % _FOLDS).astype(np.int64)
    else:  # dealt in an order that hangs on the rows' content, and not on the file's
        keyed = rows.with_columns(item=id_keys(rows["item"]))
        order = keyed.select(pl.arg_sort_by(rows.columns)).to_series().to_numpy()
        folds = np.empty(len(rows), np.int64)
        folds[order] = np.random.default_rng(0).integers(_FOLDS, size=len(rows))
    shown, expected = np.zeros(len(rows)), np.zeros(len(rows))
    reward = pl.col("reward")
    sums = rows.group_by("item", fold=pl.Series(folds)).agg(
        reward.sum(), count=pl.len(), rewarded=(reward != 0).sum()
    )
    for fold in range(_FOLDS):
        held = folds == fold
        own, others = rows.filter(held), sums.filter(pl.col("fold") != fold)
        count = int(others["count"].sum())
        overall = float(others["reward"].sum()) / max(count, 1)
        shown[held] = expected[held] = overall
        if choices is None or not overall:
            continue
        prior = _PRIOR_REWARDS / float(others["rewarded"].sum()) * count
        excess = (reward - overall * pl.col("count")).sum() / (pl.col("count").sum() + prior)
        model = others.group_by("item").agg(excess=excess)
        gains = choices.join(model, on="item").select(
            *context, pl.col("excess") * pl.col("probability")
        )
        shown[held] += _looked_up(own, model, ["item"])
        expected[held] += _looked_up(own, gains, context)
    return shown, expected


def _looked_up(rows: pl.DataFrame, table: pl.DataFrame, keys: list[str]) -> Any:
    if not keys:
        return table["excess"].sum()
    joined = rows.join(
        table.group_by(keys).agg(pl.col("excess").sum()), keys, "left", maintain_order="left"
    )
    return joined["excess"].fill_null(0).to_numpy()


def _figures(name: str, figure: Estimate) -> dict[str, Any]:
    low, high = figure.interval() if figure.error > 0 else (None, None)
    return {name: figure.value, "low": low, "high": high}


def _effective(weights: Array) -> float:
    """Kish's effective sample size."""
    return float(weights.sum() ** 2 / (weights**2).sum()) if weights.any() else 0.0


def _doubts(spread: dict[str, float], mean_weight: Estimate) -> Iterator[Finding]:
    if abs(mean_weight.value - 1) > _WEIGHT_SLACK and mean_weight.p_value(1) < ALARM:
        cause = "the policy makes choices that the log (almost) never did, or " * (
            spread["mean"] < 1
        )
        yield Finding(
            "overlap",
            "fail",
            f"The weights average {spread['mean']:.3f}, and should average 1: {cause}the "
            "propensities are wrong.",
            spread["mean"],
            1.0,
            remedy="Log a policy that explores, with the chance of each choice as it is made.",
        )
    if spread["effective_rows"] < _FEWEST_ROWS or spread["effective_rewards"] < _FEWEST_REWARDS:
        yield Finding(
            "effective-sample",
            "fail",
            "Too few rows carry the estimates for their intervals to hold: that takes an "
            f"effective {_FEWEST_ROWS} rows, and {_FEWEST_REWARDS} with a reward.",
            spread["effective_rewards"],
            _FEWEST_REWARDS,
            remedy="Log for longer, explore more, or run an A/B test.",
        )
