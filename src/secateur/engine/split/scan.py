"""The one scan, which finds the best place to cut a row list, and its uses on ordered columns."""

from typing import Any, NamedTuple

import numpy as np

from secateur.engine.jit.compiler import helper, inlined, wide
from secateur.engine.presort.row_lists import AHEAD, ROW, TIED, copy_items, reads_ahead_until
from secateur.engine.split.criteria import Criterion
from secateur.engine.split.state import NO_GAIN, Rules
from secateur.model.arrays import Ints
from secateur.model.tree import LEFT, RIGHT, UNDECIDED

FEWEST_ROWS = 128  # in a smaller node a chain costs nothing, and the textbook's tie rule stands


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


@inlined
def search_cuts(
    criterion: Criterion, items: Ints, terms: Terms, bar: float, direction: int, found: Any
) -> None:
    """Fill the candidate `found` from a list that has no blanks."""
    first, last = legal_cuts(items, terms)
    gain, found["n_low"] = scan(criterion, items, first, last, bar, terms.tolerance, direction)
    found["merit"] = found["gain"] = gain
    found["blank_side"] = UNDECIDED


@helper
def search_cuts_and_blanks(
    criterion: Criterion,
    items: Ints,
    terms: Terms,
    bar: float,
    direction: int,
    found: Any,
    scratch: Ints,
) -> None:
    """Try each cut with the blanks on its right, then on its left, and last the blanks alone."""
    n_present, tolerance = found["n_present"], terms.tolerance
    n_blank = len(items) - n_present
    first, last = legal_cuts(items, terms)
    last = min(last, n_present - 1)
    best, n_low = scan_between(criterion, items, first, last, bar, tolerance, direction)
    blank_side = RIGHT

    blanks_first = scratch[: len(items)]
    copy_items(items[n_present:], blanks_first)
    copy_items(items[:n_present], blanks_first[n_blank:])
    first, last = legal_cuts(blanks_first, terms)
    gain, n_left = scan_between(
        criterion,
        blanks_first,
        max(first, n_blank + 1),
        last,
        max(bar, best - tolerance),
        tolerance,
        direction,
    )
    if gain > NO_GAIN and (gain > best + tolerance or n_left - n_blank < n_low):
        best, n_low, blank_side = gain, n_left - n_blank, LEFT

    # Blanks have no place in the order, so no monotonic constraint bears on this split.
    first, last, bar = max(first, n_blank), min(last, n_blank), max(bar, best + tolerance)
    gain, _ = scan_between(criterion, blanks_first, first, last, bar, tolerance, wide(0))
    if gain > NO_GAIN:
        best, n_low, blank_side = gain, n_present, RIGHT
    found["merit"] = found["gain"] = best
    found["n_low"], found["blank_side"] = n_low, blank_side


@inlined
def would_chain(found: Any, depth: int, rules: Rules, tolerance: float) -> bool:
    """Whether a cut peels a few rows off a large node, for no gain or at a great depth."""
    n_present, n_low = found["n_present"], found["n_low"]
    is_lopsided = n_present >= FEWEST_ROWS and 0 < min(n_low, n_present - n_low) < n_present // 8
    return bool(is_lopsided and (found["gain"] <= tolerance or depth >= rules.chain_depth))


@helper
def move_to_middle(
    criterion: Criterion, items: Ints, direction: int, rules: Rules, terms: Terms, found: Any
) -> None:
    """Move the cut to the first legal place from the middle on, or else to the last before it."""
    n_present = found["n_present"]
    if rules.uses_surrogates:
        items = items[:n_present]
    first, last = legal_cuts(items, terms)
    last, bar = min(last, n_present - 1), rules.min_gain - terms.tolerance
    middle = min(max(first, n_present // 2), last + 1)
    gain, n_low = scan_between(criterion, items, middle, last, bar, np.inf, wide(direction))
    if n_low == 0 and rules.min_gain == 0:  # with this tolerance each cut beats the one before
        gain, n_low = scan_between(
            criterion, items, first, middle - 1, bar, -np.inf, wide(direction)
        )
    if n_low:
        found["gain"], found["n_low"] = gain, n_low
        found["blank_side"] = RIGHT if n_present < len(items) else UNDECIDED
