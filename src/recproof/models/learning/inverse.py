"""Inverting a large symmetric positive definite float32 matrix in place.

LAPACK's threaded inverse rounds differently for each number of threads. Here the tiles are fixed,
and each is one single-threaded product. The method is the sweep operator (Goodnight, 1979), a
block at a time, on the lower triangle alone.
"""

import ctypes
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

from recproof.arrays import Floats
from recproof.threads import in_parallel, single_blas_thread

_TILE = 256
_SGEMM = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 13)(
    get_cython_function_address("scipy.linalg.cython_blas", "sgemm")
)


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
    root = np.linalg.inv(np.linalg.cholesky(matrix[pivot, pivot]))
    inverse = root.T @ root
    cross = np.concatenate([matrix[pivot, : pivot.start].T, matrix[pivot.start :, pivot]])
    cross = np.ascontiguousarray(cross)

    def update(rows: slice) -> None:
        solved = cross[rows] @ inverse
        for columns in (slice(min(pivot.start, rows.stop)), slice(pivot.stop, rows.stop)):
            _subtract_product(matrix[rows, columns], solved, cross[columns])
        if rows.start > pivot.start:
            matrix[rows, pivot] = solved
        else:
            matrix[pivot, rows] = solved.T

    in_parallel(update, [rows for rows in reversed(tiles) if rows != pivot])
    matrix[pivot, pivot] = -inverse


def _subtract_product(target: Floats, left: Floats, right: Floats) -> None:
    """`target -= left @ right.T`. NumPy would go through a copy, and SciPy would hold the GIL."""

    def whole(number: int) -> Any:
        return ctypes.byref(ctypes.c_int(number))

    def laid_out(array: Floats) -> tuple[int, Any]:
        return array.ctypes.data, whole(array.strides[0] // array.itemsize)

    if target.size:  # BLAS goes by columns, so it sees each of the three transposed
        _SGEMM(
            b"T", b"N", whole(len(right)), whole(len(left)), whole(left.shape[1]),
            ctypes.byref(ctypes.c_float(-1)), *laid_out(right), *laid_out(left),
            ctypes.byref(ctypes.c_float(1)), *laid_out(target),
        )  # fmt: skip
