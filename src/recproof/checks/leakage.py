"""Training data that overlaps the test data, and lists that know what did not yet exist."""

from datetime import datetime
from typing import ClassVar, cast

import numpy as np
import polars as pl

from recproof.checks.base import Check, Data, ModelCheck, Share
from recproof.checks.columns import read_like
from recproof.checks.evidence import Evidence, Fit
from recproof.data.codes import positions
from recproof.data.lists import OUTSIDE
from recproof.data.log import RELEASED, with_ids
from recproof.data.splits import Given
from recproof.display import counted, percent
from recproof.errors import InputError, Undefined
from recproof.finding import Finding, Status


class SplitCheck(Check):
    """A check of a training set against a test set."""

    group: ClassVar[str] = "leakage"
    by_default = "blocks"

    train: Data = None
    """Your own training events. By default those of the `given` split."""
    test: Data = None
    """Your own test events."""
    limit: Share = 0.0
    """The share of rows that may be at fault."""

    def sides(self, evidence: Evidence) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The training and the test events, with their ids."""
        log, plan = evidence.log, evidence.plan
        if (self.train is None) != (self.test is None):
            raise InputError(f"The check '{self.name}' needs both train and test, or neither.")
        if self.train is not None:
            return read_like(log, self.train).events, read_like(log, self.test).events
        if plan is None or plan.split.name != Given.name:
            raise Undefined("it needs your own training and test tables")
        train, test = (log.coded[rows] for rows in (plan.folds[-1].train, plan.folds[-1].test))
        return with_ids(train, log.user_ids, log.item_ids), with_ids(
            test, log.user_ids, log.item_ids
        )


class SharedRows(SplitCheck):
    """No test row is also a training row.

    The same user and item at another time is a true repeat, and is counted apart. Without times,
    pairs may be shared as often as they repeat within the training rows.
    """

    name: ClassVar[str] = "shared-rows"
    remedy = "Remove duplicates before splitting, and split by time."

    def run(self, evidence: Evidence) -> Finding:
        train, test = self.sides(evidence)
        pair = ["user", "item"]
        keys = [name for name in (*pair, "time", "event") if name in train and name in test]
        train, test = (
            side.with_columns(pl.col(keys[3:]).cast(pl.String)) for side in (train, test)
        )
        again = test.join(train, on=pair, how="semi", maintain_order="left")
        if "time" in keys:
            shared = again.join(train, on=keys, how="semi", maintain_order="left")
            limit = self.limit
            others = f"{len(again) - len(shared):,} more are true repeats, at another time"
        else:
            shared, usual = again, cast(float, train.select(pair).is_duplicated().mean())
            noise = 3 * (usual * (1 - usual) / test.select(pair).n_unique()) ** 0.5
            limit = self.limit + usual + noise
            others = f"true repeats would account for {percent(usual)}"
        share = len(shared) / len(test)
        message = f"{len(shared):,} test rows ({percent(share)}) are in the training set; {others}."
        examples = (f"user {user}, item {item}" for user, item in shared.select(pair).iter_rows())
        return self.at_most(share, limit, message, examples)


class FutureRows(SplitCheck):
    """No training row is later than the first test row."""

    name: ClassVar[str] = "future-rows"
    remedy = "Split at one moment for all users, as the rolling backtest does."

    def run(self, evidence: Evidence) -> Finding:
        train, test = self.sides(evidence)
        if "time" not in train or "time" not in test:
            raise Undefined("the events have no times")
        start = cast(datetime, test["time"].min())
        late = train.filter(pl.col("time") > start).sort("time", descending=True)
        share = len(late) / len(train)
        message = (
            f"{len(late):,} training rows ({percent(share)}) are later than the first test row, "
            f"at {start}."
        )
        rows = late.select("user", "item", "time").iter_rows()
        examples = (f"user {user}, item {item} at {time}" for user, item, time in rows)
        return self.at_most(share, self.limit, message, examples)


class UnreleasedItems(ModelCheck):
    """No list holds an item that was released after its cutoff.

    With no release dates in the item table, an item whose first event is after the cutoff only
    warns, since it may have been on sale already.
    """

    name: ClassVar[str] = "unreleased-items"
    group: ClassVar[str] = "leakage"
    by_default = "blocks"
    remedy = "Make each cutoff's lists from the catalogue as it stood then."

    def observe(self, fit: Fit, evidence: Evidence) -> list[str] | None:
        log, ids, cutoff = evidence.log, fit.lists.outside_ids, fit.train.cutoff
        if cutoff is None:
            return None
        if ids is None or not (fit.lists.items == OUTSIDE).any():
            return []
        codes = positions(fit.holding(ids)[1], log.item_ids)
        codes = np.sort(codes[codes >= 0])
        if _has_releases(evidence):
            assert log.items is not None
            dates = pl.DataFrame({"item": codes, "time": log.items[RELEASED].gather(codes)})
        else:
            events = log.coded.select("item", "time").filter(pl.col("item").is_in(codes))
            dates = events.unique("item", keep="first", maintain_order=True)
        return [
            f"item {log.item_ids[item]} of {time:%Y-%m-%d}, in lists for {cutoff:%Y-%m-%d}"
            for item, time in dates.filter(pl.col("time") > cutoff).iter_rows()
        ]

    def judge(self, label: str, evidence: Evidence) -> Finding:
        folds = evidence.observed(self, label)
        if None in folds:
            raise Undefined("the split doesn't go by time")
        early, dated = max(folds, key=len), _has_releases(evidence)
        since = "released" if dated else "first chosen"
        message = f"its lists hold {counted(len(early), 'item')} {since} after their cutoff."
        status: Status = "pass" if not early else "fail" if dated else "warn"
        return self.finding(status, message, len(early), 0, early)


def _has_releases(evidence: Evidence) -> bool:
    return evidence.log.items is not None and RELEASED in evidence.log.items.columns
