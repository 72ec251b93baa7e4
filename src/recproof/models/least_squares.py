"""One half of a sweep of alternating least squares: fit many vectors to fixed ones.

Each row solves `(G + regularization + sum of w y y') x = sum of (1 + w) y` over its linked
vectors `y`, where `G` is the Gram matrix of all the fixed vectors. In `G`'s eigenbasis the
first two terms are diagonal, which makes them cheap to apply and a good preconditioner for
conjugate gradients (Takács, Pilászy and Tikk, 2011).
"""

from typing import Any

import numpy as np

from recproof.arrays import Array, Floats
from recproof.models.ranking import Links
from recproof.models.simd import LANE, four_dots, lanes, prefetch, zeros
from recproof.threads import in_blocks, inlined, kernel

_BLOCK = 1024
_AHEAD = 12


def eigenbasis(vectors: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues of the vectors' Gram matrix, and the rotation that makes it diagonal."""
    parts = in_blocks(lambda a, b: vectors[a:b].T @ vectors[a:b], len(vectors), _BLOCK)
    values, rotation = np.linalg.eigh(np.sum(parts, axis=0, dtype=np.float64))
    return np.maximum(values, 0).astype(np.float32), rotation.astype(np.float32)


def rotate(vectors: Floats, rotation: Floats) -> None:
    """Rotate in place. Products between vectors that share a rotation stay the same."""

    def rotate_block(start: int, stop: int) -> None:
        vectors[start:stop] = vectors[start:stop] @ rotation

    in_blocks(rotate_block, len(vectors), _BLOCK)


def solve(
    vectors: Floats, links: Links, fixed: Floats, diagonal: Floats, steps: int, tolerance: float
) -> None:
    """Improve `vectors` in place, until the residual falls to `tolerance` or `steps` are spent."""
    starts, values = links.rows.starts, links.rows.values
    in_blocks(
        lambda start, stop: _conjugate_gradients(
            vectors[start:stop], starts[start : stop + 1], values, links.weights,
            fixed, diagonal, steps, tolerance**2, lanes(fixed), zeros(4, len(diagonal)),
        ),
        len(vectors),
    )  # fmt: skip


@kernel
def _conjugate_gradients(
    vectors: Array, starts: Array, linked: Array, weights: Array,
    fixed: Array, diagonal: Array, steps: int, tolerance: float, lanes: tuple[bool, ...],
    scratch: Array,
) -> None:  # fmt: skip
    width = LANE * len(lanes)
    residual, direction, product, inverse = scratch[0], scratch[1], scratch[2], scratch[3]
    zero, one = np.float32(0), np.float32(1)
    for f in range(width):
        inverse[f] = one / diagonal[f]
    for row in range(len(vectors)):
        first, stop = starts[row], starts[row + 1]
        size = zero
        for f in range(width):
            direction[f] = vectors[row, f]
            residual[f] = -diagonal[f] * direction[f]
            size -= residual[f] * direction[f]
        _add_links(residual, direction, -one, one, first, stop, linked, weights, fixed, lanes)
        error = zero
        for f in range(width):
            direction[f] = residual[f] * inverse[f]
            error += residual[f] * direction[f]
        enough = tolerance * max(size, error) + 1e-30
        for _ in range(steps):
            if error <= enough:
                break
            for f in range(width):
                product[f] = diagonal[f] * direction[f]
            _add_links(product, direction, one, zero, first, stop, linked, weights, fixed, lanes)
            curvature = zero
            for f in range(width):
                curvature += direction[f] * product[f]
            stride, new_error = error / curvature, zero
            for f in range(width):
                vectors[row, f] += stride * direction[f]
                residual[f] -= stride * product[f]
                new_error += residual[f] * residual[f] * inverse[f]
            for f in range(width):
                direction[f] = residual[f] * inverse[f] + new_error / error * direction[f]
            error = new_error


@inlined
def _add_links(
    total: Array, vector: Array, sign: Any, target: Any, first: int, stop: int,
    linked: Array, weights: Array, fixed: Array, lanes: tuple[bool, ...],
) -> None:  # fmt: skip
    """Add `(sign w y'vector + target (1 + w)) y` for each link, four at a time."""
    one, last = np.float32(1), np.uint64(stop - 1)
    for link in range(first, stop, 4):
        i, j = np.uint64(link), min(np.uint64(link + 1), last)
        k, m = min(np.uint64(link + 2), last), min(np.uint64(link + 3), last)
        rows = (
            np.uint32(linked[i]),
            np.uint32(linked[j]),
            np.uint32(linked[k]),
            np.uint32(linked[m]),
        )
        if target:  # the first pass over these links
            for ahead in range(link + _AHEAD, min(link + _AHEAD + 4, len(linked))):
                prefetch(fixed, linked[ahead], lanes)
        a, b, c, d = four_dots(vector, fixed, rows, lanes)
        # A last link that was repeated to make up the four counts once.
        a = sign * weights[i] * a + target * (one + weights[i])
        b = (sign * weights[j] * b + target * (one + weights[j])) * np.float32(j > i)
        c = (sign * weights[k] * c + target * (one + weights[k])) * np.float32(k > j)
        d = (sign * weights[m] * d + target * (one + weights[m])) * np.float32(m > k)
        for f in range(LANE * len(lanes)):
            total[f] += (a * fixed[rows[0], f] + b * fixed[rows[1], f]) + (
                c * fixed[rows[2], f] + d * fixed[rows[3], f]
            )
