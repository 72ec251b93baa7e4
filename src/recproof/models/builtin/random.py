"""The floor that any model should clear."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from recproof.arrays import Array
from recproof.data.ids import pair_key
from recproof.data.lists import Lists
from recproof.data.train import Request, Train
from recproof.models.base import Model
from recproof.threads import kernel


@dataclass(frozen=True, eq=False)
class Lottery:
    """Draws for each user from a stream seeded by that user's id."""

    def recommend(self, request: Request) -> Lists:
        lists, width = Lists.blank(len(request), request.k), len(request.train.item_ids)
        allowed = np.ones(width, np.bool_) if request.blocked is None else ~request.blocked
        excluded, stamps = request.excluded, np.full(width, -1, np.int32)
        _draw(
            lists.items, request.user_keys, excluded.starts, excluded.values,
            allowed, np.flatnonzero(allowed), stamps,
        )  # fmt: skip
        return replace(lists, scores=None)


class Random(Model):
    """Items drawn evenly from the catalogue, afresh for each user."""

    name: ClassVar[str] = "random"

    def fit(self, train: Train) -> Lottery:
        return Lottery()


@kernel
def _draw(
    items: Array, keys: Array, starts: Array, excluded: Array,
    allowed: Array, candidates: Array, stamps: Array,
) -> None:  # fmt: skip
    for row in range(len(items)):
        left = len(candidates)
        for place in range(starts[row], starts[row + 1]):
            stamps[excluded[place]] = row
            left -= allowed[excluded[place]]
        slot, draw = 0, np.uint64(0)
        while slot < min(left, items.shape[1]):
            draw += np.uint64(1)
            item = candidates[pair_key(keys[row], draw) % np.uint64(len(candidates))]
            if stamps[item] != row:
                stamps[item], items[row, slot] = row, item
                slot += 1
