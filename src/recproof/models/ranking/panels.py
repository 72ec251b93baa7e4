"""Item vectors in panels: a row for each factor, and a column for each of 64 items.

A user's products with a panel stay in a few registers, and need no sum across lanes. Numba's own
loops would keep them in memory.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from recproof.arrays import Array
from recproof.threads import kernel

WIDTH = 64
_ROW = ir.VectorType(ir.FloatType(), WIDTH)


@kernel
def lay_out(vectors: Array, order: Array, panels: Array) -> None:
    for place in range(len(order)):
        for f in range(vectors.shape[1]):
            panels[place // WIDTH, f, place % WIDTH] = vectors[order[place], f]


@intrinsic
def reaching(
    typing_context: Any,
    user: Any = None,
    panel: Any = None,
    floor: Any = None,
    products: Any = None,
) -> Any:
    """Fill `products`, and return a bit for each that reaches `floor`. Arrays are contiguous."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        factors, rows, out = (
            context.make_array(signature.args[place])(context, builder, arguments[place])
            for place in (0, 1, 3)
        )
        kind = ir.FunctionType(_ROW, [_ROW] * 3)
        add = builder.module.declare_intrinsic(f"llvm.fmuladd.v{WIDTH}f32", fnty=kind)
        first = builder.bitcast(rows.data, _ROW.as_pointer())
        total = cgutils.alloca_once(builder, _ROW, zfill=True)  # type: ignore[no-untyped-call]
        with cgutils.for_range(builder, factors.nitems) as loop:
            factor = _spread(builder, builder.load(builder.gep(factors.data, [loop.index])))
            row = builder.load(builder.gep(first, [loop.index]), align=4)
            builder.store(builder.call(add, [factor, row, builder.load(total)]), total)
        builder.store(builder.load(total), builder.bitcast(out.data, _ROW.as_pointer()), align=4)
        marks = builder.fcmp_ordered(">=", builder.load(total), _spread(builder, arguments[2]))
        return builder.bitcast(marks, ir.IntType(WIDTH))

    return types.uint64(user, panel, types.float32, products), emit


@intrinsic
def lowest_bit(typing_context: Any, bits: Any = None) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return types.int64(types.uint64), emit


def _spread(builder: Any, number: Any) -> Any:
    lone = builder.insert_element(ir.Constant(_ROW, None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(
        lone, lone, ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), None)
    )
