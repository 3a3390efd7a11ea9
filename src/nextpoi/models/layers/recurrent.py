"""Recurrent layers over steps laid end to end, where each step names the one that it follows."""

from collections.abc import Callable
from itertools import pairwise
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from nextpoi.data.arrays import Ints, starts_of
from nextpoi.data.kernels import kernel
from nextpoi.models.layers.dense import Dense
from nextpoi.models.layers.rows import take

CellKind = Literal["rnn", "gru", "lstm"]
State = tuple[Tensor, ...]


@kernel()
def _depths(parents: Ints) -> Ints:
    depths = np.zeros(len(parents), np.int64)
    for step, parent in enumerate(parents):
        if parent >= 0:
            depths[step] = depths[parent] + 1
    return depths


class Chains:
    """Each step continues from an earlier one, its parent, or from nothing if that is -1.

    All steps at one depth are computed together, so nothing is padded.
    """

    def __init__(self, parents: Ints) -> None:
        depths = _depths(parents.astype(np.int64))
        self._order, self._sizes = np.argsort(depths, kind="stable"), np.bincount(depths)
        self._rank = np.empty_like(self._order)
        self._rank[self._order] = np.arange(len(parents))
        starts, ranks = starts_of(self._sizes), self._rank[parents[self._order]]
        self._parents = [
            ranks[first:end] - before
            for before, (first, end) in zip(starts, pairwise(starts[1:]), strict=False)
        ]

    def unroll(
        self,
        cell: Callable[[Tensor, State], State],
        inputs: Tensor,
        start: State,
        reads: Ints | None = None,
    ) -> Tensor:
        """The first part of every step's state. Step `i` reads `inputs[reads[i]]`, or row `i`."""
        rows = self._order if reads is None else reads[self._order]
        if not len(rows):
            return start[0].new_zeros(0, len(start[0]))
        roots, *levels = take(inputs, rows).split(self._sizes.tolist())
        state = cell(roots, tuple(part.expand(len(roots), -1) for part in start))
        outputs = [state[0]]
        for level, parents in zip(levels, self._parents, strict=True):
            if not np.array_equal(parents, np.arange(len(state[0]))):
                state = tuple(take(part, parents) for part in state)
            state = cell(level, state)
            outputs.append(state[0])
        return take(torch.cat(outputs), self._rank)


class Recurrent(nn.Module):
    """A tanh RNN, a GRU or an LSTM that starts from zeros and gives every state."""

    def __init__(self, kind: CellKind, inputs: int, hidden: int) -> None:
        super().__init__()
        self.kind, gates = kind, {"rnn": 1, "gru": 3, "lstm": 4}[kind] * hidden
        self.read = Dense(inputs, gates)
        self.carry = nn.Linear(hidden, gates)

    def forward(self, x: Tensor, chains: Chains, reads: Ints | None = None) -> Tensor:
        start = (x.new_zeros(self.carry.in_features),) * (2 if self.kind == "lstm" else 1)
        return chains.unroll(getattr(self, f"_{self.kind}"), self.read(x), start, reads)

    def _rnn(self, x: Tensor, state: State) -> State:
        return ((x + self.carry(state[0])).tanh(),)

    def _gru(self, x: Tensor, state: State) -> State:
        [h] = state
        widths = [2 * h.shape[1], h.shape[1]]
        (x_gates, x_new), (h_gates, h_new) = x.split(widths, 1), self.carry(h).split(widths, 1)
        reset, keep = (x_gates + h_gates).sigmoid().chunk(2, dim=1)
        return (torch.addcmul(x_new, reset, h_new).tanh().lerp(h, keep),)

    def _lstm(self, x: Tensor, state: State) -> State:
        h, c = state
        gates, new = (x + self.carry(h)).split([3 * h.shape[1], h.shape[1]], dim=1)
        write, keep, show = gates.sigmoid().chunk(3, dim=1)
        c = torch.addcmul(keep * c, write, new.contiguous().tanh())
        return show * c.tanh(), c
