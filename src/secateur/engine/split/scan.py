"""The one scan, which finds the best place to cut a row list, and its uses on ordered columns."""

from typing import Any, NamedTuple

import numpy as np

from secateur.engine.jit.marks import helper, inlined, wide
from secateur.engine.presort.row_lists import AHEAD, ROW, TIED, copy_items, reads_ahead_until
from secateur.engine.split.criteria import Criterion
from secateur.engine.split.state import NO_GAIN, GrowthParams
from secateur.model.arrays import Floats, Ints
from secateur.model.tree import LEFT, RIGHT, UNDECIDED

FEWEST_ROWS = 128  # in a smaller node a chain costs nothing, and the textbook's tie rule stands


class NodeConstraints(NamedTuple):
    """What a split of the current node has to meet."""

    counts: Ints  # by row of the node; empty if all are 1
    min_leaf: int
    events: Floats  # by row of the node; empty if they do not matter
    min_events: float
    missing_side: int  # UNDECIDED if missing values may go either way
    tolerance: float


@inlined
def scan(
    criterion: Criterion,
    items: Ints,
    first: int,
    last: int,
    gain_to_beat: float,
    tolerance: float,
    direction: int,
) -> tuple[float, int]:
    """The best gain above `gain_to_beat` with `first` to `last` entries on the left, and how many.

    A later cut must beat an earlier one by the tolerance. Gives (NO_GAIN, 0) if none is above.
    """
    best, best_n_left = NO_GAIN, 0
    if first > last:
        return best, best_n_left
    sums, until = criterion.begin_scan(items), reads_ahead_until(items)
    for position in range(first - 1):
        sums = criterion.move_left(sums, position, items[position] & ROW)
    for position in range(first - 1, last):
        index: Any = np.uint64(position)  # unsigned, or Numba would test each index for wrapping
        n_left = index + np.uint64(1)
        if position < until:
            criterion.read_ahead(items[np.uint64(position + AHEAD)] & ROW)
        sums = criterion.move_left(sums, index, items[index] & ROW)
        if criterion.may_exceed(sums, n_left, gain_to_beat) and not items[n_left] & TIED:
            gain, sums = criterion.exact_gain(sums, n_left, direction)
            if gain > gain_to_beat:
                best, best_n_left, gain_to_beat = gain, position + 1, gain + tolerance
    return best, best_n_left


# The same scan behind a call, so that its rarer users share one compiled copy.
@helper
def scan_between(
    criterion: Criterion,
    items: Ints,
    first: int,
    last: int,
    gain_to_beat: float,
    tolerance: float,
    direction: int,
) -> tuple[float, int]:
    return scan(criterion, items, first, last, gain_to_beat, tolerance, direction)


@inlined
def legal_cuts(items: Ints, constraints: NodeConstraints) -> tuple[int, int]:
    """The fewest and the most entries on the left that leave each side enough rows and events."""
    first, last = constraints.min_leaf, len(items) - constraints.min_leaf
    if len(constraints.counts):
        first, last = _cuts_leaving(items, constraints.counts, constraints.min_leaf)
    if len(constraints.events):
        first_by_events, last_by_events = _cuts_leaving(
            items, constraints.events, constraints.min_events
        )
        first, last = max(first, first_by_events), min(last, last_by_events)
    return first, last


@helper
def _cuts_leaving(items: Ints, by_row: Ints | Floats, least: float) -> tuple[int, int]:
    first, total = 0, 0.0
    while first < len(items) and total < least:
        total += by_row[items[first] & ROW]
        first += 1
    last, total = len(items), 0.0
    while last > 0 and total < least:
        last -= 1
        total += by_row[items[last] & ROW]
    return max(first, 1), last


@inlined
def copies_of(counts: Ints, row: int) -> int:
    return counts[row] if len(counts) else 1


