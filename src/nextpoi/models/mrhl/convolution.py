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
from scipy.sparse import csr_array
from torch import Tensor, nn

from nextpoi.data.arrays import Floats
from nextpoi.models.layers.sparse import SparseMatrix, as_panels, empty_panels


def layer_mean_coefficients(layers: int, skip: str) -> list[float]:
    """The coefficients of p, lowest power first."""
    a = Polynomial([0, 1])
    growth = 1 + a if skip == "residual" else a
    total = sum(((1 + a) * growth**layer for layer in range(layers)), Polynomial([1]))
    return [float(coefficient) / (layers + 1) for coefficient in total.coef]


def _row_means(matrix: csr_array) -> tuple[SparseMatrix, Floats]:
    """The matrix with each row divided by its sum, and those sums, with 1 for an empty row."""
    degrees = matrix @ np.ones(matrix.shape[1], np.float32)
    degrees[degrees == 0] = 1
    matrix.sort_indices()
    matrix.data /= np.repeat(degrees, np.diff(matrix.indptr))
    return SparseMatrix(matrix), degrees


class _View(nn.Module):
    degrees: Tensor

    def __init__(self, incidence: csr_array) -> None:
        super().__init__()
        self.to_edges, _ = _row_means(incidence.T.tocsr())
        self.to_nodes, degrees = _row_means(incidence)
        self.register_buffer("degrees", torch.from_numpy(degrees)[:, None, None], persistent=False)

    def polynomial(self, coefficients: list[float], x: Tensor, out: Tensor) -> Tensor:
        """Write p(A) x to `out`, by Horner's rule, for p scaled to a leading coefficient of 1."""
        *lower, _ = coefficients
        if not lower:
            return out.copy_(x)
        total = x
        for power in reversed(range(len(lower))):
            edges = self.to_edges.times(total)
            total = self.to_nodes.times(edges, lower[power], x, out=None if power else out)
        return out


class HypergraphConvolution(nn.Module):
    def __init__(self, incidences: Iterable[csr_array], layers: int, skip: str) -> None:
        super().__init__()
        self.views = [_View(incidence) for incidence in incidences]
        self._registered = nn.ModuleList(self.views)
        coefficients = layer_mean_coefficients(layers, skip)
        self.leading = coefficients[-1]
        self.coefficients = [coefficient / self.leading for coefficient in coefficients]

    def forward(self, embeddings: Tensor, dtype: torch.dtype) -> Tensor:
        """Places by d in; places by (views * d) out, with the views' tables side by side."""
        return _Convolve.apply(embeddings, self, dtype)


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, embeddings: Tensor, layer: HypergraphConvolution, dtype: torch.dtype
    ) -> Tensor:
        ctx.layer = layer
        places, dim = embeddings.shape
        panels = as_panels(embeddings)
        x = torch.mul(panels, layer.leading, out=empty_panels(places, panels, dtype))
        tables = x.new_empty((places, len(layer.views) * dim))
        for view, table in zip(layer.views, tables.split(dim, dim=1), strict=True):
            view.polynomial(layer.coefficients, x, out=as_panels(table))
        return tables

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        layer: HypergraphConvolution = ctx.layer
        by_view = [as_panels(part) for part in gradient.chunk(len(layer.views), dim=1)]
        x, out = (empty_panels(len(gradient), by_view[0]) for _ in range(2))
        total = torch.zeros_like(by_view[0], dtype=torch.float32)
        for view, part in zip(layer.views, by_view, strict=True):
            view.polynomial(layer.coefficients, torch.div(part, view.degrees, out=x), out)
            total.addcmul_(out, view.degrees, value=layer.leading)
        return total.flatten(1), None, None
