"""From what the kernel grew to the model's tree and path."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from secateur.engine.grow.greedy import Grown
from secateur.engine.grow.nodes import estimate_node
from secateur.engine.prune import find_path
from secateur.engine.target import Membership, Sample, Target
from secateur.engine.tree_sums import renumber
from secateur.model.arrays import Floats, Ints
from secateur.model.fitted import Model
from secateur.model.path import PathArrays
from secateur.model.tree import BY_BLANK, NODE, Tree


def assemble(grown: Grown, target: Target, sample: Sample) -> tuple[Tree, PathArrays]:
    nodes = grown.nodes
    is_split = nodes["split"] >= 0
    leaves, count = np.flatnonzero(~is_split), (nodes["stop"] - nodes["start"]).astype(np.int64)
    leaf_of_row = leaves.astype(np.int32).repeat(count[leaves])
    members = Membership(grown.parent, grown.rows, leaf_of_row, count, sample, target)
    scaled_total = members.weight[0] / target.weights.max()
    figures = target.describe(sample, members, nodes["value"], nodes["loss"])

    splits = grown.splits
    for kind in _split_places(nodes[is_split]) if len(splits) > is_split.sum() else [slice(None)]:
        splits["gain"][kind] *= target.gain_factor / scaled_total

    links = np.zeros(len(nodes), NODE)
    for field in ("split", "n_runner_ups", "n_surrogates", "heavier_side"):
        links[field] = nodes[field]
    tree = Tree(
        links,
        splits,
        grown.levels,
        grown.parent,
        members.count,
        members.weight,
        members.effective_count,
        figures.value,
        figures.totals,
        figures.risk / scaled_total,
    )
    return number_along_path(tree, target.exponent)


def _split_places(inner: np.ndarray) -> list[Ints]:
    """Where the splits are that have a gain: all but the surrogates."""
    most = inner["n_runner_ups"].max()
    return [inner["split"][inner["n_runner_ups"] >= back] - back for back in range(most + 1)]


def number_along_path(tree: Tree, exponent: int) -> tuple[Tree, PathArrays]:
    """Find the path of a tree that is in preorder and has no `left` yet, and renumber it."""
    path = find_path(tree.parent, tree.risk, exponent)
    n_nodes = len(tree.parent)
    old, free = np.empty(n_nodes, np.intp), 2 * path.n_leaves - 1
    new, parent, left = (np.empty(n_nodes, np.int32) for _ in range(3))
    renumber(tree.parent, path.collapse_entry, free, new, old, parent, left)
    nodes = tree.nodes.take(old)
    nodes["left"] = left
    figures: tuple[Any, ...] = (
        tree.count,
        tree.weight,
        tree.effective_count,
        tree.value,
        tree.totals,
        tree.risk,
    )
    numbered = Tree(nodes, tree.splits, tree.levels, parent, *(a.take(old, 0) for a in figures))
    return numbered, replace(path, collapse_entry=path.collapse_entry[old])


def estimate_subtree(
    model: Model, target: Target, sample: Sample, rows: Ints, leaves: Ints, directions: Ints
) -> tuple[Floats, Floats, Ints]:
    """Each node's value, loss and number of entries, within bounds as in growth."""
    tree, criterion = model.tree, target.criterion(sample, is_plain=False)
    order = np.argsort(leaves, kind="stable")
    by_leaf = np.split(order, np.searchsorted(leaves[order], model.leaves[1:]))
    places = dict(zip(model.leaves.tolist(), by_leaf, strict=True))
    for node in model.nodes[model.is_split[model.nodes]][::-1].tolist():
        left = int(tree.nodes["left"][node])
        places[node] = np.sort(np.concatenate([places[left], places[left + 1]]), kind="stable")

    value, loss = np.zeros(len(tree.nodes)), np.zeros(len(tree.nodes))
    entries, bounds = np.zeros(len(tree.nodes), np.int64), {0: (-np.inf, np.inf)}
    for node in (node for node in model.nodes.tolist() if len(places[node])):
        lowest, highest = bounds[node]
        value[node], loss[node], _ = estimate_node(criterion, rows[places[node]], lowest, highest)
        entries[node] = len(places[node])
        if not model.is_split[node]:
            continue
        left, split = int(tree.nodes["left"][node]), tree.splits[tree.nodes["split"][node]]
        bounds[left] = bounds[left + 1] = (lowest, highest)
        direction, sides = directions[split["column"]], (places[left], places[left + 1])
        if direction and split["test"] != BY_BLANK and all(map(len, sides)):
            middle = sum(estimate_node(criterion, rows[s], lowest, highest)[0] / 2 for s in sides)
            bounds[left], bounds[left + 1] = ((lowest, middle), (middle, highest))[::direction]
    return value, loss, entries
