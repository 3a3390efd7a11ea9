"""Products of a fixed sparse matrix and a dense table, on any device."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn import functional as F

from nextpoi.data.arrays import Ints, starts_of
from nextpoi.models.layers.cpu import has_kernels, match_threads, raw
from nextpoi.models.layers.sparse_kernel import LANES, UNROLLED, multiply


def as_panels(table: Tensor) -> Tensor:
    """View rows by width as (row, panel, lane), the shape that `SparseMatrix.times` works in."""
    return table.unflatten(-1, (-1, LANES if table.shape[-1] % LANES == 0 else table.shape[-1]))


def empty_panels(rows: int, like: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    """Each panel lies together in memory, so that it fits a cache that the whole would not."""
    _, panels, lanes = like.shape
    return like.new_empty_strided((rows, panels, lanes), (lanes, rows * lanes, 1), dtype=dtype)


class SparseMatrix(nn.Module):
    """CSR, whose stored row `i` is row `rows[i]` of the matrix."""

    starts: Tensor
    columns: Tensor
    weights: Tensor
    rows: Tensor

    def __init__(self, stored: csr_array, rows: Ints | None = None) -> None:
        super().__init__()
        # Reading the matrix from memory is much of a product's time, so narrow columns pay.
        column_type = np.uint16 if stored.shape[1] <= 1 << 16 else np.int32
        self._arrays = (
            stored.indptr.astype(np.int64, copy=False),
            stored.indices.astype(column_type, copy=False),
            stored.data.astype(np.float32, copy=False),
            np.arange(stored.shape[0]) if rows is None else rows,
        )
        for name, array in zip(("starts", "columns", "weights", "rows"), self._arrays, strict=True):
            self.register_buffer(name, torch.from_numpy(array), persistent=False)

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
        padded = (np.insert(matrix.data, ends, 0), columns, starts_of(lengths + gaps))
        return cls(csr_array(padded, shape=matrix.shape), rows)

    def times(
        self, x: Tensor, scale: float = 0.0, base: Tensor | None = None, out: Tensor | None = None
    ) -> Tensor:
        """`self @ x + scale * base` on panels, summed in at least float32, without gradients."""
        out = empty_panels(len(self._arrays[-1]), x) if out is None else out
        if has_kernels(x) and x.shape[2] == LANES:
            result = raw(out)
            added = result if base is None else raw(base)
            multiply(*self._arrays, raw(x), scale, added, result, match_threads())
            return out
        table = x.flatten(1).to(torch.promote_types(x.dtype, torch.float32))
        product = F.embedding_bag(
            self.columns.int(),
            table,
            self.starts.int(),
            mode="sum",
            per_sample_weights=self.weights.to(table.dtype),
            include_last_offset=True,
        ).view(out.shape)
        if base is not None:
            product.add_(base[self.rows], alpha=scale)
        return out.index_copy_(0, self.rows, product.to(out.dtype))


def _similar_rows_together(matrix: csr_array) -> Ints:
    """Sort by min-hashes: the more columns two rows share, the likelier they are to agree."""
    rng, filled = np.random.default_rng(0), np.diff(matrix.indptr) > 0
    hashes = np.zeros((3, matrix.shape[0]), np.float32)
    for keys in hashes:
        by_entry = rng.random(matrix.shape[1], np.float32)[matrix.indices]
        keys[filled] = np.minimum.reduceat(by_entry, matrix.indptr[:-1][filled])
    return np.lexsort(hashes)


def _multiply(matrix: SparseMatrix, table: Tensor) -> Tensor:
    out = table.new_empty((len(matrix.rows), table.shape[1]))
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

    def placed(stored: csr_array) -> SparseMatrix:
        return SparseMatrix(stored).to(table.device)

    return _Product.apply(placed(matrix), lambda: placed(matrix.T.tocsr()), table)


class FixedProduct(nn.Module):
    """As `weighted_sums`, for a matrix that every step uses."""

    def __init__(self, matrix: csr_array) -> None:
        super().__init__()
        self.matrix = SparseMatrix.for_reuse(matrix)
        self.transposed = SparseMatrix.for_reuse(matrix.T.tocsr())

    def forward(self, table: Tensor) -> Tensor:
        return _Product.apply(self.matrix, lambda: self.transposed, table)
