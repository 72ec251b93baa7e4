"""What user-knn and item-knn share. No matrix of all similarities is ever built."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from recproof.arrays import Array, Floats, Keys
from recproof.data.history import History
from recproof.data.lists import MAX_K
from recproof.data.rows import Rows
from recproof.data.train import Train
from recproof.models.base import Model, Range, Space
from recproof.models.guards import require_memory
from recproof.models.inputs.links import Links
from recproof.models.inputs.signals import centred, ratings, strengths, training_ratings
from recproof.models.ranking import heap
from recproof.threads import in_blocks, inlined, kernel

_BYTES_PER_NEIGHBOUR = 30


class Knn(Model):
    """Settings for nearest neighbours."""

    space: ClassVar[Space] = {"neighbours": Range(5, 1000, log=True)}

    neighbours: int = Field(100, ge=1, le=MAX_K)
    """How many neighbours count."""
    similarity: Literal["cosine", "pearson"] = "cosine"
    """The cosine between sets of events, or Pearson's correlation between ratings. A missing
    rating counts as the mean, so that a few ratings in common can't make a close neighbour."""

    def training_signal(self, train: Train) -> Links:
        if self.similarity == "pearson":
            return training_ratings(train, self.spec)
        return strengths(train.history)

    def signal(self, history: History) -> Links:
        """Each user's items, with the values that similarity is measured on."""
        return ratings(history) if self.similarity == "pearson" else strengths(history)

    def deviations(self, signal: Links) -> Links:
        """The rows as they are compared: centred, for Pearson."""
        return centred(signal) if self.similarity == "pearson" else signal

    def kept(self, rows: int, candidates: int) -> int:
        """How many neighbours each of so many rows gets, if they fit in memory."""
        count = min(self.neighbours, candidates)
        size = _BYTES_PER_NEIGHBOUR * rows * count
        require_memory(self.spec, size, f"{rows:,} sets of neighbours", "Ask for fewer neighbours.")
        return count


def unit_rows(links: Links) -> Links:
    """Each row scaled to length 1, so that products between rows are cosines."""
    lengths = np.sqrt(links.rows.totals(np.square(links.weights, dtype=np.float64)))
    return links.weighted(links.weights / np.repeat(np.maximum(lengths, 1e-6), links.rows.lengths))


def linked_scores(first: Links, second: Links, pairs: Rows, width: int) -> Floats:
    """Some cells of the product `first @ second`; NaN where no link leads."""
    scores = np.empty(len(pairs.values))
    in_blocks(
        lambda start, stop: _read_products(
            start, stop, first.parts, second.parts, np.zeros(width),
            pairs.starts, pairs.values, scores,
        ),
        len(pairs),
    )  # fmt: skip
    return scores


def votes(first: Links, second: Links, polls: Rows, voters: Links, keys: Keys, k: int) -> Floats:
    """For each row's polls, the mean vote of the k voters most like it, weighted by likeness.

    `first @ second` is each row's likeness to everyone in `keys`, and row `p` of `voters` holds
    the votes in poll `p`. A poll with no voter of positive likeness gives 0.
    """
    means, vote_keys = np.zeros(len(polls.values)), keys[voters.rows.values]
    in_blocks(
        lambda start, stop: _count_votes(
            start, stop, first.parts, second.parts, np.zeros(len(keys)),
            polls.starts, polls.values, voters.parts, vote_keys,
            np.empty(k, np.int32), np.empty(k), means,
        ),
        len(polls),
        size=max(32, len(polls) // 16),
    )  # fmt: skip
    return means


@inlined
def _spread(
    row: int, first: tuple[Array, ...], second: tuple[Array, ...], totals: Array, keep: float
) -> None:
    """Add a row of the product to `totals`, or with `keep` at 0, wipe it again."""
    for place in range(first[0][row], first[0][row + 1]):
        via, weight = first[1][place], np.float64(first[2][place])
        for link in range(np.uint64(second[0][via]), np.uint64(second[0][via + 1])):
            target = np.uint32(second[1][link])
            totals[target] = keep * (totals[target] + weight * second[2][link])


@kernel
def _read_products(
    start: int, stop: int, first: tuple[Array, ...], second: tuple[Array, ...], totals: Array,
    starts: Array, paired: Array, scores: Array,
) -> None:  # fmt: skip
    for row in range(start, stop):
        _spread(row, first, second, totals, 1.0)
        for place in range(starts[row], starts[row + 1]):
            linked = paired[place] >= 0 and totals[paired[place]] != 0
            scores[place] = totals[paired[place]] if linked else np.nan
        _spread(row, first, second, totals, 0.0)


@kernel
def _count_votes(
    start: int, stop: int, first: tuple[Array, ...], second: tuple[Array, ...], likeness: Array,
    starts: Array, polls: Array, voters: tuple[Array, ...], vote_keys: Array,
    best: Array, best_likeness: Array, means: Array,
) -> None:  # fmt: skip
    for row in range(start, stop):
        if starts[row] == starts[row + 1]:
            continue
        _spread(row, first, second, likeness, 1.0)
        for place in range(starts[row], starts[row + 1]):
            if polls[place] < 0:
                continue
            heap.clear(best, best_likeness)
            floor = heap.FLOOR
            for vote in range(voters[0][polls[place]], voters[0][polls[place] + 1]):
                like = likeness[voters[1][vote]]
                if like > 0 and like >= floor:
                    floor = heap.offer(best, best_likeness, vote, like, np.uint64(0), vote_keys)
            total = weight = 0.0
            for slot in range(len(best)):
                if best[slot] >= 0:
                    total += best_likeness[slot] * voters[2][best[slot]]
                    weight += best_likeness[slot]
            means[place] = total / weight if weight else 0.0
        _spread(row, first, second, likeness, 0.0)
