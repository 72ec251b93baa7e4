"""Answering users: their arm, their list, and the record of both."""

import asyncio
import threading
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Any

from recproof.errors import InputError
from recproof.experiments.assignment import Assignment
from recproof.journal import note, now
from recproof.models.asking import VISITOR
from recproof.serving.following import Follower, Pair
from recproof.serving.messages import Event, ForUser, Page
from recproof.serving.options import CHALLENGER, HOLDOUT, NO_EXPERIMENT
from recproof.serving.served import Listed, Served
from recproof.store import events

Reply = dict[str, Any]
Lines = tuple[str, bytes]  # a folder, and what is to be added to its file
_MOST_UNWRITTEN = 200_000


class Answerer:
    """One worker's answers. Impressions wait in memory for `write`; feedback never waits.

    Attributes:
        unwritable: Whether the last attempt to record events failed.
    """

    def __init__(self, follower: Follower) -> None:
        self.follower, self.options, self.unwritable = follower, follower.options, False
        name, split = self.options.experiment, self.options.split
        self._assignment = Assignment(salt=name, shares=split) if name and split else None
        self._shown: deque[Lines] = deque(maxlen=_MOST_UNWRITTEN)
        self._writing = threading.Lock()
        self._waiting: list[tuple[ForUser, asyncio.Future[Reply]]] = []

    def experiment(self, pair: Pair) -> Assignment | None:
        """A split that names a challenger runs only while there is one."""
        if self._assignment and (pair.challenger or CHALLENGER not in self._assignment.shares):
            return self._assignment
        return None

    def limit(self, k: int = 1, **parts: Sequence[Any]) -> None:
        """Refuse a request that is over the server's limits."""
        if k > self.options.max_k:
            raise InputError(f"k is {k}, and the limit is {self.options.max_k}. Page with offset.")
        for name, part in parts.items():
            if len(part) > self.options.max_batch:
                raise InputError(
                    f"{name} has {len(part):,} entries; the limit is {self.options.max_batch:,}."
                )

    def answer(self, users: Sequence[str | None], page: Page, history: Any = None) -> list[Reply]:
        """Each user's reply, from one call to the model of each arm."""
        self.limit(page.k, users=users, blocked=page.blocked, history=history or ())
        pair = self.follower.pair
        users = [user and pair.champion.spelt(user) for user in users]
        experiment, places = self.experiment(pair), defaultdict(list)
        for place, user in enumerate(users):
            places[experiment.arm(user) if experiment and user else None].append(place)
        replies: list[Reply] = [{}] * len(users)
        for arm, own in places.items():
            served = {HOLDOUT: None, CHALLENGER: pair.challenger}.get(arm or "", pair.champion)
            lists = _lists(served, [users[place] or VISITOR for place in own], page, history)
            tail = {"version": served and served.name} | ({"arm": arm} if arm else {})
            for place, items in zip(own, lists, strict=True):
                replies[place] = {"items": items, **tail}
        if experiment or self.options.impressions:
            time = now()
            for user, reply in zip(users, replies, strict=True):
                if user:
                    self._keep(time, user, reply, page.offset)
        return replies

    def answer_soon(self, asked: ForUser) -> asyncio.Future[Reply]:
        """Requests that arrive together share a call to the model, and none waits for company."""
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._answer_waiting)
        self._waiting.append((asked, future := loop.create_future()))
        return future

    def record(self, feedback: Sequence[Event]) -> None:
        """Return once the events are on the disk, after the impressions that led to them."""
        self.limit(events=feedback)
        pair, time, lines = self.follower.pair, now(), []
        experiment, spelt = self.experiment(pair), pair.champion.spelt
        for one in feedback:
            user, item = spelt(one.user), one.item and spelt(one.item)
            folder, facts = self._facts(time, user, experiment.arm(user) if experiment else None)
            lines.append((folder, events.line({**one.model_dump(), **facts, "item": item})))
        self.write(lines)

    def write(self, feedback: Sequence[Lines] = ()) -> None:
        """Append the waiting impressions and any feedback. Raises `OSError` if the disk refuses."""
        with self._writing:
            shown = [self._shown.popleft() for _ in range(len(self._shown))]
            files = defaultdict(list)
            for kind, waiting in ((events.SHOWN, shown), (events.FEEDBACK, feedback)):
                for folder, lines in waiting:
                    files[folder, kind].append(lines)
            try:
                for (folder, kind), parts in files.items():
                    events.append(self.follower.store.events / folder, parts, kind)
                    self.unwritable = False
            except OSError as error:
                if not self.unwritable:
                    note("unwritable", "ERROR", reason=f"Events are being lost: {error}")
                self.unwritable = True
                raise

    def _keep(self, time: str, user: str, reply: Reply, offset: int) -> None:
        """Lines are made here, since the writing thread would stall requests while it made them."""
        folder, facts = self._facts(time, user, reply.get("arm"))
        facts["model"], items = reply["version"], [one["item"] for one in reply["items"]]
        self._shown.append((folder, events.impressions(facts, items, offset + 1)))

    def _facts(self, time: str, user: str, arm: str | None) -> tuple[str, dict[str, Any]]:
        """The folder for a user's events, and what each of them says."""
        if not (arm and self._assignment):
            return NO_EXPERIMENT, {"time": time, "user": user}
        share = self._assignment.shares[arm]
        return self._assignment.salt, {
            "time": time,
            "user": user,
            "arm": arm,
            "planned_share": share,
        }

    def _answer_waiting(self) -> None:
        alike = defaultdict(list)
        for asked, future in self._waiting:
            alike[asked.k, asked.offset, *asked.blocked].append((asked, future))
        self._waiting, size = [], self.options.max_batch
        for group in alike.values():
            for start in range(0, len(group), size):
                self._settle(group[start : start + size])

    def _settle(self, group: list[tuple[ForUser, asyncio.Future[Reply]]]) -> None:
        group = [(asked, future) for asked, future in group if not future.cancelled()]
        try:
            replies = self.answer([asked.user for asked, _ in group], group[0][0]) if group else []
        except Exception as error:
            if len(group) == 1:
                return group[0][1].set_exception(error)
            for one in group:  # a user on whom the model fails must not fail the others
                self._settle([one])
        else:
            for (_, future), reply in zip(group, replies, strict=True):
                future.set_result(reply)
        return None


def _lists(served: Served | None, users: list[str], page: Page, history: Any) -> list[Listed]:
    if served is None:
        return [[]] * len(users)
    lists = served.lists(users, page.offset + page.k, page.blocked, history)
    return [items[page.offset :] for items in lists]
