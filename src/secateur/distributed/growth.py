"""Growing the whole table's tree and every fold's together, one level at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from secateur.distributed.bins import Bins
from secateur.distributed.histograms import GREATEST, LEAST, SQUARES, search_sums
from secateur.distributed.partition import Request, Shape, merge_bin_sums, over_partitions, sum_bins
from secateur.engine.grow.greedy import GrowthSettings, new_output, new_workspace
from secateur.engine.predict import Router
from secateur.engine.presort.columns import Layout
from secateur.engine.presort.row_lists import TIED
from secateur.engine.split.state import SPLITS, Coded, Training
from secateur.engine.target import Sample, Target
from secateur.engine.workers import Workers
from secateur.model.arrays import Bools, Floats, Ints, Records
from secateur.model.tree import NODE, SPLIT, Tree

BYTES_PER_PASS = 32 << 20  # a level whose sums are larger takes several passes
BYTES_PER_TREE = 128 << 20  # the sums of all one tree's leaves, which sets how many it may have
LEAST_LEAF_LIMIT, GREATEST_LEAF_LIMIT = 64, 16_384
MAX_DEPTH = 64

# From y, exposure, weights, and the counts that classes' shares are taken from.
MakeTarget = Callable[[Any, Floats | None, Floats, Ints], Target]


@dataclass(frozen=True, eq=False)
class ClusterJob:
    parts: Sequence[Any]  # delayed Partitions
    bins: Bins
    is_binned: Bools  # by column
    layout: Layout
    shape: Shape
    settings: GrowthSettings
    make_target: MakeTarget

    @cached_property
    def bytes_per_node(self) -> int:
        return 8 * int(self.bins.firsts[-1]) * max(self.shape.n_classes, 1) * self.shape.n_parts

    @property
    def leaf_limit(self) -> int:
        return int(
            np.clip(BYTES_PER_TREE // self.bytes_per_node, LEAST_LEAF_LIMIT, GREATEST_LEAF_LIMIT)
        )


class Found(NamedTuple):
    gain: float
    node: int
    split: Records
    levels: Ints
    heavier_side: int


def grow_saplings(job: ClusterJob, folds: Sequence[int], workers: Workers) -> list[Sapling]:
    if job.bytes_per_node > BYTES_PER_PASS:
        raise ValueError(
            f"One node's sums would take {job.bytes_per_node:,} bytes, and the limit is "
            f"{BYTES_PER_PASS:,}. Lower max_bins, or leave out columns of very many levels."
        )
    saplings = [Sapling(fold) for fold in folds]
    wanted_depth = np.inf if job.settings.max_depth is None else job.settings.max_depth
    expected_depth = min(wanted_depth, np.log2(job.leaf_limit) + 2)
    for depth in range(MAX_DEPTH + 1):
        found: dict[Sapling, list[Found]] = {sapling: [] for sapling in saplings}
        for batch in _batches(saplings, BYTES_PER_PASS // job.bytes_per_node):
            _search_batch(job, batch, saplings[0], found)
        for sapling, splits in found.items():
            room = (job.leaf_limit - sapling.n_leaves) * (depth < MAX_DEPTH)
            splits = sorted(splits, key=lambda one: -one.gain) if depth < wanted_depth else []
            sapling.cut_short += [one.node for one in splits[room:]]
            first_new = len(sapling.nodes)
            for one in sorted(splits[:room], key=lambda one: one.node):
                sapling.split(*one[1:], job.is_binned)
            sapling.frontier = np.arange(first_new, len(sapling.nodes) * (depth + 1 < wanted_depth))
            if sapling.n_leaves == job.leaf_limit:  # not worth a pass to learn which could split
                sapling.cut_short += sapling.frontier.tolist()
                sapling.frontier = sapling.frontier[:0]
        workers.advance(0.8 / max(expected_depth, 1) * (depth < expected_depth))
        if not any(len(sapling.frontier) for sapling in saplings):
            break
    return saplings


def _batches(saplings: list[Sapling], most: int) -> Iterator[list[tuple[Sapling, Ints]]]:
    owners = np.repeat(np.arange(len(saplings)), [len(own.frontier) for own in saplings])
    nodes = np.concatenate([own.frontier for own in saplings])
    for first in range(0, len(nodes), most):
        owner, node = owners[first : first + most], nodes[first : first + most]
        yield [(saplings[place], node[owner == place]) for place in np.unique(owner)]


def _search_batch(
    job: ClusterJob,
    batch: list[tuple[Sapling, Ints]],
    whole: Sapling,
    found: dict[Sapling, list[Found]],
) -> None:
    firsts = np.cumsum([0, *(len(nodes) for _, nodes in batch)])
    requests = [
        sapling.request(nodes, first)
        for (sapling, nodes), first in zip(batch, firsts, strict=False)
    ]
    sums, spreads = over_partitions(
        sum_bins, merge_bin_sums, job.parts, job.bins, job.shape, requests, int(firsts[-1])
    )
    for (sapling, nodes), start, stop in zip(batch, firsts, firsts[1:], strict=False):
        if nodes[0] == 0:
            sapling.root_sums = sums[start, : job.bins.firsts[1]].sum(axis=0)
        impure = start + np.flatnonzero(spreads[start:stop, LEAST] < spreads[start:stop, GREATEST])
        if len(impure):
            own = nodes[impure - start], sums[impure], spreads[impure, SQUARES]
            found[sapling] += _search(job, sapling, whole, *own)


def _search(
    job: ClusterJob, sapling: Sapling, whole: Sapling, nodes: Ints, sums: Floats, squares: Floats
) -> Iterator[Found]:
    # A first node with one bin stands for the tree's root, whose size the limits are shares of.
    root = np.zeros_like(sums[:1])
    root[0, 0] = sapling.root_sums
    cells = StandIns.of(np.concatenate([root, sums]), whole.root_sums, job.shape, job.make_target)
    (node_of, bin_of, _), target, firsts = cells.places, cells.target, job.bins.firsts
    rules = job.settings.rules_for(cells.sample(0, int((node_of == 0).sum())), target)
    count, _, mass, amount = (x.sum(axis=(1, 2)) for x in job.shape.unpack(sums[:, : firsts[1]]))
    is_large = count >= rules.min_split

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
    uncoded = Coded(np.empty(0, np.intp), np.empty((0, 0), np.uint8), np.zeros(1, np.intp))
    lists = items.astype(np.uint32)[None]
    training = Training(
        values,
        job.layout.facts,
        uncoded,
        lists,
        sample.rows,
        cells.counts,
        weights,
        np.empty(0, np.int32),
    )

    least_losses = np.zeros(len(nodes))
    if not job.shape.n_classes:  # the sum of squares, or for rates its Poisson counterpart
        least_losses = (squares - amount**2 / mass) / (
            amount / mass if job.shape.has_exposure else 1
        )
        least_losses = np.ldexp(least_losses / target.weights.max(), -target.exponent)
    output = new_output(job.layout, rules, len(starts), job.layout.most_runs)
    work = new_workspace(job.layout, rules, len(keys), has_counts=True)
    criterion = target.criterion(sample, is_plain=False)
    search_sums(criterion, training, starts, least_losses[is_large], rules, work, output)
    # From this search's own units to the user's, which all levels share.
    gains = output.splits["gain"][: output.filled[SPLITS]]
    gains[:] = np.ldexp(gains * target.weights.max(), target.exponent)
    for node, grown in zip(nodes[is_large].tolist(), output.nodes, strict=True):
        if grown["split"] >= 0:
            split = output.splits[grown["split"] :][:1]
            levels = output.levels[split["levels_start"][0] : split["levels_stop"][0]]
            yield Found(split["gain"][0], node, split, levels, grown["heavier_side"])


class Sapling:
    def __init__(self, fold: int) -> None:
        self.fold = fold
        self.nodes, self.splits = np.zeros(1, NODE), np.zeros(0, SPLIT)
        self.levels: Ints = np.zeros(0, np.int32)
        self.frontier: Ints = np.zeros(1, np.intp)  # the leaves that are yet to be searched
        self.cut_short: list[int] = []
        self.root_sums: Floats = np.empty(0)

    @property
    def n_leaves(self) -> int:
        return len(self.splits) + 1

    def request(self, nodes: Ints, first_slot: int) -> Request:
        slots = np.full(len(self.nodes), -1, np.int64)
        slots[nodes] = first_slot + np.arange(len(nodes))
        unknown = [np.empty(0)] * 7  # routing needs none of the nodes' figures
        tree = Tree(self.nodes, self.splits, self.levels, *unknown)  # type: ignore[arg-type]
        return Request(self.fold, Router(tree, tree.is_split), slots)

    def split(
        self, node: int, split: Records, levels: Ints, heavier_side: int, is_binned: Bools
    ) -> None:
        """Give a leaf two children. `split` is an array of one."""
        split = split.copy()
        split["levels_start"], split["levels_stop"] = (
            len(self.levels),
            len(self.levels) + len(levels),
        )
        if is_binned[split["column"][0]]:  # the next value may lie anywhere above the bin's top
            split["cut"] = split["above"] = split["below"] + 0.0
        self.nodes[node] = (len(self.nodes), len(self.splits), 0, 0, heavier_side)
        self.nodes = np.append(self.nodes, np.zeros(2, NODE))
        self.splits, self.levels = np.append(self.splits, split), np.append(self.levels, levels)

    def preorder(self) -> tuple[Ints, Ints, Ints]:
        """The nodes in preorder, and for each of those its parent's place and its depth."""
        left, found = self.nodes["left"].tolist(), []
        stack = [(0, -1, 0)]
        while stack:
            found.append(entry := stack.pop())
            if first := left[entry[0]]:
                stack += [(child, len(found) - 1, entry[2] + 1) for child in (first + 1, first)]
        order, parent, depth = np.array(found, np.int32).T.copy()
        return order, parent, depth


