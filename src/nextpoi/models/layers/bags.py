"""A sparse product in PyTorch's own operations, for a GPU and whatever the CPU kernel leaves."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from nextpoi.data.arrays import Floats, Ints, ranges, starts_of
from nextpoi.models.devices import upload


class Bags:
    """A CSR matrix whose stored row `i` is row `rows[i]`, in pieces of at most `longest`."""

    def __init__(
        self,
        starts: Ints,
        columns: Ints,
        weights: Floats,
        rows: Ints,
        device: torch.device,
        longest: int,
    ) -> None:
        def placed(numbers: Ints, firsts: Ints) -> tuple[Tensor, Tensor]:
            return upload(numbers.astype(np.int32), device), upload(firsts.astype(np.int32), device)

        pieces = np.maximum(1, -(-np.diff(starts) // longest))
        firsts = starts[:-1].repeat(pieces) + longest * ranges(np.zeros_like(pieces), pieces)
        self._entries = placed(columns, np.append(firsts, len(columns)))
        self._weights = upload(weights, device)
        stored = np.argsort(rows)
        by_row = ranges(starts_of(pieces)[stored], pieces[stored])
        is_in_place = np.array_equal(by_row, np.arange(len(rows)))
        self._pieces = None if is_in_place else placed(by_row, starts_of(pieces[stored]))

    def times(self, table: Tensor) -> Tensor:
        """Summed in at least float32, and in the same order every time."""
        table = table.to(torch.promote_types(table.dtype, torch.float32))
        product = _sums(*self._entries, table, self._weights.to(table.dtype))
        return product if self._pieces is None else _sums(*self._pieces, product, None)


def _sums(numbers: Tensor, starts: Tensor, table: Tensor, weights: Tensor | None) -> Tensor:
    return F.embedding_bag(
        numbers, table, starts, mode="sum", per_sample_weights=weights, include_last_offset=True
    )
