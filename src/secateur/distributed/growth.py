"""Growing the whole table's tree and every fold's together, one depth at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from secateur.distributed.bins import Bins
from secateur.distributed.histograms import GREATEST, LEAST, SQUARES, search_sums
from secateur.distributed.partition import Request, Shape, merge_bin_sums, over_partitions, sum_bins
from secateur.engine.grow.grower import growth_params, new_output, new_workspace
from secateur.engine.grow.structure import PartialTree
from secateur.engine.predict import Router
from secateur.engine.presort.columns import Layout
from secateur.engine.presort.rounding import are_whole
from secateur.engine.presort.row_lists import TIED, CodedColumns
from secateur.engine.split.state import SPLITS, Training
from secateur.engine.target import Sample, Target
from secateur.engine.workers import Workers
from secateur.model.arrays import Floats, Ints, Records
from secateur.model.schema import Schema
from secateur.settings import Settings
from secateur.tasks.base import Observations, Task

BYTES_PER_PASS = 32 << 20  # a depth whose sums are larger takes several passes
BYTES_PER_TREE = 128 << 20  # the sums of all one tree's leaves, which sets how many it may have
LEAST_LEAF_LIMIT, GREATEST_LEAF_LIMIT = 64, 16_384
MAX_DEPTH = 64


@dataclass(frozen=True, eq=False)
class ClusterJob:
    settings: Settings
    schema: Schema
    task: Task
    parts: Sequence[Any]  # delayed Partitions
    bins: Bins
    layout: Layout
    shape: Shape
    automatic_leaf_size: int

    @cached_property
    def bytes_per_node(self) -> int:
        return 8 * int(self.bins.firsts[-1]) * max(self.shape.n_classes, 1) * self.shape.n_parts

    @property
    def leaf_limit(self) -> int:
        return int(
            np.clip(BYTES_PER_TREE // self.bytes_per_node, LEAST_LEAF_LIMIT, GREATEST_LEAF_LIMIT)
        )


class BestSplit(NamedTuple):
    gain: float
    node: int
    split: Records
    categories: Ints
    heavier_side: int


def grow_together(job: ClusterJob, folds: Sequence[int], workers: Workers) -> list[FoldTree]:
    if job.bytes_per_node > BYTES_PER_PASS:
        raise ValueError(
            f"One node's sums would take {job.bytes_per_node:,} bytes, and the limit is "
            f"{BYTES_PER_PASS:,}. Lower max_bins, or leave out columns of very many levels."
        )
    trees = [FoldTree(fold) for fold in folds]
    wanted_depth = np.inf if job.settings.max_depth is None else job.settings.max_depth
    expected_depth = min(wanted_depth, np.log2(job.leaf_limit) + 2)
    for depth in range(MAX_DEPTH + 1):
        best_splits: dict[FoldTree, list[BestSplit]] = {tree: [] for tree in trees}
        for batch in _batches(trees, BYTES_PER_PASS // job.bytes_per_node):
            _search_batch(job, batch, trees[0], best_splits)
        for tree, splits in best_splits.items():
            room = job.leaf_limit - tree.n_leaves if depth < MAX_DEPTH else 0
            splits = sorted(splits, key=lambda one: -one.gain) if depth < wanted_depth else []
            tree.cut_short += [one.node for one in splits[room:]]
            first_new = tree.n_nodes
            for one in sorted(splits[:room], key=lambda one: one.node):
                tree.split(one.node, one.split, one.categories, one.heavier_side)
            may_go_deeper = depth + 1 < wanted_depth
            tree.frontier = np.arange(first_new, tree.n_nodes if may_go_deeper else 0)
            if tree.n_leaves == job.leaf_limit:  # not worth a pass to learn which could split
                tree.cut_short += tree.frontier.tolist()
                tree.frontier = tree.frontier[:0]
        if depth < expected_depth:
            workers.advance(0.8 / max(expected_depth, 1))
        if not any(len(tree.frontier) for tree in trees):
            break
    return trees


def _batches(trees: list[FoldTree], most: int) -> Iterator[list[tuple[FoldTree, Ints]]]:
    owners = np.repeat(np.arange(len(trees)), [len(tree.frontier) for tree in trees])
    nodes = np.concatenate([tree.frontier for tree in trees])
    for first in range(0, len(nodes), most):
        owner, node = owners[first : first + most], nodes[first : first + most]
        yield [(trees[index], node[owner == index]) for index in np.unique(owner)]


def _search_batch(
    job: ClusterJob,
    batch: list[tuple[FoldTree, Ints]],
    whole: FoldTree,
    best_splits: dict[FoldTree, list[BestSplit]],
) -> None:
    firsts = np.cumsum([0, *(len(nodes) for _, nodes in batch)])
    requests = [
        tree.request(nodes, first) for (tree, nodes), first in zip(batch, firsts, strict=False)
    ]
    sums, spreads = over_partitions(
        sum_bins, merge_bin_sums, job.parts, job.bins, job.shape, requests, int(firsts[-1])
    )
    for (tree, nodes), start, stop in zip(batch, firsts, firsts[1:], strict=False):
        if nodes[0] == 0:
            tree.root_sums = sums[start, : job.bins.firsts[1]].sum(axis=0)
        impure = start + np.flatnonzero(spreads[start:stop, LEAST] < spreads[start:stop, GREATEST])
        if len(impure):
            searched = nodes[impure - start], sums[impure], spreads[impure, SQUARES]
            best_splits[tree] += _search(job, tree, whole, *searched)


def _search(
    job: ClusterJob, tree: FoldTree, whole: FoldTree, nodes: Ints, sums: Floats, squares: Floats
) -> Iterator[BestSplit]:
    # A first node with one bin stands for the tree's root, whose size the limits are shares of.
    root = np.zeros_like(sums[:1])
    root[0, 0] = tree.root_sums
    cells = BinsAsRows.of(np.concatenate([root, sums]), whole.root_sums, job)
    (node_of, bin_of, _), target, firsts = cells.indices, cells.target, job.bins.firsts
    root_sample, n_columns = cells.sample(0, int((node_of == 0).sum())), len(job.schema.columns)
    params = growth_params(job.settings, target, root_sample, n_columns, job.automatic_leaf_size)
    count, _, criterion_weight, weighted_y = (
        x.sum(axis=(1, 2)) for x in job.shape.unpack(sums[:, : firsts[1]])
    )
    is_large = count >= params.min_split

    keys = node_of * firsts[-1] + bin_of
    starts = np.searchsorted(keys, (1 + np.flatnonzero(is_large))[:, None] * firsts[-1] + firsts)
    lists = node_of * len(firsts) + np.searchsorted(firsts, bin_of, side="right")
    items = np.arange(len(keys)) - np.searchsorted(lists, lists) | TIED * (
        np.diff(keys, prepend=-1) == 0
    )
    values = np.append(np.zeros(cells.first), job.bins.values[bin_of])[:, None]
    values.flags.writeable = False
    sample = cells.sample(0, len(keys))
    weights = sample.counted(target.scaled_weights)
    uncoded = CodedColumns(np.empty(0, np.intp), np.empty((0, 0), np.uint8), np.zeros(1, np.intp))
    lists = items.astype(np.uint32)[None]
    training = Training(
        table=values,
        columns=job.layout.column_info,
        coded=uncoded,
        lists=lists,
        rows=sample.rows,
        counts=cells.counts,
        weights=weights,
        units=np.empty(0, np.int32),
        events=np.empty(0),
        barred=np.zeros((1, n_columns), bool),
    )

    least_losses = np.zeros(len(nodes))
    if not job.shape.n_classes:  # the sum of squares, or for rates its Poisson counterpart
        least_losses = (squares - weighted_y**2 / criterion_weight) / (
            weighted_y / criterion_weight if job.shape.has_exposure else 1
        )
        least_losses = np.ldexp(least_losses / target.weights.max(), -target.exponent)
    output = new_output(job.layout, params, len(starts), job.layout.most_runs)
    work = new_workspace(job.layout, params, len(keys), has_counts=True)
    criterion = target.criterion(sample, is_plain=False)
    search_sums(criterion, training, starts, least_losses[is_large], params, work, output)
    # From this search's own units to the user's, which all depths share.
    gains = output.splits["gain"][: output.filled[SPLITS]]
    gains[:] = np.ldexp(gains * target.weights.max(), target.exponent)
    for node, grown in zip(nodes[is_large].tolist(), output.nodes, strict=True):
        if grown["split"] >= 0:
            split = output.splits[grown["split"] :][:1]
            categories = output.categories[
                split["categories_start"][0] : split["categories_stop"][0]
            ]
            column = split["column"][0]
            if job.schema.columns[column].n_bins is not None:
                # The next value may lie anywhere above the bin's top.
                split["cut"] = split["above"] = split["below"] + 0.0
            elif job.schema.columns[column].kind == "number" and are_whole(job.bins.tops[column]):
                split["cut"] = np.floor(split["cut"])
            yield BestSplit(split["gain"][0], node, split, categories, grown["heavier_side"])


class FoldTree(PartialTree):
    """One fold's tree while it grows."""

    def __init__(self, fold: int) -> None:
        super().__init__()
        self.fold = fold
        self.frontier: Ints = np.zeros(1, np.intp)  # the leaves that are yet to be searched
        self.cut_short: list[int] = []
        self.root_sums: Floats = np.empty(0)

    @property
    def n_nodes(self) -> int:
        return len(self.structure.nodes)

    @property
    def n_leaves(self) -> int:
        return len(self.structure.splits) + 1

    def request(self, nodes: Ints, first_slot: int) -> Request:
        slots = np.full(self.n_nodes, -1, np.int64)
        slots[nodes] = first_slot + np.arange(len(nodes))
        return Request(self.fold, Router(self.structure), slots)


