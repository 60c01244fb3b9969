"""Acting on a column's candidate split: choosing it, sending rows by it, and writing it down."""

from typing import Any

import numpy as np

from secateur.engine.kernels.compiler import helper, inlined, wide
from secateur.engine.kernels.midpoint import cut_between
from secateur.engine.kernels.row_lists import ROW, end_of_run, start_of_last_run
from secateur.engine.kernels.state import LEVELS, NO_GAIN, SPLITS, Output, Training, Workspace
from secateur.model.arrays import Floats, Ints, Records
from secateur.model.tree import BY_BLANK, BY_SUBSET, UNDECIDED


@inlined
def count_present(training: Training, column: int, items: Ints, rows: Ints) -> int:
    """How many entries of the node's list come before the blanks."""
    if training.columns[column]["n_blanks"] and np.isnan(
        training.table[rows[items[len(items) - 1] & ROW], column]
    ):
        return start_of_last_run(items)
    return len(items)


@helper
def take_best(candidates: Records, tolerance: float) -> int:
    """The column of most merit, the first at a tie, or -1. It will not be chosen again."""
    best, bar = -1, NO_GAIN
    for column in range(len(candidates)):
        if candidates[column]["merit"] > bar:
            best, bar = column, candidates[column]["merit"] + tolerance
    if best >= 0:
        candidates[best]["merit"] = NO_GAIN
    return best


@helper
def send_rows(items: Ints, column: Any, found: Any, level_sides: Ints, sides: Ints) -> None:
    """Give a side to each row that has none yet, where this split can."""
    present = items[: found["n_present"]]
    if column["test"] == BY_SUBSET:
        start, place = 0, column["levels_start"]
        while start < len(present):
            stop = end_of_run(present, start)
            _send(present[start:stop], level_sides[place], sides)
            start, place = stop, place + 1
    else:
        _send(present[: found["n_low"]], found["low_side"], sides)
        _send(present[found["n_low"] :], 1 - found["low_side"], sides)
    _send(items[found["n_present"] :], found["blank_side"], sides)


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
    split["column"], split["levels_start"] = column, output.filled[LEVELS]
    output.filled[LEVELS] += describe_split(
        training.table[:, column],
        training.rows[start:stop],
        training.lists[column][start:stop],
        training.columns[column],
        work.candidates[column],
        work.level_sides,
        split,
        output.levels[output.filled[LEVELS] :],
    )
    split["levels_stop"] = output.filled[LEVELS]


@helper
def describe_split(
    values: Floats,
    rows: Ints,
    items: Ints,
    column: Any,
    found: Any,
    level_sides: Ints,
    split: Any,
    levels: Ints,
) -> int:
    """Fill in `split`, and give the number of levels written."""
    split["test"], split["gain"] = column["test"], max(found["gain"], 0.0)
    split["low_side"], split["blank_side"] = found["low_side"], found["blank_side"]
    split["agreement"] = found["agreement"]
    split["cut"] = split["below"] = split["above"] = 0.0
    n_levels = 0
    if column["test"] == BY_SUBSET:
        start, place = 0, column["levels_start"]
        while start < found["n_present"]:
            if level_sides[place] != UNDECIDED:
                levels[n_levels] = 2 * wide(items[start] & ROW) + level_sides[place]
                n_levels += 1
            start, place = end_of_run(items, start), place + 1
        for place in range(n_levels):  # in a loop of their own, these reads wait on memory together
            levels[place] = 2 * int(values[rows[levels[place] >> 1]]) + (levels[place] & 1)
    elif found["n_low"] == found["n_present"]:
        split["test"] = BY_BLANK
    else:
        split["below"] = values[rows[items[found["n_low"] - 1] & ROW]]
        split["above"] = values[rows[items[found["n_low"]] & ROW]]
        split["cut"] = cut_between(split["below"], split["above"])
    return n_levels
