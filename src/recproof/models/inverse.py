"""Inverting a large symmetric positive definite matrix in place.

LAPACK's threaded inverse rounds differently for each number of threads. Here the tiles are fixed,
and each is one single-threaded product. The method is the sweep operator (Goodnight, 1979), a
block at a time, on the lower triangle alone.
"""

import numpy as np

from recproof.arrays import Floats
from recproof.threads import in_parallel, single_blas_thread

_TILE = 512


def invert(matrix: Floats) -> None:
    """Raises `LinAlgError` if the matrix is not positive definite at its precision."""
    tiles = [slice(at, min(at + _TILE, len(matrix))) for at in range(0, len(matrix), _TILE)]

    def finish(rows: slice) -> None:
        matrix[rows, : rows.stop] *= -1
        for columns in tiles[: tiles.index(rows)]:
            matrix[columns, rows] = matrix[rows, columns].T

    with single_blas_thread():
        for pivot in tiles:
            _sweep(matrix, pivot, tiles)
    in_parallel(finish, tiles[::-1])


def _sweep(matrix: Floats, pivot: slice, tiles: list[slice]) -> None:
    root = np.linalg.inv(np.linalg.cholesky(matrix[pivot, pivot])).T
    cross = np.concatenate([matrix[pivot, : pivot.start].T, matrix[pivot.start :, pivot]])
    in_parallel(lambda rows: np.matmul(cross[rows].copy(), root, out=cross[rows]), tiles)

    def update(rows: slice) -> None:
        if rows == pivot:
            matrix[pivot, pivot] = -root @ root.T
            return
        for columns in (slice(min(pivot.start, rows.start)), slice(pivot.stop, rows.start), rows):
            matrix[rows, columns] -= cross[rows] @ cross[columns].T
        if rows.start > pivot.start:
            matrix[rows, pivot] = cross[rows] @ root.T
        else:
            matrix[pivot, rows] = root @ cross[rows].T

    in_parallel(update, tiles[::-1])
