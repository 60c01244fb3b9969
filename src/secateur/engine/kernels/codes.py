"""Columns of few distinct values: a byte per row, in place of a row list.

Such a column is never sorted or partitioned. A node that needs its list makes one from the codes.
"""

from secateur.engine.kernels.compiler import helper, wide
from secateur.engine.kernels.row_lists import ROW, TIED
from secateur.engine.kernels.small_sort import sort_by_key
from secateur.model.arrays import Ints

MOST_VALUES = 255
_SLOT_BITS = 11  # eight slots for each value, so that few collide
_SLOT = (1 << _SLOT_BITS) - 1
_SCATTER = -0x61C8_8646_80B5_83EB  # 2 ** 64 over the golden ratio


@helper
def find_codes(keys: Ints, codes: Ints, distinct: Ints, slots: Ints, order: Ints) -> int:
    """Give each key its rank among the distinct ones. Gives how many there are, or 0 if too many.

    `distinct`, `slots` and `order` are scratch.
    """
    most, n_values = min(MOST_VALUES, len(keys) // 2), 0
    for slot in range(_SLOT + 1):
        slots[slot] = MOST_VALUES
    for row in range(len(keys)):
        key = keys[row]
        slot = (key * _SCATTER >> 64 - _SLOT_BITS) & _SLOT
        while slots[slot] != MOST_VALUES and distinct[slots[slot]] != key:
            slot = (slot + 1) & _SLOT
        if slots[slot] == MOST_VALUES:
            if n_values == most:
                return 0
            slots[slot] = order[n_values] = n_values
            distinct[n_values] = key
            n_values += 1
        codes[row] = slots[slot]

    sort_by_key(distinct[:n_values], order[:n_values])
    for rank in range(n_values):
        slots[order[rank]] = rank
    for row in range(len(keys)):
        codes[row] = slots[codes[row]]
    return n_values


@helper
def list_by_codes(codes: Ints, rows: Ints, items: Ints, ends: Ints, own_codes: Ints) -> None:
    """Fill a node's row list by a counting sort. `ends` has a place for each value."""
    for value in range(len(ends)):
        ends[value] = 0
    for row in range(len(rows)):
        own_codes[row] = code = codes[rows[row]]
        ends[code] += 1
    total = 0
    for value in range(len(ends)):
        ends[value], total = total, total + wide(ends[value])
    for row in range(len(rows)):
        items[ends[own_codes[row]]] = row | TIED
        ends[own_codes[row]] += 1
    items[0] &= ROW
    for end in ends:
        items[end if end < len(items) else 0] &= ROW
