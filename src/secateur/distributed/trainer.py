"""The cluster's part in the fit procedure: from the grown splits to trees, and their losses."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from secateur.distributed.growth import BinsAsRows, ClusterJob, FoldTree, grow_together
from secateur.distributed.partition import (
    WHOLE,
    Validation,
    over_partitions,
    sum_buckets,
    sum_leaf_losses,
    sum_leaves,
    sum_moments,
    sum_rate_products,
)
from secateur.engine.grow.structure import fit_structure, in_preorder
from secateur.engine.workers import Workers
from secateur.fit.curve import MomentsAt, Staircases, moments_of
from secateur.fit.dispersion import by_node, dispersions
from secateur.model.arrays import Floats, Ints
from secateur.model.fitted import Model
from secateur.model.path import PathArrays
from secateur.model.tree import Structure, Tree
from secateur.tasks.rate import Rate


class ClusterTrainer:
    """The folds' trees grow together with the whole table's, since each depth costs a pass."""

    def __init__(self, job: ClusterJob, n_folds: int, n_buckets: int, n_missing: Ints) -> None:
        self._job, self._n_buckets, self._n_missing = job, n_buckets, n_missing
        with Workers(1, 0) as workers:
            self._grown = grow_together(job, [WHOLE, *range(n_folds)], workers)
        if not all(tree.root_sums.any() for tree in self._grown):
            raise ValueError(
                "A fold has no training row. Give more rows or groups, or a number as alpha."
            )

        # Each leaf of each tree has a slot in the sums.
        self._leaves = [_leaves_in_preorder(tree.structure) for tree in self._grown]
        self._firsts = np.cumsum([0, *map(len, self._leaves)])
        self._requests = [*map(FoldTree.request, self._grown, self._leaves, self._firsts)]
        self._sums = self._add_up(sum_leaves, job.bins, job.shape, self._requests, self._firsts[-1])
        self._bins_as_rows = BinsAsRows.of(self._sums[..., :-1], self._grown[0].root_sums, job)
        self._hidden_loss = self._loss_within_leaves()

    def grow(self) -> Model:
        job, (tree, path) = self._job, self._fitted(0)
        numbers = _final_numbers(self._grown[0].structure, tree)
        leaves = numbers[self._leaves[0]]
        squared_weights = self._sums[: len(leaves), :, -1].sum(axis=1, keepdims=True)
        squares = by_node(tree.parent, leaves, squared_weights)[:, 0]
        tree = replace(tree, effective_count=tree.weight**2 / squares)
        if isinstance(job.task, Rate):
            by_leaf = self._add_up(sum_rate_products, job.bins, self._requests[:1], len(leaves))
            sums = by_node(tree.parent, leaves, by_leaf)
            totals, products, poisson, n_fractions = (
                sums[:, :3],
                sums[:, 3:7],
                sums[:, 7],
                sums[0, 8],
            )
            _, dispersion = dispersions(totals, products, products, poisson, not n_fractions)
            tree = replace(tree, dispersion=dispersion)
        return Model(
            settings=job.settings,
            schema=job.schema,
            task=job.task,
            tree=tree,
            path=path,
            n_missing=self._n_missing,
            is_split=tree.is_split,
            alpha=0.0,
            cut_short=tuple(numbers[self._grown[0].cut_short].tolist()),
        )

    def validate(self, alphas: Floats) -> MomentsAt | None:
        fold_trees = {fold: self._fitted(fold + 1) for fold in range(len(self._grown) - 1)}
        if not fold_trees:
            return None
        validation = Validation(self._job.bins, fold_trees, self._bins_as_rows.target, alphas)
        if not self._n_buckets:  # each row is a unit
            return partial(self._add_up, sum_moments, validation)
        sums = self._add_up(sum_buckets, validation, self._n_buckets)
        sums = sums[sums[:, -1] > 0]
        (n_filled, n_entries), weights = sums[:, :-1].shape, sums[:, -1]
        buckets = Staircases(
            rows=np.arange(n_filled),
            counts=np.ones(n_filled, np.int64),
            starts=np.arange(n_filled + 1) * n_entries,
            entries=np.tile(np.arange(n_entries, dtype=np.int32), n_filled),
            changes=(sums[:, :-1] / weights[:, None]).ravel(),
        )
        return partial(moments_of, [buckets], weights, n_entries)

    def _add_up(self, function: Callable[..., Floats], *arguments: Any) -> Floats:
        return over_partitions(function, np.add, self._job.parts, *arguments)

    def _loss_within_leaves(self) -> Floats:
        """By slot. A leaf's one stand-in has the mean of its rows, but not their spread."""
        job, target = self._job, self._bins_as_rows.target
        if job.shape.n_classes:
            return np.zeros(len(self._sums))
        _, _, criterion_weight, weighted_y = job.shape.unpack(self._sums[:, 0, :-1])
        means = job.shape.centre + weighted_y / criterion_weight
        return (
            self._add_up(sum_leaf_losses, job.bins, self._requests, target, means)
            / target.weights.max()
        )

    def _fitted(self, index: int) -> tuple[Tree, PathArrays]:
        structure, leaves, bins_as_rows = (
            self._grown[index].structure,
            self._leaves[index],
            self._bins_as_rows,
        )
        first, last = self._firsts[index : index + 2]
        slots, target = bins_as_rows.indices[0], bins_as_rows.target
        start, stop = np.searchsorted(slots, [first, last])
        sample = bins_as_rows.sample(start, stop)
        leaf_of_row = np.zeros(len(bins_as_rows.counts), np.intp)
        leaf_of_row[sample.rows] = leaves[slots[start:stop] - first]
        hidden_loss = np.zeros(len(structure.nodes))
        hidden_loss[leaves] = self._hidden_loss[first:last]
        splits = structure.splits.copy()  # whose gains are in the user's units
        splits["gain"] = np.ldexp(splits["gain"] / target.weights.max(), -target.exponent)
        return fit_structure(
            replace(structure, splits=splits), target, sample, leaf_of_row, hidden_loss
        )


def _leaves_in_preorder(structure: Structure) -> Ints:
    left = structure.nodes["left"]
    order, _ = in_preorder(left, left + 1)
    return order[left[order] == 0]


def _final_numbers(structure: Structure, tree: Tree) -> Ints:
    """Each of the structure's nodes by its number in the finished tree."""
    numbers = np.zeros(len(structure.nodes), np.intp)
    for node, left in enumerate(structure.nodes["left"].tolist()):
        if left:
            numbers[left : left + 2] = tree.nodes["left"][numbers[node]] + np.arange(2)
    return numbers
