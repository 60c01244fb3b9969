"""Sorting each column into its first row list, or its codes.

A radix sort of integers that hold half of a value's bits above its row takes a fifth of the time of
an argsort. The few rows that agree in those bits are then put in order by the other half.
"""

import numpy as np

from secateur.engine.jit.instructions import prefetch
from secateur.engine.jit.marks import helper, inlined, kernel, wide
from secateur.engine.presort.row_lists import AHEAD, ROW, TIED, copy_items, reads_ahead_until
from secateur.model.arrays import Floats, Ints, Records

DIGIT_BITS, N_DIGITS = 11, 3
_DIGIT = (1 << DIGIT_BITS) - 1
_LONGEST_FOR_SMALL_SORT = 100
_TILE = 128  # rows
_SIGN, _MISSING, _INFINITY = -1 << 63, (1 << 63) - 1, 0x7FF << 52  # as ordered bits

MOST_VALUES = 255
_SLOT_BITS = 11  # eight slots for each value, so that few collide
_SLOT = (1 << _SLOT_BITS) - 1
_SCATTER = -0x61C8_8646_80B5_83EB  # 2 ** 64 over the golden ratio


@kernel
def sort_block(
    table: Floats, lists: Ints, codes: Ints, columns: Records, bits: Ints, keys: Ints, tally: Ints
) -> None:
    """Fill the codes of a few columns or, if one has many values, its list. Note what it holds."""
    n_rows = len(table)
    for first in range(0, n_rows, _TILE):  # one pass over the table, which may be stored by rows
        for column in range(table.shape[1]):
            values, column_bits = table[first : first + _TILE, column], bits[column][first:]
            for row in range(len(values)):
                column_bits[row] = _ordered_bits(values[row])
    for column in range(table.shape[1]):
        column_bits, column_info = bits[column], columns[column]
        n_missing, has_infinity = 0, False
        for row in range(n_rows):
            n_missing += column_bits[row] == _MISSING
            has_infinity |= (column_bits[row] == _INFINITY) | (column_bits[row] == ~_INFINITY)
        column_info["n_missing"], column_info["has_infinity"] = n_missing, has_infinity
        column_info["is_whole"] = _are_whole(column_bits)
        column_info["n_values"] = find_codes(
            column_bits, codes[column], keys[0], tally[0], tally[1]
        )
        if column_info["n_values"] == 0:
            _sort_column(column_bits, lists[column], keys[0], keys[1], tally)


@inlined
def _are_whole(bits: Ints) -> bool:
    for ordered in bits:
        value = np.int64(ordered ^ ((ordered >> 63) & _MISSING)).view(np.float64)
        if value > np.floor(value):
            return False
    return True


@inlined
def _sort_column(bits: Ints, items: Ints, keys: Ints, spare: Ints, tally: Ints) -> None:
    n_rows = len(bits)
    for row in range(n_rows):
        keys[row] = ((bits[row] ^ _SIGN) >> 32 << 32) | row
    _radix_sort(keys, spare, tally)
    for position in range(n_rows):
        items[position] = keys[position] & ROW
    start, until = 0, reads_ahead_until(items)
    for stop in range(1, n_rows + 1):
        if stop < until:
            prefetch(bits, items[np.uint64(stop + AHEAD)])
        if stop == n_rows or keys[stop] >> 32 != keys[start] >> 32:
            if stop - start > 1:
                _settle(bits, items[start:stop], keys[start:stop], spare[start:stop], tally)
            start = stop


@inlined
def _ordered_bits(value: float) -> int:
    """An integer that sorts as the value does, with missing values last."""
    bits = np.float64(value + 0.0).view(np.int64)  # adding 0.0 makes -0.0 into 0.0
    return wide(bits ^ ((bits >> 63) & _MISSING)) if value == value else _MISSING


@helper
def _radix_sort(keys: Ints, spare: Ints, tally: Ints) -> None:
    """In place and stably, by their top 32 bits without a sign."""
    for digit in range(N_DIGITS):
        for value in range(_DIGIT + 1):
            tally[digit, value] = 0
    for key in keys:
        for digit in range(N_DIGITS):
            tally[digit, _digit_of(key, digit)] += 1
    source, target, is_in_spare = keys, spare, False
    for digit in range(N_DIGITS):
        starts = tally[digit]
        if starts[_digit_of(source[0], digit)] == len(keys):
            continue
        total = 0
        for value in range(_DIGIT + 1):
            starts[value], total = total, total + starts[value]
        for key in source:
            target[starts[_digit_of(key, digit)]] = key
            starts[_digit_of(key, digit)] += 1
        source, target, is_in_spare = target, source, not is_in_spare
    if is_in_spare:
        copy_items(spare, keys)


@inlined
def _digit_of(key: int, digit: int) -> int:
    return ((key >> 32 & 0xFFFF_FFFF) >> DIGIT_BITS * digit) & _DIGIT


@helper
def _settle(bits: Ints, items: Ints, keys: Ints, spare: Ints, tally: Ints) -> None:
    """Order rows whose values agree in their top 32 bits, and mark those that tie."""
    is_sorted = True
    for position in range(len(items)):
        keys[position] = bits[items[position]] & 0xFFFF_FFFF
        is_sorted &= keys[position] >= keys[max(position - 1, 0)]
    if not is_sorted and len(items) <= _LONGEST_FOR_SMALL_SORT:
        sort_by_key(keys, items)
    elif not is_sorted:
        for position in range(len(items)):
            keys[position] = keys[position] << 32 | items[position]
        _radix_sort(keys, spare, tally)
        for position in range(len(items)):
            items[position], keys[position] = keys[position] & ROW, keys[position] >> 32
    for position in range(1, len(items)):
        items[position] |= TIED * (keys[position] == keys[position - 1])


# Columns of few distinct values: a byte per row, in place of a row list.
#
# Such a column is never sorted or partitioned. A node that needs its list makes one from the codes.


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
def list_by_codes(codes: Ints, rows: Ints, items: Ints, ends: Ints, node_codes: Ints) -> None:
    """Fill a node's row list by a counting sort. `ends` has a place for each value."""
    for value in range(len(ends)):
        ends[value] = 0
    for row in range(len(rows)):
        node_codes[row] = code = codes[rows[row]]
        ends[code] += 1
    total = 0
    for value in range(len(ends)):
        ends[value], total = total, total + wide(ends[value])
    for row in range(len(rows)):
        items[ends[node_codes[row]]] = row | TIED
        ends[node_codes[row]] += 1
    items[0] &= ROW
    for end in ends:
        items[end if end < len(items) else 0] &= ROW


@helper
def sort_by_key(keys: Floats | Ints, items: Ints) -> None:
    """Sort both arrays in place, by key and then by item.

    This is Shell's sort. Nearly all its inputs are short, and for those it is an insertion sort.
    """
    gap = 1
    while 12 * gap < len(keys):
        gap = 9 * gap // 4 + 2
    while gap > 0:
        for start in range(gap, len(keys)):
            hole, key, item = start, keys[start], items[start]
            while hole >= gap:
                before = np.uint64(hole - gap)
                if keys[before] < key or (keys[before] == key and items[before] < item):
                    break
                keys[np.uint64(hole)], items[np.uint64(hole)] = keys[before], items[before]
                hole -= gap
            keys[np.uint64(hole)], items[np.uint64(hole)] = key, item
        gap = (4 * gap - 5) // 9
