"""Sorting each column into its first row list.

A radix sort of integers that hold half of a value's bits above its row takes a fifth of the time of
an argsort. The few rows that agree in those bits are then put in order by the other half.
"""

import numpy as np

from secateur.engine.kernels.compiler import helper, inlined, kernel
from secateur.engine.kernels.heapsort import sort_by_key
from secateur.engine.kernels.row_lists import ROW, TIED, copy_items, start_of_last_run
from secateur.model.arrays import Floats, Ints, Records

DIGIT_BITS, N_DIGITS = 11, 3
_DIGIT = (1 << DIGIT_BITS) - 1
_LONGEST_FOR_HEAPSORT = 100


@kernel
def sort_block(
    table: Floats, lists: Ints, columns: Records, values: Floats, keys: Ints, tally: Ints
) -> None:
    """Fill the row lists of a few columns, and note what each holds."""
    n_rows = len(table)
    for row in range(n_rows):  # one pass over the table, which may be stored by rows
        for column in range(table.shape[1]):
            values[column, row] = table[row, column]
    for column in range(table.shape[1]):
        own, items, facts = values[column], lists[column], columns[column]
        for row in range(n_rows):
            keys[0, row] = (_ordered_bits(own[row]) >> 32 << 32) | row
        key = keys[0]
        _radix_sort(key, keys[1], tally)
        for position in range(n_rows):
            items[position] = key[position] & ROW
        start = 0
        for stop in range(1, n_rows + 1):
            if stop == n_rows or key[stop] >> 32 != key[start] >> 32:
                if stop - start > 1:
                    run = slice(start, stop)
                    _settle(own, items[run], keys[0][run], keys[1][run], tally)
                start = stop
        last = n_rows - 1
        if np.isnan(own[items[last] & ROW]):
            facts["has_blanks"] = True
            last = max(start_of_last_run(items) - 1, 0)
        facts["has_infinity"] = np.isinf(own[items[0]]) or np.isinf(own[items[last] & ROW])


@inlined
def _ordered_bits(value: float) -> int:
    """Bits that, read without a sign, sort as the values do, with blanks last."""
    bits = np.float64(value + 0.0).view(np.int64)  # adding 0.0 makes -0.0 into 0.0
    return int(bits ^ ((bits >> 63) | (-1 << 63))) if value == value else -1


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
def _settle(values: Floats, items: Ints, keys: Ints, spare: Ints, tally: Ints) -> None:
    """Order rows whose values agree in their top 32 bits, and mark those that tie."""
    is_sorted = True
    for position in range(len(items)):
        keys[position] = _ordered_bits(values[items[position]]) & 0xFFFF_FFFF
        is_sorted &= keys[position] >= keys[max(position - 1, 0)]
    if not is_sorted and len(items) <= _LONGEST_FOR_HEAPSORT:
        sort_by_key(keys, items)
    elif not is_sorted:
        for position in range(len(items)):
            keys[position] = keys[position] << 32 | items[position]
        _radix_sort(keys, spare, tally)
        for position in range(len(items)):
            items[position], keys[position] = keys[position] & ROW, keys[position] >> 32
    for position in range(1, len(items)):
        items[position] |= TIED * (keys[position] == keys[position - 1])
