"""The best split of a column whose values have an order: numbers, dates and ordered levels."""

from typing import Any

from secateur.engine.kernels.compiler import helper, inlined, wide
from secateur.engine.kernels.criteria import Criterion
from secateur.engine.kernels.row_lists import copy_items
from secateur.engine.kernels.scan import Terms, legal_cuts, scan, scan_between
from secateur.engine.kernels.state import NO_GAIN
from secateur.model.arrays import Ints
from secateur.model.tree import LEFT, RIGHT, UNDECIDED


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
