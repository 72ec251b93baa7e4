"""All that a model may know: one training window, its catalogue, and requests for lists."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from recproof.arrays import Bools, Codes, Ints, Keys
from recproof.data.codes import compact, positions
from recproof.data.history import History
from recproof.data.ids import id_keys
from recproof.data.log import RELEASED, Census, Log, with_ids
from recproof.data.relevance import Relevance
from recproof.data.rows import Rows
from recproof.errors import Undefined

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

_UNMERGED = "it needs all users' events at once, so it can't be merged over buckets"


@dataclass(frozen=True, eq=False, repr=False)
class Train:
    """A training window. Its codes are its own, so nothing in it depends on later events.

    Attributes:
        coded: The events, oldest first, with `user` and `item` as places in the ids below.
        user_ids: The users with an event in the window.
        item_ids: The catalogue: items with an event in the window, or released before its end.
        users: Attributes, one row for each of `user_ids`.
        items: Attributes, one row for each of `item_ids`.
        makes_seen: Which events make their item seen; `None` for all of them.
        cutoff: Where the window ends, for splits that go by time.
        seed: The seed for every tie and random draw.
        judging: The keyword arguments of `evaluate` that would judge as this run does.
    """

    coded: pl.DataFrame
    user_ids: pl.Series
    item_ids: pl.Series
    users: pl.DataFrame | None = None
    items: pl.DataFrame | None = None
    makes_seen: Bools | None = None
    cutoff: datetime | None = None
    seed: int = 0
    judging: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def without_events(cls, item_ids: pl.Series, items: pl.DataFrame | None, seed: int) -> Self:
        """A catalogue alone, for judging lists when the training events are not at hand."""
        nothing = pl.DataFrame(schema={"user": pl.Int32, "item": pl.Int32})
        return cls(nothing, pl.Series("user", [], pl.String), item_ids, items=items, seed=seed)

    @property
    def user_count(self) -> int:
        """How many users have an event in the window."""
        return len(self.user_ids)

    @cached_property
    def events(self) -> pl.DataFrame:
        """The events with their own ids, as text."""
        return with_ids(self.coded, self.user_ids, self.item_ids)

    @cached_property
    def history(self) -> History:
        """The events by user."""
        events = Rows.group(self.coded["user"].to_numpy(), len(self.user_ids))
        return History(self.coded, events, len(self.item_ids), self.makes_seen)

    @property
    def matrix(self) -> "csr_matrix":
        """A new SciPy matrix, `user_ids` by `item_ids`, with 1 where there is an event."""
        return self.history.matrix()

    @cached_property
    def audiences(self) -> Rows:
        """Each item's distinct users."""
        return self.history.items.transposed(len(self.item_ids))

    @cached_property
    def popularity(self) -> Ints:
        """Each item's number of distinct users."""
        return np.bincount(self.history.items.values, minlength=len(self.item_ids))

    @cached_property
    def touched(self) -> Codes:
        """The items that have an event. In a large catalogue, they may be few."""
        return np.flatnonzero(self.popularity).astype(np.int32)

    @cached_property
    def slots(self) -> Codes:
        """Each item's place in `touched`. All the others share the place after its last."""
        slots = np.full(len(self.item_ids), len(self.touched), np.int32)
        slots[self.touched] = np.arange(len(self.touched))
        return slots

    @cached_property
    def user_keys(self) -> Keys:
        """A seeded hash of each user's id, for draws and ties."""
        return id_keys(self.user_ids, self.seed)

    @cached_property
    def item_keys(self) -> Keys:
        """A seeded hash of each item's id, for breaking ties."""
        return id_keys(self.item_ids, self.seed)

    @cached_property
    def bestsellers(self) -> Codes:
        """The whole catalogue, most popular first."""
        return np.lexsort((self.item_keys, -self.popularity)).astype(np.int32)

    def request(self, users: pl.Series, k: int, exclude_seen: bool = False) -> "Request":
        """Ask for lists for these user ids, known to the window or not."""
        return Request(self, users, positions(users, self.user_ids), k, exclude_seen)


