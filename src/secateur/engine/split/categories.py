"""The best split of an unordered column into two sets of levels.

In a row list each level is a run of tied entries, and blanks are one more. Runs are put in order of
their mean score and the list, so arranged, is scanned like any other. For a mean or two classes
that finds the best subset (Fisher 1958; Breiman and others 1984).
"""

from typing import Any

import numpy as np

from secateur.engine.jit.compiler import helper, inlined, wide
from secateur.engine.presort.row_lists import FEW_LEVELS, ROW, copy_items, starts_run
from secateur.engine.presort.sorting import sort_by_key
from secateur.engine.split.criteria import Criterion
from secateur.engine.split.criteria.classes import Classes
from secateur.engine.split.guard import gain_out_of_sample
from secateur.engine.split.scan import Terms, copies_of, legal_cuts, scan_between
from secateur.engine.split.state import NO_GAIN, SPLIT_TIE, Workspace
from secateur.model.arrays import Floats, Ints
from secateur.model.tree import LEFT, RIGHT, UNDECIDED


@helper
def search_levels(
    criterion: Criterion,
    classes: Any,
    items: Ints,
    terms: Terms,
    bar: float,
    column: Any,
    found: Any,
    work: Workspace,
) -> None:
    """Fill the candidate `found`, and the column's `level_sides` with the side of each run."""
    found["merit"] = NO_GAIN
    criterion.score_rows(wide(0), items, work.sides)
    n_runs, mass, amount, squares, size = _sum_runs(items, criterion.mass, criterion.amount, work)
    # No two sets of levels differ by more than all the levels do, which rules out most columns.
    if n_runs < 2 or criterion.gain_ceiling(squares, amount, mass) <= bar - terms.tolerance:
        return
    starts = work.run_starts[: n_runs + 1]
    run_sides = work.level_sides[column["levels_start"] :][:n_runs]
    best, best_ordering = NO_GAIN, criterion.n_orderings() - 1
    n_orderings = criterion.n_orderings()
    if classes is not None and n_runs <= FEW_LEVELS:
        best = search_all_subsets(classes, items, starts, terms, bar, run_sides)
        n_orderings = 0

    order, arranged = work.run_order[:n_runs], work.arranged[: len(items)]
    for ordering in range(n_orderings):
        if ordering:
            if best == NO_GAIN:  # a refinement needs some split to start from
                run_sides[0] = LEFT
                for run in range(1, n_runs):
                    run_sides[run] = RIGHT
            size = _score_runs(criterion, ordering, items, run_sides, work)
        for run in range(n_runs):
            order[run] = run
        order_by_mean(work.run_keys[:n_runs], order, size / mass)
        _arrange_runs(items, starts, order, arranged)
        first, last = legal_cuts(arranged, terms)
        gain, n_left = scan_between(
            criterion, arranged, first, last, best + terms.tolerance, terms.tolerance, wide(0)
        )
        if n_left:
            best, best_ordering = gain, ordering
            for run in order:
                run_sides[run] = LEFT if n_left > 0 else RIGHT
                n_left -= starts[run + 1] - starts[run]

    merit = best
    if column["is_guarded"] and best > bar:
        if criterion.n_orderings() > 1:
            _score_runs(criterion, best_ordering, items, run_sides, work)
        merit = gain_out_of_sample(criterion, items, run_sides, terms, best, work)
    if merit > bar:
        found["merit"], found["gain"] = merit, best
        has_blanks = found["n_present"] < len(items)
        found["blank_side"] = run_sides[n_runs - 1] if has_blanks else UNDECIDED


@helper
def _sum_runs(
    items: Ints, mass: Floats, amount: Floats, work: Workspace
) -> tuple[int, float, float, float, float]:
    """Find each run's start and mean score. Gives the runs, and the sums of mass, of amount, of
    mass times the squared mean, and of the amounts without their signs."""
    n_runs = start = work.run_starts[0] = 0
    total_mass = total_amount = squares = size = 0.0
    while start < len(items):
        run_mass, run_amount = mass[items[start] & ROW], amount[items[start] & ROW]
        size += abs(run_amount)
        start += 1
        for item in items[start:]:
            if starts_run(item):
                break
            run_mass += mass[item & ROW]
            run_amount += amount[item & ROW]
            size += abs(amount[item & ROW])
            start += 1
        work.run_keys[n_runs], work.run_starts[n_runs + 1] = run_amount / run_mass, start
        work.runs[n_runs]["mass"], work.runs[n_runs]["amount"] = run_mass, run_amount
        squares += run_amount * work.run_keys[n_runs]
        total_mass += run_mass
        total_amount += run_amount
        n_runs += 1
    return n_runs, total_mass, total_amount, squares, size