# Sums as rows, so that the in-memory search, losses and pruner can work on them.
#
# All the rows of one bin and class act as so many copies of their mean row.


@dataclass(frozen=True, eq=False)
class BinsAsRows:
    """The first cells are those of the whole table's root, which fix the classes' shares."""

    target: Target
    counts: Ints
    first: int  # the first of the caller's own cells
    indices: tuple[Ints, ...]  # of each of those, in the caller's sums

    @classmethod
    def of(cls, sums: Floats, root: Floats, job: ClusterJob) -> BinsAsRows:
        """One for each entry of `sums`, whose last axes are class and part, that has any row."""
        shape = job.shape
        indices, root_labels = (np.nonzero(shape.unpack(part)[0]) for part in (sums, root))
        count, weight, criterion_weight, weighted_y = shape.unpack(
            np.concatenate([root[root_labels], sums[indices]])
        )
        y = (
            np.append(root_labels[-1], indices[-1])
            if shape.n_classes
            else shape.centre + weighted_y / criterion_weight
        )
        exposure = criterion_weight / weight if shape.has_exposure else None
        counts, first = np.rint(count).astype(np.int64), len(root_labels[0])
        root_counts = np.where(np.arange(len(counts)) < first, counts, 0)
        rows = Observations(
            y if exposure is None else y * exposure, exposure, weight / count, root_counts
        )
        return cls(job.task.target(job.settings, rows), counts, first, indices)

    def sample(self, start: int, stop: int) -> Sample:
        """Of the caller's own cells."""
        rows = np.arange(self.first + start, self.first + stop, dtype=np.uint32)
        return Sample(rows, self.counts, int(self.counts[rows].sum()))
