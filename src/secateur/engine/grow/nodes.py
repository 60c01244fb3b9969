"""The one grower: take a node from the stack, search its columns, and divide its rows."""

from typing import Any

import numpy as np

from secateur.engine.jit.compiler import helper, inlined, kernel, wide
from secateur.engine.presort.row_lists import GOES_LEFT, copy_items, partition
from secateur.engine.presort.sorting import list_by_codes
from secateur.engine.split.criteria import Criterion
from secateur.engine.split.histograms import ValueSums, count_summed, find_ceilings
from secateur.engine.split.scan import Terms, copies_of, move_to_middle, would_chain
from secateur.engine.split.search import (
    count_present,
    search_column,
    send_rows,
    take_best,
    write_split,
)
from secateur.engine.split.state import (
    ANY_COLUMN,
    LEVELS,
    MAX_SURROGATES,
    NO_GAIN,
    NODES,
    SPLIT_TIE,
    SPLITS,
    Output,
    Rules,
    Training,
    Workspace,
)
from secateur.engine.split.surrogates import add_surrogates
from secateur.model.arrays import Floats, Ints, Records
from secateur.model.tree import BY_SUBSET, LEFT, RIGHT, UNDECIDED


@kernel
def grow_nodes(
    criterion: Any,
    training: Training,
    rules: Rules,
    work: Workspace,
    sums: ValueSums | None,
    stack: Records,
    n_pending: int,
    output: Output,
    budget: int,
    surrogates: bool | None,
) -> int:
    """Grow until `budget` rows have been visited or the output is full. Gives the nodes pending.

    A node is a stretch of `training.rows`, and the same stretch of each column's list. For example,
    the root has rows 0 to 3, and the list of `age` is 2 0 3 1. A split on another column sends
    rows 0 and 1 left. They keep their numbers, and rows 2 and 3 become 0 and 1 of the right child.
    The list is now 0 1 | 0 1: two stretches, each still in order of age. Nothing is sorted again.

    If `sums` or `surrogates` is None its code is not even compiled, which shortens the first run.
    """
    while n_pending and budget > 0 and _has_room(output, rules, len(work.level_sides)):
        n_pending -= 1
        job = stack[n_pending]
        start, stop, depth = job["start"], job["stop"], job["depth"]
        lowest, highest = job["lowest"], job["highest"]
        budget -= stop - start
        rows = training.rows[start:stop]
        node = output.nodes[output.filled[NODES]]
        output.filled[NODES] += 1
        node["start"], node["stop"], node["depth"], node["split"] = start, stop, depth, -1
        node["n_surrogates"] = node["n_runner_ups"] = node["heavier_side"] = 0
        node["value"], node["loss"], is_pure = load_node(criterion, rows, lowest, highest)
        count = load_counts(training.counts, rows, work.counts)
        if is_pure or count < rules.min_split or depth >= rules.max_depth:
            continue
        for row in range(len(rows) if len(work.units) else 0):
            work.units[row] = training.units[rows[row]]

        terms = Terms(work.counts, rules.min_leaf, SPLIT_TIE * node["loss"])
        n_summed, favourite = wide(0), wide(-1)
        if sums is not None:
            room = len(sums.by_value)
            n_summed = count_summed(criterion, training.coded, job["n_summed"], len(rows), room)
            if n_summed and job["column"] == ANY_COLUMN:
                favourite = find_ceilings(criterion, training, rows, n_summed, terms, work, sums)
        for column in training.coded.columns[n_summed : job["n_summed"]]:
            _make_list(training, column, start, stop, work)
        job["n_summed"] = n_summed
        _search_columns(criterion, training, job, favourite, rules, terms, work)
        column = take_best(work.candidates, terms.tolerance)
        if column < 0:
            continue
        found = work.candidates[column]
        direction = training.columns[column]["direction"] * (found["n_low"] < found["n_present"])
        is_free_cut = job["column"] == ANY_COLUMN and training.columns[column]["test"] != BY_SUBSET
        if is_free_cut and would_chain(found, depth, rules, terms.tolerance):
            items = training.lists[column][start:stop]
            move_to_middle(criterion, items, wide(direction), rules, terms, found)
        _adopt_split(training, column, node, rules, terms.tolerance, work, output, surrogates)
        n_left, left_count = _divide_rows(rows, work)
        if max(left_count, count - left_count) >= rules.min_split and depth + 1 < rules.max_depth:
            _divide_lists(training, n_summed, start, stop, n_left, work)

        right, left = stack[n_pending], stack[n_pending + 1]
        n_pending += 2
        left["start"], left["stop"], right["start"] = start, start + n_left, start + n_left
        left["lowest"], left["highest"] = lowest, highest
        left["depth"] = right["depth"] = depth + 1
        left["column"] = right["column"] = ANY_COLUMN
        left["n_summed"] = n_summed
        left["n_low"] = right["n_low"] = 0
        if direction:
            left_value = load_node(criterion, rows[:n_left], lowest, highest)[0]
            right_value = load_node(criterion, rows[n_left:], lowest, highest)[0]
            bounds = child_bounds(direction, lowest, highest, left_value, right_value)
            left["lowest"], left["highest"], right["lowest"], right["highest"] = bounds
    return n_pending


