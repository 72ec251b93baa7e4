"""One half of a sweep of alternating least squares: fit many vectors to fixed ones.

Each row solves `(G + regularization + sum of w y y') x = sum of (1 + w) y` over its linked
vectors `y`, where `G` is the Gram matrix of all the fixed vectors. In `G`'s eigenbasis the
first two terms are diagonal, which makes them cheap to apply and a good preconditioner for
conjugate gradients (Takács, Pilászy and Tikk, 2011).
"""

import numpy as np

from recproof.arrays import Array, Floats
from recproof.models.ranking import LANE, Links, lanes
from recproof.threads import in_blocks, kernel

_BLOCK = 2048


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
            fixed, diagonal, steps, tolerance**2, lanes(fixed),
        ),
        len(vectors),
    )  # fmt: skip


@kernel
def _conjugate_gradients(
    vectors: Array, starts: Array, linked: Array, weights: Array,
    fixed: Array, diagonal: Array, steps: int, tolerance: float, lanes: tuple[bool, ...],
) -> None:  # fmt: skip
    width = LANE * len(lanes)
    residual, direction = np.empty(width, np.float32), np.empty(width, np.float32)
    product, inverse = np.empty(width, np.float32), np.empty(width, np.float32)
    zero, one = np.float32(0), np.float32(1)
    for f in range(width):
        inverse[f] = one / diagonal[f]
    for row in range(len(vectors)):
        first, stop = np.uint64(starts[row]), np.uint64(starts[row + 1])
        size = zero
        for f in range(width):
            direction[f] = vectors[row, f]
            residual[f] = -diagonal[f] * direction[f]
            size -= residual[f] * direction[f]
        for link in range(first, stop):
            other, dot = np.uint32(linked[link]), zero
            for f in range(width):
                dot += fixed[other, f] * direction[f]
            pull = one + weights[link] * (one - dot)
            for f in range(width):
                residual[f] += pull * fixed[other, f]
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
            for link in range(first, stop):
                other, dot = np.uint32(linked[link]), zero
                for f in range(width):
                    dot += fixed[other, f] * direction[f]
                pull = weights[link] * dot
                for f in range(width):
                    product[f] += pull * fixed[other, f]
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
