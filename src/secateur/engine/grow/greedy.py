"""The greedy builder: calling the kernel in short stretches, on one thread or several."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, wait
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from secateur.engine.grow.grower import CELLS_PER_CALL, Grower, growth_params, join_pieces
from secateur.engine.grow.reach import Reach, grow_to_reach
from secateur.engine.grow.start import Start, place_start
from secateur.engine.grow.structure import Grown
from secateur.engine.presort.columns import SortedColumns
from secateur.engine.split.state import (
    Output,
)
from secateur.engine.target import Sample, Target
from secateur.engine.workers import Workers
from secateur.model.arrays import Floats, Ints, Records
from secateur.settings import Settings


@dataclass(frozen=True, eq=False, kw_only=True)
class GreedyBuilder:
    """A builder grows a tree on some rows of one table: on all of them, and then on each fold's."""

    columns: SortedColumns
    target: Target
    settings: Settings
    automatic_leaf_size: int
    start: Start
    events: Floats  # by row of the table; empty if there is no `min_events`
    reach: Reach | None = None  # if the path is not wanted to its end

    can_share_threads: ClassVar[bool] = True

    def build(self, sample: Sample, workers: Workers) -> Grown:
        # In two steps, so that the grower's lists are freed before its pieces are joined.
        pieces, rows, n_reached = self._grow_pieces(self.grower(sample, workers), workers)
        grown = workers.call(join_pieces, pieces, rows)
        self.columns.tidy_cuts(grown.splits)
        return replace(grown, n_reached=n_reached) if n_reached else grown

    def _grow_pieces(self, grower: Grower, workers: Workers) -> tuple[list[Output], Ints, int]:
        rows, share = grower.training.rows, 1.0

        def grow_some(pending: Records, cells: int = CELLS_PER_CALL) -> Records:
            remaining = grower.grow_some(pending, cells, None if self.settings.grow else 0)
            workers.advance(share * (_rows_in(pending) - _rows_in(remaining)) / len(rows))
            return remaining

        def grow_all(pending: Records) -> None:
            nonlocal share
            if workers.has_pool:
                _share_out(grow_some, pending, workers)
            else:
                while len(pending):
                    pending = grow_some(pending)
            share = 0.0  # nodes that were put off have been counted

        pending = grower.root()
        if self.start.root:
            leaves = place_start(grower, self.start).leaves()
            pending = np.concatenate([leaf.job for leaf in leaves][::-1])
        if self.reach:
            n_reached = grow_to_reach(grower, pending, self.reach, grow_all)
            return grower.pieces, rows, n_reached
        grow_all(pending)
        return grower.pieces, rows, 0

    def grower(self, sample: Sample, workers: Workers) -> Grower:
        n_columns = len(self.columns.column_info)
        params = growth_params(
            self.settings, self.target, sample, n_columns, self.automatic_leaf_size
        )
        return Grower(
            self.columns,
            self.target,
            sample,
            params,
            workers,
            events=self.events,
            barred=self.start.barred,
        )


def _share_out(grow_some: Callable[..., Records], root: Records, workers: Workers) -> None:
    """Hand half of a thread's pending nodes to any thread that has none."""
    waiting, n_threads = [root], workers.n_threads
    running: set[Any] = set()
    while waiting or running:
        while len(waiting) + len(running) < n_threads:
            waiting.sort(key=len)
            if not waiting or len(waiting[-1]) < 2:
                break
            stack = waiting.pop()
            waiting += [stack[::2], stack[1::2]]
        # With a thread still idle, come back as soon as one node is split.
        is_short = len(waiting) + len(running) < n_threads
        running |= {
            workers.submit(grow_some, stack, 0 if is_short else CELLS_PER_CALL) for stack in waiting
        }
        done, running = wait(running, return_when=FIRST_COMPLETED)
        waiting = [stack for future in done if len(stack := future.result())]


def _rows_in(pending: Records) -> int:
    return int((pending["stop"] - pending["start"]).sum()) if len(pending) else 0
