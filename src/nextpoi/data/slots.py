"""A small hash table for compiled kernels, from a number to its slot in some list.

An array with an entry for every place would do the same, but clearing it would make the cost of
one query grow with the catalogue.
"""

import numpy as np
from numba.extending import register_jitable

from nextpoi.data.arrays import UNKNOWN, Ints


@register_jitable
def empty_slots(most_keys: int) -> Ints:
    """Rows of (key, slot), at most half full. Fill it with UNKNOWN to clear it."""
    size = 2
    while size < 2 * most_keys:
        size *= 2
    return np.full((size, 2), UNKNOWN, np.int32)


@register_jitable
def _row_of(table: Ints, key: int) -> int:
    mask = len(table) - 1
    row = (key * 0x9E3779B1 >> 16) & mask
    while table[row, 0] != key and table[row, 0] != UNKNOWN:
        row = (row + 1) & mask
    return row


@register_jitable
def slot_of(table: Ints, key: int) -> int:
    """UNKNOWN if the key has none."""
    return table[_row_of(table, np.int64(key)), 1]


@register_jitable
def claim_slot(table: Ints, key: int, free: int) -> int:
    """The key's slot, which is `free` if it had none."""
    row = _row_of(table, np.int64(key))
    if table[row, 0] == UNKNOWN:
        table[row, 0], table[row, 1] = key, free
    return table[row, 1]