@inlined
def search_cuts(
    criterion: Criterion,
    items: Ints,
    constraints: NodeConstraints,
    gain_to_beat: float,
    direction: int,
    candidate: Any,
) -> None:
    """Fill `candidate` from a list that has no missing values."""
    first, last = legal_cuts(items, constraints)
    gain, candidate["n_low"] = scan(
        criterion, items, first, last, gain_to_beat, constraints.tolerance, direction
    )
    candidate["adjusted_gain"] = candidate["gain"] = gain
    candidate["missing_side"] = UNDECIDED


@helper
def search_cuts_and_missing(
    criterion: Criterion,
    items: Ints,
    constraints: NodeConstraints,
    gain_to_beat: float,
    direction: int,
    candidate: Any,
    scratch: Ints,
) -> None:
    """Try each cut with the missing values on its right, then on its left; last, them alone."""
    n_present, tolerance = candidate["n_present"], constraints.tolerance
    n_missing = len(items) - n_present
    first, last = legal_cuts(items, constraints)
    last = 0 if constraints.missing_side == LEFT else min(last, n_present - 1)
    best, n_low = scan_between(criterion, items, first, last, gain_to_beat, tolerance, direction)
    missing_side = RIGHT

    missing_first = scratch[: len(items)]
    copy_items(items[n_present:], missing_first)
    copy_items(items[:n_present], missing_first[n_missing:])
    first, last = legal_cuts(missing_first, constraints)
    gain, n_left = scan_between(
        criterion,
        missing_first,
        max(first, n_missing + 1),
        0 if constraints.missing_side == RIGHT else last,
        max(gain_to_beat, best - tolerance),
        tolerance,
        direction,
    )
    if gain > NO_GAIN and (gain > best + tolerance or n_left - n_missing < n_low):
        best, n_low, missing_side = gain, n_left - n_missing, LEFT

    # Missing values have no place in the order, so no monotonic constraint bears on this split.
    first, last = (
        max(first, n_missing),
        0 if constraints.missing_side == LEFT else min(last, n_missing),
    )
    gain_to_beat = max(gain_to_beat, best + tolerance)
    gain, _ = scan_between(criterion, missing_first, first, last, gain_to_beat, tolerance, wide(0))
    if gain > NO_GAIN:
        best, n_low, missing_side = gain, n_present, RIGHT
    candidate["adjusted_gain"] = candidate["gain"] = best
    candidate["n_low"], candidate["missing_side"] = n_low, missing_side


@inlined
def would_chain(candidate: Any, depth: int, params: GrowthParams, tolerance: float) -> bool:
    """Whether a cut peels a few rows off a large node, for no gain or at a great depth."""
    n_present, n_low = candidate["n_present"], candidate["n_low"]
    is_lopsided = n_present >= FEWEST_ROWS and 0 < min(n_low, n_present - n_low) < n_present // 8
    return bool(is_lopsided and (candidate["gain"] <= tolerance or depth >= params.chain_depth))


@helper
def move_to_middle(
    criterion: Criterion,
    items: Ints,
    direction: int,
    params: GrowthParams,
    constraints: NodeConstraints,
    candidate: Any,
) -> None:
    """Move the cut to the first legal place from the middle on, or else to the last before it."""
    n_present = candidate["n_present"]
    if params.uses_surrogates:
        items = items[:n_present]
    first, last = legal_cuts(items, constraints)
    last, gain_to_beat = min(last, n_present - 1), params.min_gain - constraints.tolerance
    middle = min(max(first, n_present // 2), last + 1)
    gain, n_low = scan_between(
        criterion, items, middle, last, gain_to_beat, np.inf, wide(direction)
    )
    if n_low == 0 and params.min_gain == 0:  # with this tolerance each cut beats the one before
        gain, n_low = scan_between(
            criterion, items, first, middle - 1, gain_to_beat, -np.inf, wide(direction)
        )
    if n_low:
        candidate["gain"], candidate["n_low"] = gain, n_low
        candidate["missing_side"] = RIGHT if n_present < len(items) else UNDECIDED
