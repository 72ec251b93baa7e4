"""Lists that were made elsewhere, put in order and checked."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from recproof.arrays import Array, Codes, Ints
from recproof.data.codes import pieces
from recproof.data.ids import encode_ids, id_keys, pair_keys
from recproof.data.lists import EMPTY
from recproof.data.overlap import Overlap
from recproof.data.rows import Rows
from recproof.errors import InputError, examples
from recproof.threads import in_blocks, in_parallel, kernel


@dataclass(frozen=True, eq=False)
class Rankings:
    """Each user's items, best first, as places in `item_ids`."""

    user_ids: pl.Series
    item_ids: pl.Series
    items: Rows
    source: str

    @classmethod
    def of(cls, table: pl.DataFrame, source: str, seed: int = 0) -> Self:
        """From the columns `user`, `item`, and `rank` or `score`.

        Ranks give only the order, and outrank scores. Tied scores are ordered by a hash of user
        and item, so that neither row order nor id order helps.
        """
        (users, user_ids), (items, item_ids) = in_parallel(
            lambda role: encode_ids(table[role], f"the {role} column of {source}"),
            ["user", "item"],
        )
        _refuse_blanks(table, users, items, source)
        by_rank = "rank" in table.columns
        # Negating a float keeps ranks and scores to one compiled signature, lowest first.
        order = table["rank"] if by_rank else -table["score"].cast(pl.Float64)
        lengths = _lengths_if_in_order(users, len(user_ids), order)
        if lengths is None:
            rows, keys = Rows.group(users, len(user_ids)), order.cast(pl.Float64).to_numpy()
            tied = _sort_rows(rows, keys)
            if len(tied) and by_rank:
                raise _shared_rank(table, int(tied[0]), source)
            if len(tied):
                ties = pair_keys(id_keys(user_ids, seed)[users], id_keys(item_ids, seed)[items])
                _sort_rows(rows, keys, ties)
            lengths, items = rows.lengths, items[rows.values]
        return cls(user_ids, item_ids, Rows.of_lengths(lengths, items), source)

    def top(self, users: Codes, item_codes: Codes, k: int) -> Codes:
        """The first `k` items of the chosen users (-1 has none), recoded by `item_codes`."""
        top = np.empty((len(users), k), np.int32)
        starts, items = self.items.starts, self.items.values
        in_blocks(
            lambda start, stop: _copy_top(
                starts, items, users[start:stop], item_codes, top[start:stop]
            ),
            len(users),
        )
        return top

    def require_shared(
        self, role: str, shared: bool | np.bool_, theirs: pl.Series, other: str
    ) -> None:
        """Refuse lists whose users, or items, have nothing in common with the other side's."""
        ours = self.user_ids if role == "user" else self.item_ids
        Overlap.of(ours, theirs, shared).require(role, self.source, other)


def _refuse_blanks(table: pl.DataFrame, users: Codes, items: Codes, source: str) -> None:
    blanks: dict[str, Ints] = {
        f"no {role}": np.flatnonzero(codes < 0)
        for role, codes in (("user", users), ("item", items))
        if codes.min(initial=0) < 0
    }
    for role in {"rank", "score"} & set(table.columns):
        column = table[role]
        if role == "score" and "rank" in table.columns:
            column = column.fill_null(0)  # a slot that was filled has a rank and no score
        column = column.fill_nan(None) if column.dtype.is_float() else column
        if column.has_nulls():
            blanks[f"a NaN or empty {role}"] = column.is_null().arg_true().to_numpy()
    for fault, rows in blanks.items():
        first = table.row(int(rows[0]), named=True)
        raise InputError(
            f"{source} has {fault} in {len(rows):,} of its rows, so its lists can't be trusted.\n"
            f"  The first has user {first['user']} and item {first['item']}.\n"
            "Mend the job that made the lists, or drop those rows."
        )


def _shared_rank(table: pl.DataFrame, row: int, source: str) -> InputError:
    user, rank = table["user"][row], table["rank"][row]
    items = table.filter(user=user, rank=rank)["item"]
    return InputError(
        f"{source} has two items at one rank: user {user} has {examples(items)} at rank {rank:g}.\n"
        "Give each user one list. Lists from several days need a cutoff column, and several "
        "models need a file each."
    )


def _sort_rows(rows: Rows, keys: Array, ties: Array | None = None) -> Ints:
    """Order each row's places by key, then by tie. Returns a place for each row with equal keys."""
    tied = np.full(len(rows), -1, np.int64)
    tie_keys = np.empty(0, np.uint64) if ties is None else ties
    in_blocks(
        lambda start, stop: _shell_sort(
            rows.starts[start : stop + 1], rows.values, keys, tie_keys, tied[start:stop]
        ),
        len(rows),
    )
    return tied[tied >= 0]


def _lengths_if_in_order(users: Codes, count: int, order: pl.Series) -> Ints | None:
    """Each user's number of rows, unless the table needs sorting. Most exports don't."""
    starts, start, last_key = np.full(count + 1, len(users)), 0, 0.0
    for piece in pieces(order):
        keys = piece.cast(pl.Float64).to_numpy()
        if not _in_order(users, keys, start, last_key, starts):
            return None
        start, last_key = start + len(keys), keys[-1]
    return np.diff(starts)


@kernel
def _in_order(users: Array, keys: Array, start: int, last_key: float, starts: Array) -> bool:
    last_user = users[start - 1] if start else -1
    for place in range(len(keys)):
        user = users[np.uint64(start + place)]
        if user > last_user:
            starts[user] = start + place
        elif user < last_user or keys[place] <= last_key:
            return False
        last_user, last_key = user, keys[place]
    return True


@kernel
def _shell_sort(starts: Array, places: Array, keys: Array, ties: Array, tied: Array) -> None:
    """Nearly an insertion sort on short lists, yet far from quadratic on long ones."""
    for row in range(len(tied)):
        first, stop = starts[row], starts[row + 1]
        gap = 1
        while 9 * gap < stop - first:
            gap = 3 * gap + 1
        while gap:
            for start in range(first + gap, stop):
                moving, slot = places[start], start
                while slot - gap >= first:
                    other = places[slot - gap]
                    if keys[other] == keys[moving]:
                        tied[row] = moving
                        if len(ties) == 0 or ties[other] >= ties[moving]:
                            break
                    elif keys[other] < keys[moving]:
                        break
                    places[slot] = other
                    slot -= gap
                places[slot] = moving
            gap //= 3


@kernel
def _copy_top(starts: Array, items: Array, users: Array, item_codes: Array, top: Array) -> None:
    for row in range(len(users)):
        user = users[row]
        length = 0 if user < 0 else min(starts[user + 1] - starts[user], top.shape[1])
        for slot in range(length):
            top[row, slot] = item_codes[np.uint32(items[np.uint64(starts[user] + slot)])]
        for slot in range(length, top.shape[1]):
            top[row, slot] = EMPTY
