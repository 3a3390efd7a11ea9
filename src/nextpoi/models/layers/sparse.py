"""Products of a fixed sparse matrix and a dense table, on any device."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from nextpoi.data.arrays import Ints, narrowed, starts_of
from nextpoi.models.layers.bags import Bags
from nextpoi.models.layers.cpu import has_kernels, match_threads, raw
from nextpoi.models.layers.sparse_kernel import LANES, UNROLLED, multiply

# A GPU goes through a bag one entry at a time, so a hub's row would keep all the others waiting.
_LONGEST_BAG_ON_A_GPU = 128


def as_panels(table: Tensor) -> Tensor:
    """View rows by width as (row, panel, lane), the shape that `SparseMatrix.times` works in."""
    return table.unflatten(-1, (-1, LANES if table.shape[-1] % LANES == 0 else table.shape[-1]))


def empty_panels(rows: int, like: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    """On a CPU each panel lies together, so that it fits a cache that the whole would not."""
    _, panels, lanes = like.shape
    strides = (lanes, rows * lanes, 1) if like.is_cpu else (panels * lanes, lanes, 1)
    return like.new_empty_strided((rows, panels, lanes), strides, dtype=dtype)


class SparseMatrix:
    """CSR, whose stored row `i` is row `rows[i]` of the matrix."""

    def __init__(self, stored: csr_array, rows: Ints | None = None) -> None:
        self.height, self._bags = stored.shape[0], dict[torch.device, Bags]()
        # Reading the matrix from memory is much of a product's time, so narrow columns pay.
        column_type = np.uint16 if stored.shape[1] <= 1 << 16 else np.int32
        self._arrays = (
            stored.indptr.astype(np.int64, copy=False),
            stored.indices.astype(column_type, copy=False),
            stored.data.astype(np.float32, copy=False),
            np.arange(stored.shape[0]) if rows is None else rows,
        )

    @classmethod
    def for_reuse(cls, matrix: csr_array) -> Self:
        """Arranged for many products: rows that read the same columns follow one another, so
        those stay in cache, and zeros pad each row to whole turns of the kernel's loop."""
        rows = _similar_rows_together(matrix)
        matrix = matrix[rows]
        matrix.sort_indices()
        lengths = np.diff(matrix.indptr)
        gaps = -lengths % UNROLLED
        ends = np.repeat(matrix.indptr[1:], gaps)
        columns = np.insert(matrix.indices, ends, matrix.indices[ends - 1])
        padded = (np.insert(matrix.data, ends, 0), columns, narrowed(starts_of(lengths + gaps)))
        return cls(csr_array(padded, shape=matrix.shape), rows)

    def times(
        self, x: Tensor, scale: float = 0.0, base: Tensor | None = None, out: Tensor | None = None
    ) -> Tensor:
        """`self @ x + scale * base` on panels, summed in at least float32, without gradients."""
        out = empty_panels(self.height, x) if out is None else out
        if has_kernels(x) and x.shape[2] == LANES:
            result = raw(out)
            added = result if base is None else raw(base)
            multiply(*self._arrays, raw(x), scale, added, result, match_threads())
            return out
        if x.device not in self._bags:
            longest = 1 << 31 if x.is_cpu else _LONGEST_BAG_ON_A_GPU
            self._bags[x.device] = Bags(*self._arrays, x.device, longest)
        product = self._bags[x.device].times(x.flatten(1)).view(out.shape)
        return out.copy_(product if base is None else product.add_(base, alpha=scale))


def _similar_rows_together(matrix: csr_array) -> Ints:
    """Sort by min-hashes: the more columns two rows share, the likelier they are to agree."""
    rng, filled = np.random.default_rng(0), np.diff(matrix.indptr) > 0
    hashes = np.zeros((3, matrix.shape[0]), np.float32)
    for keys in hashes:
        by_entry = rng.random(matrix.shape[1], np.float32)[matrix.indices]
        keys[filled] = np.minimum.reduceat(by_entry, matrix.indptr[:-1][filled])
    return np.lexsort(hashes)


def _multiply(matrix: SparseMatrix, table: Tensor) -> Tensor:
    out = table.new_empty((matrix.height, table.shape[1]))
    matrix.times(as_panels(table.contiguous()), out=as_panels(out))
    return out


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, matrix: SparseMatrix, transposed: Callable[[], SparseMatrix], table: Tensor
    ) -> Tensor:
        ctx.transposed = transposed
        return _multiply(matrix, table)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, None, Tensor]:
        return None, None, _multiply(ctx.transposed(), gradient)


def weighted_sums(matrix: csr_array, table: Tensor) -> Tensor:
    """`matrix @ table`, differentiable in the table: pools histories without gathering them."""
    return _Product.apply(SparseMatrix(matrix), lambda: SparseMatrix(matrix.T.tocsr()), table)


class FixedProduct(nn.Module):
    """As `weighted_sums`, for a matrix that every step uses."""

    def __init__(self, matrix: csr_array) -> None:
        super().__init__()
        self.matrix = SparseMatrix.for_reuse(matrix)
        self.transposed = SparseMatrix.for_reuse(matrix.T.tocsr())

    def forward(self, table: Tensor) -> Tensor:
        return _Product.apply(self.matrix, lambda: self.transposed, table)
