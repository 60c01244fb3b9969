"""The one routing rule: sending encoded rows to their leaves, and retracing how they went."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np

from secateur.engine.jit.instructions import prefetch
from secateur.engine.jit.marks import helper, inlined, kernel, wide
from secateur.engine.workers import Workers, thread_count
from secateur.model.arrays import Bools, Floats, Ints, Records
from secateur.model.tree import (
    BY_CUT,
    BY_MISSING,
    BY_SUBSET,
    DETOUR,
    LEFT,
    MISSING,
    NEW,
    UNDECIDED,
    UNPLACED,
    UNSEEN_CATEGORY,
    Routes,
    Structure,
)

_CELLS_PER_CALL = 200_000  # a part that has to be converted then stays in the cache

# What most rows need of a node, in a quarter of a cache line. The cut is NaN unless the test is
# BY_CUT, so that one comparison finds every row that needs more.
ROUTING_STEP = np.dtype([("cut", "f8"), ("column", "i4"), ("left", "i4")])
# A tree with categories or sides for missing values also has a word for each node, with a side in
# each pair of bits: from the top, that of a missing value and then those of so many categories.
PACKED_CATEGORIES = 31
BATCH = 128
_WIDEST_READ_AHEAD = 64  # columns; a wider row is mostly never looked at


class RowSource(Protocol):
    """A matrix of any numeric type, or whatever gives one for a slice of its rows."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: slice, /) -> Any: ...


class _SomeRows:
    def __init__(self, table: Floats, rows: Ints) -> None:
        self._table, self._rows, self.shape = table, rows, (len(rows), table.shape[1])

    def __getitem__(self, rows: slice) -> Floats:
        return self._table[self._rows[rows]]


def read_only_floats(numbers: Any) -> Floats:
    """A table in the one form that kernels are compiled for, copied only if it must be."""
    view: Floats = numbers.astype(np.float64, copy=not numbers.flags.aligned).view()
    view.flags.writeable = False
    return view


def _pack_sides(splits: Records, categories: Ints) -> Ints:
    """A word for each split. UNDECIDED is all ones, so a side is told by the bits it clears.

    For example, missing values go right, category 0 left, category 1 right, and the node had no
    other category. From the top, the word's pairs of bits are 01 00 01 11 11 and so on.
    """
    category, side = categories >> 1, (categories & 1).astype(np.int64)
    bits = np.where(category < PACKED_CATEGORIES, (3 - side) << 60 - 2 * category, 0)
    running = np.append(0, bits.cumsum())  # it may wrap around, which the difference undoes
    cleared: Ints = running[splits["categories_stop"]] - running[splits["categories_start"]]
    return ~(cleared | ~splits["missing_side"].astype(np.int64) << 62)


class Router:
    """Routes through the subtree that has the splits `is_split`, or by default through them all."""

    def __init__(self, tree: Structure, is_split: Bools | None = None) -> None:
        self.tree = tree
        (inner,) = (tree.is_split if is_split is None else is_split).nonzero()
        left, splits = tree.nodes["left"][inner], tree.splits.take(tree.nodes["split"][inner])
        self.steps = np.zeros(left.max(initial=0) + 2, ROUTING_STEP)
        self.steps["left"][inner], self.steps["column"][inner] = left, splits["column"]
        self.steps["cut"][inner] = np.where(splits["test"] == BY_CUT, splits["cut"], np.nan)
        self._packed_sides = np.empty(0, np.int64)
        if len(tree.categories) or np.count_nonzero(splits["missing_side"] != UNDECIDED):
            self._packed_sides = np.zeros(len(self.steps), np.int64)
            self._packed_sides[inner] = _pack_sides(splits, tree.categories)

    def leaves(self, table: RowSource, n_jobs: int | None = 1) -> Ints:
        """The leaf of each row. The table must have every column of the schema."""
        n_rows, n_columns = table.shape
        reached, size = np.empty(n_rows, np.int32), _CELLS_PER_CALL // n_columns + 1
        if n_rows <= size:
            self._route(table[:], reached)
            return reached
        parts = [slice(row, row + size) for row in range(0, n_rows, size)]
        with Workers(thread_count(n_jobs), n_rows) as workers:

            def route_share(thread: int) -> None:
                for part in parts[thread :: workers.n_threads]:
                    self._route(table[part], reached[part])
                    workers.advance(0)

            workers.map(route_share, range(workers.n_threads))
        return reached

    def leaves_of(self, table: Floats, rows: Ints) -> Ints:
        """The same for some of its rows."""
        return self.leaves(_SomeRows(table, rows))

    def routes(self, parent: Ints, table: Floats, leaves: Ints) -> Routes:
        """Group rows by how they came to their leaves."""
        tree, n_nodes = self.tree, len(self.steps)
        of_row, n_routes, n_done = leaves.astype(np.int64), n_nodes, 0
        detours = np.zeros(n_nodes, DETOUR)
        has_only_cuts = not np.isnan(self.steps["cut"]).any()
        while n_done < len(table):
            detours = np.append(detours, np.zeros(len(detours) + 1024, DETOUR))
            n_traced, n_routes = trace_routes(
                table[n_done:],
                parent,
                tree.nodes,
                tree.splits,
                tree.categories,
                of_row[n_done:],
                detours,
                n_routes,
                has_only_cuts,
            )
            n_done += n_traced
        return Routes(of_row, n_nodes, detours[:n_routes])

    def _route(self, numbers: Any, reached: Ints) -> None:
        tree, table, moving = self.tree, read_only_floats(numbers), np.empty(BATCH, np.uint32)
        whole_rule = tree.nodes, tree.splits, tree.categories
        route_rows(table, self.steps, self._packed_sides, *whole_rule, reached, moving)


