"""The best k items for each row, for each form that a model's scores can take."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from recproof.arrays import Array, Bools, Codes, Floats, Keys
from recproof.data.lists import EMPTY, Lists
from recproof.data.rows import Rows
from recproof.data.train import Request
from recproof.errors import ModelError
from recproof.models.inputs.links import Links
from recproof.models.ranking import heap, kernels, panels
from recproof.models.simd import zeros
from recproof.threads import in_blocks

_SCORES_PER_BLOCK = 4_000_000
_SAMPLE, _CLOSER = 500, 0.9
_ALWAYS = np.iinfo(np.int32).max


@dataclass(frozen=True, eq=False)
class Picking:
    """How to pick the best `k` items for each of some rows, which are usually users."""

    k: int
    keys: Keys
    item_keys: Keys
    excluded: Rows
    blocked: Bools | None = None

    @classmethod
    def of(cls, request: Request) -> Self:
        item_keys = request.train.item_keys
        return cls(request.k, request.user_keys, item_keys, request.excluded, request.blocked)

    def block(self, lists: Lists, start: int, stop: int) -> tuple[Any, ...]:
        """What a kernel needs for these rows."""
        stamps = _stamps(len(self.item_keys), self.blocked)
        assert lists.scores is not None
        return (
            lists.items[start:stop], lists.scores[start:stop], self.keys[start:stop],
            self.item_keys, self.excluded.starts[start : stop + 1], self.excluded.values, stamps,
        )  # fmt: skip

    def among(self, items: Codes, slots: Codes) -> Self:
        """For picking from `items` alone, numbered as in `Train.slots`."""
        excluded = self.excluded.holding(slots[self.excluded.values])
        excluded = excluded.where(excluded.values < len(items))
        blocked = None if self.blocked is None else self.blocked[items]
        return replace(self, item_keys=self.item_keys[items], excluded=excluded, blocked=blocked)

    def blank(self) -> Lists:
        return Lists.blank(len(self.keys), self.k)


@dataclass(frozen=True, eq=False)
class ItemVectors:
    """Item vectors, furthest from a centre first, so that a search stops once none could win.

    The centre is the origin, or the median vector if the items lie much closer to that, as the
    untouched ones of a large catalogue do. `norms` has each panel's greatest distance from it.
    """

    items: Codes
    panels: Floats
    norms: Floats
    centre: Floats

    @classmethod
    def of(cls, vectors: Array) -> Self:
        vectors = np.ascontiguousarray(vectors, np.float32)
        sample = vectors[:: max(1, len(vectors) // _SAMPLE)]
        centre = np.median(sample, axis=0)
        if not np.abs(sample - centre).sum() < _CLOSER * np.abs(sample).sum():
            centre[:] = 0
        norms = np.empty(len(vectors))
        in_blocks(
            lambda a, b: kernels.distances(vectors[a:b], centre, norms[a:b]), len(norms), 1 << 16
        )
        if not np.isfinite(norms).all():
            raise ModelError("Some item vectors hold NaN or infinity: training has diverged.")
        items = np.argsort(-norms, kind="stable").astype(np.int32)
        count, factors = -(-len(items) // panels.WIDTH), vectors.shape[1]
        laid = zeros(count * factors, panels.WIDTH).reshape(count, factors, panels.WIDTH)
        panels.lay_out(vectors, items, laid)
        return cls(items, laid, norms[items[:: panels.WIDTH]], centre)


def best_by_scores(request: Request, score: Callable[[Request], Array]) -> Lists:
    """Lists from `score`, which gives a users-by-catalogue array for a few users at a time."""
    picking = Picking.of(request)
    lists, width = picking.blank(), len(picking.item_keys)
    step = max(1, _SCORES_PER_BLOCK // max(width, 1))
    for start in range(0, len(request), step):
        stop = min(start + step, len(request))
        given = score(request.take(np.arange(start, stop)))
        if hasattr(given, "columns"):
            raise ModelError(
                "Scores came as a table, whose labels would be lost.\n"
                "Return an array, with rows for request.users and columns for train.item_ids."
            )
        scores = np.array(given, np.float64, order="C")
        if scores.shape != (stop - start, width):
            raise ModelError(
                f"Scores must be users by items, {(stop - start, width)}, not {scores.shape}."
            )
        if np.isnan(scores).any():
            raise ModelError("Some scores are NaN. Use -inf for an item that has no score.")
        kernels.by_scores(scores, *picking.block(lists, start, stop))
    return lists


def best_by_rows(picking: Picking, links: Links, matrix: Floats) -> Lists:
    """Lists by the product `links @ matrix`. A row with no links gets an empty list."""
    lists = picking.blank()
    in_blocks(
        lambda start, stop: kernels.by_sums(
            links.rows.starts[start : stop + 1], links.rows.values, links.weights,
            matrix, np.empty(matrix.shape[1], np.float32), *picking.block(lists, start, stop),
        ),
        len(links.rows),
    )  # fmt: skip
    return lists


def best_by_vectors(picking: Picking, users: Array, items: ItemVectors) -> Lists:
    """Lists by dot product, exactly. A user whose vector is all zeros gets an empty list."""
    lists, users = picking.blank(), np.ascontiguousarray(users, np.float32)
    assert users.shape[1] == len(items.centre)  # the kernel checks no bounds
    in_blocks(
        lambda start, stop: kernels.by_products(
            users[start:stop], items.items, items.panels, items.norms, items.centre,
            np.empty(panels.WIDTH, np.float32), *picking.block(lists, start, stop),
        ),
        len(users),
    )  # fmt: skip
    return lists


def best_by_links(
    picking: Picking, first: Links, second: Links, scale: Floats | None = None
) -> Lists:
    """Lists by the sparse product `first @ second`, times a `scale` for each item.

    The product is never built, and items that no link reaches are left out.
    """
    lists, width = picking.blank(), len(picking.item_keys)
    scales = np.empty(0) if scale is None else scale
    in_blocks(
        lambda start, stop: kernels.by_linked(
            first.rows.starts[start : stop + 1], first.rows.values, first.weights,
            second.rows.starts, second.rows.values, second.weights, scales,
            np.zeros(width), np.zeros(width, np.bool_), np.empty(width, np.uint32), np.empty(width),
            np.empty(heap.FEW, np.uint64), *picking.block(lists, start, stop),
        ),
        len(first.rows),
    )  # fmt: skip
    return lists


def best_by_charts(picking: Picking, chosen: Codes, charts: Links) -> Lists:
    """Lists from the top of each row's `chosen` chart, whose weights fall. -1 is no chart."""
    lists = picking.blank()
    in_blocks(
        lambda start, stop: kernels.by_charts(
            chosen[start:stop], *charts.parts, *picking.block(lists, start, stop)
        ),
        len(chosen),
    )
    return lists


def extend(lists: Lists, request: Request, order: Codes) -> Lists:
    """Give each list's empty slots the first items of `order` that it may hold and lacks."""
    failed = np.zeros(len(request), np.bool_) if lists.failed is None else lists.failed
    items, excluded = lists.items.copy(), request.excluded
    stamps = _stamps(len(request.train.item_ids), request.blocked)
    kernels.extend(items, order, failed, excluded.starts, excluded.values, stamps)
    return replace(lists, items=items)


def fill(lists: Lists, request: Request) -> Lists:
    """Fill empty slots by popularity, as production systems do."""
    if EMPTY not in lists.items[:, -1]:
        return lists
    return extend(lists, request, request.train.bestsellers)


def _stamps(width: int, blocked: Bools | None) -> Codes:
    """An item is barred from the rows up to its stamp."""
    stamps = np.full(width, -1, np.int32)
    if blocked is not None:
        stamps[blocked] = _ALWAYS
    return stamps
