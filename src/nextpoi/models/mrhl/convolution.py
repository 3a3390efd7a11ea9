"""Multi-layer hypergraph convolution (equations 5 to 10).

With A = D⁻¹ H B⁻¹ Hᵀ, the layers, their skip connections and their mean are one polynomial p(A).
Since Aᵀ = D A D⁻¹, the gradient is D p(A) D⁻¹ g. So the backward pass runs the same products on
the same matrices, and no layer's output is kept.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from numpy.polynomial import Polynomial
from scipy.sparse import csr_array, diags_array
from torch import Tensor

from nextpoi.data.arrays import Floats
from nextpoi.models.layers.sparse import SparseMatrix, as_panels, empty_panels


def layer_mean_coefficients(layers: int, skip: str) -> list[float]:
    """The coefficients of p, lowest power first."""
    a = Polynomial([0, 1])
    growth = 1 + a if skip == "residual" else a
    total = sum(((1 + a) * growth**layer for layer in range(layers)), Polynomial([1]))
    return [float(coefficient) / (layers + 1) for coefficient in total.coef]


def _degrees(matrix: csr_array) -> Floats:
    """Each row's sum, with 1 for an empty row, which stays empty whatever divides it."""
    sums = matrix @ np.ones(matrix.shape[1], np.float32)
    return np.where(sums == 0, np.float32(1), sums)


def _row_means(matrix: csr_array) -> SparseMatrix:
    matrix.data /= np.repeat(_degrees(matrix), np.diff(matrix.indptr))
    return SparseMatrix.for_reuse(matrix)


def _diagonal(values: Floats) -> SparseMatrix:
    """Scales rows and changes their layout and precision, all in one pass."""
    return SparseMatrix(diags_array(values, format="csr"))


class _View:
    def __init__(self, incidence: csr_array, coefficients: list[float]) -> None:
        *lower, leading = coefficients
        self.ratios = [coefficient / leading for coefficient in lower]
        degrees = _degrees(incidence)
        self.times_leading_over_degree = _diagonal(leading / degrees)
        self.times_degree = _diagonal(degrees)
        incidence.sort_indices()
        transposed = incidence.T.tocsr()
        symmetric = all(
            np.array_equal(getattr(incidence, part), getattr(transposed, part))
            for part in ("indptr", "indices", "data")
        )
        self.to_nodes = _row_means(incidence)
        self.to_edges = self.to_nodes if symmetric else _row_means(transposed)

    def add_gradient(self, gradient: Tensor, total: Tensor) -> None:
        x = self.times_leading_over_degree.times(gradient)
        self.times_degree.times(self.horner(x, out=torch.empty_like(x)), 1.0, total, out=total)

    def horner(self, x: Tensor, out: Tensor) -> Tensor:
        """p(A) x, for p scaled to a leading coefficient of 1."""
        total = x if self.ratios else out.copy_(x)
        for power, ratio in reversed(list(enumerate(self.ratios))):
            edges = self.to_edges.times(total)
            total = self.to_nodes.times(edges, ratio, x, out=None if power else out)
        return total


class HypergraphConvolution:
    def __init__(
        self, places: int, incidences: Iterable[csr_array], layers: int, skip: str
    ) -> None:
        coefficients = layer_mean_coefficients(layers, skip)
        self.times_leading = _diagonal(np.full(places, coefficients[-1], np.float32))
        self.views = [_View(incidence, coefficients) for incidence in incidences]

    def __call__(self, embeddings: Tensor, dtype: torch.dtype) -> Tensor:
        """Places by d in; places by (views * d) out, with the views' tables side by side."""
        return _Convolve.apply(embeddings, self.times_leading, self.views, dtype)


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        embeddings: Tensor,
        times_leading: SparseMatrix,
        views: list[_View],
        dtype: torch.dtype,
    ) -> Tensor:
        ctx.views = views
        places, dim = embeddings.shape
        panels = as_panels(embeddings)
        x = times_leading.times(panels, out=empty_panels(places, panels, dtype))
        tables = embeddings.new_empty((places, len(views) * dim), dtype=dtype)
        for view, table in zip(views, tables.split(dim, dim=1), strict=True):
            view.horner(x, out=as_panels(table))
        return tables

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        parts = gradient.contiguous().chunk(len(ctx.views), dim=1)
        total = gradient.new_zeros(parts[0].shape, dtype=torch.float32)
        # In reverse, because the last view's matrices may still be in cache.
        for view, part in reversed(list(zip(ctx.views, parts, strict=True))):
            view.add_gradient(as_panels(part), as_panels(total))
        return total, None, None, None
