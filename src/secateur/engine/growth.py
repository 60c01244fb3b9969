"""Growing one tree: calling the kernel in short stretches, on one thread or several."""

from __future__ import annotations

import math
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, wait
from dataclasses import dataclass
from typing import Any

import numpy as np

from secateur.engine.columns import SortedColumns
from secateur.engine.kernels.criteria import Criterion
from secateur.engine.kernels.grow import grow_nodes
from secateur.engine.kernels.state import (
    CANDIDATE,
    GROWN,
    MAX_SURROGATES,
    PENDING,
    Output,
    Rules,
    Training,
    Workspace,
)
from secateur.engine.kernels.tree_sums import find_parents
from secateur.engine.sample import Sample
from secateur.engine.targets import Target
from secateur.engine.workers import Workers
from secateur.model.arrays import Ints, Records
from secateur.model.tree import SPLIT

_CELLS_PER_CALL = 4_000_000  # about 10 ms, which keeps threads level and the progress bar moving
_NODES_PER_CALL = 16_384


@dataclass(frozen=True)
class GrowthSettings:
    """As the estimators' parameters of the same names. A float size is a share of the rows."""

    max_depth: int | None
    min_samples_split: int | float
    min_samples_leaf: int | float
    min_impurity_decrease: float
    uses_surrogates: bool
    runner_ups: int

    def rules_for(self, sample: Sample, target: Target) -> Rules:
        def in_rows(size: float) -> int:
            rows = math.ceil(size * sample.size) if isinstance(size, float) else size
            return min(int(rows), sample.size + 1)

        min_leaf, min_gain = in_rows(self.min_samples_leaf), 0.0
        if self.min_impurity_decrease:
            with np.errstate(over="ignore"):
                min_gain = float(np.ldexp(float(self.min_impurity_decrease), -target.exponent))
            min_gain *= sample.total(target.scaled_weights) / target.gain_factor
        return Rules(
            min_leaf=min_leaf,
            min_split=max(in_rows(self.min_samples_split), 2 * min_leaf),
            max_depth=int(min(math.inf if self.max_depth is None else self.max_depth, sample.size)),
            min_gain=float(min_gain),
            uses_surrogates=self.uses_surrogates,
            n_runner_ups=self.runner_ups,
        )


@dataclass(frozen=True, eq=False)
class Grown:
    """What the kernel made, in preorder."""

    nodes: Records  # of GROWN
    splits: Records
    levels: Ints
    parent: Ints
    rows: Ints  # of the table; each node's are its stretch of these


def grow(
    columns: SortedColumns,
    target: Target,
    sample: Sample,
    settings: GrowthSettings,
    workers: Workers,
    *,
    on_all_threads: bool,
) -> Grown:
    rules, rows = settings.rules_for(sample, target), target.row_order(sample)
    is_weighted = sample.counts is not None or not target.has_equal_weights
    training = Training(
        columns.table,
        columns.facts,
        columns.lists_of(rows, workers if on_all_threads else None),
        rows,
        np.empty(0, np.int64) if sample.counts is None else sample.counts,
        sample.counted(target.scaled_weights) if is_weighted else np.empty(0),
    )
    skips_blanks = rules.uses_surrogates and columns.facts["has_blanks"].any()
    is_plain = not (skips_blanks or columns.facts["direction"].any())
    idle: list[tuple[Criterion, Workspace]] = []
    pieces: list[Output] = []

    def grow_some(pending: Records, cells: int = _CELLS_PER_CALL) -> Records:
        try:
            criterion, work = idle.pop()
        except IndexError:
            criterion, work = target.criterion(sample, is_plain), _workspace(columns, training)
        output = _output(columns, rules, len(rows))
        stack = np.empty(len(pending) + len(output.nodes) + 1, PENDING)
        stack[: len(pending)] = pending
        budget = cells // len(columns.facts) + 1
        n_left = grow_nodes(criterion, training, rules, work, stack, len(pending), output, budget)
        idle.append((criterion, work))
        written = (part[:size].copy() for part, size in zip(output, output.filled, strict=False))
        pieces.append(Output(*written, output.filled))  # type: ignore[call-arg]
        workers.advance((_rows_in(pending) - _rows_in(stack[:n_left])) / len(rows))
        return stack[:n_left].copy()

    pending = np.array([(0, len(rows), 0, -np.inf, np.inf)], PENDING)
    if on_all_threads:
        _share_out(grow_some, pending, workers)
    else:
        while len(pending):
            pending = grow_some(pending)
    return _join(pieces, rows)


