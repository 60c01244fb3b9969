"""The one grower: take a node from the stack, search its columns, and divide its rows."""

from typing import Any

import numpy as np

from secateur.engine.jit.marks import helper, inlined, kernel, wide
from secateur.engine.presort.row_lists import GOES_LEFT, copy_items, partition
from secateur.engine.presort.sorting import list_by_codes
from secateur.engine.split.criteria import Criterion
from secateur.engine.split.histograms import Histogram, count_histograms, find_upper_bounds
from secateur.engine.split.scan import NodeConstraints, copies_of, move_to_middle, would_chain
from secateur.engine.split.search import (
    count_present,
    search_column,
    send_rows,
    take_best,
    write_split,
)
from secateur.engine.split.state import (
    ANY_COLUMN,
    CATEGORIES,
    MAX_SURROGATES,
    NO_GAIN,
    NODES,
    PUT_OFF,
    SPLIT_TIE,
    SPLITS,
    GrowthParams,
    Output,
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
    params: GrowthParams,
    work: Workspace,
    sums: Histogram | None,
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
    while n_pending and budget > 0 and _has_room(output, params, len(work.category_sides)):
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
        node["is_given"] = False
        node["value"], node["loss"], is_pure = load_node(criterion, rows, lowest, highest)
        count = load_counts(training.counts, rows, work.counts)
        if is_pure or count < params.min_split or depth >= params.max_depth:
            continue
        if node["loss"] <= params.floor:
            output.put_off[output.filled[PUT_OFF]] = job
            output.filled[PUT_OFF] += 1
            output.filled[NODES] -= 1
            continue
        _load_rows(training, rows, work)
        if params.varies_columns:
            job["barred"] = (31 * start + 17 * stop + depth) % len(training.barred)

        constraints = NodeConstraints(
            work.counts,
            params.min_leaf,
            work.events,
            params.min_events,
            job["missing_side"],
            SPLIT_TIE * node["loss"],
        )
        n_histograms, most_promising_column = wide(0), wide(-1)
        if sums is not None:
            room = len(sums.by_value)
            n_histograms = count_histograms(
                criterion, training.coded, job["n_histograms"], len(rows), room
            )
            if n_histograms and job["column"] == ANY_COLUMN:
                most_promising_column = find_upper_bounds(
                    criterion, training, rows, n_histograms, constraints, work, sums
                )
        for column in training.coded.columns[n_histograms : job["n_histograms"]]:
            _make_list(training, column, start, stop, work)
        job["n_histograms"] = n_histograms
        _search_columns(criterion, training, job, most_promising_column, params, constraints, work)
        column = take_best(work.candidates, constraints.tolerance)
        if column < 0:
            continue
        candidate = work.candidates[column]
        # Parting missing values from the others has no order, so no constraint bears on it.
        is_ordered = candidate["n_low"] < candidate["n_present"]
        direction = training.columns[column]["direction"] * is_ordered
        is_free_cut = job["column"] == ANY_COLUMN and training.columns[column]["test"] != BY_SUBSET
        if is_free_cut and would_chain(candidate, depth, params, constraints.tolerance):
            items = training.lists[column][start:stop]
            move_to_middle(criterion, items, wide(direction), params, constraints, candidate)
        _adopt_split(
            training, column, job, node, params, constraints.tolerance, work, output, surrogates
        )
        n_left, left_count = _divide_rows(rows, work)
        if max(left_count, count - left_count) >= params.min_split and depth + 1 < params.max_depth:
            _divide_lists(training, n_histograms, start, stop, n_left, work)

        right, left = stack[n_pending], stack[n_pending + 1]  # the first of which is `job`
        n_pending += 2
        _make_children(job, n_left, left)
        if direction:
            left_value = load_node(criterion, rows[:n_left], lowest, highest)[0]
            right_value = load_node(criterion, rows[n_left:], lowest, highest)[0]
            bounds = child_bounds(direction, lowest, highest, left_value, right_value)
            left["lowest"], left["highest"], right["lowest"], right["highest"] = bounds
    return n_pending


@kernel
def divide_given(
    training: Training, work: Workspace, stack: Records, output: Output, surrogates: bool | None
) -> None:
    """Divide a node whose split is already in `output`, with its rows' sides in `work.sides`.

    The node is the first of `stack`, and its right and left children take the first two places.
    """
    job, node, column = stack[0], output.nodes[0], output.splits[0]["column"]
    start, stop = job["start"], job["stop"]
    rows = training.rows[start:stop]
    load_counts(training.counts, rows, work.counts)
    if surrogates is not None:
        _load_rows(training, rows, work)
        for coded_column in training.coded.columns[: job["n_histograms"]]:
            _make_list(training, coded_column, start, stop, work)
        job["n_histograms"] = 0
    _send_undecided_rows(training, wide(column), job, node, work, output, surrogates)
    n_left, _ = _divide_rows(rows, work)
    _divide_lists(training, job["n_histograms"], start, stop, n_left, work)
    _make_children(job, n_left, stack[1])


@inlined
def _make_children(job: Any, n_left: int, left: Any) -> None:
    """Fill in the left child, and turn the job into its own right child."""
    job["depth"] += 1
    job["column"], job["n_low"], job["missing_side"] = ANY_COLUMN, 0, UNDECIDED
    left["start"], left["stop"] = job["start"], job["start"] + n_left
    left["depth"], left["lowest"], left["highest"] = job["depth"], job["lowest"], job["highest"]
    left["n_histograms"], left["barred"] = job["n_histograms"], job["barred"]
    left["column"], left["n_low"], left["missing_side"] = ANY_COLUMN, 0, UNDECIDED
    job["start"] += n_left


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
def _has_room(output: Output, params: GrowthParams, n_categories: int) -> bool:
    return bool(
        output.filled[NODES] + output.filled[PUT_OFF] < len(output.nodes)
        and output.filled[SPLITS] + MAX_SURROGATES + params.n_runner_ups < len(output.splits)
        and output.filled[CATEGORIES] + 2 * n_categories <= len(output.categories)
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
def _load_rows(training: Training, rows: Ints, work: Workspace) -> None:
    for row in range(len(rows) if len(work.units) else 0):
        work.units[row] = training.units[rows[row]]
    for row in range(len(rows) if len(work.events) else 0):
        work.events[row] = training.events[rows[row]]


@inlined
def _make_list(training: Training, column: int, start: int, stop: int, work: Workspace) -> None:
    column_info = training.columns[column]
    list_by_codes(
        training.coded.codes[:, column_info["coded_index"]],
        training.rows[start:stop],
        training.lists[column][start:stop],
        work.value_ends[: column_info["n_values"]],
        work.spill,
    )


@inlined
def _search_columns(
    criterion: Criterion,
    training: Training,
    job: Any,
    most_promising_column: int,
    params: GrowthParams,
    constraints: NodeConstraints,
    work: Workspace,
) -> None:
    """Fill each column's candidate, or only that of the column which the job forces.

    The most promising column goes first, so that the others have more to beat. It does so in
    turn -1, since a call before the loop would have the whole search inlined, and compiled, twice.
    """
    start, stop, gain_to_beat = job["start"], job["stop"], params.min_gain - constraints.tolerance
    rows, is_free = training.rows[start:stop], job["column"] == ANY_COLUMN
    is_barred = training.barred[job["barred"]]
    for turn in range(-1 if most_promising_column >= 0 else 0, len(training.columns)):
        column = most_promising_column if turn < 0 else turn
        column_info, candidate = training.columns[column], work.candidates[column]
        if turn == most_promising_column:
            gain_to_beat = max(gain_to_beat, candidate["adjusted_gain"] + constraints.tolerance)
            continue
        has_histogram = column_info["coded_index"] < job["n_histograms"]
        is_outdone = is_free and has_histogram and candidate["gain_upper_bound"] <= gain_to_beat
        is_allowed = (is_free or job["column"] == column) and not is_barred[column]
        if is_outdone or not is_allowed:
            candidate["adjusted_gain"] = NO_GAIN
            continue
        if has_histogram:
            _make_list(training, column, start, stop, work)
        items = training.lists[column][start:stop]
        candidate["n_present"] = count_present(training, column, items, rows)
        raised = search_column(
            criterion, items, column_info, candidate, params, constraints, gain_to_beat, work
        )
        # A column before the most promising one need only tie with it.
        gain_to_beat = max(gain_to_beat, raised - 2 * constraints.tolerance) if turn < 0 else raised
        if job["n_low"]:
            candidate["n_low"] = job["n_low"]
        if job["missing_side"] != UNDECIDED:
            candidate["missing_side"] = job["missing_side"]


@helper
def _adopt_split(
    training: Training,
    column: int,
    job: Any,
    node: Any,
    params: GrowthParams,
    tolerance: float,
    work: Workspace,
    output: Output,
    surrogates: bool | None,
) -> None:
    """Write the node's splits, and give every row a side."""
    start, stop = job["start"], job["stop"]
    sides = work.sides[: stop - start]
    for row in range(len(sides)):
        sides[row] = UNDECIDED
    items, column_info = training.lists[column][start:stop], training.columns[column]
    send_rows(items, column_info, work.candidates[column], work.category_sides, sides)

    # Runners-up are written first, because the search for surrogates reuses the candidates.
    while node["n_runner_ups"] < params.n_runner_ups:
        runner_up = take_best(work.candidates, tolerance)
        if runner_up < 0:
            break
        write_split(training, runner_up, start, stop, work, output)
        node["n_runner_ups"] += 1
    node["split"] = output.filled[SPLITS]
    write_split(training, column, start, stop, work, output)
    _send_undecided_rows(training, column, job, node, work, output, surrogates)


@inlined
def _send_undecided_rows(
    training: Training,
    column: int,
    job: Any,
    node: Any,
    work: Workspace,
    output: Output,
    surrogates: bool | None,
) -> None:
    """Find the node's surrogates and its heavier side, for the rows that its split leaves."""
    rows = training.rows[job["start"] : job["stop"]]
    sides = work.sides[: len(rows)]
    if surrogates is not None:
        node["n_surrogates"] = add_surrogates(training, column, job, work, output)
    node["heavier_side"] = heavier_side(sides, rows, training.weights)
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
        # With no branch, which would be guessed wrong. GOES_RIGHT is GOES_LEFT << 1.
        work.destinations[row] = (GOES_LEFT << is_right) + n_left + is_right * (n_right - n_left)
        rows[np.uint64(n_left)] = work.spill[np.uint64(n_right)] = table_row
        left_count += copies_of(work.counts, row) * (1 - is_right)
        n_left += 1 - is_right
        n_right += is_right
    copy_items(work.spill[:n_right], rows[n_left:])
    return n_left, left_count


@helper
def _divide_lists(
    training: Training, n_histograms: int, start: int, stop: int, n_left: int, work: Workspace
) -> None:
    for column in range(len(training.columns)):
        if training.columns[column]["coded_index"] < n_histograms:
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
