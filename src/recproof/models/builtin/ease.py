"""A linear model from every item to every other, solved in closed form."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
from pydantic import Field

from recproof.arrays import Array, Codes, Floats
from recproof.data.lists import Lists
from recproof.data.rows import Rows
from recproof.data.train import Request, Train
from recproof.errors import ModelError
from recproof.models.base import Model, Range, Space
from recproof.models.guards import require_memory
from recproof.models.inputs.links import Links
from recproof.models.inputs.signals import strengths
from recproof.models.learning.inverse import invert
from recproof.models.ranking import Picking, best_by_rows
from recproof.threads import in_blocks, kernel


@dataclass(frozen=True, eq=False)
class ItemWeights:
    """`weights[i, j]` is what having item i adds to the score of item j.

    If some items have no event, the others are numbered by `slots`, as in `Train.slots`.
    """

    weights: Floats
    slots: Codes | None = None

    def recommend(self, request: Request) -> Lists:
        return self._best(Picking.of(request), strengths(request.history))

    def similar_items(self, picking: Picking, items: Codes) -> Lists:
        return self._best(picking, Links.of(Rows.single(items)))

    def score_pairs(self, request: Request, items: Rows) -> Floats:
        scores, had = np.full(len(items.values), np.nan), self._known(strengths(request.history))
        paired = items.values
        if self.slots is not None:
            paired = np.where(paired < 0, paired, self.slots[np.maximum(paired, 0)])
        _sum_cells(had.parts, self.weights, items.starts, paired, scores)
        return scores

    def _known(self, had: Links) -> Links:
        if self.slots is None:
            return had
        had = had.recoded(self.slots)
        return had.where(had.rows.values < len(self.weights))

    def _best(self, picking: Picking, had: Links) -> Lists:
        if self.slots is None:
            return best_by_rows(picking, had, self.weights)
        among = picking.among(self._touched, self.slots)
        lists = best_by_rows(among, self._known(had), self.weights)
        items = np.where(lists.items < 0, lists.items, self._touched[lists.items])
        return replace(lists, items=items)

    @cached_property
    def _touched(self) -> Codes:
        return np.flatnonzero(np.less(np.asarray(self.slots), len(self.weights))).astype(np.int32)


class Ease(Model):
    """Ridge regression of each item on all the others (Steck, 2019).

    Memory grows with the square of the items that have an event, and time with their cube.
    """

    name: ClassVar[str] = "ease"
    space: ClassVar[Space] = {"regularization": Range(1.0, 10_000.0, log=True)}

    regularization: float = Field(300.0, gt=0)
    """The L2 penalty on the weights."""

    def fit(self, train: Train) -> ItemWeights:
        width, by_user = len(train.touched), strengths(train.history).recoded(train.slots)
        advice = "Use item-knn or als, whose memory grows only with the log."
        require_memory(self.spec, 4.4 * width**2, f"{width:,} by {width:,} item weights", advice)
        matrix, by_item = np.zeros((width, width), np.float32), by_user.transposed(width)
        in_blocks(lambda a, b: _gram(a, b, by_item.parts, by_user.parts, matrix), width)
        np.fill_diagonal(matrix, matrix.diagonal() + self.regularization)
        try:
            invert(matrix)
        except np.linalg.LinAlgError:
            raise ModelError(
                f"{self.spec} can't tell some items apart at this precision.\n"
                "Raise its regularization."
            ) from None
        matrix *= -1 / matrix.diagonal()
        np.fill_diagonal(matrix, 0)
        return ItemWeights(matrix, train.slots if width < len(train.item_ids) else None)


@kernel
def _gram(
    start: int, stop: int, by_item: tuple[Array, ...], by_user: tuple[Array, ...], matrix: Array
) -> None:
    for item in range(start, stop):
        for place in range(by_item[0][item], by_item[0][item + 1]):
            user, weight = by_item[1][place], by_item[2][place]
            for link in range(np.uint64(by_user[0][user]), np.uint64(by_user[0][user + 1])):
                matrix[item, np.uint32(by_user[1][link])] += weight * by_user[2][link]


@kernel
def _sum_cells(
    had: tuple[Array, ...], weights: Array, starts: Array, paired: Array, scores: Array
) -> None:
    for row in range(len(starts) - 1):
        for place in range(starts[row], starts[row + 1]):
            if paired[place] >= 0 and had[0][row] < had[0][row + 1]:
                scores[place] = 0
                if paired[place] == len(weights):
                    continue
                for link in range(had[0][row], had[0][row + 1]):
                    scores[place] += had[2][link] * weights[had[1][link], paired[place]]
