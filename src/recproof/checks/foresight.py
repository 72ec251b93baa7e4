"""Lists that anticipate the future implausibly well.

Only discoveries count: a user's first event ever on an item. A habit is easy to foresee, and
says nothing of a leak.
"""

from datetime import datetime
from typing import ClassVar

import numpy as np
import polars as pl
from pydantic import Field
from scipy.special import ndtr

from recproof.arrays import Bools, Codes, Floats
from recproof.checks.base import ModelCheck
from recproof.checks.evidence import Evidence, Fit
from recproof.data.calendar import DAY
from recproof.data.codes import positions
from recproof.data.splits import Fold
from recproof.data.train import Request
from recproof.display import counted, percent
from recproof.errors import Undefined
from recproof.finding import Finding
from recproof.models.ranking import fill
from recproof.models.specs import as_model
from recproof.statistics.clustered import Moments

_LEAK_DAYS = (1, 2, 4, 7, 14)
_FEWEST_DISCOVERIES = 20
_FEWEST_USERS = 3
_MOST_FOLDS = 7
_SURE = 3.0  # standard errors
_PERSONAL = 0.1
_SUSPICIOUS = 0.15
_SHORTEST_CHART, _LUCKY = 5, 0.25
_YARDSTICKS = ("item-knn", "recent-popular")


