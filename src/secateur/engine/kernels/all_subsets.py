"""Every way to divide a few levels in two, for three or more classes."""

from secateur.engine.kernels.compiler import helper
from secateur.engine.kernels.criteria.classes import Classes
from secateur.engine.kernels.row_lists import ROW
from secateur.engine.kernels.scan import Terms, copies_of
from secateur.engine.kernels.state import FEW_LEVELS, NO_GAIN
from secateur.model.arrays import Ints


@helper
def search_all_subsets(
    classes: Classes, items: Ints, starts: Ints, terms: Terms, run_sides: Ints
) -> float:
    """The best gain, with the side of each run in `run_sides`. The first run stays on the left.

    Subsets are counted in binary, a bit per run. Row r of `lefts` and `rights` holds the sums of
    runs r and above, so each count redoes only the rows of the bits that changed, two on average,
    and nothing is ever subtracted. The place after the classes holds the number of rows.
    """
    n_runs, n_classes = len(starts) - 1, classes.n_present[0]
    table = classes.level_totals
    lefts, rights = table[FEW_LEVELS:], table[2 * FEW_LEVELS + 1 :]
    for place in range(n_classes + 1):
        lefts[n_runs, place] = rights[n_runs, place] = 0.0
        for run in range(n_runs):
            table[run, place] = 0.0
    for run in range(n_runs):
        for item in items[starts[run] : starts[run + 1]]:
            table[run, classes.label[item & ROW]] += classes.mass[item & ROW]
            table[run, n_classes] += copies_of(terms.counts, item & ROW)

    whole, best, best_subset = 0.0, NO_GAIN, 0
    for subset in range(0, 1 << n_runs, 2):
        changed = 1
        while changed < n_runs - 1 and not (subset >> changed) & 1:
            changed += 1
        for run in range(changed, -1, -1):
            is_right = (subset >> run) & 1
            for place in range(n_classes + 1):
                lefts[run, place] = lefts[run + 1, place] + table[run, place] * (1 - is_right)
                rights[run, place] = rights[run + 1, place] + table[run, place] * is_right
        if subset == 0:
            whole = classes.loss.impurity(lefts[0][:n_classes])
        elif min(lefts[0, n_classes], rights[0, n_classes]) >= terms.min_leaf:
            gain = whole - classes.loss.impurity(lefts[0][:n_classes])
            gain -= classes.loss.impurity(rights[0][:n_classes])
            if gain > best + terms.tolerance:
                best, best_subset = gain, subset
    for run in range(n_runs):
        run_sides[run] = (best_subset >> run) & 1
    return best
