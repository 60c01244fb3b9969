"""The pruning path of any tree, and the best subtrees that are off it."""

from __future__ import annotations

import numpy as np

from secateur.engine.kernels.leaf_budget import fill_least_risks, trace_subtree
from secateur.engine.kernels.tree_sums import add_children_to_parents, clear_below_leaves
from secateur.engine.kernels.weakest_links import ENTRY, LINK, group_ties, link_strengths
from secateur.model.arrays import Bools, Floats, Ints
from secateur.model.path import TIE, PathArrays
from secateur.model.tree import Tree

MAX_BUDGET_CELLS = 500_000_000


def find_path(
    parent: Ints, risk: Floats, exponent: int = 0, leaf_sizes: Ints | None = None
) -> PathArrays:
    """The path of a tree whose parents come before their children, and have two or more.

    `leaf_sizes` lets a leaf count as several.
    """
    n_nodes = len(parent)
    sizes = None if leaf_sizes is None else leaf_sizes[1:]
    n_children = np.bincount(parent[1:], sizes, n_nodes).astype(np.int64, copy=False)
    links, alpha, doubt = np.empty(n_nodes, LINK), np.empty(n_nodes), np.empty(n_nodes)
    link_strengths(parent, n_children, risk, links, alpha, doubt)
    (inner,) = n_children.nonzero()
    entry, entries = np.zeros(n_nodes, np.int32), np.zeros(len(inner) + 1, ENTRY)
    order = inner[alpha[inner].argsort()]
    entries = entries[: group_ties(order, links, alpha, doubt, entry, entries)]

    risks, lost = risk[n_children == 0].sum() + entries["lost_saving"], entries["lost_leaves"]
    risks[-1] = risk[0]
    return PathArrays(entries["alpha"].copy(), 1 + lost[-1] - lost, risks, entry, exponent)


def least_cost_subtree(tree: Tree, path: PathArrays, max_leaves: int, alpha: float) -> Bools:
    """The splits of the smallest subtree of least cost among those with at most `max_leaves`."""
    entry = path.entry_at(alpha)
    if path.n_leaves[entry] <= max_leaves:
        return np.asarray(path.collapse_entry > entry)
    if max_leaves in path.n_leaves:  # at this alpha cost falls with size, up to past the budget
        return np.asarray(path.collapse_entry > np.argmax(path.n_leaves == max_leaves))

    left, starts, least = _least_risks(tree, max_leaves)
    costs = least[: starts[1]] + alpha * np.arange(starts[1])
    n_splits, is_split = np.zeros(len(left), np.int64), np.zeros(len(left), bool)
    n_splits[0] = first_least(costs)
    trace_subtree(left, starts, least, n_splits, is_split)
    return is_split


def first_least(costs: Floats) -> int:
    return int(np.argmax(costs <= costs.min() + TIE * abs(costs.min())))


def least_risk_by_size(tree: Tree, max_leaves: int) -> Floats:
    """The least risk of a subtree with 1, 2, and so on up to `max_leaves` leaves."""
    _, starts, least = _least_risks(tree, max_leaves)
    return least[: starts[1]]


def _least_risks(tree: Tree, max_leaves: int) -> tuple[Ints, Ints, Floats]:
    left = tree.nodes["left"].copy()
    leaves_under = (left == 0).astype(np.float64)[:, None]
    add_children_to_parents(tree.parent, leaves_under)
    starts = np.zeros(len(left) + 1, np.int64)
    np.cumsum(np.minimum(leaves_under[:, 0], max_leaves).astype(np.int64), out=starts[1:])
    if starts[-1] > MAX_BUDGET_CELLS:
        raise ValueError(
            f"A budget of {max_leaves:,} leaves in so deep a tree needs too much memory. "
            "Ask for fewer leaves, or for a size that is on the path."
        )
    least = np.empty(starts[-1])
    fill_least_risks(left, tree.risk, starts, least)
    return left, starts, least


def without_branches(tree: Tree, is_split: Bools, nodes: Ints) -> Bools:
    """The splits that are left when these nodes become leaves."""
    kept = is_split.copy()
    kept[nodes] = False
    clear_below_leaves(tree.parent, kept)
    return kept
