"""Growth from per-bin sums: adding rows into bins, and searching the bins as if they were rows."""

import numpy as np

from secateur.engine.grow.nodes import heavier_side, load_counts, load_node
from secateur.engine.jit.marks import kernel, wide
from secateur.engine.presort.row_lists import start_of_last_run
from secateur.engine.split.criteria import Criterion
from secateur.engine.split.scan import NodeConstraints
from secateur.engine.split.search import describe_split, search_column, send_rows, take_best
from secateur.engine.split.state import (
    CATEGORIES,
    SPLIT_TIE,
    SPLITS,
    GrowthParams,
    Output,
    Training,
    Workspace,
)
from secateur.model.arrays import Floats, Ints
from secateur.model.tree import UNDECIDED

LEAST, GREATEST, SQUARES = 0, 1, 2  # what is kept of a node's targets, beside its bins


@kernel
def find_bins(values: Floats, tops: Floats, codes: Ints) -> None:
    """NumPy's `searchsorted`, with missing values last.

    All rows take each halving step together, by the sign bit of a difference. A comparison would
    be compiled to a branch, and half of those would be guessed wrong.
    """
    for row in range(len(values)):
        codes[row] = 0
    size = len(tops)
    while size:
        half = (size + 1) // 2
        ahead = tops[half - 1 :]
        for row in range(len(values)):
            room = np.float64(ahead[codes[row]] - values[row] + 0.0)  # never -0.0
            codes[row] += half & (room.view(np.int64) >> 63)
        size -= half
    for row in range(len(values)):
        if np.isnan(values[row]):
            codes[row] = len(tops)


@kernel
def decode_bins(bins: Ints, first_bins: Ints, values: Floats, table: Floats) -> None:
    """Stand a value in for each bin, so that the one router can route the rows."""
    for row in range(len(bins)):
        for column in range(bins.shape[1]):
            table[row, column] = values[first_bins[column] + bins[row, column]]


@kernel
def add_to_bins(
    bins: Ints,
    first_bins: Ints,
    labels: Ints,
    n_classes: int,
    parts: Floats,
    targets: Floats,
    slots: Ints,
    sums: Floats,
    spreads: Floats,
) -> None:
    """Add each row's `parts` to its node's sums, by bin and class. A slot of -1 skips the row.

    A row's last part is its mass.
    """
    n_parts = parts.shape[1]
    for row in range(len(bins)):
        if slots[row] < 0:
            continue
        node_sums, spread, target = sums[slots[row]], spreads[slots[row]], targets[row]
        for part in range(n_parts):
            weighted_y, offset = parts[row, part], labels[row] * n_parts + part
            for column in range(bins.shape[1]):
                cell = first_bins[column] + bins[row, column]
                node_sums[np.uint64(cell * (n_classes * n_parts) + offset)] += weighted_y
        spread[LEAST], spread[GREATEST] = min(spread[LEAST], target), max(spread[GREATEST], target)
        spread[SQUARES] += parts[row, n_parts - 1] * target * target


@kernel
def search_sums(
    criterion: Criterion,
    cells: Training,
    starts: Ints,
    least_losses: Floats,
    params: GrowthParams,
    work: Workspace,
    output: Output,
) -> None:
    """Find each node's split. The cells of its column c run from `starts[node, c]` to the next.

    A cell holds the rows of one bin and class. Its loss omits their spread, so `least_losses` says
    how large each node's really is, for judging ties.
    """
    for node in range(len(starts)):
        gain_to_beat, tolerance = -np.inf, 0.0
        for column in range(len(cells.columns)):
            span = slice(starts[node, column], starts[node, column + 1])
            rows, items, candidate = cells.rows[span], cells.lists[0][span], work.candidates[column]
            loss = load_node(criterion, rows, -np.inf, np.inf)[1]
            load_counts(cells.counts, rows, work.counts)
            if column == 0:
                tolerance = SPLIT_TIE * max(loss, least_losses[node])
                gain_to_beat = params.min_gain - tolerance
            has_missing = np.isnan(cells.table[rows[len(rows) - 1], 0])
            candidate["n_present"] = start_of_last_run(items) if has_missing else len(items)
            constraints = NodeConstraints(
                work.counts, params.min_leaf, work.events, 0.0, wide(UNDECIDED), tolerance
            )
            column_info = cells.columns[column]
            gain_to_beat = search_column(
                criterion, items, column_info, candidate, params, constraints, gain_to_beat, work
            )

        best, grown = take_best(work.candidates, tolerance), output.nodes[node]
        grown["split"] = -1
        if best < 0:
            continue
        span = slice(starts[node, best], starts[node, best + 1])
        rows, items, candidate = cells.rows[span], cells.lists[0][span], work.candidates[best]
        column_info, sides = cells.columns[best], work.sides[: len(rows)]
        for row in range(len(rows)):
            sides[row] = UNDECIDED
        send_rows(items, column_info, candidate, work.category_sides, sides)
        grown["heavier_side"] = heavier_side(sides, rows, cells.weights)
        grown["split"], split = output.filled[SPLITS], output.splits[output.filled[SPLITS]]
        output.filled[SPLITS] += 1
        split["column"], split["categories_start"] = best, output.filled[CATEGORIES]
        categories = output.categories[output.filled[CATEGORIES] :]
        output.filled[CATEGORIES] += describe_split(
            cells.table[:, 0],
            rows,
            items,
            column_info,
            candidate,
            work.category_sides,
            split,
            categories,
        )
        split["categories_stop"] = output.filled[CATEGORIES]
