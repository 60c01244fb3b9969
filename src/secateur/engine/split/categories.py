"""The best split of an unordered column into two sets of categories.

In a row list each category is a run of tied entries, and missing values are one more. Runs are put
in order of their mean score and the list, so arranged, is scanned like any other. For a mean or two
classes that finds the best subset (Fisher 1958; Breiman and others 1984).
"""

from typing import Any

import numpy as np

from secateur.engine.jit.marks import helper, inlined, wide
from secateur.engine.presort.row_lists import FEW_CATEGORIES, ROW, copy_items, starts_run
from secateur.engine.presort.sorting import sort_by_key
from secateur.engine.split.criteria import Criterion
from secateur.engine.split.criteria.classes import Classes
from secateur.engine.split.guard import gain_out_of_sample
from secateur.engine.split.scan import NodeConstraints, copies_of, legal_cuts, scan_between
from secateur.engine.split.state import NO_GAIN, SPLIT_TIE, Workspace
from secateur.model.arrays import Floats, Ints
from secateur.model.tree import LEFT, RIGHT, UNDECIDED


@helper
def search_categories(
    criterion: Criterion,
    classes: Any,
    items: Ints,
    constraints: NodeConstraints,
    gain_to_beat: float,
    column: Any,
    candidate: Any,
    work: Workspace,
) -> None:
    """Fill `candidate`, and the column's `category_sides` with the side of each run."""
    candidate["adjusted_gain"] = NO_GAIN
    criterion.score_rows(wide(0), items, work.sides)
    n_runs, weight, weighted_y, squares, size = _sum_runs(
        items, criterion.weight, criterion.weighted_y, work
    )
    # No two sets of categories differ by more than all of them do, which rules out most columns.
    upper_bound = criterion.gain_upper_bound(squares, weighted_y, weight)
    if n_runs < 2 or upper_bound <= gain_to_beat - constraints.tolerance:
        return
    starts = work.run_starts[: n_runs + 1]
    run_sides = work.category_sides[column["categories_start"] :][:n_runs]
    best, best_ordering = NO_GAIN, criterion.n_orderings() - 1
    n_orderings = criterion.n_orderings()
    if classes is not None and n_runs <= FEW_CATEGORIES:
        best = search_all_subsets(classes, items, starts, constraints, gain_to_beat, run_sides)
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
        order_by_mean(work.run_keys[:n_runs], order, size / weight)
        _arrange_runs(items, starts, order, arranged)
        first, last = legal_cuts(arranged, constraints)
        gain, n_left = scan_between(
            criterion,
            arranged,
            first,
            last,
            best + constraints.tolerance,
            constraints.tolerance,
            wide(0),
        )
        if n_left:
            best, best_ordering = gain, ordering
            for run in order:
                run_sides[run] = LEFT if n_left > 0 else RIGHT
                n_left -= starts[run + 1] - starts[run]

    adjusted_gain = best
    if column["is_guarded"] and best > gain_to_beat:
        if criterion.n_orderings() > 1:
            _score_runs(criterion, best_ordering, items, run_sides, work)
        adjusted_gain = gain_out_of_sample(criterion, items, run_sides, constraints, best, work)
    if adjusted_gain > gain_to_beat:
        candidate["adjusted_gain"], candidate["gain"] = adjusted_gain, best
        has_missing = candidate["n_present"] < len(items)
        candidate["missing_side"] = run_sides[n_runs - 1] if has_missing else UNDECIDED


