"""How varied a list is, and how it stands to its user's history."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from recproof.arrays import Array, Floats
from recproof.data.rows import Rows
from recproof.metrics.exposure import Exposure
from recproof.metrics.judged import Judged
from recproof.metrics.registry import POSITIVE, RATE, metric
from recproof.threads import in_blocks

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

_DISTANCE = (0.0, 2.0)


@metric(bounds=POSITIVE)
def variety(lists: Judged) -> Floats:
    """The number of categories that a list reaches (Stirling, 2007)."""
    return _of_sums(lambda mix: np.diff(mix.indptr), lists.context.categories, lists.shown)


@metric(reads="exposure", bounds=RATE)
def balance(shown: Exposure) -> float:
    """How closely the categories' shares of all slots match their shares of the catalogue.

    The overlap of the two sets of shares, which is 1 less their total variation distance.
    """
    categories = shown.context.categories[shown.items].T
    slots, stock = categories @ shown.counts, categories @ np.ones(len(shown.items))
    return float(np.minimum(slots / slots.sum(), stock / stock.sum()).sum())


@metric(bounds=_DISTANCE)
def disparity(lists: Judged) -> Floats:
    """How unlike each other a list's items are: their mean cosine distance, pair by pair.

    Also known as intra-list diversity. `--distance` says what makes items alike. An item of which
    nothing is known is skipped, and a list with under two others has no value.
    """
    vectors = lists.context.vectors
    count = _described(vectors, lists.shown)
    # The square of a sum of unit vectors holds the product of every pair.
    squares = _of_sums(lambda total: _row_sums(total, total.data**2), vectors, lists.shown)
    return np.where(count > 1, 1 - (squares - count) / (count * (count - 1)), np.nan)


@metric(bounds=RATE)
def calibration(lists: Judged) -> Floats:
    """How closely a list's mix of categories matches that of the user's own history.

    The overlap of the two sets of shares; Steck (2018) uses a divergence in its place. A user
    with no history, or no list, has no value.
    """

    def overlap(listed: "csr_matrix", own: "csr_matrix") -> Floats:
        known = np.ones(listed.shape[0], np.bool_)
        for mix in (listed, own):
            totals = _row_sums(mix, mix.data)
            mix.data /= totals.repeat(np.diff(mix.indptr))
            known &= totals > 0
        shared = listed.minimum(own)
        return np.where(known, _row_sums(shared, shared.data), np.nan)

    return _of_sums(overlap, lists.context.categories, lists.shown, lists.history)


@metric(bounds=_DISTANCE)
def serendipity(lists: Judged) -> Floats:
    """Hits that popularity would not have shown, each by how unlike the user's history it is.

    A hit that is not in the user's popularity list counts as its mean cosine distance from their
    items, or as 1 if they have none, and the sum is divided by k (after Ge and others, 2010).
    """
    places, vectors = lists.context.places, lists.context.vectors
    items = lists.truth.items.values[lists.hit_place]
    known = items < len(places)
    items = np.where(known, items, 0)
    excluded = lists.request.excluded.take(lists.hit_user)
    passed = excluded.totals(places[excluded.values] < places[items][excluded.owners])
    hits = np.flatnonzero(known & (places[items] - passed >= lists.k))

    def products(ours: "csr_matrix", theirs: "csr_matrix") -> Floats:
        both = ours.multiply(theirs)
        return _row_sums(both, both.data)

    history = lists.history.take(lists.hit_user[hits])
    likeness = _of_sums(products, vectors, Rows.identity(len(hits)).holding(items[hits]), history)
    unlike = np.where(known, 0.0, 1.0)
    unlike[hits] = 1 - likeness / np.maximum(_described(vectors, history), 1)
    return lists.total(unlike) / lists.k


def _described(vectors: "csr_matrix", items: Rows) -> Floats:
    """How many of each row's items have a vector."""
    return items.totals((np.diff(vectors.indptr) > 0)[items.values])


def _row_sums(matrix: "csr_matrix", cells: Array) -> Floats:
    return Rows(matrix.indptr, matrix.indices).totals(cells)


def _of_sums(figure: Callable[..., Array], traits: "csr_matrix", *chosen: Rows) -> Floats:
    """`figure` of the sum of each row's items' `traits`, a block of rows at a time."""
    from scipy.sparse import csr_matrix

    def summed(rows: Rows, start: int, stop: int) -> "csr_matrix":
        starts = rows.starts[start : stop + 1]
        items = rows.values[starts[0] : starts[-1]]
        shape = stop - start, traits.shape[0]
        return csr_matrix((np.ones(len(items)), items, starts - starts[0]), shape) @ traits

    def block(start: int, stop: int) -> Array:
        return figure(*(summed(rows, start, stop) for rows in chosen))

    return np.concatenate([np.empty(0), *in_blocks(block, len(chosen[0]), 8192)])
