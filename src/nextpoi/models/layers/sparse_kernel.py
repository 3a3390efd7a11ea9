"""Sparse times dense on the CPU, with each row's sum held in vector registers.

Numba's own vectoriser would keep that sum in memory, so the few operations on it are written as
LLVM vectors, which compile for any processor. Dense operands are (row, panel, lane) arrays of
float32, or of int16 standing for bfloat16.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import prange, types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model
from numpy.typing import NDArray

from nextpoi.data.arrays import Floats, Ints
from nextpoi.data.kernels import kernel

LANES = 32
UNROLLED = 4

_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_HALVES = ir.VectorType(ir.IntType(16), LANES)
_PAIRS = ir.VectorType(_INT, LANES // 2)


class _Vector(types.Type):  # type: ignore[misc]
    pass


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


_VECTOR = _Vector("nextpoi.Vector")


def _ints(values: list[int]) -> Any:
    return ir.Constant(ir.VectorType(_INT, len(values)), values)


def _pointer(context: Any, builder: Any, signature: Any, args: Any, vector: Any) -> Any:
    array_type, (array, row, panel) = signature.args[0], args[:3]
    indices = [row, panel, context.get_constant(types.intp, 0)]
    array = context.make_array(array_type)(context, builder, array)
    element = cgutils.get_item_pointer(context, builder, array_type, array, indices)
    return builder.bitcast(element, vector.as_pointer())


@intrinsic
def _zeros(typing: Any) -> Any:
    return _VECTOR(), lambda *_: ir.Constant(_FLOATS, None)


@intrinsic
def _load(typing: Any, array: Any, row: Any, panel: Any) -> Any:
    """bfloat16 comes as its even lanes and then its odd ones, which is cheapest; see `_ordered`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if array.dtype != types.int16:
            return builder.load(_pointer(context, builder, signature, args, _FLOATS), align=1)
        pairs = builder.load(_pointer(context, builder, signature, args, _PAIRS), align=1)
        even = builder.shl(pairs, _ints([16] * _PAIRS.count))
        odd = builder.and_(pairs, _ints([-1 << 16] * _PAIRS.count))
        return builder.bitcast(builder.shuffle_vector(even, odd, _ints([*range(LANES)])), _FLOATS)

    return _VECTOR(array, types.intp, types.intp), build


@intrinsic
def _ordered(typing: Any, vector: Any, loaded_from: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if loaded_from.dtype != types.int16:
            return args[0]
        order = [lane // 2 + lane % 2 * _PAIRS.count for lane in range(LANES)]
        return builder.shuffle_vector(args[0], args[0], _ints(order))

    return _VECTOR(_VECTOR, loaded_from), build


@intrinsic
def _store(typing: Any, array: Any, row: Any, panel: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        value = args[3]
        if array.dtype == types.int16:
            half = _ints([1 << 15] * LANES)
            rounded = builder.add(builder.bitcast(value, half.type), half)
            value = builder.trunc(builder.lshr(rounded, _ints([16] * LANES)), _HALVES)
        builder.store(value, _pointer(context, builder, signature, args, value.type), align=1)

    return types.void(array, types.intp, types.intp, _VECTOR), build


@intrinsic
def _add_scaled(typing: Any, total: Any, scale: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(ir.Constant(_FLOATS, None), args[1], _INT(0))
        scales = builder.shuffle_vector(first, first, _ints([0] * LANES))
        product = builder.fmul(scales, args[2], flags=["contract"])
        return builder.fadd(args[0], product, flags=["contract"])

    return _VECTOR(_VECTOR, types.float32, _VECTOR), build


@kernel(parallel=True)
def multiply(
    starts: Ints,
    columns: Ints,
    weights: Floats,
    rows: Ints,
    x: NDArray[Any],
    scale: float,
    base: NDArray[Any],
    out: NDArray[Any],
    threads: int,
) -> None:
    """out = matrix @ x + scale * base, for a CSR matrix stored in the order of `rows`.

    Threads divide the panels first and the rows second. In a chain of products, each then reads
    what it wrote itself, from its own core's cache.
    """
    panels = out.shape[1]
    shares = max(1, threads // np.gcd(threads, panels))
    cuts = np.searchsorted(starts, np.linspace(0, starts[-1], shares + 1).astype(np.int64))
    cuts[shares] = len(rows)
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    for task in prange(panels * shares):
        panel, share = divmod(np.int64(task), shares)
        for stored in range(cuts[share], cuts[share + 1]):
            # Four sums hide the latency of an addition; unsigned indices skip a sign check.
            a = b = c = d = _zeros()
            i, end = np.uint64(starts[stored]), np.uint64(starts[stored + 1])
            while i + four <= end:
                a = _add_scaled(a, weights[i], _load(x, columns[i], panel))
                b = _add_scaled(b, weights[i + one], _load(x, columns[i + one], panel))
                c = _add_scaled(c, weights[i + two], _load(x, columns[i + two], panel))
                d = _add_scaled(d, weights[i + three], _load(x, columns[i + three], panel))
                i += four
            while i < end:
                a = _add_scaled(a, weights[i], _load(x, columns[i], panel))
                i += one
            total = _ordered(_add_scaled(_add_scaled(a, 1, b), 1, _add_scaled(c, 1, d)), x)
            row = rows[stored]
            if scale:
                total = _add_scaled(total, scale, _ordered(_load(base, row, panel), base))
            _store(out, row, panel, total)
