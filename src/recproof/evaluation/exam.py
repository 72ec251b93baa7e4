"""One fold made ready: who is asked, what they went on to choose, and their slices."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from recproof.arrays import Array, Codes, Ints
from recproof.data.codes import compact
from recproof.data.lists import Truth
from recproof.data.log import Log
from recproof.data.relevance import Relevance
from recproof.data.rows import Rows
from recproof.data.splits import Fold
from recproof.data.train import Request, cut_window
from recproof.errors import InputError, unknown
from recproof.evaluation.rules import Rules
from recproof.evaluation.segments import segments_of

_COLD = pl.Enum(["first-time", "lapsed"])


@dataclass(frozen=True, eq=False)
class Exam:
    """A request that every model gets, and what its lists are judged against.

    Attributes:
        request: The scored users: those with something relevant to find.
        truth: Their relevant items.
        labels: Their slices, one row per user.
        left_out: Counts of who and what is not scored, by reason.
        misses: Counts of relevant items that no model could have found, by reason.
        fold: The fold that it was made from, if any.
    """

    request: Request
    truth: Truth
    labels: pl.DataFrame
    left_out: Counter[str]
    misses: Counter[str]
    fold: Fold | None = None


@dataclass(frozen=True, eq=False)
class Examiner:
    """Sets the exam for each fold of one log."""

    log: Log
    rules: Rules
    relevance: Relevance
    exclude_seen: bool
    k: int
    by: list[str]

    def exam(self, fold: Fold) -> Exam:
        log = self.log
        train, user_map, item_map = cut_window(
            log, fold.train, self.relevance, fold.cutoff, self.rules.seed
        )
        judging = self.rules.model_dump(include={"relevant", "segments", "segment_count"})
        train.judging.update(judging, repeats="exclude" if self.exclude_seen else "allow")
        if train.coded.is_empty():
            raise InputError(
                f"The fold {fold.name} has no events to train on: {log.source} has a gap there.\n"
                "End the log before the gap with --until, or lengthen --train."
            )
        test = log.coded[fold.test]
        users, user_rows = compact(test["user"].to_numpy(), len(log.user_ids))
        if self.relevance.hit is not None:
            test = test.filter(self.relevance.hit)
        items, item_ids = self._with_outsiders(test["item"].to_numpy(), item_map, train.item_ids)
        events = Rows.group(user_rows[test["user"].to_numpy()], len(users), items)
        request = Request(
            train, log.user_ids.gather(users), user_map[users], self.k, self.exclude_seen
        )
        truth = Truth.of(events, item_ids, None, request.excluded)

        scored = truth.items.lengths > 0
        left_out = Counter({"user-days with nothing relevant": int((~scored).sum())})
        if self.exclude_seen:
            distinct = len(events.merged(len(item_ids))[0].values)
            left_out["repeats of seen items"] = distinct - len(truth.items.values)
        outside = int((truth.items.values >= len(train.item_ids)).sum())
        users, request = users[scored], request.take(np.flatnonzero(scored))
        if log.users is not None:
            request = replace(request, attributes=log.users[users])
        labels = self._labels(request, users, fold)
        misses = Counter({"items outside the catalogue": outside})
        return Exam(request, truth.of_users(scored), labels, left_out, misses, fold)

    def _with_outsiders(
        self, items: Codes, item_map: Codes, catalogue: pl.Series
    ) -> tuple[Codes, pl.Series]:
        """The items by the fold's codes, with those outside its catalogue numbered after it."""
        codes = item_map[items]
        outside = codes < 0
        outsiders, places = compact(items[outside], len(item_map))
        codes[outside] = len(catalogue) + places[items[outside]]
        return codes, pl.concat([catalogue, self.log.item_ids.gather(outsiders)])

    def _labels(self, request: Request, users: Ints, fold: Fold) -> pl.DataFrame:
        labels = [segments_of(request, self.rules)]
        if fold.cutoff:
            lapsed = self._first_times[users] < np.datetime64(fold.cutoff)
            kinds = pl.Series("cold", _COLD.categories, _COLD).gather(np.where(lapsed, 1, 0))
            labels.append(kinds.set(pl.Series(request.rows >= 0), None))
        for name in (name for name in self.by if name not in ("segment", "cold", "day")):
            labels.append(self._attribute(name, request, users, fold))
        return pl.DataFrame(labels)

    def _attribute(self, name: str, request: Request, users: Ints, fold: Fold) -> pl.Series:
        """From the user table, or else from the user's last event before the cutoff."""
        log = self.log
        if request.attributes is not None and name in request.attributes.columns:
            return request.attributes[name]
        others = [column for column in log.coded.columns if column not in log.columns]
        if name not in others:
            attributes = [] if log.users is None else log.users.columns
            raise unknown("slice", name, ["segment", "cold", "day", *attributes, *others])
        before = log.coded[log.between(log.first, fold.cutoff) if fold.cutoff else fold.train]
        latest = np.full(len(log.user_ids), -1)
        np.maximum.at(latest, before["user"].to_numpy(), np.arange(len(before)))
        return before[name].gather(pl.Series(latest[users]).replace(-1, None))

    @cached_property
    def _first_times(self) -> Array:
        times = self.log.coded["time"].to_numpy()
        first = np.full(len(self.log.user_ids), np.iinfo(np.int64).max)
        np.minimum.at(first, self.log.coded["user"].to_numpy(), times.view(np.int64))
        return first.astype(times.dtype)