def _share_out(grow_some: Callable[..., Records], root: Records, workers: Workers) -> None:
    """Hand half of a thread's pending nodes to any thread that has none."""
    waiting = [root]
    running: set[Any] = set()
    while waiting or running:
        while len(waiting) + len(running) < workers.n_threads:
            waiting.sort(key=len)
            if not waiting or len(waiting[-1]) < 2:
                break
            stack = waiting.pop()
            waiting += [stack[::2], stack[1::2]]
        # With a thread still idle, come back as soon as one node is split.
        is_short = len(waiting) + len(running) < workers.n_threads
        running |= {
            workers.submit(grow_some, stack, 0 if is_short else _CELLS_PER_CALL)
            for stack in waiting
        }
        done, running = wait(running, return_when=FIRST_COMPLETED)
        waiting = [stack for future in done if len(stack := future.result())]


def _rows_in(pending: Records) -> int:
    return int((pending["stop"] - pending["start"]).sum()) if len(pending) else 0


def _workspace(columns: SortedColumns, training: Training) -> Workspace:
    n_rows = len(training.rows)
    return Workspace(
        counts=np.empty(n_rows if len(training.counts) else 0, np.int64),
        votes=np.empty(n_rows),
        sides=np.empty(n_rows, np.int8),
        destinations=np.empty(n_rows, np.uint32),
        arranged=np.empty(n_rows, np.uint32),
        spill=np.empty(n_rows, np.uint32),
        run_starts=np.empty(columns.most_runs + 1, np.int64),
        run_order=np.empty(columns.most_runs, np.uint32),
        run_keys=np.empty(columns.most_runs),
        level_sides=np.empty(columns.n_level_places, np.int8),
        candidates=np.zeros(len(columns.facts), CANDIDATE),
    )


def _output(columns: SortedColumns, rules: Rules, n_rows: int) -> Output:
    n_nodes = min(2 * n_rows, _NODES_PER_CALL)
    return Output(
        nodes=np.empty(n_nodes, GROWN),
        splits=np.empty(n_nodes + MAX_SURROGATES + rules.n_runner_ups, SPLIT),
        levels=np.empty(2 * columns.n_level_places + 8 * n_nodes, np.int32),
        filled=np.zeros(3, np.int64),
    )


def _join(pieces: list[Output], rows: Ints) -> Grown:
    nodes, splits, levels = pieces[0][:3]
    if len(pieces) > 1:
        n_splits = n_levels = 0
        for piece in pieces:
            piece.nodes["split"] += n_splits * (piece.nodes["split"] >= 0)
            piece.splits["levels_start"] += n_levels
            piece.splits["levels_stop"] += n_levels
            n_splits, n_levels = n_splits + len(piece.splits), n_levels + len(piece.levels)
        nodes, splits, levels = (_concatenate([piece[i] for piece in pieces]) for i in range(3))
        preorder = np.argsort(nodes["start"].astype(np.int64) << 32 | nodes["depth"], kind="stable")
        nodes = nodes.take(preorder)
    parent = np.empty(len(nodes), np.int32)
    find_parents(nodes["depth"].copy(), parent, np.empty_like(parent))
    return Grown(nodes, splits, levels, parent, rows)


def _concatenate(parts: list[Any]) -> Any:
    # As bytes, because NumPy copies records a field at a time.
    return np.concatenate([part.view(np.uint8) for part in parts]).view(parts[0].dtype)