class Foresight(ModelCheck):
    """The lists foresee users' first events on items no better than an honest model could.

    Any of five signs fails it. First-time users get lists that fit them. The first days after the
    cutoff are foreseen far better than the rest. One cutoff's lists do far better than their
    neighbours. The lists are the test window's bestsellers. Or they find far more than `item-knn`
    and `recent-popular`, which are fitted once if the lists find over 15% of what they could.
    """

    name: ClassVar[str] = "foresight"
    group: ClassVar[str] = "leakage"
    by_default = "blocks"
    remedy = (
        "Train on events before the cutoff alone, features included. If the model knows more of "
        "the past than the log holds, give the whole log."
    )

    limit: float = Field(default=2.0, gt=1)
    """How many times better than the honest figure the lists may do."""

    def observe(self, fit: Fit, evidence: Evidence) -> pl.DataFrame | None:
        if fit.fold is None or fit.fold.cutoff is None or fit.fold.steps:
            return None
        if evidence.plan and fit.fold.cutoff not in _watched(evidence.plan.folds, fit):
            return None
        found = _discoveries(fit, evidence)
        rows, items = found["row"].to_numpy(), found["item"].to_numpy()
        hit, listed = _held(fit.lists.items, found), fit.lists.lengths > 0
        # What a user would have hit with somebody else's list: the worth of popularity alone.
        chance = _exposure(fit, listed, items, hit)
        strangers = np.zeros(len(listed), np.bool_)
        strangers[rows] = found["stranger"].to_numpy()
        chance = np.where(
            strangers[rows],
            np.maximum(chance, _exposure(fit, listed & strangers, items, hit)),
            chance,
        )
        # Hits on items that most lists hold would only dilute those that show knowledge of a user.
        personal = chance < max(_PERSONAL, 3 * fit.request.k / len(fit.train.item_ids))
        found = found.with_columns(hits=hit * 1.0 * personal, chance=chance * personal)
        found = found.filter(listed[rows])
        return found.group_by("user", "stranger", "period").agg(
            pl.col("hits", "chance").sum(), discoveries=pl.len(), cutoff=pl.lit(fit.fold.cutoff)
        )

    def judge(self, label: str, evidence: Evidence) -> Finding:
        folds = [fold for fold in evidence.observed(self, label) if fold is not None]
        if not folds:
            raise Undefined("it needs a backtest that goes by time")
        sums = pl.concat(folds)
        if (count := sums["discoveries"].sum()) < _FEWEST_DISCOVERIES:
            raise Undefined(f"its users made only {count} discoveries, too few to judge by")
        signs = [
            *self._strangers(sums.filter("stranger"))[:1],
            *self._first_days(sums)[:1],
            *self._one_cutoff(folds)[:1],
            *self._too_good(evidence.latest(label), evidence),
            *_future_chart(evidence.latest(label), evidence),
        ]
        if not signs:
            message = f"no sign that its lists have seen the future, in {count:,} discoveries."
            return self.finding("pass", message, limit=self.limit)
        message = "its lists appear to have seen the future."
        return self.finding("fail", message, max(signs)[0], self.limit, (text for _, text in signs))

    def _one_cutoff(self, folds: list[pl.DataFrame]) -> list[tuple[float, str]]:
        """The other folds would dilute a leak in one, so each is held against its neighbours."""
        signs, folds = [], [fold for fold in folds if len(fold)]
        for place, fold in enumerate(folds if len(folds) > 1 else ()):
            neighbours = folds[max(place - 1, 0) : place] + folds[place + 1 : place + 2]
            usual = max(map(_hit_rate, neighbours))
            users = fold.group_by("user").agg(pl.sum("hits", "discoveries")).sort("user")
            # Lists made days apart are judged on much the same events, so they get less leeway.
            gaps = (abs(other["cutoff"][0] - fold["cutoff"][0]) for other in neighbours)
            leeway = self.limit ** (0.5 if max(gaps) <= 7 * DAY else 1)
            excess = users["hits"] - leeway * usual * users["discoveries"]
            mean = Moments.of([excess.to_numpy()]).estimate(lambda means: means[0])
            if usual and mean.value > _SURE * mean.error:
                times, day = _hit_rate(fold) / usual, fold["cutoff"][0]
                text = f"those for {day:%Y-%m-%d} do {times:.1f} times as well as their neighbours"
                signs.append((times, text))
        return sorted(signs, reverse=True)

    def _strangers(self, sums: pl.DataFrame) -> list[tuple[float, str]]:
        """Attributes tell a little about a first-time user, so they get twice the leeway."""
        signs = []
        for period in reversed(range(len(_LEAK_DAYS) + 1)):
            part = sums.filter(pl.col("period") <= period)
            hits, chance = float(part["hits"].sum()), float(part["chance"].sum())
            users = part.filter(pl.col("hits") > 0)["user"].n_unique()
            if users >= _FEWEST_USERS and hits > 2 * self.limit * chance + users + 5:
                text = (
                    f"{counted(users, 'user')} with no event before the cutoff got {hits:,.0f} "
                    f"hits, and other users' lists would have had {chance:,.0f}"
                )
                signs.append((hits / max(chance, 1), text))
        return signs

    def _first_days(self, sums: pl.DataFrame) -> list[tuple[float, str]]:
        signs = []
        for period, length in enumerate(_LEAK_DAYS):
            early = pl.col("period") <= period
            columns = sums.group_by("user").agg(
                pl.col(name).filter(side).sum().alias(f"{name} {place}")
                for place, side in enumerate((early, ~early))
                for name in ("hits", "chance")
            )
            moments = Moments.of([one.to_numpy() for one in columns.sort("user").drop("user")])
            ratio = moments.estimate(
                # One hit is added to the later days, which may have none.
                lambda m, one=1 / moments.count: np.log(m[0] / m[1] / ((m[2] + one) / m[3]))  # type: ignore[misc]
            )
            enough = (columns["hits 0"] > 0).sum() >= _FEWEST_USERS
            if enough and ratio.value > np.log(self.limit) + _SURE * ratio.error:
                text = (
                    f"the first {counted(length, 'day')} after the cutoff "
                    f"{'is' if length == 1 else 'are'} foreseen {np.exp(ratio.value):.1f} times "
                    "as well as the rest"
                )
                signs.append((float(np.exp(ratio.value)), text))
        return sorted(signs, reverse=True)

    def _too_good(self, fit: Fit, evidence: Evidence) -> list[tuple[float, str]]:
        found = _discoveries(fit, evidence)
        rows, lists = found["row"].to_numpy(), fit.lists.items
        users = np.unique(rows)

        def hits(items: Codes) -> Floats:
            return np.asarray(np.bincount(rows, _held(items, found))[users], np.float64)

        ours, possible = hits(lists), np.minimum(np.bincount(rows), lists.shape[1]).sum()
        if ours.sum() <= _SUSPICIOUS * possible:
            return []
        request = fit.request
        unseen = Request(fit.train, request.users, request.rows, request.k, exclude_seen=True)
        answers = (as_model(name).fit(fit.train).recommend(unseen) for name in _YARDSTICKS)
        best = max((hits(fill(answer, unseen).items) for answer in answers), key=np.sum)
        excess = Moments.of([ours - self.limit * best]).estimate(lambda means: means[0])
        if not excess.value > _SURE * excess.error:
            return []
        text = (
            f"they hold {percent(ours.sum() / possible)} of the discoveries that they could, "
            f"and the best honest yardstick holds {percent(best.sum() / possible)}"
        )
        return [(float(ours.sum() / max(best.sum(), 1)), text)]


