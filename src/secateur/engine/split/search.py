"""A column's candidate split: finding it, choosing it, sending rows by it, and writing it down."""

from typing import Any

import numpy as np

from secateur.engine.jit.compiler import helper, inlined, wide
from secateur.engine.presort.row_lists import ROW, end_of_run, start_of_last_run
from secateur.engine.split.categories import search_levels
from secateur.engine.split.criteria import Criterion
from secateur.engine.split.scan import Terms, search_cuts, search_cuts_and_blanks
from secateur.engine.split.state import LEVELS, NO_GAIN, SPLITS, Output, Rules, Training, Workspace
from secateur.model.arrays import Floats, Ints, Records
from secateur.model.tree import BY_BLANK, BY_SUBSET, LEFT, UNDECIDED

_POWERS = 10.0 ** np.arange(23)  # those that a float holds exactly


@inlined
def search_column(
    criterion: Criterion,
    items: Ints,
    facts: Any,
    found: Any,
    rules: Rules,
    terms: Terms,
    bar: float,
    work: Workspace,
) -> float:
    """Fill the candidate `found`, whose `n_present` is set. Gives the bar for the next column.

    Unless runners-up are wanted, a column need only be searched for what beats those before it.
    """
    found["merit"], found["low_side"], found["agreement"] = NO_GAIN, LEFT, 0.0
    n_present, direction = found["n_present"], wide(facts["direction"])
    if n_present == 0:
        return bar
    if rules.uses_surrogates:
        items = items[:n_present]
    if facts["test"] == BY_SUBSET:
        search_levels(criterion, criterion.as_classes(), items, terms, bar, facts, found, work)
    elif n_present < len(items):
        search_cuts_and_blanks(criterion, items, terms, bar, direction, found, work.arranged)
    else:
        search_cuts(criterion, items, terms, bar, direction, found)
    return bar if rules.n_runner_ups else max(bar, found["merit"] + terms.tolerance)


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
