"""Whether a model follows a shopping session as it unfolds."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import ClassVar

import numpy as np
import polars as pl
from pydantic import Field

from recproof.arrays import Array, Codes
from recproof.checks.base import ModelCheck, Share
from recproof.checks.evidence import Evidence, Fit
from recproof.data.rows import Rows
from recproof.data.train import Request
from recproof.display import counted, percent
from recproof.errors import Undefined, unknown
from recproof.finding import Finding, Status
from recproof.models.fitted import Fitted
from recproof.models.outside.frozen import Frozen

_SESSIONS, _STEPS = 200, 5
_TOPICS, _LIKED = 20, 3


class SessionLists(ModelCheck):
    """The list changes after each new item in a session.

    It replays the first five items of 200 users, with nothing excluded.
    """

    name: ClassVar[str] = "session-lists"
    group: ClassVar[str] = "sessions"
    remedy = "Go by `request.history`, and look for a cache that is keyed by user alone."
    watched: ClassVar[str] = "list"

    limit: Share = 0.25
    """The share of steps that may change nothing."""

    def answer(self, fit: Fit, request: Request) -> Array:
        return fit.fitted.recommend(request).items

    def judge(self, label: str, evidence: Evidence) -> Finding:
        fit = _live(evidence.latest(label))
        requests = list(_steps(fit))
        answers = [np.array(self.answer(fit, request)) for request in requests]
        still = np.array([(before == after).all(axis=1) for before, after in pairwise(answers)])
        message = (
            f"{percent(still.mean())} of {counted(still.size, 'step')} left the {self.watched} "
            f"unchanged (limit {percent(self.limit)})."
        )
        examples = (
            f"user {requests[0].users[int(user)]} after item {step + 2}"
            for step, user in np.argwhere(still)
        )
        return self.at_most(still.mean(), self.limit, message, examples)


class HiddenStates(SessionLists):
    """A session model's hidden state changes after each new item, in the same replay."""

    name: ClassVar[str] = "hidden-states"
    by_default = "blocks"
    remedy = "See that the state is carried from step to step, and that its units don't saturate."
    watched: ClassVar[str] = "hidden state"

    limit: Share = 0.02
    """The share of steps that may change nothing."""

    def answer(self, fit: Fit, request: Request) -> Array:
        return np.asarray(np.nan_to_num(fit.offers("hidden_states")(request)))

    def judge(self, label: str, evidence: Evidence) -> Finding:
        if evidence.latest(label).offers("hidden_states") is None:
            raise Undefined("it has no hidden states")
        return super().judge(label, evidence)


class SessionTopic(ModelCheck):
    """After a visitor likes one topic and rejects others, the next list leans to that topic.

    For each of the 20 largest topics, a visitor likes its three bestsellers. Where the log has
    ratings, they first give the lowest rating to the bestsellers of two other topics.
    """

    name: ClassVar[str] = "session-topic"
    group: ClassVar[str] = "sessions"
    remedy = "See that live events reach the model, and that rejections don't count as likes."

    topic: str = "category"
    """The column of the item table that holds the topic."""
    limit: float = Field(default=0.1, gt=0, le=1)
    """The least that the topic's share of the list must exceed its share of other visitors'."""

    def judge(self, label: str, evidence: Evidence) -> Finding:
        fit = _live(evidence.latest(label))
        train, topics = fit.train, self._topics(fit)
        asked = Fitted("", fit.fitted, train, exclude_seen=True, fill=False)
        ratings = train.coded["rating"].drop_nulls() if "rating" in train.coded else pl.Series()
        members, lists = list(topics.values()), []
        for place, items in enumerate(members):
            history: list[str] | dict[str, object] = train.item_ids[items[:_LIKED]].to_list()
            if len(ratings):
                others = [members[place - back][0] for back in (1, 2) if back < len(members)]
                rejected = dict.fromkeys(train.item_ids[others], ratings.min())
                history = {**rejected, **dict.fromkeys(history, ratings.max())}
            lists.append(asked.lists(asked.request(k=fit.request.k, history=history)).items[0])
        shares = np.array([[np.isin(one, items).mean() for one in lists] for items in members])
        own = np.diag(shares)
        others_get = (shares.sum(axis=1) - own) / (len(members) - 1)
        lean = float((own - others_get).mean())
        message = (
            f"the liked topic takes {percent(own.mean())} of the next list, and "
            f"{percent(others_get.mean())} of other visitors' lists."
        )
        examples = (
            f"{name} takes {percent(share)}"
            for share, name in sorted(zip(own, topics, strict=True))
        )
        status: Status = "pass" if lean >= self.limit else "fail"
        return self.finding(status, message, lean, self.limit, examples)

    def _topics(self, fit: Fit) -> dict[str, Codes]:
        """The items of the largest topics, bestsellers first."""
        items, order = fit.train.items, fit.train.bestsellers
        if items is None:
            raise Undefined("there is no item table")
        if self.topic not in items.columns:
            raise unknown("topic column", self.topic, items.columns)
        table = pl.DataFrame({"topic": items[self.topic].gather(order), "item": order})
        table = table.explode("topic") if table["topic"].dtype == pl.List else table
        groups = table.drop_nulls().group_by("topic", maintain_order=True).agg("item")
        sizes = pl.col("item").list.len()
        groups = groups.filter(sizes > 2 * _LIKED).sort(sizes, descending=True, maintain_order=True)
        if len(groups) < 2:
            raise Undefined(f"it needs two topics of over {2 * _LIKED} items")
        return {str(name): np.array(codes, np.int32) for name, codes in groups[:_TOPICS].rows()}


def _live(fit: Fit) -> Fit:
    if isinstance(fit.model, Frozen):
        raise Undefined("it takes no live history")
    return fit


def _steps(fit: Fit) -> Iterator[Request]:
    """The same users' requests after their first item, their second, and so on."""
    train, history = fit.train, fit.train.history
    users = np.flatnonzero(history.items.lengths >= _STEPS)[:_SESSIONS]
    if not len(users):
        raise Undefined(f"no user has {_STEPS} items")
    items, firsts = train.coded["item"].to_numpy(), []
    for events in (history.events[user] for user in users):
        firsts.append(events[np.sort(np.unique(items[events], return_index=True)[1])[:_STEPS]])
    request = train.request(train.user_ids.gather(users), fit.request.k)
    for length in range(1, _STEPS + 1):
        events_so_far = Rows.of_lengths(
            np.full(len(users), length), np.array(firsts)[:, :length].ravel()
        )
        yield replace(request, live_history=replace(history, events=events_so_far))
