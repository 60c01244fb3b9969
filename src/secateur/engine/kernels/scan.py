"""The one scan: the best place to cut a row list."""

from typing import Any, NamedTuple

import numpy as np

from secateur.engine.kernels.compiler import helper, inlined
from secateur.engine.kernels.criteria import Criterion
from secateur.engine.kernels.row_lists import AHEAD, ROW, TIED, reads_ahead_until
from secateur.engine.kernels.state import NO_GAIN
from secateur.model.arrays import Ints


class Terms(NamedTuple):
    """What a split of the current node has to meet."""

    counts: Ints  # by row of the node; empty if all are 1
    min_leaf: int
    tolerance: float


@inlined
def scan(
    criterion: Criterion,
    items: Ints,
    first: int,
    last: int,
    bar: float,
    tolerance: float,
    direction: int,
) -> tuple[float, int]:
    """The best gain above `bar` with `first` to `last` entries on the left, and how many.

    A later cut must beat an earlier one by the tolerance. Gives (NO_GAIN, 0) if none is above.
    """
    best, best_n_left = NO_GAIN, 0
    if first > last:
        return best, best_n_left
    sums, until = criterion.begin_scan(items), reads_ahead_until(items)
    for position in range(first - 1):
        sums = criterion.move_left(sums, position, items[position] & ROW)
    for position in range(first - 1, last):
        place: Any = np.uint64(position)  # unsigned, or Numba would test each index for wrapping
        n_left = place + np.uint64(1)
        if position < until:
            criterion.read_ahead(items[np.uint64(position + AHEAD)] & ROW)
        sums = criterion.move_left(sums, place, items[place] & ROW)
        if criterion.may_exceed(sums, n_left, bar) and not items[n_left] & TIED:
            gain, sums = criterion.exact_gain(sums, n_left, direction)
            if gain > bar:
                best, best_n_left, bar = gain, position + 1, gain + tolerance
    return best, best_n_left


# The same scan behind a call, so that its rarer users share one compiled copy.
@helper
def scan_between(
    criterion: Criterion,
    items: Ints,
    first: int,
    last: int,
    bar: float,
    tolerance: float,
    direction: int,
) -> tuple[float, int]:
    return scan(criterion, items, first, last, bar, tolerance, direction)


@inlined
def legal_cuts(items: Ints, terms: Terms) -> tuple[int, int]:
    """The fewest and the most entries on the left that leave `min_leaf` rows on each side."""
    if len(terms.counts) == 0:
        return terms.min_leaf, len(items) - terms.min_leaf
    first = count = 0
    while first < len(items) and count < terms.min_leaf:
        count += terms.counts[items[first] & ROW]
        first += 1
    last, count = len(items), 0
    while last > 0 and count < terms.min_leaf:
        last -= 1
        count += terms.counts[items[last] & ROW]
    return max(first, 1), last


@inlined
def copies_of(counts: Ints, row: int) -> int:
    return counts[row] if len(counts) else 1
