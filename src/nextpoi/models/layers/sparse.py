"""Products of a fixed sparse matrix and a dense table, on any device."""

from typing import Any

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn import functional as F

from nextpoi.models.layers.sparse_kernel import LANES, multiply


def as_panels(table: Tensor) -> Tensor:
    """View rows by width as (row, panel, lane), the shape that `SparseMatrix.times` works in."""
    return table.unflatten(-1, (-1, LANES if table.shape[-1] % LANES == 0 else table.shape[-1]))


def empty_panels(rows: int, like: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    """Each panel lies together in memory, so that it fits a cache that the whole would not."""
    return like.new_empty((like.shape[1], rows, like.shape[2]), dtype=dtype).transpose(0, 1)


def _suits_kernel(x: Tensor) -> bool:
    return x.is_cpu and x.shape[2] == LANES and x.dtype != torch.float64


def _raw(x: Tensor) -> NDArray[Any]:
    return (x.view(torch.int16) if x.dtype == torch.bfloat16 else x).detach().numpy()


class SparseMatrix(nn.Module):
    starts: Tensor
    columns: Tensor
    weights: Tensor

    def __init__(self, matrix: csr_array) -> None:
        super().__init__()
        self.rows: int = matrix.shape[0]
        for name, array in (
            ("starts", matrix.indptr.astype(np.int64, copy=False)),
            ("columns", matrix.indices.astype(np.int32, copy=False)),
            ("weights", matrix.data.astype(np.float32, copy=False)),
        ):
            self.register_buffer(name, torch.from_numpy(array), persistent=False)

    def times(
        self, x: Tensor, scale: float = 0.0, base: Tensor | None = None, out: Tensor | None = None
    ) -> Tensor:
        """`self @ x + scale * base` on panels, summed in at least float32, without gradients."""
        out = empty_panels(self.rows, x) if out is None else out
        base = out if base is None else base
        if _suits_kernel(x):
            threads = min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS)
            numba.set_num_threads(threads)
            matrix = (self.starts.numpy(), self.columns.numpy(), self.weights.numpy())
            multiply(*matrix, _raw(x), scale, _raw(base), _raw(out), threads)
            return out
        table = x.flatten(1).to(torch.promote_types(x.dtype, torch.float32))
        product = F.embedding_bag(
            self.columns,
            table,
            self.starts.to(self.columns.dtype),
            mode="sum",
            per_sample_weights=self.weights.to(table.dtype),
            include_last_offset=True,
        ).view(out.shape)
        return out.copy_(product.add_(base, alpha=scale) if scale else product)


def _multiply(matrix: csr_array, table: Tensor) -> Tensor:
    out = table.new_empty((matrix.shape[0], table.shape[1]))
    operand = as_panels(table.contiguous())
    SparseMatrix(matrix).to(table.device).times(operand, out=as_panels(out))
    return out


class _WeightedSums(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, matrix: csr_array, table: Tensor) -> Tensor:
        ctx.matrix = matrix
        return _multiply(matrix, table)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, _multiply(ctx.matrix.T.tocsr(), gradient)


def weighted_sums(matrix: csr_array, table: Tensor) -> Tensor:
    """`matrix @ table`, differentiable in the table: pools histories without gathering them."""
    return _WeightedSums.apply(matrix, table)
