"""A column's candidate split: finding it, choosing it, sending rows by it, and writing it down."""

from typing import Any

import numpy as np

from secateur.engine.jit.marks import helper, inlined, wide
from secateur.engine.presort.row_lists import ROW, end_of_run, start_of_last_run
from secateur.engine.split.categories import search_categories
from secateur.engine.split.criteria import Criterion
from secateur.engine.split.scan import NodeConstraints, search_cuts, search_cuts_and_missing
from secateur.engine.split.state import (
    CATEGORIES,
    NO_GAIN,
    SPLITS,
    GrowthParams,
    Output,
    Training,
    Workspace,
)
from secateur.model.arrays import Floats, Ints, Records
from secateur.model.tree import BY_MISSING, BY_SUBSET, LEFT, UNDECIDED

_POWERS = 10.0 ** np.arange(23)  # those that a float holds exactly


@inlined
def search_column(
    criterion: Criterion,
    items: Ints,
    column_info: Any,
    candidate: Any,
    params: GrowthParams,
    constraints: NodeConstraints,
    gain_to_beat: float,
    work: Workspace,
) -> float:
    """Fill `candidate`, whose `n_present` is set. Gives the next column's gain to beat.

    Unless runners-up are wanted, a column need only be searched for what beats those before it.
    """
    candidate["adjusted_gain"], candidate["low_side"], candidate["agreement"] = NO_GAIN, LEFT, 0.0
    n_present, direction = candidate["n_present"], wide(column_info["direction"])
    if n_present == 0:
        return gain_to_beat
    if params.uses_surrogates:
        items = items[:n_present]
    if column_info["test"] == BY_SUBSET:
        search_categories(
            criterion,
            criterion.as_classes(),
            items,
            constraints,
            gain_to_beat,
            column_info,
            candidate,
            work,
        )
    elif n_present < len(items):
        search_cuts_and_missing(
            criterion, items, constraints, gain_to_beat, direction, candidate, work.arranged
        )
    else:
        search_cuts(criterion, items, constraints, gain_to_beat, direction, candidate)
    if params.n_runner_ups:
        return gain_to_beat
    return max(gain_to_beat, candidate["adjusted_gain"] + constraints.tolerance)


@inlined
def count_present(training: Training, column: int, items: Ints, rows: Ints) -> int:
    """How many entries of the node's list come before the missing values."""
    if training.columns[column]["n_missing"] and np.isnan(
        training.table[rows[items[len(items) - 1] & ROW], column]
    ):
        return start_of_last_run(items)
    return len(items)


@helper
def take_best(candidates: Records, tolerance: float) -> int:
    """The column of most adjusted gain, the first at a tie, or -1. It will not be chosen again."""
    best, gain_to_beat = -1, NO_GAIN
    for column in range(len(candidates)):
        if candidates[column]["adjusted_gain"] > gain_to_beat:
            best, gain_to_beat = column, candidates[column]["adjusted_gain"] + tolerance
    if best >= 0:
        candidates[best]["adjusted_gain"] = NO_GAIN
    return best


@helper
def send_rows(items: Ints, column: Any, candidate: Any, category_sides: Ints, sides: Ints) -> None:
    """Give a side to each row that has none yet, where this split can."""
    present = items[: candidate["n_present"]]
    if column["test"] == BY_SUBSET:
        start, index = 0, column["categories_start"]
        while start < len(present):
            stop = end_of_run(present, start)
            _send(present[start:stop], category_sides[index], sides)
            start, index = stop, index + 1
    else:
        _send(present[: candidate["n_low"]], candidate["low_side"], sides)
        _send(present[candidate["n_low"] :], 1 - candidate["low_side"], sides)
    _send(items[candidate["n_present"] :], candidate["missing_side"], sides)


@inlined
def _send(items: Ints, side: int, sides: Ints) -> None:
    for item in items:
        if sides[item & ROW] == UNDECIDED:
            sides[item & ROW] = side


@inlined
def write_split(
    training: Training, column: int, start: int, stop: int, work: Workspace, output: Output
) -> None:
    """Append the column's candidate to the output."""
    split = output.splits[output.filled[SPLITS]]
    output.filled[SPLITS] += 1
    split["column"], split["categories_start"] = column, output.filled[CATEGORIES]
    output.filled[CATEGORIES] += describe_split(
        training.table[:, column],
        training.rows[start:stop],
        training.lists[column][start:stop],
        training.columns[column],
        work.candidates[column],
        work.category_sides,
        split,
        output.categories[output.filled[CATEGORIES] :],
    )
    split["categories_stop"] = output.filled[CATEGORIES]


@helper
def describe_split(
    values: Floats,
    rows: Ints,
    items: Ints,
    column: Any,
    candidate: Any,
    category_sides: Ints,
    split: Any,
    categories: Ints,
) -> int:
    """Fill in `split`, and give the number of categories written."""
    split["test"], split["gain"] = column["test"], max(candidate["gain"], 0.0)
    split["low_side"], split["missing_side"] = candidate["low_side"], candidate["missing_side"]
    split["agreement"] = candidate["agreement"]
    split["cut"] = split["below"] = split["above"] = 0.0
    n_categories = 0
    if column["test"] == BY_SUBSET:
        start, index = 0, column["categories_start"]
        while start < candidate["n_present"]:
            if category_sides[index] != UNDECIDED:
                categories[n_categories] = 2 * wide(items[start] & ROW) + category_sides[index]
                n_categories += 1
            start, index = end_of_run(items, start), index + 1
        # In a loop of their own, these reads wait on memory together.
        for index in range(n_categories):
            row, side = categories[index] >> 1, categories[index] & 1
            categories[index] = 2 * int(values[rows[row]]) + side
    elif candidate["n_low"] == candidate["n_present"]:
        split["test"] = BY_MISSING
    else:
        split["below"] = values[rows[items[candidate["n_low"] - 1] & ROW]]
        split["above"] = values[rows[items[candidate["n_low"]] & ROW]]
        split["cut"] = cut_between(split["below"], split["above"])
    return n_categories


@helper
def cut_between(below: float, above: float) -> float:
    """A midpoint with ``below <= cut < above``, cleaned of rounding dust: 0.3 for 0.2 and 0.4."""
    middle = below / 2 + above / 2  # halved first, or values near 1e308 would overflow
    size = max(abs(below), abs(above))
    # Round at the 14th digit, and keep that only if it moved the midpoint by mere dust.
    places = wide(min(max(13 - np.floor(np.log10(size)), -22.0), 22.0))
    up, down = _POWERS[max(places, 0)], _POWERS[max(-places, 0)]
    clean = np.rint(middle * up / down) * down / up
    if abs(clean - middle) <= 3e-16 * size and below < clean < above:
        middle = clean
    return (middle if below <= middle < above else below) + 0.0
