"""The kernels behind `picking`. A kernel's last arguments are those from `Picking.block`."""

from typing import Any

import numpy as np

from recproof.arrays import Array
from recproof.data.lists import EMPTY
from recproof.models.ranking import heap
from recproof.models.simd import LANE, four_dots
from recproof.threads import inlined, kernel


@inlined
def _bar(row: int, starts: Array, excluded: Array, stamps: Array) -> None:
    for place in range(starts[row], starts[row + 1]):
        stamps[excluded[place]] = max(row, stamps[excluded[place]])


@kernel
def extend(
    items: Array, order: Array, failed: Array, starts: Array, excluded: Array, stamps: Array
) -> None:
    k = items.shape[1]
    for row in range(len(items)):
        if failed[row] or items[row, k - 1] != EMPTY:
            continue
        _bar(row, starts, excluded, stamps)
        slot = 0
        while items[row, slot] != EMPTY:
            if items[row, slot] >= 0:
                stamps[items[row, slot]] = max(row, stamps[items[row, slot]])
            slot += 1
        for item in order:
            if stamps[item] < row:
                items[row, slot] = item
                slot += 1
                if slot == k:
                    break


@kernel
def by_scores(
    given: Array,
    items: Array, scores: Array, keys: Array, item_keys: Array,
    starts: Array, excluded: Array, stamps: Array,
) -> None:  # fmt: skip
    for row in range(len(items)):
        _bar(row, starts, excluded, stamps)
        _pick_row(given[row], row, items[row], scores[row], keys[row], item_keys, stamps)


@kernel
def by_sums(
    link_starts: Array, linked: Array, weights: Array, matrix: Array, sums: Array,
    items: Array, scores: Array, keys: Array, item_keys: Array,
    starts: Array, excluded: Array, stamps: Array,
) -> None:  # fmt: skip
    for row in range(len(items)):
        if link_starts[row] == link_starts[row + 1]:
            continue
        for item in range(len(sums)):
            sums[item] = 0
        for link in range(link_starts[row], link_starts[row + 1]):
            added, weight = matrix[linked[link]], weights[link]
            for item in range(len(sums)):
                sums[item] += weight * added[item]
        _bar(row, starts, excluded, stamps)
        _pick_row(sums, row, items[row], scores[row], keys[row], item_keys, stamps)


@inlined
def _pick_row(
    given: Array, row: int, best: Array, scores: Array, key: Any, item_keys: Array, stamps: Array
) -> None:
    floor = heap.FLOOR
    heap.clear(best, scores)
    for item in range(len(given)):
        if given[item] >= floor and stamps[item] < row:
            floor = heap.offer(best, scores, item, np.float64(given[item]), key, item_keys)
    heap.sort(best, scores, key, item_keys)


@kernel
def by_products(
    users: Array, order: Array, vectors: Array, norms: Array, lanes: tuple[bool, ...],
    items: Array, scores: Array, keys: Array, item_keys: Array,
    starts: Array, excluded: Array, stamps: Array,
) -> None:  # fmt: skip
    width = LANE * len(lanes)
    for row in range(len(items)):
        length = 0.0
        for factor in range(width):
            length += np.float64(users[row, factor]) ** 2
        if length == 0:
            continue
        length = 1.0001 * np.sqrt(length)  # room for float32 rounding in the products
        _bar(row, starts, excluded, stamps)
        best, best_scores, floor = items[row], scores[row], heap.FLOOR
        heap.clear(best, best_scores)
        last = len(order) - 1
        for first in range(0, len(order), 4):
            if length * norms[first] < floor:
                break
            places = first, min(first + 1, last), min(first + 2, last), min(first + 3, last)
            dots = four_dots(users[row], vectors, places, lanes)
            if max(dots[0], dots[1], dots[2], dots[3]) < floor:
                continue
            for place in range(first, min(first + 4, len(order))):
                item, score = np.int64(order[place]), np.float64(dots[place - first])
                if score >= floor and stamps[item] < row:
                    floor = heap.offer(best, best_scores, item, score, keys[row], item_keys)
        heap.sort(best, best_scores, keys[row], item_keys)


@kernel
def by_linked(
    first_starts: Array, first: Array, first_weights: Array,
    second_starts: Array, second: Array, second_weights: Array, scales: Array,
    totals: Array, reached: Array, touched: Array, found: Array, ties: Array,
    items: Array, scores: Array, keys: Array, item_keys: Array,
    starts: Array, excluded: Array, stamps: Array,
) -> None:  # fmt: skip
    for row in range(len(items)):
        work, count = 0, np.uint64(0)
        for place in range(first_starts[row], first_starts[row + 1]):
            work += second_starts[first[place] + 1] - second_starts[first[place]]
        # With many links, looking at every item afterwards beats noting those that they reach.
        dense = 2 * work > len(totals)
        for place in range(first_starts[row], first_starts[row + 1]):
            via, weight = first[place], np.float64(first_weights[place])
            for link in range(np.uint64(second_starts[via]), np.uint64(second_starts[via + 1])):
                target = np.uint32(second[link])
                if not dense:  # always write, and keep a first visit: a branch would be a coin toss
                    touched[count] = target
                    count += np.uint64(not reached[target])
                reached[target] = True
                totals[target] += weight * second_weights[link]
        _bar(row, starts, excluded, stamps)
        kept = np.uint64(0)
        for visit in range(np.uint64(len(totals)) if dense else count):
            target = np.uint32(visit) if dense else touched[visit]
            touched[kept], found[kept] = target, totals[target]
            kept += np.uint64(reached[target] & (stamps[target] < row))
            totals[target], reached[target] = 0, False
        for visit in range(kept if len(scales) else np.uint64(0)):
            found[visit] *= scales[touched[visit]]
        heap.select(
            touched[:kept], found[:kept], items[row], scores[row], keys[row], item_keys, ties
        )
