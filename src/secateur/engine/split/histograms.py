"""The most that each few-valued column can gain in a node, from sums over its values.

One pass over the rows gives the sums of all such columns. They choose no split: they only tell the
search which columns cannot win, and usually that is all but one.
"""

from typing import NamedTuple

import numpy as np

from secateur.engine.jit.compiler import helper, inlined, wide
from secateur.engine.jit.instructions import prefetch
from secateur.engine.split.categories import order_by_mean
from secateur.engine.split.criteria import COUNT, Summable
from secateur.engine.split.scan import Terms, copies_of
from secateur.engine.split.state import NO_GAIN, Coded, Training, Workspace
from secateur.model.arrays import Floats, Ints
from secateur.model.tree import BY_SUBSET

_ROWS_AHEAD = 8
_SETUP_IN_ROWS = 40  # starting to search a list costs about as much as so many more rows


class ValueSums(NamedTuple):
    """One thread's scratch. Each has a row of a criterion's sums for:"""

    by_value: Floats  # each value of the first coded columns, as many as may be summed
    lows: Floats  # the lowest k values of one column; row 0 stays 0
    highs: Floats


@inlined
def count_summed(criterion: Summable, coded: Coded, most: int, n_rows: int, room: int) -> int:
    """How many of the coded columns have so few values that sums cost less than a list."""
    firsts, most_values = coded.first_values, (n_rows + _SETUP_IN_ROWS) // criterion.n_sums()
    while most and (firsts[most] > room or firsts[most] - firsts[most - 1] > most_values):
        most -= 1
    return most


@helper
def find_ceilings(
    criterion: Summable,
    training: Training,
    rows: Ints,
    n_summed: int,
    terms: Terms,
    work: Workspace,
    sums: ValueSums,
) -> int:
    """Fill the `ceiling` of each summed column's candidate. Gives the likeliest to win, or -1."""
    coded, firsts = training.coded, training.coded.first_values
    _add_up_rows(criterion, coded.codes, firsts[: n_summed + 1], rows, terms.counts, sums.by_value)
    whole = sums.lows[1]
    for slot in range(criterion.n_sums()):
        whole[slot] = 0.0
        for value in range(firsts[1]):
            whole[slot] += sums.by_value[value, slot]
    unsplit, has_mean = criterion.worth(whole), not np.isnan(criterion.mean_score(whole))

    favourite, highest = -1, NO_GAIN
    for place in range(n_summed):
        column = coded.columns[place]
        facts, own = training.columns[column], sums.by_value[firsts[place] : firsts[place + 1]]
        order = work.run_order[: _list_present(own, work.run_order)]
        has_blanks = facts["n_blanks"] > 0 and own[len(own) - 1, COUNT] > 0
        ceiling, n_orders = NO_GAIN, 1 + has_blanks  # blanks go last, and then first
        if facts["test"] == BY_SUBSET and len(order) > 1:
            # No two sets of levels gain more than all the levels would apart.
            ceiling, n_orders = 0.0, 0
            for value in order:
                ceiling += criterion.worth(own[value])
            if has_mean and ceiling > highest and not facts["is_guarded"]:
                for run in range(len(order)):
                    work.run_keys[run] = criterion.mean_score(own[order[run]])
                order_by_mean(work.run_keys[: len(order)], order, 0.0)
                ceiling, n_orders = unsplit, 1  # if nothing gains, rounding decides this order
        for turn in range(n_orders):
            if turn:
                _put_blanks_first(order)
            ceiling = max(ceiling, _best_cut(criterion, own, order, terms.min_leaf, sums))
        work.candidates[column]["ceiling"] = ceiling - unsplit
        if ceiling > highest + terms.tolerance and not facts["is_guarded"]:
            favourite, highest = column, ceiling
    return favourite


@inlined
def _add_up_rows(
    criterion: Summable, codes: Ints, firsts: Ints, rows: Ints, counts: Ints, sums: Floats
) -> None:
    n_columns = len(firsts) - 1
    for value in range(firsts[n_columns]):
        for slot in range(criterion.n_sums()):
            sums[value, slot] = 0.0
    for row in range(len(rows)):
        prefetch(codes[rows[min(row + _ROWS_AHEAD, len(rows) - 1)]], 0)
        own, count, part = codes[rows[row]], float(copies_of(counts, row)), criterion.part_of(row)
        for place in range(n_columns):
            criterion.add_part(sums[np.uint64(firsts[place] + own[place])], count, part)


@inlined
def _list_present(sums: Floats, order: Ints) -> int:
    n_present = np.uint64(0)
    for value in range(len(sums)):
        order[n_present] = value
        n_present += np.uint64(sums[value, COUNT] > 0)
    return wide(n_present)


@inlined
def _put_blanks_first(order: Ints) -> None:
    carried = order[len(order) - 1]
    for run in range(len(order)):
        order[run], carried = carried, order[run]


@inlined
def _best_cut(
    criterion: Summable, own: Floats, order: Ints, min_leaf: int, sums: ValueSums
) -> float:
    """The most that two sides are worth. Each is summed from its own end, with no subtraction."""
    lows, highs, n_runs = sums.lows, sums.highs, len(order)
    for run in range(n_runs - 1):
        low, high = own[order[run]], own[order[np.uint64(n_runs - 1 - run)]]
        for slot in range(criterion.n_sums()):
            lows[run + 1, slot] = lows[run, slot] + low[slot]
            highs[run + 1, slot] = highs[run, slot] + high[slot]
    best = NO_GAIN
    for n_low in range(1, n_runs):
        low, high = lows[n_low], highs[np.uint64(n_runs - n_low)]
        if min(low[COUNT], high[COUNT]) >= min_leaf:
            best = max(best, criterion.worth(low) + criterion.worth(high))
    return best
