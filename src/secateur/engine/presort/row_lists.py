"""Row lists: the rows of a node in the order of one column, missing values last.

An entry is a uint32. Its top two bits say if the value equals the one before, so a search never
reads the table. The rest numbers the row within its node, from 0, so whatever a search looks up
about a row lies in a short array that stays in the cache. A list is made once, by sorting or from
codes; from then on it is only ever partitioned, which keeps its order.
"""

from typing import NamedTuple

import numpy as np

from secateur.engine.jit.instructions import prefetch
from secateur.engine.jit.marks import inlined, kernel, wide
from secateur.model.arrays import Ints

ROW = (1 << 30) - 1
# A destination is a row's number in its child, under one of these. If the row ties with the one
# before it there, that bit stays on its entry; so either bit says that an entry is tied.
GOES_LEFT, GOES_RIGHT = 1 << 30, 1 << 31
TIED = GOES_LEFT | GOES_RIGHT

# What is looked up about the rows of a longer list overflows the cache. Asking for it some entries
# early then makes a pass two to three times quicker; in a shorter list that only costs.
_LONGEST_IN_CACHE = 60_000
AHEAD = 48

NOT_CODED = np.iinfo(np.int32).max
COLUMN = np.dtype(
    [
        ("categories_start", "i8"),  # its slice of Workspace.category_sides
        ("n_values", "i4"),  # missing values included; 0 if there are too many to be coded
        ("coded_index", "i4"),  # in CodedColumns, or NOT_CODED
        ("n_missing", "i4"),
        ("test", "i1"),
        ("direction", "i1"),  # +1 or -1 under a monotonic constraint
        ("is_guarded", "?"),
        ("has_infinity", "?"),
        ("is_whole", "?"),  # it holds only whole numbers
    ],
    align=True,
)


FEW_CATEGORIES = 12  # up to here all subsets can be tried, and no level guard is needed


class CodedColumns(NamedTuple):
    """The columns of few values, those of fewest first."""

    columns: Ints
    codes: Ints  # by row of the table and index in `columns`: the value's rank, missing last
    first_values: Ints  # where each one's values begin, when all are numbered in turn


@inlined
def starts_run(item: int) -> bool:
    return item <= ROW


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
def reads_ahead_until(items: Ints) -> int:
    """The position before which a pass should ask for the row that is `AHEAD` of it."""
    return len(items) - AHEAD if len(items) > _LONGEST_IN_CACHE else 0


@inlined
def copy_items(source: Ints, target: Ints) -> None:
    for position in range(len(source)):
        target[position] = source[position]


@inlined
def partition(items: Ints, destinations: Ints, left: Ints, right: Ints) -> None:
    """Deal a list to two, renumbered. `left` may be `items`; else each needs one spare place.

    Every entry is written to both lists and only one advances: which way a row goes is
    unpredictable, and a branch on it would cost three times as much.

    For example, rows 2, 0 and 1 have the values 5, 7 and 7, so the list is 2, 0, 1|TIED. Row 0
    goes right, and the others left. The left list becomes 1, 0: row 2 has a new number, and row 1
    is not tied, since no earlier 7 went its way. `sides_in_run` is what remembers that.
    """
    n_right = np.uint64(0)  # unsigned, or Numba would test each index for wrapping
    sides_in_run = 0  # the sides to which rows of this value have gone so far
    until = reads_ahead_until(items)
    for position in range(len(items)):
        if position < until:
            prefetch(destinations, items[np.uint64(position + AHEAD)] & ROW)
        item = wide(items[position])
        destination = wide(destinations[item & ROW])
        sides_in_run &= (ROW - item) >> 63  # cleared unless the item is tied
        left[np.uint64(position) - n_right] = right[n_right] = destination & (sides_in_run | ROW)
        sides_in_run |= destination
        n_right += np.uint64(destination >> 31)


@kernel
def take_rows(lists: Ints, columns: Ints, destinations: Ints, taken: Ints, discarded: Ints) -> None:
    """Some columns' lists of a sample: its rows go left, and the others are dropped."""
    for column in columns:
        partition(lists[column], destinations, taken[column], discarded)
