"""Vectors laid out so that loops over them compile to whole SIMD registers."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from recproof.arrays import Array, Floats
from recproof.threads import inlined

LANE = 8
_CACHE_LINE = 64


def zeros(count: int, factors: int) -> Floats:
    """Float32 vectors, widened to a whole number of lanes and starting on a cache line."""
    width = -(-factors // LANE) * LANE
    room = np.zeros(count * width + _CACHE_LINE, np.float32)
    start = -room.ctypes.data % _CACHE_LINE // room.itemsize
    return room[start : start + count * width].reshape(count, width)


def padded(vectors: Array) -> Floats:
    """A copy of the vectors, laid out as by `zeros`."""
    wide = zeros(*vectors.shape)
    wide[:, : vectors.shape[1]] = vectors
    return wide


def lanes(vectors: Array) -> tuple[bool, ...]:
    """The width of padded vectors, as a tuple's length, which Numba knows while compiling."""
    return (True,) * int(vectors.shape[1] // LANE)


@inlined
def four_dots(vector: Array, others: Array, rows: Any, lanes: tuple[bool, ...]) -> Any:
    """The products with four of `others`. One at a time, each step would wait for the last."""
    a = b = c = d = np.float32(0)
    for factor in range(LANE * len(lanes)):
        a += vector[factor] * others[np.uint32(rows[0]), factor]
        b += vector[factor] * others[np.uint32(rows[1]), factor]
        c += vector[factor] * others[np.uint32(rows[2]), factor]
        d += vector[factor] * others[np.uint32(rows[3]), factor]
    return a, b, c, d


@inlined
def prefetch(vectors: Array, row: Any, lanes: tuple[bool, ...]) -> None:
    """Start fetching a row that is needed soon. Rows in random order otherwise wait on memory."""
    size = 4 * LANE * len(lanes)
    for offset in range(0, size, _CACHE_LINE):
        _prefetch_line(vectors.ctypes.data + np.uint64(row) * np.uint64(size) + np.uint64(offset))


@intrinsic
def _prefetch_line(typing_context: Any, address: Any = None) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        word, pointer = ir.IntType(32), cgutils.voidptr_t
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        read, keep, data = word(0), word(3), word(1)
        builder.call(function, [builder.inttoptr(arguments[0], pointer), read, keep, data])

    return types.void(types.uintp), emit