@helper
def order_by_mean(keys: Floats, order: Ints, size: float) -> None:
    """Sort levels by their mean scores, `keys`. `size` is that of a typical row's score."""
    sort_by_key(keys, order)
    # Levels whose means differ only by rounding go by name, or row order would decide.
    has_near_ties, largest = False, max(-keys[0], keys[len(keys) - 1], size)
    for place in range(1, len(order)):
        if 0 < keys[place] - keys[place - 1] <= SPLIT_TIE * largest:
            keys[place], has_near_ties = keys[place - 1], True
    if has_near_ties:
        sort_by_key(keys, order)


@helper
def _arrange_runs(items: Ints, starts: Ints, order: Ints, arranged: Ints) -> None:
    position = 0
    for run in order:
        copy_items(items[starts[run] : starts[run + 1]], arranged[position:])
        position += starts[run + 1] - starts[run]


@inlined
def _score_runs(
    criterion: Criterion, ordering: int, items: Ints, run_sides: Ints, work: Workspace
) -> float:
    """Sum the runs for another ordering, given the best split so far. Gives the scores' size."""
    run = -1
    for item in items:
        run += starts_run(item)
        work.sides[item & ROW] = run_sides[np.uint64(run)]
    criterion.score_rows(ordering, items, work.sides)
    _, _, _, _, size = _sum_runs(items, criterion.mass, criterion.amount, work)
    return size


@helper
def search_all_subsets(
    classes: Classes, items: Ints, starts: Ints, terms: Terms, bar: float, run_sides: Ints
) -> float:
    """The best gain above `bar`, with the side of each run in `run_sides`. The first stays left.

    Runs are given their sides from the last down. Row r of `lefts` and `rights` holds the sums of
    runs r and above, so nothing is ever subtracted. Joining groups never lowers their impurity: if
    the runs placed so far fall short even with the others left apart, no way to go on is tried.
    """
    n_runs, n_classes = len(starts) - 1, classes.n_present[0]
    table, apart = classes.level_totals, classes.impurity_apart
    lefts, rights = table[FEW_LEVELS:], table[2 * FEW_LEVELS + 1 :]
    count_at, impurity_at = n_classes, n_classes + 1  # the places after the classes
    for place in range(n_classes + 2):
        lefts[n_runs, place] = rights[n_runs, place] = 0.0
        for run in range(n_runs):
            table[run, place] = 0.0
    apart[0] = 0.0
    for run in range(n_runs):
        for item in items[starts[run] : starts[run + 1]]:
            table[run, classes.label[item & ROW]] += classes.mass[item & ROW]
            table[run, count_at] += copies_of(terms.counts, item & ROW)
        apart[run + 1] = apart[run] + _impurity(classes, table[run])
    for run in range(n_runs - 1, -1, -1):
        for place in range(n_classes + 1):
            lefts[run, place] = lefts[run + 1, place] + table[run, place]
    whole, n_rows = _impurity(classes, lefts[0]), lefts[0, count_at]

    best, best_subset = NO_GAIN, 0
    subset, run = 0, n_runs - 1  # a bit for each run, set if it goes right
    while run < n_runs:
        is_right = (subset >> run) & 1
        joined, other = (rights, lefts) if is_right else (lefts, rights)
        for place in range(n_classes + 2):
            joined[run, place] = joined[run + 1, place] + table[run, place]
            other[run, place] = other[run + 1, place]
        gain = NO_GAIN
        if joined[run, count_at] <= n_rows - terms.min_leaf:
            joined[run, impurity_at] = _impurity(classes, joined[run])
            gain = whole - lefts[run, impurity_at] - rights[run, impurity_at]
        if gain - apart[run] > bar:
            if run:
                run -= 1
                continue
            best, best_subset, bar = gain, subset, gain + terms.tolerance
        run = max(run, 1)
        subset += 1 << run
        while not (subset >> run) & 1:
            run += 1
    for run in range(n_runs):
        run_sides[run] = (best_subset >> run) & 1
    return best


@inlined
def _impurity(classes: Classes, totals: Floats) -> float:
    n_classes = classes.n_present[0]
    impurity: float = classes.loss.impurity(totals[:n_classes]) if totals[n_classes] else 0.0
    return impurity
