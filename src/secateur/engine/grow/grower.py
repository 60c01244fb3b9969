"""One tree while it grows: its rows, the kernel's arrays, and the pieces that it has made."""

from __future__ import annotations

import copy
import math
from numbers import Integral
from typing import Any

import numpy as np

from secateur.engine.grow.nodes import grow_nodes
from secateur.engine.grow.structure import Grown
from secateur.engine.presort.columns import Layout, SortedColumns
from secateur.engine.presort.row_lists import CodedColumns
from secateur.engine.presort.sorting import MOST_VALUES
from secateur.engine.split.criteria import Criterion
from secateur.engine.split.histograms import Histogram
from secateur.engine.split.state import (
    ANY_COLUMN,
    CANDIDATE,
    CATEGORIES,
    GROWN,
    MAX_SURROGATES,
    NODES,
    PENDING,
    RUN,
    SPLITS,
    GrowthParams,
    Output,
    Training,
    Workspace,
)
from secateur.engine.target import Sample, Target
from secateur.engine.tree_sums import find_parents
from secateur.engine.workers import Workers
from secateur.model.arrays import Bools, Floats, Ints, Records, spans
from secateur.model.tree import SPLIT, UNDECIDED
from secateur.settings import Settings

CELLS_PER_CALL = 4_000_000  # about 10 ms, which keeps threads even and the progress bar moving
CHAIN_DEPTH = 100  # an even tree of a billion rows is 30 deep
_NODES_PER_CALL = 16_384
_MOST_SUMS = 1 << 22  # 32 MB a thread


