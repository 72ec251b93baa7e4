"""One half of a sweep of alternating least squares: fit many vectors to fixed ones.

Each row solves `(G + penalty + sum of w y y') x = sum of t y` over its linked vectors `y`. For
implicit feedback `G` is the Gram matrix of all the fixed vectors; for ratings it is zero. In
`G`'s eigenbasis the first two terms are diagonal, which makes them cheap to apply and a good
preconditioner for conjugate gradients (Takács, Pilászy and Tikk, 2011).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from recproof.arrays import Array, Floats
from recproof.models.inputs.links import Links
from recproof.models.simd import LANE, four_dots, lanes, prefetch, zeros
from recproof.threads import in_blocks, inlined, kernel

_BLOCK = 1024
_AHEAD = 12
# Steps and tolerance. A sweep starts from the last one's answer, so a rough solve is enough.
ROUGHLY, AFRESH = (2, 0.03), (20, 0.001)


@dataclass(frozen=True, eq=False)
class Equations:
    """`links` carry each `w`, beside its `t` in `targets`. `penalties` has one entry per row."""

    links: Links
    targets: Floats
    penalties: Floats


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
    vectors: Floats, equations: Equations, fixed: Floats, gram: Floats, effort: tuple[int, float]
) -> float:
    """Improve `vectors` in place, given the diagonal of `G`.

    Returns the sum of `x'Ax - 2 x'b` over the systems `Ax = b`: the loss, but for a constant.
    """
    (steps, tolerance), links = effort, equations.links
    losses = in_blocks(
        lambda start, stop: _conjugate_gradients(
            vectors[start:stop], links.rows.starts[start : stop + 1], links.rows.values,
            links.weights, equations.targets, equations.penalties[start:stop],
            fixed, gram, steps, tolerance**2, lanes(fixed), zeros(5, len(gram)),
        ),
        len(vectors),
    )  # fmt: skip
    return sum(losses)


@kernel
def _conjugate_gradients(
    vectors: Array, starts: Array, linked: Array, weights: Array, targets: Array, penalties: Array,
    fixed: Array, gram: Array, steps: int, tolerance: float, lanes: tuple[bool, ...],
    scratch: Array,
) -> float:  # fmt: skip
    width = LANE * len(lanes)
    residual, direction, product = scratch[0], scratch[1], scratch[2]
    diagonal, inverse = scratch[3], scratch[4]
    zero, one, loss = np.float32(0), np.float32(1), 0.0
    for row in range(len(vectors)):
        if row == 0 or penalties[row] != penalties[row - 1]:
            for f in range(width):
                diagonal[f] = gram[f] + penalties[row]
                inverse[f] = one / diagonal[f]
        links = starts[row], starts[row + 1], linked, weights, targets
        size = zero
        for f in range(width):
            direction[f] = vectors[row, f]
            residual[f] = -diagonal[f] * direction[f]
            size -= residual[f] * direction[f]
        loss -= _add_links(residual, direction, -one, one, links, fixed, lanes)
        error = slope = zero
        for f in range(width):
            slope += residual[f] * direction[f]
            direction[f] = residual[f] * inverse[f]
            error += residual[f] * direction[f]
        loss -= slope
        enough = tolerance * max(size, error) + 1e-30
        for _ in range(steps):
            if error <= enough:
                break
            for f in range(width):
                product[f] = diagonal[f] * direction[f]
            _add_links(product, direction, one, zero, links, fixed, lanes)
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
            loss -= stride * error
            error = new_error
    return loss


@inlined
def _add_links(
    total: Array, vector: Array, sign: Any, aim: Any, links: Any,
    fixed: Array, lanes: tuple[bool, ...],
) -> Any:  # fmt: skip
    """Add `(sign w y'vector + aim t) y` for each link. Returns the sum of `t y'vector`."""
    first, stop, linked, weights, targets = links
    last, reach = np.uint64(stop - 1), np.float32(0)
    for link in range(first, stop, 4):
        i, j = np.uint64(link), min(np.uint64(link + 1), last)
        k, m = min(np.uint64(link + 2), last), min(np.uint64(link + 3), last)
        rows = (
            np.uint32(linked[i]),
            np.uint32(linked[j]),
            np.uint32(linked[k]),
            np.uint32(linked[m]),
        )
        if aim:  # the first pass over these links
            for ahead in range(link + _AHEAD, min(link + _AHEAD + 4, len(linked))):
                prefetch(fixed, linked[ahead], lanes)
        a, b, c, d = four_dots(vector, fixed, rows, lanes)
        # A last link that was repeated to make up the four counts once.
        once = np.float32(j > i), np.float32(k > j), np.float32(m > k)
        reach += targets[i] * a + targets[j] * b * once[0]
        reach += targets[k] * c * once[1] + targets[m] * d * once[2]
        a = sign * weights[i] * a + aim * targets[i]
        b = (sign * weights[j] * b + aim * targets[j]) * once[0]
        c = (sign * weights[k] * c + aim * targets[k]) * once[1]
        d = (sign * weights[m] * d + aim * targets[m]) * once[2]
        for f in range(LANE * len(lanes)):
            total[f] += (a * fixed[rows[0], f] + b * fixed[rows[1], f]) + (
                c * fixed[rows[2], f] + d * fixed[rows[3], f]
            )
    return reach
