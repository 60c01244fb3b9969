"""Row lists: the rows of a node in the order of one column, blanks last.

An entry is a uint32. Its top bit says that the value equals the one before, so a search never
reads the table. The rest numbers the row within its node, from 0, so whatever a search looks up
about a row lies in a short array that stays in the cache. Each column is sorted once; from then on
lists are only ever partitioned, which keeps their order.
"""

import numpy as np

from secateur.engine.kernels.compiler import helper, inlined, kernel
from secateur.engine.kernels.heapsort import sort_by_key
from secateur.model.arrays import Floats, Ints, Records

TIED = 1 << 31
ROW = TIED - 1
GOES_RIGHT = 1 << 31  # the top bit of a destination; the rest is the row's number in its child

COLUMN = np.dtype(
    [
        ("levels_start", "i8"),  # its slice of Workspace.level_sides
        ("test", "i1"),
        ("direction", "i1"),  # +1 or -1 under a monotonic constraint
        ("is_guarded", "?"),
        ("has_ties", "?"),
        ("has_blanks", "?"),
        ("has_infinity", "?"),
    ],
    align=True,
)


@kernel
def pack_keys(table: Floats, keys: Ints, row_bits: int) -> None:
    """Write integers that sort as the values do, with the row in place of their last bits.

    Sorting these is ten times faster than an argsort of the values.
    """
    for row in range(table.shape[0]):
        for column in range(table.shape[1]):
            value = table[row, column]
            bits = np.float64(value + 0.0).view(np.int64)  # adding 0.0 makes -0.0 into 0.0
            ordered = bits ^ ((bits >> 63) & 0x7FFF_FFFF_FFFF_FFFF)
            if value != value:
                ordered = np.int64(0x7FFF_FFFF_FFFF_FFFF)
            keys[column, row] = (ordered >> row_bits << row_bits) | row


@kernel
def unpack_keys(
    table: Floats, keys: Ints, row_bits: int, lists: Ints, columns: Records, values: Floats
) -> None:
    """Turn sorted keys into row lists, and note what each column holds."""
    n_rows = table.shape[0]
    for column in range(table.shape[1]):
        key, items, facts = keys[column], lists[column], columns[column]
        for position in range(n_rows):
            items[position] = key[position] & ((1 << row_bits) - 1)
        start = 0
        for stop in range(1, n_rows + 1):
            if stop == n_rows or key[stop] >> row_bits != key[start] >> row_bits:
                if stop - start > 1 and _settle(table[:, column], items[start:stop], values):
                    facts["has_ties"] = True
                start = stop
        last = n_rows - 1
        if np.isnan(table[items[last] & ROW, column]):
            facts["has_blanks"] = True
            last = max(start_of_last_run(items) - 1, 0)
        lowest, highest = table[items[0], column], table[items[last] & ROW, column]
        facts["has_infinity"] = np.isinf(lowest) or np.isinf(highest)


@helper
def _settle(column: Floats, items: Ints, scratch: Floats) -> bool:
    """Order rows whose keys agree in all the bits that were kept. True if any are tied."""
    values = scratch[: len(items)]
    is_sorted = True
    for position in range(len(items)):
        values[position] = column[items[position]]
        if position and values[position] < values[position - 1]:
            is_sorted = False
    if not is_sorted:
        sort_by_key(values, items)
    has_ties = False
    for position in range(1, len(items)):
        if not values[position] > values[position - 1]:  # written so that blanks tie
            items[position] |= TIED
            has_ties = True
    return has_ties


@inlined
def start_of_last_run(items: Ints) -> int:
    position = len(items) - 1
    while position and items[position] & TIED:
        position -= 1
    return position


@inlined
def end_of_run(items: Ints, start: int) -> int:
    stop = start + 1
    while stop < len(items) and items[stop] & TIED:
        stop += 1
    return stop


@inlined
def copy_items(source: Ints, target: Ints) -> None:
    for position in range(len(source)):
        target[position] = source[position]


@inlined
def partition(items: Ints, destinations: Ints, left: Ints, right: Ints, has_ties: bool) -> None:
    """Deal a list to two, renumbered. `left` may be `items`; else each needs one spare place.

    Every entry is written to both lists and only one advances: which way a row goes is
    unpredictable, and a branch on it would cost three times as much.
    """
    n_left = n_right = np.uint64(0)  # unsigned, or Numba would test each index for wrapping
    left_tied = right_tied = 0
    for position in range(len(items)):
        item = np.int64(items[position])
        destination = np.int64(destinations[item & ROW])
        goes_right = destination >> 31
        if has_ties:
            # A row ties with the last one on its side if every row between them tied too.
            left_tied &= item
            right_tied &= item
        left[n_left] = destination | left_tied
        right[n_right] = (destination & ROW) | right_tied
        if has_ties:
            left_tied |= ~destination & TIED
            right_tied |= destination & TIED
        n_left += np.uint64(1 - goes_right)
        n_right += np.uint64(goes_right)


@kernel
def take_rows(
    lists: Ints, columns: Records, destinations: Ints, taken: Ints, discarded: Ints
) -> None:
    """The lists of a sample: its rows go left, and the others are dropped."""
    for column in range(len(lists)):
        has_ties = columns[column]["has_ties"]
        partition(lists[column], destinations, taken[column], discarded, has_ties)
