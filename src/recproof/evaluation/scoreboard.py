"""What a run measures, and how its tally becomes a result."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np
import polars as pl

from recproof.arrays import Floats
from recproof.errors import InputError
from recproof.evaluation.tally import Key, Tally
from recproof.finding import Finding
from recproof.metrics import METRICS, Asked, Judged, Metric
from recproof.metrics.registry import GRID
from recproof.result.figures import THIN
from recproof.result.result import Result
from recproof.result.sums import ByUser, Measure, SliceSums, summarise, summarise_by
from recproof.statistics.forms import FORMS


def _filled(lists: Judged) -> Floats:
    """The share of slots filled by popularity."""
    return np.zeros(len(lists)) if lists.own is None else (lists.items != lists.own).mean(axis=1)


class Scoreboard:
    """What a run measures. It keeps no sums itself: each method is given the tally.

    Args:
        fill: Whether lists are filled, so that the unfilled figure is wanted too.
        families: The names that each family of slices crosses.
        repeats: Whether to keep recall on repeats and on discoveries apart.
    """

    def __init__(
        self,
        metrics: Sequence[Asked],
        models: Sequence[str],
        fill: bool,
        families: Sequence[list[str]] = (),
        repeats: bool = False,
    ) -> None:
        self.metrics, self.models, self.families = metrics, list(models), families
        self._filling: list[Asked] = []
        self._repeats: list[Asked] = []
        first = next((asked for asked in metrics if asked.metric.is_cut), None)
        if first and fill:
            self._filling = [
                Asked(Metric("filled", _filled), first.k),
                replace(first, unfilled=True),
            ]
        if first and repeats:
            self._repeats = [
                Asked(METRICS[f"{kind}_recall"], first.k) for kind in ("repeat", "discovery")
            ]
        self._all = list(dict.fromkeys([*metrics, *self._filling, *self._repeats]))
        self.judges_lists = not all(asked.metric.of_pairs for asked in metrics)

    def reading(self, reads: str) -> list[Asked]:
        """The metrics that read lists, exposure, ratings or labels."""
        return [asked for asked in self._all if asked.metric.reads == reads]

    def families_of(self, labels: pl.DataFrame) -> list[list[str]]:
        """The families that are kept, for users with these labels."""
        own: list[list[str]] = [[name] for name in ("segment", "cold") if name in labels.columns]
        return own + [one for one in self.families if one not in [*own, ["day"]]]

    def close_days(self, tally: Tally) -> None:
        """Turn each fold's per-user sums into moments, once every model has been judged."""
        for day, ledger in tally.days.items():
            measures = _measures(self.metrics, tally)
            found = summarise({"day": day}, ledger.table(), measures, self.models)
            tally.slices[(("day", day),)] = found
        tally.days.clear()

    def close(self, tally: Tally) -> Tally:
        """Turn all per-user sums into moments, once nothing more will be added for these users.

        Slices of users come from the users' sums, and the rest from sheets of their own.
        """
        self.close_days(tally)
        if () not in tally.ledgers:
            return tally
        sums, measures = tally.ledgers.pop(()).table(), _measures(self.metrics, tally)
        found = [summarise({}, sums, _measures(self._all, tally), self.models)]
        of_users = [names for names in self.families_of(sums) if set(names) <= set(sums.columns)]
        for names in of_users:
            rows = sums.drop_nulls("cold") if names == ["cold"] else sums
            found += summarise_by(rows.select(names), rows, measures, self.models)
        slices = tally.slices
        slices |= {tuple(one.key.items()): one for one in found}
        unmerged = [measure for measure in measures if not measure.merges]
        for key, ledger in tally.ledgers.items():
            if key in slices:
                own = summarise({}, ledger.table(), unmerged, self.models)
                slices[key].moments.update(own.moments)
            elif _names(key) not in of_users:
                slices[key] = summarise(dict(key), ledger.table(), measures, self.models, True)
        tally.ledgers.clear()
        return tally

    def per_user(self, tally: Tally) -> pl.DataFrame:
        """A row for each user and model, with each metric that a user has a figure of."""
        sums = tally.ledgers[()].table()
        users, n = ByUser(sums, slice(None), None), sums["n"].to_numpy()
        labels = sums.drop("n", pl.selectors.starts_with("sum "))
        measures = [one for one in _measures(self.metrics, tally) if one.form in ("mean", "root")]

        def figures(measure: Measure, model: str) -> pl.Series:
            terms = np.array(users.terms(replace(measure, terms=2), model, n))
            with np.errstate(all="ignore"):
                return pl.Series(measure.name, FORMS[str(measure.form)](terms), nan_to_null=True)

        return pl.concat(
            labels.with_columns(
                pl.lit(model).alias("model"), *(figures(m, model) for m in measures if m.merges)
            )
            for model in self.models
        )

    def result(
        self,
        tally: Tally,
        protocol: dict[str, Any],
        source: dict[str, Any],
        baseline: str | None,
        users: pl.DataFrame | None,
        findings: list[Finding],
    ) -> Result:
        """`users` holds a `user` column and attributes, for slicing later."""
        tables = {}
        if () in tally.ledgers:
            tables["sums"] = sums = tally.ledgers[()].table()
            if users is not None:
                scored = sums.select("user")
                tables["users"] = users.join(scored, on="user", how="semi", maintain_order="left")
        if () not in self.close(tally).slices:
            raise InputError(
                "No user has anything relevant to be judged on.\n"
                "Check --relevant and --repeats, or lengthen --horizon."
            )
        slices, judged = self._slices(tally), dict(tally.counts["judged"])
        population = {
            "n": slices[0].n,
            "users": slices[0].users,
            "relevant": judged.pop("lists", 0),
            "pairs": judged,
            "left_out": dict(+tally.counts["left out"]),
            "misses": dict(+tally.counts["misses"]),
        }
        reasons: dict[str, dict[str, str]] = defaultdict(dict)
        for (metric, model), reason in tally.reasons.items():
            reasons[metric][model] = reason
        shown = [["segment"]] * ("segment" in tally.orders) + list(self.families)
        return Result(
            protocol,
            source,
            population,
            self.models,
            baseline,
            _measures(self.metrics, tally),
            _measures(self._filling, tally),
            list(dict.fromkeys("+".join(names) for names in shown)),
            slices,
            dict(reasons),
            [*findings, *_tiny_sample(slices[0].users)],
            tables,
            repeats=_measures(self._repeats, tally),
            charts=_charts(tally, self.models),
        )

    def _slices(self, tally: Tally) -> list[SliceSums]:
        """In order, with each fold's figures of exposure averaged."""
        slices = dict(tally.slices)
        of_users = [_names(key) for key, one in slices.items() if not one.of_items]
        for key in dict.fromkeys(key for key, _, _ in tally.wholes):
            if key not in slices and _names(key) not in [*of_users, ["cold"]]:
                slices[key] = SliceSums(dict(key), 0, 0, {}, of_items=True)

        def wholes(key: Key) -> dict[str, list[float | None]]:
            found = {
                asked.name: [tally.wholes.get((key, asked.name, model)) for model in self.models]
                for asked in self.reading("exposure")
            }
            return {name: [fmean(v) if v else None for v in found[name]] for name in found}

        return [
            replace(slices[key], wholes=wholes(key), pairs=tally.sizes[key])
            for key in sorted(slices, key=lambda key: (_names(key), tally.place(key)))
        ]