# Sums as stand-in rows, so that the in-memory search, losses and pruner can work on them.
#
# All the rows of one bin and class act as so many copies of their mean row.


@dataclass(frozen=True, eq=False)
class StandIns:
    """The first cells are those of the whole table's root, which fix the classes' shares."""

    target: Target
    counts: Ints
    first: int  # the first of the caller's own cells
    places: tuple[Ints, ...]  # of each of those, in the caller's sums

    @classmethod
    def of(cls, sums: Floats, root: Floats, shape: Shape, make_target: MakeTarget) -> StandIns:
        """One for each entry of `sums`, whose last axes are class and part, that has any row."""
        places, root_labels = (np.nonzero(shape.unpack(own)[0]) for own in (sums, root))
        count, weight, mass, amount = shape.unpack(
            np.concatenate([root[root_labels], sums[places]])
        )
        y = (
            np.append(root_labels[-1], places[-1])
            if shape.n_classes
            else shape.centre + amount / mass
        )
        exposure = mass / weight if shape.has_exposure else None
        counts, first = np.rint(count).astype(np.int64), len(root_labels[0])
        target = make_target(y, exposure, weight / count, counts * (np.arange(len(counts)) < first))
        return cls(target, counts, first, places)

    def sample(self, start: int, stop: int) -> Sample:
        """Of the caller's own cells."""
        rows = np.arange(self.first + start, self.first + stop, dtype=np.uint32)
        return Sample(rows, self.counts, int(self.counts[rows].sum()))
