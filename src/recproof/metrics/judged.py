"""Lists set against the truth: what every metric reads."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from recproof.arrays import Array, Bools, Codes, Floats, Ints
from recproof.data.lists import EMPTY, Truth
from recproof.data.rows import Rows, sums_by
from recproof.data.train import Request, Train
from recproof.metrics.context import Context
from recproof.threads import kernel


@dataclass(frozen=True, eq=False)
class Judged:
    """A batch of lists, cut at `k`, with their hits found.

    `hits` and `gains` are users-by-k arrays. The `hit_` arrays hold the same facts with one
    entry per hit, which is much less to compute over; `total` sums such entries by user.

    Attributes:
        items: Catalogue codes, users by k; negative where a slot is empty or its item unknown.
        truth: Each user's relevant items.
        request: Whom the lists are for, with their history and the training window.
        context: The metrics' settings, and the traits of the catalogue.
        own: What `items` held before it was filled, if that differs.
        hit_user: The row of each hit.
        hit_rank: Its rank, from 1.
        hit_number: 1 for a user's first hit, 2 for the second, and so on.
        hit_place: Its place in `truth.items.values`.
    """

    items: Codes
    truth: Truth
    request: Request
    context: Context
    own: Codes | None
    hit_user: Ints
    hit_rank: Ints
    hit_number: Ints
    hit_place: Ints

    def __len__(self) -> int:
        return len(self.items)

    @property
    def k(self) -> int:
        """The length at which the lists are cut."""
        return int(self.items.shape[1])

    @property
    def train(self) -> Train:
        """The training window. Without one, a metric that asks for it is undefined."""
        return self.context.train

    @property
    def history(self) -> Rows:
        """Each user's distinct items in the training window. It is undefined without one."""
        self.context.require_events()
        return self.request.history.items

    @property
    def unfilled(self) -> "Judged":
        """The model's own lists, before any filling."""
        # Were `self` cached, the cycle would keep the whole fold in memory.
        return self if self._unfilled is None else self._unfilled

    @cached_property
    def _unfilled(self) -> "Judged | None":
        return None if self.own is None else judge(self.own, self.truth, self.request, self.context)

    @cached_property
    def lengths(self) -> Ints:
        """The number of slots in each list that hold anything."""
        return np.asarray(np.count_nonzero(self.items != EMPTY, axis=1))

    @cached_property
    def shown(self) -> Rows:
        """The catalogue items in each list."""
        known = (self.items >= 0) & (self.items < len(self.request.train.item_ids))
        return Rows.of_lengths(np.count_nonzero(known, axis=1), self.items[known])

    @cached_property
    def repeats(self) -> Bools:
        """Marks the relevant items that their user had already seen."""
        self.context.require_events()
        return self.truth.among(self.request.history.seen)

    @cached_property
    def relevant(self) -> Ints:
        """Each user's number of relevant items, at least 1."""
        return self.truth.counts

    @cached_property
    def hit_count(self) -> Floats:
        """Each user's number of hits."""
        return self.total(np.ones(len(self.hit_user)))

    @property
    def hit_gain(self) -> Floats:
        """The gain of each hit."""
        gains = self.truth.gains
        return np.ones(len(self.hit_place)) if gains is None else gains[self.hit_place]

    @cached_property
    def gains(self) -> Floats:
        """The gain in each slot, 0 for a miss."""
        gains = np.zeros(self.items.shape)
        gains[self.hit_user, self.hit_rank - 1] = self.hit_gain
        return gains

    @property
    def hits(self) -> Bools:
        """Whether each slot is a hit. An item repeated in a list hits only once."""
        return self.gains > 0

    def total(self, per_hit: Array) -> Floats:
        """Sum one value per hit into one per user."""
        return sums_by(self.hit_user, per_hit, len(self))

    def item_mean(self, per_item: Array, outside: float) -> Floats:
        """Each list's mean of one value per catalogue item, or of `outside` for any other item."""
        others = self.lengths - self.shown.lengths
        return (self.shown.totals(per_item[self.shown.values]) + outside * others) / self.lengths

    def at(self, k: int) -> Self:
        """The same lists, cut shorter."""
        if k == self.k:
            return self
        kept = np.flatnonzero(self.hit_rank <= k)
        return replace(
            self,
            items=self.items[:, :k],
            own=None if self.own is None else self.own[:, :k],
            hit_user=self.hit_user[kept],
            hit_rank=self.hit_rank[kept],
            hit_number=self.hit_number[kept],
            hit_place=self.hit_place[kept],
        )

    def exposure(self, users: Ints | slice) -> Ints:
        """How often each catalogue item is shown to the chosen users."""
        counts = np.zeros(len(self.request.train.item_ids), np.int64)
        _count_items(np.ascontiguousarray(self.items[users]).ravel(), counts)
        return counts


def judge(
    items: Codes,
    truth: Truth,
    request: Request,
    context: Context | None = None,
    own: Codes | None = None,
) -> Judged:
    """Find the hits in one pass."""
    hits = np.empty((4, len(truth.items.values) + 1), np.int64)
    places = np.full(len(truth.item_ids), -1, np.int32)
    items, context = np.ascontiguousarray(items), context or Context(request.train)
    count = _find_hits(items, truth.items.starts, truth.items.values, places, hits)
    return Judged(items, truth, request, context, own, *hits[:, :count])


@kernel
def _find_hits(items: Array, starts: Array, relevant: Array, places: Array, hits: Array) -> int:
    """Places only grow, so one below the user's first belongs to an earlier user."""
    count = 0
    for user in range(len(items)):
        first, earlier = starts[user], count
        for place in range(first, starts[user + 1]):
            places[np.uint32(relevant[np.uint64(place)])] = place
        for slot in range(items.shape[1]):
            item = items[user, slot]
            if item >= 0 and places[np.uint32(item)] >= first:
                hits[0, count], hits[1, count] = user, slot + 1
                hits[2, count], hits[3, count] = count - earlier + 1, places[item]
                places[item] = -1
                count += 1
    return count


@kernel
def _count_items(items: Array, counts: Array) -> None:
    for item in items:
        if 0 <= item < len(counts):
            counts[np.uint32(item)] += 1
