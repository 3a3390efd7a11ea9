"""Array types and the few operations on them that many modules need."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.signedinteger[Any]]
Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]
Arrays = dict[str, NDArray[Any]]

UNKNOWN = -1

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(**flags: Any) -> Callable[[Function], Function]:
    """Compile a function with Numba on first use, and keep the result on disk."""
    import numba  # slow to import, and reading a log does not need it

    return numba.njit(cache=True, nogil=True, **flags)


def freeze(record: Any) -> None:
    """Make a dataclass's arrays read-only, so that no model can alter what others will read."""
    for field in fields(record):
        if isinstance(array := getattr(record, field.name), np.ndarray):
            array.setflags(write=False)


def read_only(array: NDArray[Any], dtype: Any = None) -> NDArray[Any]:
    """Numba compiles a kernel again for each layout, type and permission that it meets."""
    view = np.ascontiguousarray(array, dtype).view()
    view.setflags(write=False)
    return view


def starts_of(lengths: Ints | Bools) -> Ints:
    """Where each group starts when they are laid end to end, and then where the last ends."""
    return np.concatenate(([0], np.cumsum(lengths, dtype=np.int64)))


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
    np.minimum.at(first, codes, np.arange(len(codes)))
    present = np.flatnonzero(first[:size] < len(codes))
    return present[np.argsort(first[present])]


def renumber(codes: Ints, kept: Ints, size: int) -> Ints:
    """Each code's position in `kept`; UNKNOWN stays UNKNOWN."""
    position = np.full(size + 1, UNKNOWN, np.int32)
    position[kept] = np.arange(len(kept))
    return position[codes]