def _names(key: Key) -> list[str]:
    return [name for name, _ in key]


def _measures(metrics: Sequence[Asked], tally: Tally) -> list[Measure]:
    return [
        Measure(
            asked.name,
            metric.summary,
            None if metric.reads == "exposure" else metric.form,
            metric.higher_is_better,
            list(metric.bounds),
            tally.terms.get(asked.name, 0),
            metric.of_pairs,
            metric.merges,
        )
        for asked, metric in ((asked, asked.metric) for asked in metrics)
    ]


def _charts(tally: Tally, models: list[str]) -> dict[str, Any]:
    curves: dict[str, Any] = defaultdict(lambda: {"x": GRID.round(2).tolist(), "y": {}})
    confusion = []
    places = {model: place for place, model in enumerate(models)}
    for name in sorted(tally.drawings, key=lambda name: (places.get(name[2], -1), name)):
        (chart, metric, model), (total, count) = name, tally.drawings[name]
        if chart == "confusion":
            cells = zip(("tp", "fp", "fn", "tn"), map(int, total), strict=True)
            confusion.append({"model": model, "metric": metric, **dict(cells)})
        elif metric == "log":
            curves[chart]["log"] = (total / count).round(5).tolist()
        else:
            curves[chart]["y"][model] = (total / count).round(5).tolist()
    return {"curves": dict(curves), "confusion": confusion}


def _tiny_sample(users: int) -> list[Finding]:
    if users >= THIN:
        return []
    message = f"The sample is tiny: with under {THIN} users, intervals can be far too narrow."
    return [Finding("tiny-sample", "warn", message, users, THIN, remedy="Judge on more data.")]
