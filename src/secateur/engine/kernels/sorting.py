"""Sorting each column into its first row list, or its codes.

A radix sort of integers that hold half of a value's bits above its row takes a fifth of the time of
an argsort. The few rows that agree in those bits are then put in order by the other half.
"""

import numpy as np

from secateur.engine.kernels.codes import find_codes
from secateur.engine.kernels.compiler import helper, inlined, kernel, wide
from secateur.engine.kernels.instructions import prefetch
from secateur.engine.kernels.row_lists import AHEAD, ROW, TIED, copy_items, reads_ahead_until
from secateur.engine.kernels.small_sort import sort_by_key
from secateur.model.arrays import Floats, Ints, Records

DIGIT_BITS, N_DIGITS = 11, 3
_DIGIT = (1 << DIGIT_BITS) - 1
_LONGEST_FOR_SMALL_SORT = 100
_TILE = 128  # rows
_SIGN, _BLANK, _INFINITY = -1 << 63, (1 << 63) - 1, 0x7FF << 52  # as ordered bits


@kernel
def sort_block(
    table: Floats, lists: Ints, codes: Ints, columns: Records, bits: Ints, keys: Ints, tally: Ints
) -> None:
    """Fill the codes of a few columns or, if one has many values, its list. Note what it holds."""
    n_rows = len(table)
    for first in range(0, n_rows, _TILE):  # one pass over the table, which may be stored by rows
        for column in range(table.shape[1]):
            values, own = table[first : first + _TILE, column], bits[column][first:]
            for row in range(len(values)):
                own[row] = _ordered_bits(values[row])
    for column in range(table.shape[1]):
        own, facts = bits[column], columns[column]
        n_blanks, has_infinity = 0, False
        for row in range(n_rows):
            n_blanks += own[row] == _BLANK
            has_infinity |= (own[row] == _INFINITY) | (own[row] == ~_INFINITY)
        facts["n_blanks"], facts["has_infinity"] = n_blanks, has_infinity
        facts["n_values"] = find_codes(own, codes[column], keys[0], tally[0], tally[1])
        if facts["n_values"] == 0:
            _sort_column(own, lists[column], keys[0], keys[1], tally)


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
    """An integer that sorts as the value does, with blanks last."""
    bits = np.float64(value + 0.0).view(np.int64)  # adding 0.0 makes -0.0 into 0.0
    return wide(bits ^ ((bits >> 63) & _BLANK)) if value == value else _BLANK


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
