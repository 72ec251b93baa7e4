"""The checks that only a release can make, since they look at the champion or the saved file."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from recproof.checks.days import Freshness
from recproof.checks.evidence import CANDIDATE, Fit
from recproof.data.calendar import DAY, on_clock
from recproof.data.codes import positions
from recproof.data.log import Log
from recproof.data.train import Train
from recproof.display import number, percent
from recproof.finding import Finding
from recproof.models.fitted import Fitted
from recproof.result.result import Result

_WEEK = 7 * DAY
_STALLED = 8 * DAY  # lets a weekly export through
_MOST_LOST_IDS = 0.5
_SAMPLED_USERS, _LENGTH = 2_000, 10


def described(log: Log, until: datetime | None) -> dict[str, Any]:
    """What a version's record says of its log, as far as it was used."""
    if until:
        log = replace(log, coded=log.coded[log.between(log.first, until)])
    span = {"first": log.first.isoformat(), "last": log.last.isoformat()}
    return {"source": log.source, "events": len(log), **span, "last_week": _week(log, log.last)}


def freshness_of(champion: Mapping[str, Any]) -> list[Freshness]:
    """A log that was live when the champion was made must stay so, or it passes as unchanged."""
    lag = on_clock(champion["created"], None) - datetime.fromisoformat(champion["data"]["last"])
    return [Freshness(within=f"{max(lag.days, 0) + _STALLED.days}d")] * (abs(lag) < _STALLED)


def lost_events(log: Log, before: Mapping[str, Any], limit: float) -> Finding:
    """An export that was cut short reads as a healthy, older log. Only the champion's can tell."""
    last, had = datetime.fromisoformat(before["last"]), before["last_week"]
    has = _week(log, last)
    share = max(0.0, 1 - has / had)
    message = (
        f"The champion's log had {had:,} events in the week to {last:%Y-%m-%d}, and this one has "
        f"{has:,} ({percent(share)} lost; limit {percent(limit)})."
    )
    remedy = "Look for a file that is cut short or out of date. If rows were removed on purpose, "
    return _judged("lost-events", share <= limit, message, share, limit, f"{remedy}raise max_lost.")


def lost_ids(log: Log, champion: Train, limit: float) -> Finding:
    """An export with other ids, or with users and items swapped, looks healthy by itself."""
    lately = champion.events.filter(pl.col("time") >= pl.col("time").max() - _WEEK)
    shares = {
        role: float((positions(lately[role].unique(), ids) < 0).mean())
        for role, ids in (("user", log.user_ids), ("item", log.item_ids))
    }
    message = "The log lacks {} of the users and {} of the items in the champion's last week."
    share, limit = max(shares.values()), max(limit, _MOST_LOST_IDS)
    remedy = "Look for a changed id format or swapped columns. If it was meant, set max_lost = 1."
    message = message.format(*map(percent, shares.values()))
    return _judged("lost-ids", share <= limit, message, share, limit, remedy)


def metric_drop(gate: Result, before: Mapping[str, float | None], limit: float) -> list[Finding]:
    """A refresh faces no rival, so damaged data shows only against the champion's own figure."""
    measure = gate.measures[0]
    row = next(row for row in gate.rows() if row["model"] == CANDIDATE)
    best = row["high" if measure.higher_is_better else "low"]
    if not (was := before.get(measure.name)) or best is None:
        return []
    worse = (1 if measure.higher_is_better else -1) / abs(was)
    drop, is_clear = (was - row["value"]) * worse, (was - best) * worse > 0
    message = (
        f"{measure.name} is {number(row['value'])}, and the champion's was {number(was)} "
        f"(limit: {percent(limit)} worse)."
    )
    remedy = "Look for a bad join or lost events. If the change is real, raise max_drop."
    return [_judged("metric-drop", drop <= limit or not is_clear, message, drop, limit, remedy)]


def round_trip(fitted: Fitted, saved: Fitted) -> Finding:
    """The saved file gives the lists of the model that was fitted."""
    users = [*fitted.train.user_ids[:_SAMPLED_USERS], "a stranger"]
    ours, theirs = (one.lists(one.request(users, _LENGTH)).items for one in (fitted, saved))
    differing = int((ours != theirs).any(axis=1).sum())
    message = f"{differing:,} of {len(users):,} lists changed when the model was saved and loaded."
    remedy = "See that the model's save and load methods keep all of its state."
    return _judged("saved-model", not differing, message, differing, 0, remedy)


def list_drift(new: Fit, old: Fit, floor: float) -> Finding:
    """How much of the champion's lists the same users get again. It needs no embeddings."""
    rows = positions(new.request.users, old.request.users)
    codes = np.append(positions(old.train.item_ids, new.train.item_ids), [-1, -1])
    before, now = old.lists.items[rows[rows >= 0]], new.lists.items[rows >= 0]
    if not (listed := int((before >= 0).sum())):
        return Finding("list-drift", "skip", "the champion has no list for any of these users.")
    kept = (codes[before][:, :, None] == now[:, None, :]) & (now[:, None, :] >= 0)
    share = int(kept.any(axis=2).sum()) / listed
    message = f"{percent(share)} of the champion's slots are kept (floor {percent(floor)})."
    remedy = "Look for ids that changed or for damaged data. If lists should, lower min_overlap."
    return _judged("list-drift", share >= floor, message, share, floor, remedy)


def _week(log: Log, last: datetime) -> int:
    return int(log.coded["time"].is_between(last - _WEEK, last).sum())


def _judged(
    name: str, passed: bool, message: str, observed: float, limit: float, remedy: str
) -> Finding:
    status: Any = "pass" if passed else "fail"
    return Finding(name, status, message, float(observed), limit, remedy="" if passed else remedy)
