"""A published version, opened and ready to answer."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl

from recproof.arrays import Bools
from recproof.data.calendar import on_clock
from recproof.data.eligibility import blocked_items
from recproof.data.reading.lists import read_item_ids
from recproof.journal import now
from recproof.models.fitted import Fitted
from recproof.store.durable import writing
from recproof.store.versions import Store

Listed = list[dict[str, Any]]
_SLOTS_AT_ONCE = 2_000_000
_FLOAT = re.compile(r"-?\d+\.0")


class Served:
    """A version's model, with the items that may not be shown at present.

    It is safe from pruning until `close`.
    """

    def __init__(self, store: Store, name: str, trust_code: bool, banned: Sequence[str]) -> None:
        with ExitStack() as stack, writing(store.root):
            store.verify(name)
            stack.enter_context(store.hold(name))
            self.name, record = name, store.record(name)
            self.created = datetime.fromisoformat(record["created"])
            self._rules, self.recipe = record["recipe"]["rules"], str(record["inputs"]["recipe"])
            # What is available is worked out for the present, not for the end of training.
            self.fitted = replace(Fitted.load(store.folder(name), trust_code), unavailable=None)
            self._ids: list[str] = self.fitted.train.item_ids.to_list()
            named = pl.concat([self._users, self.fitted.train.item_ids])
            self._literal = set(named.filter(named.str.contains(r",|\.0$")))
            self.block(banned)
            self.lists(self.fitted.train.user_ids[:2].to_list(), 1)  # so that no caller waits
            self.close = stack.pop_all().close

    def spelt(self, given: str) -> str:
        """An id as the log was read: a float's `7.0` is `7`, unless the log has it as written."""
        return given[:-2] if _FLOAT.fullmatch(given) and given not in self._literal else given

    def block(self, banned: Sequence[str]) -> None:
        """Rule out these items, and those that the backtest's rules would at this moment."""
        train, moment = self.fitted.train, on_clock(now(), self._rules["timezone"])
        ignored = [*self._rules["ignore_items"], *banned]
        self._blocked = blocked_items(train.item_ids, train.items, ignored, moment)

    @property
    def is_sold_out(self) -> bool:
        """Whether no item at all may be shown, as when every date of availability has passed."""
        return self._blocked is not None and bool(self._blocked.all())

    def blocked(self, also: Sequence[str] = ()) -> Bools | None:
        """The mask for a request that blocks some more items. `A,B` is two, unless it is one."""
        parts = (one.split(",") if one not in self._literal else [one] for one in also)
        also = [item for items in parts for item in items if item.strip()]
        more, usual = self.fitted.mask(also) if also else None, self._blocked
        return usual if more is None else more if usual is None else more | usual

    def lists(
        self, users: Sequence[str], k: int, blocked: Sequence[str] = (), history: Any = None
    ) -> list[Listed]:
        """Each user's items and scores. A slot that popularity filled has no score."""
        request = self.fitted.request(users, k, history=history, blocked=self.blocked(blocked))
        lists, ids = self.fitted.lists(request), self._ids
        scores = [[math.nan] * k] * len(users) if lists.scores is None else lists.scores.tolist()
        return [
            [
                {"item": ids[item], "score": score}
                for item, score in zip(*row, strict=False)
                if item >= 0
            ]
            for row in zip(lists.items.tolist(), scores, strict=True)
        ]

    def tables(self, k: int) -> Iterator[pl.DataFrame]:
        """The lists of every user in the training window or the user table, some at a time."""
        users, step = self._users, max(1, _SLOTS_AT_ONCE // max(k, 1))
        for start in range(0, len(users), step):
            table = self.fitted.recommend(users[start : start + step], k, blocked=self.blocked())
            unscored = {} if "score" in table.columns else {"score": pl.lit(None, pl.Float64)}
            yield table.with_columns(**unscored, version=pl.lit(self.name))

    @property
    def _users(self) -> pl.Series:
        people = self.fitted.people
        return self.fitted.train.user_ids if people is None else people["user"]


def read_banned(path: str | None) -> list[str]:
    """The ids in a file's item column."""
    return [] if path is None else read_item_ids(Path(path), "the blocked items").to_list()