@helper
def _sum_runs(
    items: Ints, weight: Floats, weighted_y: Floats, work: Workspace
) -> tuple[int, float, float, float, float]:
    """Find each run's start and mean score.

    Gives the number of runs, and four sums: of weight, of weighted y, of each run's weight times
    its squared mean, and of weighted y without its sign.
    """
    n_runs = start = work.run_starts[0] = 0
    total_weight = total_weighted_y = squares = size = 0.0
    while start < len(items):
        run_weight, run_weighted_y = weight[items[start] & ROW], weighted_y[items[start] & ROW]
        size += abs(run_weighted_y)
        start += 1
        for item in items[start:]:
            if starts_run(item):
                break
            run_weight += weight[item & ROW]
            run_weighted_y += weighted_y[item & ROW]
            size += abs(weighted_y[item & ROW])
            start += 1
        work.run_keys[n_runs], work.run_starts[n_runs + 1] = run_weighted_y / run_weight, start
        work.runs[n_runs]["weight"], work.runs[n_runs]["weighted_y"] = run_weight, run_weighted_y
        squares += run_weighted_y * work.run_keys[n_runs]
        total_weight += run_weight
        total_weighted_y += run_weighted_y
        n_runs += 1
    return n_runs, total_weight, total_weighted_y, squares, size


@helper
def order_by_mean(keys: Floats, order: Ints, size: float) -> None:
    """Sort categories by their mean scores, `keys`. `size` is that of a typical row's score."""
    sort_by_key(keys, order)
    # Categories whose means differ only by rounding go by name, or row order would decide.
    has_near_ties, largest = False, max(-keys[0], keys[len(keys) - 1], size)
    for index in range(1, len(order)):
        if 0 < keys[index] - keys[index - 1] <= SPLIT_TIE * largest:
            keys[index], has_near_ties = keys[index - 1], True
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
    _, _, _, _, size = _sum_runs(items, criterion.weight, criterion.weighted_y, work)
    return size


@helper
def search_all_subsets(
    classes: Classes,
    items: Ints,
    starts: Ints,
    constraints: NodeConstraints,
    gain_to_beat: float,
    run_sides: Ints,
) -> float:
    """The best gain above `gain_to_beat`. Fills `run_sides`, in which the first run stays left.

    Runs are given their sides from the last down. Row r of `lefts` and `rights` holds the sums of
    runs r and above, so nothing is ever subtracted. Joining groups never lowers their impurity: if
    the runs placed so far fall short even with the others left apart, no way to go on is tried.
    """
    n_runs, n_classes = len(starts) - 1, classes.n_present[0]
    table, apart = classes.category_totals, classes.impurity_apart
    lefts, rights = table[FEW_CATEGORIES:], table[2 * FEW_CATEGORIES + 1 :]
    count_at, events_at, impurity_at = n_classes, n_classes + 1, n_classes + 2
    for index in range(n_classes + 3):
        lefts[n_runs, index] = rights[n_runs, index] = 0.0
        for run in range(n_runs):
            table[run, index] = 0.0
    apart[0] = 0.0
    for run in range(n_runs):
        for item in items[starts[run] : starts[run + 1]]:
            table[run, classes.label[item & ROW]] += classes.weight[item & ROW]
            table[run, count_at] += copies_of(constraints.counts, item & ROW)
            if len(constraints.events):
                table[run, events_at] += constraints.events[item & ROW]
        apart[run + 1] = apart[run] + _impurity(classes, table[run])
    for run in range(n_runs - 1, -1, -1):
        for index in range(n_classes + 2):
            lefts[run, index] = lefts[run + 1, index] + table[run, index]
    whole = _impurity(classes, lefts[0])
    most_rows = lefts[0, count_at] - constraints.min_leaf  # on one side
    most_events = lefts[0, events_at] - constraints.min_events

    best, best_subset = NO_GAIN, 0
    subset, run = 0, n_runs - 1  # a bit for each run, set if it goes right
    while run < n_runs:
        is_right = (subset >> run) & 1
        joined, other = (rights, lefts) if is_right else (lefts, rights)
        for index in range(n_classes + 3):
            joined[run, index] = joined[run + 1, index] + table[run, index]
            other[run, index] = other[run + 1, index]
        gain = NO_GAIN
        if joined[run, count_at] <= most_rows and joined[run, events_at] <= most_events:
            joined[run, impurity_at] = _impurity(classes, joined[run])
            gain = whole - lefts[run, impurity_at] - rights[run, impurity_at]
        if gain - apart[run] > gain_to_beat:
            if run:
                run -= 1
                continue
            best, best_subset, gain_to_beat = gain, subset, gain + constraints.tolerance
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
