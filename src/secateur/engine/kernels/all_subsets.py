"""Every way to divide a few levels in two, for three or more classes."""

from secateur.engine.kernels.compiler import helper, inlined
from secateur.engine.kernels.criteria.classes import Classes
from secateur.engine.kernels.row_lists import ROW
from secateur.engine.kernels.scan import Terms, copies_of
from secateur.engine.kernels.state import FEW_LEVELS, NO_GAIN
from secateur.model.arrays import Floats, Ints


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