def automatic_leaf_size(n_rows: int, n_copies: int = 0) -> int:
    """5 distinct rows, so that no leaf is one person's or one mistake's; fewer in a tiny table."""
    n_distinct = n_rows - n_copies
    size = min(max(n_distinct // 10 - 4, 1), 5)
    return size if size == 1 else round(size * n_rows / n_distinct)


def growth_params(
    settings: Settings, target: Target, sample: Sample, n_columns: int, automatic_leaf_size: int
) -> GrowthParams:
    """The settings that bear on growth, in the kernel's units."""

    def in_rows(size: Any) -> int:
        rows = size if isinstance(size, Integral) else math.ceil(float(size) * sample.size)
        return min(int(rows), sample.size + 1)

    is_automatic = settings.min_samples_leaf == "auto"
    min_leaf = in_rows(automatic_leaf_size if is_automatic else settings.min_samples_leaf)
    min_gain = 0.0
    if settings.min_impurity_decrease:
        with np.errstate(over="ignore"):
            min_gain = float(np.ldexp(float(settings.min_impurity_decrease), -target.exponent))
        min_gain *= sample.total(target.scaled_weights) / target.gain_factor
    max_depth = sample.size if settings.max_depth is None else settings.max_depth
    return GrowthParams(
        min_leaf=min_leaf,
        min_events=float(settings.min_events or 0),
        min_split=max(in_rows(settings.min_samples_split), 2 * min_leaf),
        max_depth=int(min(max_depth, sample.size)),
        min_gain=float(min_gain),
        uses_surrogates=settings.missing == "surrogate",
        n_runner_ups=min(int(settings.runner_ups), n_columns - 1),
        chain_depth=CHAIN_DEPTH if is_automatic or settings.is_validated else sample.size,
    )


class Grower:
    """One tree's rows and lists, and the pieces of it that have been grown so far."""

    def __init__(
        self,
        columns: SortedColumns,
        target: Target,
        sample: Sample,
        params: GrowthParams,
        workers: Workers,
        *,
        events: Floats,
        barred: Bools,
        sizes: Ints | None = None,
    ) -> None:
        """`sizes` is what each row adds toward the limits on size, if that is not its count."""
        has_sizes, sizes = sizes is not None, sample.counts if sizes is None else sizes
        self.columns, self.target, self.sample, self.params = columns, target, sample, params
        rows = target.row_order(sample)
        is_weighted = sample.counts is not None or not target.has_equal_weights
        self.training = Training(
            table=columns.raised,
            columns=columns.column_info,
            coded=columns.coded,
            lists=columns.lists_of(rows, workers),
            rows=rows,
            counts=np.empty(0, np.int64) if sizes is None else sizes,
            weights=sample.counted(target.scaled_weights) if is_weighted else np.empty(0),
            units=columns.units,
            events=sample.counted(events) if len(events) else events,
            barred=barred,
        )
        skips_missing = params.uses_surrogates and columns.has_missing
        self.is_plain = not (skips_missing or columns.has_constraints or has_sizes)
        self.idle: list[tuple[Criterion, Workspace, Histogram | None]] = []
        self.pieces: list[Output] = []

    def root(self) -> Records:
        stop, n_coded = len(self.training.rows), len(self.training.coded.columns)
        return np.array(
            [(0, stop, 0, -np.inf, np.inf, n_coded, 0, ANY_COLUMN, 0, UNDECIDED)], PENDING
        )

    def grow_some(
        self, pending: Records, cells: int = CELLS_PER_CALL, max_depth: int | None = None
    ) -> Records:
        """Grow from the last pending node for about `cells`, and give those that still pend."""
        n_rows, (criterion, work, sums) = len(self.training.rows), self.take_scratch()
        params = self.params if max_depth is None else self.params._replace(max_depth=max_depth)
        most_under_each = 2 ** min(params.max_depth + 1, 16)
        n_nodes = min(2 * n_rows, _NODES_PER_CALL, len(pending) * most_under_each)
        output = new_output(self.columns.layout, params, n_nodes)
        stack = np.empty(len(pending) + n_nodes + 1, PENDING)
        stack[: len(pending)] = pending
        budget = cells // len(self.columns.column_info) + 1
        n_left = grow_nodes(
            criterion,
            self.training,
            params,
            work,
            sums,
            stack,
            len(pending),
            output,
            budget,
            params.uses_surrogates or None,
        )
        self.idle.append((criterion, work, sums))
        self.pieces.append(written_part(output))
        return stack[:n_left].copy()

    def take_scratch(self) -> tuple[Criterion, Workspace, Histogram | None]:
        """For one thread, which gives it back to `idle`."""
        try:
            return self.idle.pop()
        except IndexError:
            criterion, columns = self.target.criterion(self.sample, self.is_plain), self.columns
            has_counts = len(self.training.counts) > 0
            work = new_workspace(
                columns.layout, self.params, len(self.training.rows), has_counts, columns.n_units
            )
            return criterion, work, new_histogram(criterion, columns.coded, self.params)

    def with_params(self, params: GrowthParams) -> Grower:
        """One that works on the same lists."""
        other = copy.copy(self)
        other.params, other.idle, other.pieces = params, [], []
        return other

    def grow_all(self, pending: Records, max_depth: int | None = None) -> None:
        while len(pending):
            pending = self.grow_some(pending, max_depth=max_depth)

    def grown(self) -> Grown:
        return join_pieces(self.pieces, self.training.rows)


def join_pieces(pieces: list[Output], rows: Ints) -> Grown:
    nodes, splits, categories = pieces[0][:3]
    if len(pieces) > 1:
        nodes, splits, categories = (_concatenate([piece[i] for piece in pieces]) for i in range(3))
        sizes = np.array([piece.filled for piece in pieces])
        before = sizes.cumsum(axis=0) - sizes
        nodes["split"] += before[:, SPLITS].repeat(sizes[:, NODES]) * (nodes["split"] >= 0)
        for end in ("categories_start", "categories_stop"):
            splits[end] += before[:, CATEGORIES].repeat(sizes[:, SPLITS])
        preorder = np.argsort(nodes["start"].astype(np.int64) << 32 | nodes["depth"], kind="stable")
        nodes = nodes.take(preorder)
        if (np.diff(preorder) < 0).any():
            splits, categories = _in_node_order(nodes, splits, categories)
    parent = np.empty(len(nodes), np.int32)
    find_parents(nodes["depth"].copy(), parent, np.empty_like(parent))
    return Grown(nodes, splits, categories, parent, rows)


def _in_node_order(nodes: Records, splits: Records, categories: Ints) -> tuple[Records, Ints]:
    """As one thread would have written them, so that a saved file never depends on timing."""
    inner = np.flatnonzero(nodes["split"] >= 0)
    before = nodes["n_runner_ups"][inner]
    sizes = before + 1 + nodes["n_surrogates"][inner]
    splits = splits.take(spans(nodes["split"][inner] - before, sizes))
    nodes["split"][inner] = sizes.cumsum() - sizes + before
    sizes = splits["categories_stop"] - splits["categories_start"]
    categories = categories.take(spans(splits["categories_start"], sizes))
    splits["categories_stop"] = sizes.cumsum()
    splits["categories_start"] = splits["categories_stop"] - sizes
    return splits, categories


def _concatenate(parts: list[Any]) -> Any:
    # As bytes, because NumPy copies records a field at a time.
    return np.concatenate([part.view(np.uint8) for part in parts]).view(parts[0].dtype)


def new_workspace(
    layout: Layout, params: GrowthParams, n_rows: int, has_counts: bool, n_units: int = 0
) -> Workspace:
    return Workspace(
        counts=np.empty(n_rows if has_counts else 0, np.int64),
        events=np.empty(n_rows if params.min_events else 0),
        units=np.empty(n_rows if n_units else 0, np.int32),
        row_unit_sums=np.empty(n_rows if n_units else 0, RUN),
        votes=np.empty(n_rows if params.uses_surrogates else 0),
        sides=np.empty(n_rows, np.int8),
        destinations=np.empty(n_rows, np.uint32),
        arranged=np.empty(n_rows, np.uint32),
        spill=np.empty(n_rows, np.uint32),
        unit_sums=np.empty(n_units, RUN),
        value_ends=np.empty(MOST_VALUES, np.uint32),
        run_starts=np.empty(layout.most_runs + 1, np.int64),
        runs=np.empty(layout.most_runs, RUN),
        run_order=np.empty(max(layout.most_runs, MOST_VALUES), np.uint32),
        run_keys=np.empty(layout.most_runs),
        category_sides=np.empty(layout.n_category_slots, np.int8),
        candidates=np.zeros(len(layout.column_info), CANDIDATE),
    )


def new_histogram(
    criterion: Criterion, coded: CodedColumns, params: GrowthParams
) -> Histogram | None:
    """Surrogates and runners-up read every column's list, so for them sums would save nothing."""
    if not hasattr(criterion, "n_sums") or params.uses_surrogates:
        return None
    width = criterion.n_sums()
    n_values = 0 if params.n_runner_ups else min(coded.first_values[-1], _MOST_SUMS // width)
    sides = (np.zeros((min(n_values, MOST_VALUES) + 1, width)) for _ in range(2))
    return Histogram(np.empty((n_values, width)), *sides)


def new_output(
    layout: Layout, params: GrowthParams, n_nodes: int, categories_per_node: int = 8
) -> Output:
    return Output(
        nodes=np.empty(n_nodes, GROWN),
        splits=np.empty(n_nodes + MAX_SURROGATES + params.n_runner_ups, SPLIT),
        categories=np.empty(2 * layout.n_category_slots + categories_per_node * n_nodes, np.int32),
        put_off=np.empty(n_nodes if params.floor >= 0 else 0, PENDING),
        filled=np.zeros(4, np.int64),
    )


def written_part(output: Output) -> Output:
    """A copy without the room to spare. It goes by bytes, as NumPy copies records by the field."""
    nodes, splits, categories, put_off = (
        part[:size].view(np.uint8).copy().view(part.dtype) if len(part) else part
        for part, size in zip(output[:4], output.filled.tolist(), strict=True)
    )
    return Output(nodes, splits, categories, put_off, output.filled)