@dataclass(frozen=True, eq=False, repr=False)
class PartialTrain(Train):
    """The events of a bucket of users, with the catalogue and the popularity of all users."""

    census: Census = field(kw_only=True)

    @property
    def user_count(self) -> int:
        return self.census.users

    @cached_property
    def popularity(self) -> Ints:
        return self.census.popularity

    @property
    def matrix(self) -> "csr_matrix":
        raise Undefined(_UNMERGED)

    @cached_property
    def events(self) -> pl.DataFrame:
        raise Undefined(_UNMERGED)

    @cached_property
    def audiences(self) -> Rows:
        raise Undefined(_UNMERGED)


@dataclass(frozen=True, eq=False, repr=False)
class Request:
    """A call for one list of up to `k` items for each of `users`.

    Attributes:
        train: The window that the model was fitted on.
        users: The users' ids, as text.
        rows: Each user's place in `train.user_ids`, or -1 for a user that it lacks.
        k: The length of list wanted.
        exclude_seen: Whether the items that a user has seen are ruled out.
        blocked: Catalogue items that are ruled out for everyone.
        attributes: The users' attributes, for known and unknown users alike.
        live_history: Events to go by in place of those in `train`, such as a session so far.
        exclusions: Each user's ruled-out catalogue codes, in place of the seen items.
    """

    train: Train
    users: pl.Series
    rows: Codes
    k: int
    exclude_seen: bool = False
    blocked: Bools | None = None
    attributes: pl.DataFrame | None = None
    live_history: History | None = None
    exclusions: Rows | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def history(self) -> History:
        """Each user's events."""
        if self.live_history is not None:
            return self.live_history
        return self.train.history.take(self.rows)

    @cached_property
    def excluded(self) -> Rows:
        """The catalogue codes that each user must not be shown, `blocked` aside."""
        if self.exclusions is not None:
            return self.exclusions
        return self.history.seen if self.exclude_seen else Rows.empty(len(self))

    @cached_property
    def user_keys(self) -> Keys:
        """A seeded hash of each user's id, for breaking ties."""
        if len(self) == 1 and self.rows[0] >= 0:
            return self.train.user_keys[self.rows]
        return id_keys(self.users, self.train.seed)

    def take(self, users: Ints) -> Self:
        """The same request for some of its users."""
        return replace(
            self,
            users=self.users.gather(users),
            rows=self.rows[users],
            attributes=None if self.attributes is None else self.attributes[users],
            live_history=None if self.live_history is None else self.live_history.take(users),
            exclusions=None if self.exclusions is None else self.exclusions.take(users),
        )


def cut_window(
    log: Log,
    rows: slice | Ints,
    relevance: Relevance,
    cutoff: datetime | None,
    seed: int,
    every_item: bool = False,
) -> tuple[Train, Codes, Codes]:
    """Some of a log's rows as a `Train`, with maps from the log's user and item codes to its own.

    The maps tell of ids outside the window, so they are kept from models. With `every_item`, the
    catalogue is all of the log's items.
    """
    events = log.coded[rows]
    event_users, event_items = events["user"].to_numpy(), events["item"].to_numpy()
    users, user_map = compact(event_users, len(log.user_ids))
    census = log.census.get(cutoff)
    chosen = np.flatnonzero(census.popularity) if census else event_items
    others = np.arange(len(log.item_ids)) if every_item else _released_before(log, cutoff)
    catalogue = np.concatenate([chosen, others])
    items, item_map = compact(catalogue, len(log.item_ids))
    seen = relevance.seen
    train = Train(
        events.with_columns(user=user_map[event_users], item=item_map[event_items]),
        log.user_ids.gather(users).alias("user"),
        log.item_ids.gather(items).alias("item"),
        None if log.users is None else log.users[users],
        None if log.items is None else log.items[items],
        None if seen is None else events.select(seen).to_series().to_numpy(),
        cutoff,
        seed,
    )
    if census:
        train = PartialTrain(**vars(train), census=Census(census.users, census.popularity[items]))
    return train, user_map, item_map


def _released_before(log: Log, cutoff: datetime | None) -> Codes:
    """An item with no release date counts from when it is first available."""
    known = () if log.items is None else log.items.columns
    dates = [name for name in (RELEASED, "available_from") if name in known]
    if cutoff is None or log.items is None or not dates:
        return np.empty(0, np.int32)
    released = log.items.select(pl.coalesce(dates) < cutoff).to_series()
    return released.arg_true().to_numpy().astype(np.int32)