@inlined
def child_bounds(
    direction: int, lowest: float, highest: float, left_value: float, right_value: float
) -> tuple[float, float, float, float]:
    """The bounds of the left child and then of the right, at a split under a constraint.

    Every node under one child stays on its own side of a value between the two, so the constraint
    holds however the tree is pruned.
    """
    middle = left_value / 2 + right_value / 2
    if direction > 0:
        return lowest, middle, middle, highest
    return middle, highest, lowest, middle


@inlined
def _has_room(output: Output, rules: Rules, n_levels: int) -> bool:
    return bool(
        output.filled[NODES] < len(output.nodes)
        and output.filled[SPLITS] + MAX_SURROGATES + rules.n_runner_ups < len(output.splits)
        and output.filled[LEVELS] + 2 * n_levels <= len(output.levels)
    )


@helper
def load_node(
    criterion: Criterion, rows: Ints, lowest: float, highest: float
) -> tuple[float, float, bool]:
    return criterion.load_node(rows, lowest, highest)


@inlined
def load_counts(table_counts: Ints, rows: Ints, counts: Ints) -> int:
    if len(table_counts) == 0:
        return len(rows)
    total = 0
    for row in range(len(rows)):
        counts[row] = table_counts[rows[row]]
        total += counts[row]
    return total


@inlined
def _make_list(training: Training, column: int, start: int, stop: int, work: Workspace) -> None:
    facts = training.columns[column]
    list_by_codes(
        training.coded.codes[:, facts["coded_place"]],
        training.rows[start:stop],
        training.lists[column][start:stop],
        work.value_ends[: facts["n_values"]],
        work.spill,
    )


@inlined
def _search_columns(
    criterion: Criterion,
    training: Training,
    job: Any,
    favourite: int,
    rules: Rules,
    terms: Terms,
    work: Workspace,
) -> None:
    """Fill each column's candidate, or only that of the column which the job dictates.

    The favourite goes first, so that the others have a high bar to clear. It does so in turn -1,
    since a call before the loop would have the whole search inlined, and compiled, twice.
    """
    start, stop, bar = job["start"], job["stop"], rules.min_gain - terms.tolerance
    rows, is_free = training.rows[start:stop], job["column"] == ANY_COLUMN
    for turn in range(-1 if favourite >= 0 else 0, len(training.columns)):
        column = favourite if turn < 0 else turn
        facts, found = training.columns[column], work.candidates[column]
        if turn == favourite:
            bar = max(bar, found["merit"] + terms.tolerance)
            continue
        is_summed = facts["coded_place"] < job["n_summed"]
        is_outdone = is_free and is_summed and found["ceiling"] <= bar
        if is_outdone or not (is_free or job["column"] == column):
            found["merit"] = NO_GAIN
            continue
        if is_summed:
            _make_list(training, column, start, stop, work)
        items = training.lists[column][start:stop]
        found["n_present"] = count_present(training, column, items, rows)
        raised = search_column(criterion, items, facts, found, rules, terms, bar, work)
        # A column before the favourite need only tie with it.
        bar = max(bar, raised - 2 * terms.tolerance) if turn < 0 else raised
        if job["n_low"]:
            found["n_low"], found["blank_side"] = job["n_low"], job["blank_side"]


