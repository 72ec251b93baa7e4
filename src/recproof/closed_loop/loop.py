"""Each model's world side by side, and the experiment that a split of the users would give."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from recproof.arrays import Array
from recproof.closed_loop.world import Looping, Round, live
from recproof.data.codes import positions
from recproof.data.shop import Shop
from recproof.display import Summary, Table, counted, number, percent
from recproof.experiments.assignment import Assignment
from recproof.experiments.record import Recorded, as_flags
from recproof.metrics.bias import gini, top_shares
from recproof.models.base import Model

_HEAD = 0.1
_DEFINITIONS = {
    "ctr": "the true chance that an impression is clicked",
    "coverage": "the share of items shown to anyone that day",
    "gini": "how unevenly that day's impressions fall on items, from 0 to 1",
    "head_share": f"the share of the log so far held by the top {_HEAD:.0%} of items",
}


class Loop(Recorded):
    """What `recproof.loop` found."""

    kind = "loop"

    @property
    def experiment(self) -> pl.DataFrame:
        """Events for `recproof.ab`, as if users had been split between the models."""
        return self.tables["experiment"]

    def table(self) -> pl.DataFrame:
        """One row per model, metric and round."""
        return self._frame("metrics", "round")

    def summary(self) -> Summary:
        protocol, figures = self.record["protocol"], self.table()
        ends = figures.group_by("model", "metric").agg(
            first=pl.col("value").first(), last=pl.col("value").last()
        )
        cells = {(model, name): f"{number(a)} to {number(b)}" for model, name, a, b in ends.rows()}
        rows = [[m, *(cells[m, name] for name in _DEFINITIONS)] for m in protocol["models"]]
        title = f"From the first round to round {protocol['rounds']}"
        table = Table(["model", *_DEFINITIONS], rows)
        return Summary(self._preamble(), [(title, table)], self._conclusions())

    def _preamble(self) -> Iterator[tuple[str, str]]:
        protocol = self.record["protocol"]
        yield (
            "Protocol",
            f"A generated shop with {counted(protocol['users'], 'customer')} and "
            f"{counted(protocol['items'], 'item')}. Each model runs its own copy for "
            f"{counted(protocol['rounds'], 'day')}, shows {protocol['k']} items a visit, and is "
            "retrained every night on what they led to.",
        )
        for place, (name, definition) in enumerate(protocol["metrics"].items()):
            yield "" if place else "Metrics", f"{name}: {definition}."

    def _conclusions(self) -> Iterator[tuple[str, str]]:
        paths = self.table().filter(metric="head_share").group_by("model", maintain_order=True)
        growth = paths.agg(pl.last("value") - pl.first("value")).rows()
        moves = ", ".join(f"{100 * change:+.1f} under {model}" for model, change in growth)
        yield "Bias", f"The top items' share of the log moved, in points, by {moves}."
        for place, row in enumerate(self.record["comparisons"]):
            yield (
                "" if place else "True effect",
                f"{row['model']} changes ctr by {percent(row['lift'], True)} against "
                f"{row['baseline']}, over all rounds and customers.",
            )


def run(
    shop: Shop, models: Mapping[str, Model], looping: Looping, advance: Callable[[str], None]
) -> Loop:
    """A user's events in the experiment come from their arm's world, so its effect is known."""
    users = shop.users["user"]
    arms = Assignment(salt=f"loop {looping.seed}", shares=dict.fromkeys(models, 1.0)).arms(users)
    rows, events, rates = [], [], {}
    for (label, model), arm in zip(models.items(), map(str.strip, models), strict=True):
        logged, clicks, shown = _per_item(shop, shop.events), 0.0, 0
        for day, today in enumerate(live(shop, model, looping), 1):
            logged += _per_item(shop, today.events.filter(pl.col("event") != "impression"))
            rows += [
                {"model": label, "metric": name, "slice": {"round": day}, "value": float(value)}
                for name, value in _figures(today, logged).items()
            ]
            own = today.events.filter(pl.col("user").is_in(users.filter(arms == arm).implode()))
            events.append(own.with_columns(arm=pl.lit(arm)))
            clicks, shown = clicks + today.chances.sum(), shown + (today.lists >= 0).sum()
            advance(label)
        rates[label] = np.divide(clicks, shown)
    baseline, *others = rates
    protocol = looping.model_dump() | {"users": len(users), "items": len(shop.items)}
    specs = [m.spec if label == m.spec else f"{label}={m.spec}" for label, m in models.items()]
    protocol["settings"] = {"model": specs, **as_flags(looping)}
    record = {
        "protocol": protocol | {"models": list(models), "metrics": _DEFINITIONS},
        "metrics": rows,
        "comparisons": [_effect(rates, label, baseline) for label in others],
        "findings": [],
    }
    table = pl.concat(events).select("user", "arm", "time", "event", "item", "value")
    return Loop(record, {"experiment": table})


def _per_item(shop: Shop, events: pl.DataFrame) -> Array:
    return np.bincount(positions(events["item"], shop.items["item"]), minlength=len(shop.items))


def _figures(today: Round, logged: Array) -> dict[str, Any]:
    count = len(logged)
    shown = np.bincount(today.lists[today.lists >= 0], minlength=count)
    return {
        "ctr": today.chances.sum() / shown.sum(),
        "coverage": np.count_nonzero(shown) / count,
        "gini": gini(shown),
        "head_share": top_shares(logged, np.array([_HEAD]))[0],
    }


def _effect(rates: Mapping[str, float], model: str, baseline: str) -> dict[str, Any]:
    names = {"model": model, "baseline": baseline, "metric": "ctr", "slice": {}}
    difference = rates[model] - rates[baseline]
    return names | {"difference": difference, "lift": difference / rates[baseline]}
