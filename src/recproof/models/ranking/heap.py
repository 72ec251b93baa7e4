"""Kernels that keep one user's best k items in a heap, with the worst at its root."""

from typing import Any

import numpy as np

from recproof.arrays import Array
from recproof.data.ids import pair_key
from recproof.data.lists import EMPTY
from recproof.threads import inlined

# The lowest score worth offering. Minus infinity means "never recommend".
FLOOR = float(np.finfo(np.float64).min)
# Up to this many candidates are ranked faster by counting, which has no branch to mispredict.
FEW = 400


@inlined
def clear(items: Array, scores: Array) -> None:
    for slot in range(len(items)):
        items[slot], scores[slot] = EMPTY, FLOOR


@inlined
def select(
    candidates: Array, found: Array, items: Array, scores: Array,
    user_key: Any, item_keys: Array, ties: Array,
) -> None:  # fmt: skip
    """Make a list of the best candidates. They, their scores and `ties` are used as scratch."""
    bar, count = _entry_bar(found, len(items)), np.uint64(0)
    for place in range(len(found)):
        score = found[place]
        candidates[count], found[count] = candidates[place], score
        count += np.uint64(score >= bar)
    clear(items, scores)
    if count > FEW:
        for place in range(count):
            if found[place] >= scores[0]:
                offer(items, scores, np.int64(candidates[place]), found[place], user_key, item_keys)
        sort(items, scores, user_key, item_keys)
        return
    for slot in range(len(items)):
        scores[slot] = np.nan
    for place in range(count):
        ties[place] = pair_key(user_key, item_keys[candidates[place]])
    for place in range(count):
        score, tie, rank = found[place], ties[place], 0
        for rival in range(count):
            rank += (found[rival] > score) | ((found[rival] == score) & (ties[rival] > tie))
        if rank < len(items):
            items[rank], scores[rank] = candidates[place], score


@inlined
def _entry_bar(scores: Array, k: int) -> float:
    """A score that k of these reach, and few more. Counting is far cheaper than the heap."""
    bar, low, high = FLOOR, 0.0, 0.0
    if len(scores) > 2 * k:
        for place in range(len(scores)):
            high += abs(scores[place])
        high /= k  # no more than k scores can be above this
        for _ in range(8):
            middle, reaching = (low + high) / 2, 0
            for place in range(len(scores)):
                reaching += scores[place] >= middle
            if reaching < k:
                high = middle
                continue
            bar = low = middle
            if 2 * reaching < 3 * k:
                break
    return bar


@inlined
def offer(
    items: Array, scores: Array, item: Any, score: float, user_key: Any, item_keys: Array
) -> float:
    """Keep the item if it beats the worst one kept. Returns the score to reach from now on."""
    if _beats(item, score, items[0], scores[0], user_key, item_keys):
        _sink(items, scores, len(items), item, score, user_key, item_keys)
    return scores[0]  # type: ignore[no-any-return]


@inlined
def sort(items: Array, scores: Array, user_key: Any, item_keys: Array) -> None:
    """Turn the heap into a list, best first."""
    for size in range(len(items) - 1, -1, -1):
        worst_item, worst_score = items[0], scores[0]
        _sink(items, scores, size, np.int64(items[size]), scores[size], user_key, item_keys)
        items[size], scores[size] = worst_item, np.nan if worst_item == EMPTY else worst_score


@inlined
def _beats(item: Any, score: Any, rival: Any, rival_score: Any, user_key: Any, keys: Array) -> Any:
    """Ties go by a hash of user and item, so that no order of ids is favoured."""
    if score != rival_score or item == EMPTY or rival == EMPTY:
        return score > rival_score
    return pair_key(user_key, keys[item]) > pair_key(user_key, keys[rival])


@inlined
def _sink(
    items: Array, scores: Array, size: int, item: Any, score: float, user_key: Any, keys: Array
) -> None:
    slot, child = 0, 1
    while child < size:
        if child + 1 < size:
            right = child + 1
            child += _beats(
                items[child], scores[child], items[right], scores[right], user_key, keys
            )
        if not _beats(item, score, items[child], scores[child], user_key, keys):
            break
        items[slot], scores[slot] = items[child], scores[child]
        slot, child = child, 2 * child + 1
    items[slot], scores[slot] = item, score
