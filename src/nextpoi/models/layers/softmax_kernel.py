"""Softmax, its loss and its gradient in one visit to each row, on the CPU.

Every step is plain 32-bit arithmetic, so that LLVM turns the loops into vector code.
"""

from typing import Any

import numpy as np
from numba import prange, types
from numba.extending import overload, register_jitable
from numpy import float32, int32
from numpy.polynomial import Chebyshev, Polynomial
from numpy.typing import NDArray

from nextpoi.data.arrays import Floats, Ints
from nextpoi.data.kernels import kernel

# Sums may be reordered, but NaN must still spread, so that a run that diverges is noticed.
_FAST = {"reassoc", "contract", "nsz"}
_LOG2_E = float32(np.log2(np.e))
# 2**x on [-0.5, 0.5], to within float32's rounding, lowest power first.
_FITTED = Chebyshev.interpolate(np.exp2, 5, [-0.5, 0.5]).convert(kind=Polynomial, domain=[-1, 1])
_EXP2 = tuple(_FITTED.coef.astype(float32))
# Smaller shares would become subnormal numbers, which many processors multiply slowly.
_LOWEST_POWER = float32(-60)


def _widen(value: Any) -> Any:
    """A stored score as float32."""


def _narrow(value: Any, like: Any) -> Any:
    """A float32 as the array `like` stores it."""


@overload(_widen, strict=False)
def _compile_widen(value: Any) -> Any:
    if value == types.int16:
        return lambda value: int32(int32(value) << 16).view(float32)
    return lambda value: value


@overload(_narrow, strict=False)
def _compile_narrow(value: Any, like: Any) -> Any:
    if like.dtype == types.int16:
        return lambda value, like: int32(float32(value).view(int32) + 0x8000) >> 16
    return lambda value, like: value


@register_jitable
def _flip_if_negative(bits: Any) -> Any:
    """Makes floats' bits order as the floats do, and is its own inverse."""
    return int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@register_jitable(fastmath={"contract"})
def _exp(x: Any) -> Any:
    power = x * _LOG2_E
    power = _LOWEST_POWER if power < _LOWEST_POWER else power
    whole = np.rint(power)
    rest = power - whole
    f, e, d, c, b, a = _EXP2
    fraction = ((((a * rest + b) * rest + c) * rest + d) * rest + e) * rest + f
    return fraction * int32(int32(int32(whole) + 127) << 23).view(float32)


@register_jitable(fastmath=_FAST)
def _row_to_errors(row: NDArray[Any], target: int, shares: Floats) -> Any:
    top_bits = int32(-(2**31))
    for i in range(len(row)):
        top_bits = max(top_bits, _flip_if_negative(float32(_widen(row[i])).view(int32)))
    top = int32(_flip_if_negative(top_bits)).view(float32)
    total = float32(0)
    for i in range(len(row)):
        shares[i] = _exp(_widen(row[i]) - top)
        total += shares[i]
    loss = np.log(total) + (top - _widen(row[target]))
    shares[target] -= total
    scale = float32(1) / total
    for i in range(len(row)):
        row[i] = _narrow(shares[i] * scale, row)
    return loss


@kernel(parallel=True, error_model="numpy")
def scores_to_errors(scores: NDArray[Any], targets: Ints, threads: int) -> Floats:
    """Overwrite scores with softmax minus one-hot, and return each row's loss."""
    rows, width = scores.shape
    losses = np.empty(rows, float32)
    for thread in prange(threads):
        shares = np.empty(width, float32)
        for row in range(rows * thread // threads, rows * (thread + 1) // threads):
            losses[row] = _row_to_errors(scores[row], targets[row], shares)
    return losses