@helper
def _adopt_split(
    training: Training,
    column: int,
    node: Any,
    rules: Rules,
    tolerance: float,
    work: Workspace,
    output: Output,
    surrogates: bool | None,
) -> None:
    """Write the node's splits, and give every row a side."""
    start, stop = wide(node["start"]), wide(node["stop"])
    sides = work.sides[: stop - start]
    for row in range(len(sides)):
        sides[row] = UNDECIDED
    items, facts = training.lists[column][start:stop], training.columns[column]
    send_rows(items, facts, work.candidates[column], work.level_sides, sides)

    # Runners-up are written first, because the search for surrogates reuses the candidates.
    while node["n_runner_ups"] < rules.n_runner_ups:
        runner_up = take_best(work.candidates, tolerance)
        if runner_up < 0:
            break
        write_split(training, runner_up, start, stop, work, output)
        node["n_runner_ups"] += 1
    node["split"] = output.filled[SPLITS]
    write_split(training, column, start, stop, work, output)
    if surrogates is not None:
        node["n_surrogates"] = add_surrogates(training, column, start, stop, work, output)
    node["heavier_side"] = heavier_side(sides, training.rows[start:stop], training.weights)
    if surrogates is not None:
        for row in range(len(sides)):
            if sides[row] == UNDECIDED:
                sides[row] = node["heavier_side"]


@inlined
def heavier_side(sides: Ints, rows: Ints, weights: Floats) -> int:
    n_left = n_right = 0
    if len(weights) == 0:
        for row in range(len(sides)):
            n_left += sides[row] == LEFT
            n_right += sides[row] == RIGHT
        return RIGHT if n_right > n_left else LEFT
    left = right = 0.0
    for row in range(len(sides)):
        left += weights[rows[row]] * (sides[row] == LEFT)
        right += weights[rows[row]] * (sides[row] == RIGHT)
    return RIGHT if right > left * (1 + SPLIT_TIE) else LEFT


@helper
def _divide_rows(rows: Ints, work: Workspace) -> tuple[int, int]:
    """Put the left child's rows first and number each row in its child.

    Gives the left child's size, in entries and in the rows that they stand for.
    """
    n_left = n_right = left_count = 0
    for row in range(len(rows)):
        is_right, table_row = wide(work.sides[row]), rows[row]
        work.destinations[row] = (GOES_LEFT << is_right) + n_left + is_right * (n_right - n_left)
        rows[np.uint64(n_left)] = work.spill[np.uint64(n_right)] = table_row
        left_count += copies_of(work.counts, row) * (1 - is_right)
        n_left += 1 - is_right
        n_right += is_right
    copy_items(work.spill[:n_right], rows[n_left:])
    return n_left, left_count


@helper
def _divide_lists(
    training: Training, n_summed: int, start: int, stop: int, n_left: int, work: Workspace
) -> None:
    for column in range(len(training.columns)):
        if training.columns[column]["coded_place"] < n_summed:
            continue
        items = training.lists[column][start:stop]
        partition(items, work.destinations, items, work.spill)
        copy_items(work.spill[: len(items) - n_left], items[n_left:])


@kernel
def estimate_node(
    criterion: Criterion, rows: Ints, lowest: float, highest: float
) -> tuple[float, float, bool]:
    """The value and loss that growth would give a node of these rows."""
    return load_node(criterion, rows, lowest, highest)
