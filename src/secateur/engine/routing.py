"""Sending encoded rows to their leaves."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np

from secateur.engine.kernels.route import BATCH, PACKED_LEVELS, STEP, route_rows
from secateur.engine.kernels.trace import trace_routes
from secateur.engine.workers import Workers
from secateur.model.arrays import Bools, Floats, Ints, Records
from secateur.model.routes import DETOUR, Routes
from secateur.model.tree import BY_CUT, UNDECIDED, Tree

_CELLS_PER_CALL = 200_000  # a part that has to be converted then stays in the cache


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


def _pack_sides(splits: Records, levels: Ints) -> Ints:
    """A word for each split. UNDECIDED is all ones, so a side is told by the bits it clears."""
    level, side = levels >> 1, (levels & 1).astype(np.int64)
    bits = np.where(level < PACKED_LEVELS, (3 - side) << 60 - 2 * level, 0)
    running = np.append(0, bits.cumsum())  # it may wrap around, which the difference undoes
    cleared: Ints = running[splits["levels_stop"]] - running[splits["levels_start"]]
    return ~(cleared | ~splits["blank_side"].astype(np.int64) << 62)


class Router:
    """Routes through the subtree that has the splits `is_split`."""

    def __init__(self, tree: Tree, is_split: Bools) -> None:
        self.tree = tree
        inner = np.flatnonzero(is_split)
        left, splits = tree.nodes["left"][inner], tree.splits.take(tree.nodes["split"][inner])
        self.steps = np.zeros(left.max(initial=0) + 2, STEP)
        self.steps["left"][inner], self.steps["column"][inner] = left, splits["column"]
        self.steps["cut"][inner] = np.where(splits["test"] == BY_CUT, splits["cut"], np.nan)
        self._packed_sides = np.empty(0, np.int64)
        if len(tree.levels) or (splits["blank_side"] != UNDECIDED).any():
            self._packed_sides = np.zeros(len(self.steps), np.int64)
            self._packed_sides[inner] = _pack_sides(splits, tree.levels)

    def leaves(self, table: RowSource, n_threads: int = 1) -> Ints:
        """The leaf of each row. The table must have every column of the schema."""
        n_rows, n_columns = table.shape
        reached, size = np.empty(n_rows, np.int32), _CELLS_PER_CALL // n_columns + 1
        if n_rows <= size:
            self._route(table[:], reached)
            return reached
        parts = [slice(row, row + size) for row in range(0, n_rows, size)]
        with Workers(n_threads, n_rows) as workers:

            def route_share(thread: int) -> None:
                for part in parts[thread :: workers.n_threads]:
                    self._route(table[part], reached[part])
                    workers.advance(0)

            workers.map(route_share, range(workers.n_threads))
        return reached

    def leaves_of(self, table: Floats, rows: Ints) -> Ints:
        """The same for some of its rows."""
        return self.leaves(_SomeRows(table, rows))

    def routes(self, table: Floats, leaves: Ints) -> Routes:
        """Group rows by how they came to their leaves."""
        tree, n_nodes = self.tree, len(self.steps)
        of_row, n_routes, n_done = leaves.astype(np.int64), n_nodes, 0
        detours = np.zeros(n_nodes, DETOUR)
        has_only_cuts = not np.isnan(self.steps["cut"]).any()
        while n_done < len(table):
            detours = np.append(detours, np.zeros(len(detours) + 1024, DETOUR))
            n_traced, n_routes = trace_routes(
                table[n_done:],
                tree.parent,
                tree.nodes,
                tree.splits,
                tree.levels,
                of_row[n_done:],
                detours,
                n_routes,
                has_only_cuts,
            )
            n_done += n_traced
        return Routes(of_row, n_nodes, detours[:n_routes])

    def _route(self, numbers: Any, reached: Ints) -> None:
        tree, table, moving = self.tree, read_only_floats(numbers), np.empty(BATCH, np.uint32)
        whole_rule = tree.nodes, tree.splits, tree.levels
        route_rows(table, self.steps, self._packed_sides, *whole_rule, reached, moving)