@kernel
def route_rows(
    table: Floats,
    steps: Records,
    packed_sides: Ints,
    nodes: Records,
    splits: Records,
    categories: Ints,
    reached: Ints,
    moving: Ints,
) -> None:
    """Fill `reached` with each row's leaf.

    Rows go down a batch at a time, one step each in turn. One row alone would wait on memory and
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
            for index in range(n_moving):
                row = moving[index]
                node = np.uint64(at[row])
                step = steps[node]
                value = batch[row, np.uint32(step["column"])]
                side = wide(value > step["cut"])
                if len(packed_sides):
                    side = _unpacked(value, step["cut"], side, packed_sides[node])
                elif np.isnan(value) | np.isnan(step["cut"]):
                    side = UNDECIDED
                if side == UNDECIDED:
                    side = wide(_side_at_node(batch[row], nodes[node], splits, categories))
                at[row] = step["left"] + side
            for index in range(n_moving):
                moving[n_still] = row = moving[index]
                n_still += np.uint64(steps[np.uint64(at[row])]["left"] != 0)
            n_moving = int(n_still)


@inlined
def _read_ahead(lines: Floats) -> None:
    for line in range(len(lines)):
        for index in range(0, lines.shape[1], 8):
            prefetch(lines[line, index:], 0)


@inlined
def _unpacked(value: float, cut: float, side_of_cut: int, packed: int) -> int:
    """The value's side, or UNDECIDED. No branch asks about it, as each would be guessed wrong."""
    side = side_of_cut
    if np.isnan(cut):
        is_packed = (value >= 0) & (value < PACKED_CATEGORIES)
        category = wide(value if is_packed else 0.0)
        side = (packed << 2 + 2 * category >> 62) | UNDECIDED * (not is_packed)
    return side + ((packed >> 62) - side) * wide(np.isnan(value))


@helper
def _side_at_node(row: Floats, node: Any, splits: Records, categories: Ints) -> int:
    for index in range(node["split"], node["split"] + 1 + node["n_surrogates"]):
        side = side_of_value(row[splits[index]["column"]], splits[index], categories)
        if side != UNDECIDED:
            return side
    return int(node["heavier_side"])


@inlined
def side_of_value(value: float, split: Any, categories: Ints) -> int:
    if np.isnan(value):
        return int(split["missing_side"])
    if split["test"] == BY_MISSING:
        return LEFT
    if split["test"] != BY_CUT and value == UNSEEN_CATEGORY:
        return UNDECIDED
    if split["test"] != BY_SUBSET:
        return int(split["low_side"] ^ (value > split["cut"]))
    category, low, size = (
        int(value),
        split["categories_start"],
        split["categories_stop"] - split["categories_start"],
    )
    while size > 1:
        half = size // 2
        low += half * (categories[low + half] >> 1 <= category)
        size -= half
    return int(categories[low] & 1) if categories[low] >> 1 == category else UNDECIDED


@kernel
def trace_routes(
    table: Floats,
    parent: Ints,
    nodes: Records,
    splits: Records,
    categories: Ints,
    route_of_row: Ints,
    detours: Records,
    n_routes: int,
    has_only_cuts: bool,
) -> tuple[int, int]:
    """Turn each row's leaf into its route, until `detours` is full. Gives the rows and routes."""
    for row in range(len(table)):
        values = table[row]
        if has_only_cuts and not _has_missing(values):
            continue
        route = child = route_of_row[row]
        while child:
            node = nodes[parent[child]]
            split = splits[node["split"]]
            if split["test"] != BY_CUT or np.isnan(values[split["column"]]):
                ways, decisive = _ways_at_node(values, node, splits, categories)
                if ways:
                    longer = detours[route]["first_longer"]
                    while longer and not (
                        detours[longer]["child"] == child and detours[longer]["ways"] == ways
                    ):
                        longer = detours[longer]["next"]
                    if not longer:
                        if n_routes == len(detours):
                            return row, n_routes
                        longer, new, n_routes = n_routes, detours[n_routes], n_routes + 1
                        new["child"], new["ways"], new["split"] = child, ways, decisive
                        new["earlier"], new["next"] = route, detours[route]["first_longer"]
                        detours[route]["first_longer"] = longer
                    route = longer
            child = parent[child]
        route_of_row[row] = route
    return len(table), n_routes


@inlined
def _has_missing(values: Floats) -> bool:
    has_missing = False
    for value in values:
        has_missing |= value != value
    return has_missing


@helper
def _ways_at_node(values: Floats, node: Any, splits: Records, categories: Ints) -> tuple[int, int]:
    ways = 0
    for rank in range(1 + node["n_surrogates"]):
        split = splits[node["split"] + rank]
        value = values[split["column"]]
        side = side_of_value(value, split, categories)
        if np.isnan(value):
            ways |= MISSING << 2 * rank
        elif side == UNDECIDED:
            ways |= (NEW if value == UNSEEN_CATEGORY else UNPLACED) << 2 * rank
        if side != UNDECIDED:
            return ways, node["split"] + rank
    return ways, node["split"]
