"""`ncf` and `deepfm` once fitted: a dot product, plus a small network over user and item."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from recproof.arrays import Array, Floats
from recproof.data.features import Vocabulary, unit_rows
from recproof.data.lists import MAX_K, Lists
from recproof.data.rows import Rows
from recproof.data.train import Request, Train
from recproof.models.base import Embeddings, Losses
from recproof.models.inputs.attributes import user_table
from recproof.models.inputs.links import Links
from recproof.models.inputs.signals import strengths
from recproof.models.neural.settings import Neural
from recproof.models.ranking import ItemVectors, Picking, best_by_vectors
from recproof.threads import in_blocks, kernel

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

# The widths of the network's two hidden layers.
FIRST, SECOND = 32, 16


class TwoSided(Neural):
    """Settings for a network that tells a user's items from others drawn at random."""

    negatives: int = Field(8, ge=1, le=100)
    """How many random items to draw for each of a user's own."""
    candidates: int = Field(100, ge=1, le=MAX_K)
    """How many items, the best by the dot product, the whole network ranks for each user."""


def user_features(chosen: Links, width: int, attributes: "csr_matrix") -> "csr_matrix":
    """A user is their items and their attributes. Having no id, a new one needs no refit."""
    from scipy.sparse import hstack

    return hstack([unit_rows(chosen.matrix(width)), attributes], format="csr")


@dataclass(frozen=True, eq=False)
class Towers:
    """The network's first layer is a sum of a user's part and an item's, each worked out once.

    Attributes:
        features: What each of the `user_features` adds to a user's vector and first layer.
        baseline: Where a user's vector and first layer start from.
        items: Each item's vector, which ends in its offset, and its part of the first layer.
        layer: The second layer's weights, with its biases in a last column.
        output: The weights from the second layer to the score.
    """

    vocabulary: Vocabulary
    features: Floats
    baseline: Floats
    items: Floats
    layer: Floats
    output: Floats
    candidates: int
    losses: Losses

    def recommend(self, request: Request) -> Lists:
        users, picking = self._users(request), Picking.of(request)
        lists = picking.blank()

        def rank(start: int, stop: int) -> None:
            rows = np.arange(start, stop)
            wide = replace(
                picking, k=max(self.candidates, request.k),
                keys=picking.keys[rows], excluded=picking.excluded.take(rows),
            )  # fmt: skip
            items, scores = self._reranked(wide, users[rows])
            assert lists.scores is not None
            lists.items[rows], lists.scores[rows] = items[:, : request.k], scores[:, : request.k]

        in_blocks(rank, len(request), 1024)
        return lists

    def score_pairs(self, request: Request, items: Rows) -> Floats:
        return self._scores(self._users(request), items)

    def embeddings(self, train: Train) -> Embeddings:
        users = self._users(train.request(train.user_ids, 1))
        return Embeddings(self.items[:, : -FIRST - 1], users[:, : -FIRST - 1])

    @cached_property
    def _index(self) -> ItemVectors:
        return ItemVectors.of(self.items[:, :-FIRST])

    def _users(self, request: Request) -> Floats:
        attributes = self.vocabulary.matrix(user_table(request), len(request))
        features = user_features(strengths(request.history), len(self.items), attributes)
        return np.asarray(features @ self.features + self.baseline)

    def _reranked(self, picking: Picking, users: Floats) -> tuple[Array, Floats]:
        """Items past the candidates keep their order, so a longer list begins as a shorter does."""
        lists = best_by_vectors(picking, users[:, :-FIRST], self._index)
        assert lists.scores is not None
        top = lists.items[:, : self.candidates]
        pairs = Rows.of_lengths(np.full(len(top), self.candidates), top.flatten())
        scores = self._scores(users, pairs).reshape(top.shape)
        order = np.argsort(-scores, axis=1, kind="stable")
        top[:] = np.take_along_axis(top, order, 1)
        lists.scores[:, : self.candidates] = np.take_along_axis(scores, order, 1)
        return lists.items, np.minimum.accumulate(lists.scores, axis=1)

    def _scores(self, users: Floats, pairs: Rows) -> Floats:
        scores, hidden = np.full(len(pairs.values), np.nan), np.empty(FIRST, np.float32)
        _score(
            users, self.items, pairs.starts, pairs.values, self.layer, self.output, hidden, scores
        )
        return scores


@kernel
def _score(
    users: Array, items: Array, starts: Array, paired: Array,
    layer: Array, output: Array, hidden: Array, scores: Array,
) -> None:  # fmt: skip
    """Pair by pair, because BLAS rounds differently for different numbers of users."""
    width, zero = users.shape[1] - FIRST, np.float32(0)
    for row in range(len(users)):
        for place in range(starts[row], starts[row + 1]):
            if paired[place] < 0:
                continue
            user, item, total = users[row], items[paired[place]], zero
            for f in range(width):
                total += user[f] * item[f]
            for f in range(FIRST):
                hidden[f] = max(user[np.uint32(width + f)] + item[np.uint32(width + f)], zero)
            for unit in range(SECOND):
                level = layer[unit, FIRST]
                for f in range(FIRST):
                    level += layer[unit, f] * hidden[f]
                total += output[unit] * max(level, zero)
            scores[place] = total