def _hit_rate(sums: pl.DataFrame) -> float:
    return float(sums["hits"].sum()) / max(float(sums["discoveries"].sum()), 1)


def _watched(folds: list[Fold], fit: Fit) -> list[datetime | None]:
    """A built-in model runs the same code in each fold, so a few tell as much as all.

    Anything else may leak at one cutoff alone, as a batch job does that was run again later.
    """
    step = 1 + len(folds) // _MOST_FOLDS if fit.is_built_in else 1
    return [fold.cutoff for fold in folds[::-step]]


def _future_chart(fit: Fit, evidence: Evidence) -> list[tuple[float, str]]:
    """Whether the lists are the test window's bestsellers, in an order that is partly chance."""
    assert fit.fold
    rows, slots = np.nonzero(fit.lists.items >= 0)
    items, width = fit.lists.items[rows, slots], len(fit.train.item_ids)
    lists = np.bincount(items, minlength=width)
    chart = np.flatnonzero(2 * lists > np.count_nonzero(fit.lists.lengths))
    if fit.is_built_in or len(chart) < _SHORTEST_CHART:
        return []
    chart = chart[np.argsort(np.bincount(items, slots, width)[chart] / lists[chart])]
    events = evidence.log.coded[fit.fold.test]
    hit = evidence.plan.relevance.hit if evidence.plan else None
    codes = positions(evidence.log.item_ids, fit.train.item_ids)
    for chosen in (events, events if hit is None else events.filter(hit)):
        for counted_once in (chosen, chosen.unique(["user", "item"])):
            sold = np.bincount(codes[counted_once["item"].to_numpy()] + 1, minlength=width + 1)[1:]
            counts = np.append(sold[chart], np.delete(sold, chart).max(initial=0))
            steps = counts[:-1] - counts[1:]
            # The chance that one who knew every item's true rate would get this order right.
            luck = ndtr(steps / np.sqrt(counts[:-1] + counts[1:] + 1)).prod()
            if (steps >= 0).all() and counts[-2] > 0 and luck < _LUCKY:
                text = f"they are the test window's {len(chart)} bestsellers, in their exact order"
                return [(float(1 / luck), text)]
    return []


def _discoveries(fit: Fit, evidence: Evidence) -> pl.DataFrame:
    """Those in the fold's test window, by the user's row in the request and the item's code."""
    assert fit.fold
    log, cutoff = evidence.log, fit.fold.cutoff
    found = evidence.discoveries.filter(pl.col("time").is_between(cutoff, fit.fold.end, "left"))
    users, days = found["user"].to_numpy(), (found["time"] - cutoff).dt.total_days().to_numpy()
    asked = positions(log.user_ids[: users.max(initial=0) + 1], fit.request.users)
    return found.select(
        "user",
        row=asked[users],
        item=positions(log.item_ids, fit.train.item_ids)[found["item"].to_numpy()],
        stranger=pl.col("arrival") >= cutoff,
        period=np.searchsorted(_LEAK_DAYS, days, side="right"),
    ).filter(pl.col("row") >= 0, pl.col("item") >= 0)


def _held(lists: Codes, found: pl.DataFrame) -> Bools:
    rows, items = found["row"].to_numpy(), found["item"].to_numpy()
    return np.asarray((lists[rows] == items[:, None]).any(axis=1))


def _exposure(fit: Fit, users: Bools, items: Codes, own: Bools) -> Floats:
    """The share of these users' lists that hold each item, leaving out the user's own list."""
    slots = fit.lists.items[users]
    counts = np.bincount(slots[slots >= 0], minlength=len(fit.train.item_ids))
    return np.asarray((counts[items] - own) / max(len(slots) - 1, 1))
