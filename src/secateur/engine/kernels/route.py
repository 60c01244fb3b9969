"""The one routing rule."""

from typing import Any

import numpy as np

from secateur.engine.kernels.compiler import helper, inlined, kernel, wide
from secateur.engine.kernels.instructions import prefetch
from secateur.model.arrays import Floats, Ints, Records
from secateur.model.tree import BY_BLANK, BY_CUT, BY_SUBSET, LEFT, UNDECIDED, UNSEEN_LEVEL

# What most rows need of a node, in a quarter of a cache line. The cut is NaN unless the test is
# BY_CUT, so that one comparison finds every row that needs more.
STEP = np.dtype([("cut", "f8"), ("column", "i4"), ("left", "i4")])
# A tree with levels or sides for blanks also has a word for each node, with a side in each pair of
# bits: from the top, that of a blank and then those of so many levels.
PACKED_LEVELS = 31
BATCH = 128
_WIDEST_READ_AHEAD = 64  # columns; a wider row is mostly never looked at


@kernel
def route_rows(
    table: Floats,
    steps: Records,
    packed_sides: Ints,
    nodes: Records,
    splits: Records,
    levels: Ints,
    reached: Ints,
    moving: Ints,
) -> None:
    """Fill `reached` with each row's leaf.

    Rows go down a batch at a time, one level each in turn. One row alone would wait on memory and
    on a mispredicted branch at every node. First the batch is asked for in order, which fetches it
    several times faster than the tree's jumps would.
    """
    for first in range(0, len(table), BATCH):
        batch, at = table[first : first + BATCH], reached[first : first + BATCH]
        if table.shape[1] <= _WIDEST_READ_AHEAD:
            _read_ahead(batch if table.strides[0] > table.strides[1] else batch.T)
        for row in range(len(batch)):
            at[row], moving[row] = 0, row
        n_moving = len(batch) if steps[0]["left"] else 0
        while n_moving:
            n_still = np.uint64(0)
            for place in range(n_moving):
                row = moving[place]
                node = np.uint64(at[row])
                step = steps[node]
                value = batch[row, np.uint32(step["column"])]
                side = wide(value > step["cut"])
                if len(packed_sides):
                    side = _unpacked(value, step["cut"], side, packed_sides[node])
                elif np.isnan(value) | np.isnan(step["cut"]):
                    side = UNDECIDED
                if side == UNDECIDED:
                    side = wide(_side_at_node(batch[row], nodes[node], splits, levels))
                at[row] = step["left"] + side
            for place in range(n_moving):
                moving[n_still] = row = moving[place]
                n_still += np.uint64(steps[np.uint64(at[row])]["left"] != 0)
            n_moving = int(n_still)


@inlined
def _read_ahead(lines: Floats) -> None:
    for line in range(len(lines)):
        for place in range(0, lines.shape[1], 8):
            prefetch(lines[line, place:], 0)


@inlined
def _unpacked(value: float, cut: float, side_of_cut: int, packed: int) -> int:
    """The value's side, or UNDECIDED. No branch asks about it, as each would be guessed wrong."""
    side = side_of_cut
    if np.isnan(cut):
        is_packed = (value >= 0) & (value < PACKED_LEVELS)
        level = wide(value if is_packed else 0.0)
        side = (packed << 2 + 2 * level >> 62) | UNDECIDED * (not is_packed)
    return side + ((packed >> 62) - side) * wide(np.isnan(value))


@helper
def _side_at_node(row: Floats, node: Any, splits: Records, levels: Ints) -> int:
    for index in range(node["split"], node["split"] + 1 + node["n_surrogates"]):
        side = side_of_value(row[splits[index]["column"]], splits[index], levels)
        if side != UNDECIDED:
            return side
    return int(node["heavier_side"])


@inlined
def side_of_value(value: float, split: Any, levels: Ints) -> int:
    if np.isnan(value):
        return int(split["blank_side"])
    if split["test"] == BY_BLANK:
        return LEFT
    if split["test"] != BY_CUT and value == UNSEEN_LEVEL:
        return UNDECIDED
    if split["test"] != BY_SUBSET:
        return int(split["low_side"] ^ (value > split["cut"]))
    level, low, size = (
        int(value),
        split["levels_start"],
        split["levels_stop"] - split["levels_start"],
    )
    while size > 1:
        half = size // 2
        low += half * (levels[low + half] >> 1 <= level)
        size -= half
    return int(levels[low] & 1) if levels[low] >> 1 == level else UNDECIDED
