"""The kernels behind `picking`. A kernel's last arguments are those from `Picking.block`."""

from typing import Any

import numpy as np

from recproof.arrays import Array
from recproof.data.lists import EMPTY
from recproof.models.ranking import heap, panels
from recproof.threads import inlined, kernel

# The floats of item vectors that all of a block's users search together, while they are in cache.
_TILE = 1 << 17


@inlined
def _bar(row: int, starts: Array, excluded: Array, stamps: Array) -> None:
    _stamp(row, row, starts, excluded, stamps)


@inlined
def _stamp(turn: int, row: int, starts: Array, excluded: Array, stamps: Array) -> None:
    for place in range(starts[row], starts[row + 1]):
        stamps[excluded[place]] = max(turn, stamps[excluded[place]])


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
def by_charts(
    chosen: Array, chart_starts: Array, charted: Array, weights: Array,
    items: Array, scores: Array, keys: Array, item_keys: Array,
    starts: Array, excluded: Array, stamps: Array,
) -> None:  # fmt: skip
    for row in range(len(items)):
        if chosen[row] < 0:
            continue
        _bar(row, starts, excluded, stamps)
        best, best_scores, floor = items[row], scores[row], heap.FLOOR
        heap.clear(best, best_scores)
        for place in range(chart_starts[chosen[row]], chart_starts[chosen[row] + 1]):
            item, score = np.int64(charted[place]), np.float64(weights[place])
            if score < floor:
                break
            if stamps[item] < row:
                floor = heap.offer(best, best_scores, item, score, keys[row], item_keys)
        heap.sort(best, best_scores, keys[row], item_keys)


@kernel
def distances(vectors: Array, centre: Array, found: Array) -> None:
    for row in range(len(vectors)):
        total = 0.0
        for f in range(vectors.shape[1]):
            total += (np.float64(vectors[row, f]) - centre[f]) ** 2
        found[row] = np.sqrt(total)


@kernel
def by_products(
    users: Array, order: Array, vectors: Array, norms: Array, centre: Array, products: Array,
    items: Array, scores: Array, keys: Array, item_keys: Array,
    starts: Array, excluded: Array, stamps: Array,
) -> None:  # fmt: skip
    for row in range(len(items)):
        heap.clear(items[row], scores[row])
    turn, tile = 0, max(1, _TILE // (panels.WIDTH * vectors.shape[1]))
    for start in range(0, len(vectors), tile):
        turns_before = turn
        for row in range(len(items)):
            level, length = _reach(users[row], centre)
            best, best_scores, floor = items[row], scores[row], scores[row, 0]
            if length == 0 or level + length * norms[start] < floor:
                continue
            turn += 1
            _stamp(turn, row, starts, excluded, stamps)
            for panel in range(start, min(start + tile, len(vectors))):
                if level + length * norms[panel] < floor:
                    break
                bits: Any = panels.reaching(users[row], vectors[panel], np.float32(floor), products)
                while bits:
                    lane = panels.lowest_bit(bits)
                    bits &= bits - np.uint64(1)
                    place, score = panel * panels.WIDTH + lane, np.float64(products[lane])
                    if score >= floor and place < len(order) and stamps[order[place]] < turn:
                        item = np.int64(order[place])
                        floor = heap.offer(best, best_scores, item, score, keys[row], item_keys)
        if turn == turns_before:
            break
    for row in range(len(items)):
        heap.sort(items[row], scores[row], keys[row], item_keys)


@inlined
def _reach(user: Array, centre: Array) -> tuple[float, float]:
    """No item scores above `level + length * its distance from the centre`, rounding included."""
    level = slack = squares = 0.0
    for f in range(len(user)):
        squares += np.float64(user[f]) ** 2
        part = np.float64(user[f]) * centre[f]
        level, slack = level + part, slack + abs(part)
    return level + 1e-4 * slack, 1.0001 * np.sqrt(squares)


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
