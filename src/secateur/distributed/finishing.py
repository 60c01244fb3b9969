"""From grown saplings to the in-memory tree, its path, and the cross-validated curve."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from secateur.distributed.growth import ClusterJob, Sapling, StandIns
from secateur.distributed.partition import (
    Validation,
    over_partitions,
    sum_buckets,
    sum_leaf_losses,
    sum_leaves,
    sum_moments,
    sum_rate_products,
)
from secateur.engine.grow.greedy import Grown
from secateur.engine.grow.nodes import estimate_node
from secateur.engine.grow.structure import assemble
from secateur.engine.split.state import GROWN
from secateur.engine.tree_sums import add_children_to_parents
from secateur.fit.curve import Staircases, moments_of, testing_alphas, with_curve
from secateur.fit.dispersion import by_node, dispersions
from secateur.model.arrays import Floats, Ints
from secateur.model.path import PathArrays
from secateur.model.tree import Tree


def finish(
    job: ClusterJob, saplings: list[Sapling], max_leaves: int | None, n_buckets: int
) -> tuple[Tree, PathArrays, tuple[int, ...]]:
    """The whole table's tree, its path, and its leaves that a limit cut short."""
    orders = [sapling.preorder()[0] for sapling in saplings]
    leaves = [
        order[own.nodes["left"][order] == 0] for own, order in zip(saplings, orders, strict=True)
    ]
    firsts = np.cumsum([0, *map(len, leaves)])
    requests = [own.request(*pair) for own, *pair in zip(saplings, leaves, firsts, strict=False)]
    sums = over_partitions(sum_leaves, np.add, job.parts, job.bins, job.shape, requests, firsts[-1])
    cells = StandIns.of(sums[..., :-1], saplings[0].root_sums, job.shape, job.make_target)
    target, within = cells.target, np.zeros(len(sums))
    if not job.shape.n_classes:  # a leaf's one cell has its mean, but not its spread
        _, _, mass, amount = job.shape.unpack(sums[:, 0, :-1])
        means = job.shape.centre + amount / mass
        within = over_partitions(
            sum_leaf_losses, np.add, job.parts, job.bins, requests, target, means
        )

    within /= target.weights.max()
    grown = [
        _assembled(own, cells, first, within) for own, first in zip(saplings, firsts, strict=False)
    ]
    tree, path = grown[0]
    if len(saplings) > 1:
        fold_trees = {own.fold: pair for own, pair in zip(saplings[1:], grown[1:], strict=True)}
        validation = Validation(job.bins, fold_trees, target, testing_alphas(path))
        path = with_curve(path, _moments(job, validation, n_buckets), max_leaves)
    numbers = _final_numbers(saplings[0], tree)
    squares = np.zeros((len(numbers), 1))
    squares[numbers[leaves[0]], 0] = sums[: firsts[1], :, -1].sum(axis=1)
    add_children_to_parents(tree.parent, squares)
    tree = replace(tree, effective_count=tree.weight**2 / squares[:, 0])
    if job.shape.has_exposure:
        by_leaf = over_partitions(
            sum_rate_products, np.add, job.parts, job.bins, requests[:1], firsts[1]
        )
        own = by_node(tree.parent, numbers[leaves[0]], by_leaf)
        _, factor = dispersions(own[:, :3], own[:, 3:7], own[:, 3:7], own[:, 7], not own[0, 8])
        tree = replace(tree, dispersion=factor)
    return tree, path, tuple(numbers[saplings[0].cut_short].tolist())


def _moments(job: ClusterJob, validation: Validation, n_buckets: int) -> Callable[[int], Floats]:
    """What `with_curve` needs. With no buckets, each row is a unit."""
    if not n_buckets:
        return partial(over_partitions, sum_moments, np.add, job.parts, validation)
    sums = over_partitions(sum_buckets, np.add, job.parts, validation, n_buckets)
    sums = sums[sums[:, -1] > 0]
    (n_filled, n_entries), weights = sums[:, :-1].shape, sums[:, -1]
    buckets = Staircases(
        np.arange(n_filled),
        np.ones(n_filled, np.int64),
        np.arange(n_filled + 1) * n_entries,
        np.tile(np.arange(n_entries, dtype=np.int32), n_filled),
        (sums[:, :-1] / weights[:, None]).ravel(),
    )
    return partial(moments_of, [buckets], weights, n_entries)


def _assembled(
    sapling: Sapling, cells: StandIns, first_slot: int, within: Floats
) -> tuple[Tree, PathArrays]:
    order, parent, depth = sapling.preorder()
    links, target = sapling.nodes[order], cells.target
    is_leaf = links["left"] == 0
    below = np.zeros((len(order), 2))
    below[is_leaf] = np.column_stack(
        [np.ones(sapling.n_leaves), within[first_slot:][: sapling.n_leaves]]
    )
    add_children_to_parents(parent, below)
    first_leaf = first_slot + is_leaf.cumsum() - is_leaf
    start, stop = np.searchsorted(cells.places[0], [first_leaf, first_leaf + below[:, 0]])

    sample = cells.sample(start[0], stop[0])
    nodes, criterion = np.zeros(len(order), GROWN), target.criterion(sample, is_plain=False)
    nodes["start"], nodes["stop"], nodes["depth"] = start - start[0], stop - start[0], depth
    nodes["split"], nodes["heavier_side"] = (
        np.where(is_leaf, -1, links["split"]),
        links["heavier_side"],
    )
    for node in nodes:
        rows = sample.rows[node["start"] : node["stop"]]
        node["value"], node["loss"], _ = estimate_node(criterion, rows, -np.inf, np.inf)
    nodes["loss"] += below[:, 1]
    splits = sapling.splits.copy()
    splits["gain"] = np.ldexp(splits["gain"] / target.weights.max(), -target.exponent)
    return assemble(Grown(nodes, splits, sapling.levels, parent, sample.rows), target, sample)


def _final_numbers(sapling: Sapling, tree: Tree) -> Ints:
    """Each of the sapling's nodes by its number in the finished tree."""
    numbers = np.zeros(len(sapling.nodes), np.intp)
    for node, left in enumerate(sapling.nodes["left"].tolist()):
        if left:
            numbers[left : left + 2] = tree.nodes["left"][numbers[node]] + np.arange(2)
    return numbers
