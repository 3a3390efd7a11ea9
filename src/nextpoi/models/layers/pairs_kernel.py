"""The CPU loops of `Pairs`. Each takes its starts and columns, and fills `out`, which is zeros."""

from nextpoi.data.arrays import Floats, Ints
from nextpoi.data.kernels import kernel

_FAST = {"reassoc", "contract", "nsz"}


@kernel(fastmath=_FAST)
def dots(starts: Ints, columns: Ints, owners: Floats, table: Floats, out: Floats) -> None:
    for owner in range(len(starts) - 1):
        for pair in range(starts[owner], starts[owner + 1]):
            row, total = columns[pair], out[pair]
            for column in range(table.shape[1]):
                total += owners[owner, column] * table[row, column]
            out[pair] = total


@kernel(fastmath=_FAST)
def sums(starts: Ints, columns: Ints, weights: Floats, table: Floats, out: Floats) -> None:
    for owner in range(len(starts) - 1):
        for pair in range(starts[owner], starts[owner + 1]):
            row, weight = columns[pair], weights[pair]
            for column in range(table.shape[1]):
                out[owner, column] += weight * table[row, column]


@kernel(fastmath=_FAST)
def spread(starts: Ints, columns: Ints, weights: Floats, owners: Floats, out: Floats) -> None:
    for owner in range(len(starts) - 1):
        for pair in range(starts[owner], starts[owner + 1]):
            row, weight = columns[pair], weights[pair]
            for column in range(owners.shape[1]):
                out[row, column] += weight * owners[owner, column]


@kernel()
def less_largest(starts: Ints, _: Ints, logits: Floats, out: Floats) -> None:
    for owner in range(len(starts) - 1):
        first, end = starts[owner], starts[owner + 1]
        if first < end:
            top = logits[first]
            for pair in range(first, end):
                top = max(top, logits[pair])
            for pair in range(first, end):
                out[pair] = logits[pair] - top


@kernel(fastmath=_FAST, error_model="numpy")
def over_total(starts: Ints, _: Ints, odds: Floats, out: Floats) -> None:
    for owner in range(len(starts) - 1):
        total = odds[starts[owner] : starts[owner + 1]].sum()
        for pair in range(starts[owner], starts[owner + 1]):
            out[pair] = odds[pair] / total


@kernel(fastmath=_FAST)
def softmax_gradient(starts: Ints, _: Ints, shares: Floats, gradient: Floats, out: Floats) -> None:
    for owner in range(len(starts) - 1):
        mean = 0.0
        for pair in range(starts[owner], starts[owner + 1]):
            mean += shares[pair] * gradient[pair]
        for pair in range(starts[owner], starts[owner + 1]):
            out[pair] = shares[pair] * (gradient[pair] - mean)
