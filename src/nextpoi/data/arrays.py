"""Array types and the few operations on them that many modules need."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.signedinteger[Any]]
Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]
Arrays = dict[str, NDArray[Any]]

UNKNOWN = -1


def freeze(record: Any) -> None:
    """Make a dataclass's arrays read-only, so that no model can alter what others will read."""
    for value in vars(record).values():
        if isinstance(value, np.ndarray):
            value.setflags(write=False)


def read_only(array: NDArray[Any], dtype: Any = None) -> NDArray[Any]:
    """Numba compiles a kernel again for each layout, type and permission that it meets."""
    view = np.ascontiguousarray(array, dtype).view()
    view.setflags(write=False)
    return view


def starts_of(lengths: Ints | Bools) -> Ints:
    """Where each group starts when they are laid end to end, and then where the last ends."""
    return np.concatenate(([0], np.cumsum(lengths, dtype=np.int64)))


def narrowed(starts: Ints) -> Ints:
    """For a sparse matrix, whose columns SciPy would widen to match 64-bit starts."""
    return starts.astype(np.int32) if starts[-1] < 1 << 31 else starts


def ranges(firsts: Ints, lengths: Ints) -> Ints:
    """`lengths[i]` numbers counting up from each of `firsts`, end to end."""
    starts = starts_of(lengths)
    return np.arange(starts[-1]) + np.repeat(firsts - starts[:-1], lengths)


def blocks(length: int, size: int = 1 << 17) -> Iterator[slice]:
    """Working a block at a time keeps temporaries in cache, and spares fresh memory."""
    return (slice(first, min(first + size, length)) for first in range(0, length, size))


def cut(numbers: Ints, size: int) -> list[Ints]:
    return [numbers[rows] for rows in blocks(len(numbers), size)]


def stable_order(keys: Ints) -> Ints:
    """As a stable `argsort`. Sorting keys with their positions packed in is far quicker."""
    if len(keys) < 1000 or (keys[1:] >= keys[:-1]).all():
        return np.argsort(keys, kind="stable")
    packed, bits = np.subtract(keys, keys.min(), dtype=np.int64), len(keys).bit_length()
    if int(packed.max()) >> (63 - bits):
        step = max(1, np.gcd.reduce(packed[:: len(keys) // 100]))  # times are often whole seconds
        if int(packed.max()) // int(step) >> (63 - bits) or (packed % step).any():
            return np.argsort(keys, kind="stable")
        packed //= step
    for rows in blocks(len(keys)):
        packed[rows] = packed[rows] << bits | np.arange(rows.start, rows.stop)
    packed.sort()
    packed &= (1 << bits) - 1
    return packed


def cross_counts(rows: Ints, columns: Ints, height: int, width: int) -> Ints:
    """How often each pair of codes occurs, as a dense table."""
    counts = np.bincount(rows.astype(np.int64) * width + columns, minlength=height * width)
    return counts.astype(np.int32).reshape(height, width)


def changes(*columns: NDArray[Any]) -> Bools:
    """True at the first row, and wherever a column differs from the row before."""
    changed = np.zeros(len(columns[0]), bool)
    changed[:1] = True
    for column in columns:
        changed[1:] |= column[1:] != column[:-1]
    return changed


def in_order_of_appearance(codes: Ints, size: int) -> Ints:
    """The distinct codes, all below `size`, ordered by first appearance and without UNKNOWN."""
    first = np.full(size + 1, len(codes))
    for rows in blocks(len(codes)):
        np.minimum.at(first, codes[rows], np.arange(rows.start, rows.stop))
    present = np.flatnonzero(first[:size] < len(codes))
    return present[np.argsort(first[present])]


def renumber(codes: Ints, kept: Ints, size: int) -> Ints:
    """Each code's position in `kept`; UNKNOWN stays UNKNOWN."""
    position = np.full(size + 1, UNKNOWN, np.int32)
    position[kept] = np.arange(len(kept))
    return position[codes]
