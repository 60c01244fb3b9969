"""The most that each few-valued column can gain in a node, from sums over its values.

One pass over the rows gives the sums of all such columns. They choose no split: they only tell the
search which columns cannot win, and usually that is all but one.
"""

from typing import NamedTuple

import numpy as np

from secateur.engine.jit.instructions import prefetch
from secateur.engine.jit.marks import helper, inlined, wide
from secateur.engine.presort.row_lists import CodedColumns
from secateur.engine.split.categories import order_by_mean
from secateur.engine.split.criteria import COUNT, HistogramCriterion
from secateur.engine.split.scan import NodeConstraints, copies_of
from secateur.engine.split.state import NO_GAIN, Training, Workspace
from secateur.model.arrays import Floats, Ints
from secateur.model.tree import BY_SUBSET

_ROWS_AHEAD = 8
_SETUP_IN_ROWS = 40  # starting to search a list costs about as much as so many more rows


class Histogram(NamedTuple):
    """One thread's scratch. Each has a row of a criterion's sums for:"""

    by_value: Floats  # each value of the first coded columns, as many as may be summed
    lows: Floats  # the lowest k values of one column; row 0 stays 0
    highs: Floats


@inlined
def count_histograms(
    criterion: HistogramCriterion, coded: CodedColumns, most: int, n_rows: int, room: int
) -> int:
    """How many of the coded columns have so few values that sums cost less than a list."""
    firsts, most_values = coded.first_values, (n_rows + _SETUP_IN_ROWS) // criterion.n_sums()
    while most and (firsts[most] > room or firsts[most] - firsts[most - 1] > most_values):
        most -= 1
    return most


@helper
def find_upper_bounds(
    criterion: HistogramCriterion,
    training: Training,
    rows: Ints,
    n_histograms: int,
    constraints: NodeConstraints,
    work: Workspace,
    sums: Histogram,
) -> int:
    """Bound the gain of each column that has a histogram. Gives the likeliest to win, or -1."""
    coded, firsts = training.coded, training.coded.first_values
    _add_up_rows(
        criterion, coded.codes, firsts[: n_histograms + 1], rows, constraints.counts, sums.by_value
    )
    whole = sums.lows[1]
    for slot in range(criterion.n_sums()):
        whole[slot] = 0.0
        for value in range(firsts[1]):
            whole[slot] += sums.by_value[value, slot]
    unsplit, has_mean = criterion.proxy_gain(whole), not np.isnan(criterion.mean_score(whole))

    most_promising_column, highest = -1, NO_GAIN
    for index in range(n_histograms):
        column = coded.columns[index]
        column_info, by_value = (
            training.columns[column],
            sums.by_value[firsts[index] : firsts[index + 1]],
        )
        order = work.run_order[: _list_present(by_value, work.run_order)]
        has_missing = column_info["n_missing"] > 0 and by_value[len(by_value) - 1, COUNT] > 0
        upper_bound, n_orders = NO_GAIN, 1 + has_missing  # missing values go last, and then first
        if column_info["test"] == BY_SUBSET and len(order) > 1:
            # No two sets of categories gain more than all the categories would apart.
            upper_bound, n_orders = 0.0, 0
            for value in order:
                upper_bound += criterion.proxy_gain(by_value[value])
            if has_mean and upper_bound > highest and not column_info["is_guarded"]:
                for run in range(len(order)):
                    work.run_keys[run] = criterion.mean_score(by_value[order[run]])
                order_by_mean(work.run_keys[: len(order)], order, 0.0)
                upper_bound, n_orders = unsplit, 1  # if nothing gains, rounding decides this order
        for turn in range(n_orders):
            if turn:
                _put_missing_first(order)
            upper_bound = max(
                upper_bound, _best_cut(criterion, by_value, order, constraints.min_leaf, sums)
            )
        work.candidates[column]["gain_upper_bound"] = upper_bound - unsplit
        if upper_bound > highest + constraints.tolerance and not column_info["is_guarded"]:
            most_promising_column, highest = column, upper_bound
    return most_promising_column


@inlined
def _add_up_rows(
    criterion: HistogramCriterion, codes: Ints, firsts: Ints, rows: Ints, counts: Ints, sums: Floats
) -> None:
    n_columns = len(firsts) - 1
    for value in range(firsts[n_columns]):
        for slot in range(criterion.n_sums()):
            sums[value, slot] = 0.0
    for row in range(len(rows)):
        prefetch(codes[rows[min(row + _ROWS_AHEAD, len(rows) - 1)]], 0)
        row_codes, count, part = (
            codes[rows[row]],
            float(copies_of(counts, row)),
            criterion.part_of(row),
        )
        for index in range(n_columns):
            criterion.add_part(sums[np.uint64(firsts[index] + row_codes[index])], count, part)


@inlined
def _list_present(sums: Floats, order: Ints) -> int:
    n_present = np.uint64(0)
    for value in range(len(sums)):
        order[n_present] = value
        n_present += np.uint64(sums[value, COUNT] > 0)
    return wide(n_present)


@inlined
def _put_missing_first(order: Ints) -> None:
    carried = order[len(order) - 1]
    for run in range(len(order)):
        order[run], carried = carried, order[run]


@inlined
def _best_cut(
    criterion: HistogramCriterion, by_value: Floats, order: Ints, min_leaf: int, sums: Histogram
) -> float:
    """The most that two sides are worth. Each is summed from its own end, with no subtraction."""
    lows, highs, n_runs = sums.lows, sums.highs, len(order)
    for run in range(n_runs - 1):
        low, high = by_value[order[run]], by_value[order[np.uint64(n_runs - 1 - run)]]
        for slot in range(criterion.n_sums()):
            lows[run + 1, slot] = lows[run, slot] + low[slot]
            highs[run + 1, slot] = highs[run, slot] + high[slot]
    best = NO_GAIN
    for n_low in range(1, n_runs):
        low, high = lows[n_low], highs[np.uint64(n_runs - n_low)]
        if min(low[COUNT], high[COUNT]) >= min_leaf:
            best = max(best, criterion.proxy_gain(low) + criterion.proxy_gain(high))
    return best
