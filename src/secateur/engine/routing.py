"""Sending encoded rows to their leaves."""

from __future__ import annotations

import numpy as np

from secateur.engine.kernels.route import BATCH, STEP, route_rows
from secateur.engine.kernels.trace import trace_routes
from secateur.engine.workers import Workers
from secateur.model.arrays import Bools, Floats, Ints
from secateur.model.routes import DETOUR, Routes
from secateur.model.tree import BY_CUT, Tree

_ROWS_PER_CALL = 50_000
_CELLS_COPIED = 100_000


class Router:
    """Routes through the subtree that has the splits `is_split`."""

    def __init__(self, tree: Tree, is_split: Bools) -> None:
        self.tree = tree
        inner = np.flatnonzero(is_split)
        left, places = tree.nodes["left"][inner], tree.nodes["split"][inner]
        column, test, cut = (tree.splits[field][places] for field in ("column", "test", "cut"))
        self.steps = np.zeros(left.max(initial=0) + 2, STEP)
        self.steps["left"][inner], self.steps["column"][inner] = left, column
        self.steps["cut"][inner] = np.where(test == BY_CUT, cut, np.nan)

    def leaves(self, table: Floats, n_threads: int = 1) -> Ints:
        """The leaf of each row. The table must have every column of the schema."""
        reached = np.empty(len(table), np.int32)
        if len(table) <= _ROWS_PER_CALL:
            self._route(table, reached)
            return reached
        parts = [slice(row, row + _ROWS_PER_CALL) for row in range(0, len(table), _ROWS_PER_CALL)]
        with Workers(n_threads, len(table)) as workers:
            workers.map(lambda part: self._route(table[part], reached[part]), parts)
        return reached

    def leaves_of(self, table: Floats, rows: Ints) -> Ints:
        """The same for some of its rows, which are copied out a few at a time."""
        reached, size = np.empty(len(rows), np.int32), _CELLS_COPIED // table.shape[1] + 1
        for first in range(0, len(rows), size):
            part = table[rows[first : first + size]]
            part.flags.writeable = False
            self._route(part, reached[first : first + size])
        return reached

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

    def _route(self, table: Floats, reached: Ints) -> None:
        tree, moving = self.tree, np.empty(BATCH, np.uint32)
        route_rows(table, self.steps, tree.nodes, tree.splits, tree.levels, reached, moving)
