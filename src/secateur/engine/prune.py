"""The one pruner: the alpha at which each node collapses, in O(N log N) for any shape of tree.

The least cost of a branch is piecewise linear in alpha. Each bend is a set of splits that go
together, known by the risk they save and the leaves they add. Going up the tree, a node takes over
its children's bends in a heap. Those at or above its own link strength would go after it, so they
go with it: it absorbs them, strongest first, which raises its own strength.

For example, a root of risk 10 has a leaf of risk 4, and a node of risk 5 whose two leaves have
risk 0. That node saves 5 with 1 added leaf: a bend at alpha 5. The root's own split saves 1 with 1
leaf. The bend at 5 is above 1, so the root absorbs it, and saves 6 with 2 leaves. Both go at
alpha 3.

The best subtree of a size that the path skips is found by a knapsack, in O(nodes x leaves).
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from secateur.engine.jit.marks import helper, kernel, light_kernel, wide
from secateur.engine.tree_sums import clear_below_leaves
from secateur.model.arrays import Bools, Floats, Ints, Records
from secateur.model.fitted import Model
from secateur.model.path import TIE, PathArrays, choose_entry
from secateur.model.tree import Tree

NONE = -1
LINK = np.dtype(
    [
        ("saving", "f8"),
        ("added_leaves", "i8"),
        ("own_saving", "f8"),  # of the node's split alone
        ("own_leaves", "i8"),
        ("heap", "i4"),  # the top of the heap of bends in this node's branch
        ("first", "i4"),  # its two children in that skew heap
        ("second", "i4"),
    ],
    align=True,
)
ENTRY = np.dtype([("alpha", "f8"), ("lost_saving", "f8"), ("lost_leaves", "i8")])

MAX_BUDGET_CELLS = 500_000_000


@kernel
def link_strengths(
    parent: Ints, n_children: Ints, risk: Floats, links: Records, alpha: Floats, doubt: Floats
) -> None:
    """Fill each split node's `alpha`, and `doubt` with how far rounding may have moved it."""
    for node in range(len(parent)):
        link = links[node]
        link["saving"], link["added_leaves"] = risk[node], n_children[node] - 1
        link["heap"] = link["first"] = link["second"] = NONE
        alpha[node] = doubt[node] = 0.0
    for node in range(len(parent) - 1, -1, -1):
        link = links[node]
        if link["added_leaves"] > 0:
            link["own_saving"], link["own_leaves"] = link["saving"], link["added_leaves"]
            top = wide(link["heap"])
            while top != NONE and alpha[top] >= link["saving"] / link["added_leaves"]:
                link["saving"] += links[top]["saving"]
                link["added_leaves"] += links[top]["added_leaves"]
                top = _merge(links, alpha, links[top]["first"], links[top]["second"])
            alpha[node] = link["saving"] / link["added_leaves"]
            doubt[node] = TIE * abs(risk[node]) / link["added_leaves"]
            link["first"], link["heap"] = top, node
        if node:
            above = links[parent[node]]
            above["saving"] -= risk[node]
            above["heap"] = _merge(links, alpha, above["heap"], link["heap"])
    for node in range(1, len(parent)):
        can_go = links[node]["added_leaves"] > 0 and links[parent[node]]["added_leaves"] > 0
        if can_go and alpha[node] >= alpha[parent[node]]:
            alpha[node], doubt[node] = alpha[parent[node]], doubt[parent[node]]


@helper
def _merge(links: Records, alpha: Floats, one: int, other: int) -> int:
    """The top of two skew heaps made into one."""
    if one == NONE or other == NONE:
        return max(one, other)
    if alpha[one] < alpha[other]:
        one, other = other, one
    top = one
    while True:
        link = links[one]
        following, link["second"] = link["second"], link["first"]
        if following == NONE:
            link["first"] = other
            return top
        if alpha[following] < alpha[other]:
            following, other = other, following
        link["first"] = one = following


@kernel
def group_ties(
    order: Ints, links: Records, alpha: Floats, doubt: Floats, entry: Ints, entries: Records
) -> int:
    """Give the split nodes, in `order` of rising alpha, their entries. Gives how many.

    `entries` must start as zeros.
    """
    last, last_doubt, previous, saving, leaves = 0, 0.0, 0.0, 0.0, 0
    for node in order:
        if alpha[node] > max(previous, entries[last]["alpha"] + max(doubt[node], last_doubt)):
            last += 1
            entries[last]["alpha"], last_doubt = alpha[node], doubt[node]
        entry[node], previous = last, alpha[node]
        saving, leaves = saving + links[node]["own_saving"], leaves + links[node]["own_leaves"]
        entries[last]["lost_saving"], entries[last]["lost_leaves"] = saving, leaves
    return last + 1


@light_kernel
def fill_least_risks(left: Ints, risk: Floats, starts: Ints, least: Floats) -> None:
    """`least[starts[node] + s]` becomes the least risk of the node's branch with s splits."""
    for node in range(len(left) - 1, -1, -1):
        branch = least[starts[node] : starts[node + 1]]
        branch[0] = risk[node]
        if len(branch) == 1:
            continue
        lefts = least[starts[left[node]] : starts[left[node] + 1]]
        rights = least[starts[left[node] + 1] : starts[left[node] + 2]]
        combine_branches(lefts, rights, branch)


@helper
def combine_branches(lefts: Floats, rights: Floats, least: Floats) -> None:
    """From each child's least risk by number of splits, fill in their parent's from 1 split on."""
    for n_splits in range(1, len(least)):
        least[n_splits] = np.inf
    for on_left in range(min(len(lefts), len(least) - 1)):
        rest = least[on_left + 1 :]
        for on_right in range(min(len(rights), len(rest))):
            rest[on_right] = min(rest[on_right], lefts[on_left] + rights[on_right])


@helper
def splits_for_first(first: Floats, second: Floats, n_splits: int, least: float) -> int:
    """How many of `n_splits` the first branch gets, for the risk `least`. At a tie, the more."""
    share = min(n_splits, len(first) - 1)
    while first[share] + second[n_splits - share] > least + TIE * abs(least):
        share -= 1
    return share


@light_kernel
def trace_subtree(left: Ints, starts: Ints, least: Floats, n_splits: Ints, is_split: Bools) -> None:
    """Share out `n_splits[0]` down the tree."""
    for node in range(len(left)):
        if n_splits[node] == 0:
            continue
        is_split[node] = True
        lefts = least[starts[left[node]] : starts[left[node] + 1]]
        rights = least[starts[left[node] + 1] : starts[left[node] + 2]]
        below = n_splits[node] - 1
        on_left = splits_for_first(lefts, rights, below, least[starts[node] + n_splits[node]])
        n_splits[left[node]], n_splits[left[node] + 1] = on_left, below - on_left


def chosen_subtree(model: Model) -> Model:
    """The subtree that the model's `alpha`, `rule` and `max_leaves` ask for."""
    tree, path, settings = model.tree, model.path, model.settings
    if settings.is_validated:
        # One row cannot be cross-validated, and its tree is the root.
        return model.at_entry(choose_entry(path.curve, settings.rule) if path.curve else 0)
    n_grown = (len(tree.nodes) + 1) // 2
    limit = min(int(settings.max_leaves or n_grown), n_grown)
    if settings.alpha is None and limit == n_grown:
        return replace(model, is_split=tree.is_split, alpha=0.0)
    alpha = float(settings.alpha or 0)
    scaled = path.in_path_units(alpha)
    subtree = model.with_splits(least_cost_subtree(tree, path, limit, scaled))
    is_optimal = subtree.entry == path.entry_at(scaled)
    return replace(subtree, alpha=alpha) if is_optimal else subtree


def find_path(
    parent: Ints,
    risk: Floats,
    exponent: int = 0,
    *,
    leaf_sizes: Ints | None = None,
    given: Ints | None = None,
) -> PathArrays:
    """The path of a tree whose parents come before their children, and have two or more.

    `leaf_sizes` lets a leaf count as several. The `given` nodes, which are at the top, stay split.
    """
    n_nodes = len(parent)
    sizes = None if leaf_sizes is None else leaf_sizes[1:]
    n_children = np.bincount(parent[1:], sizes, n_nodes).astype(np.int64, copy=False)
    links, alpha, doubt = np.empty(n_nodes, LINK), np.empty(n_nodes), np.empty(n_nodes)
    is_leaf, given = n_children == 0, np.empty(0, int) if given is None else given
    n_children[given] = 0
    link_strengths(parent, n_children, risk, links, alpha, doubt)
    (inner,) = n_children.nonzero()
    entry, entries = np.zeros(n_nodes, np.int32), np.zeros(len(inner) + 1, ENTRY)
    order = inner[alpha[inner].argsort()]
    entries = entries[: group_ties(order, links, alpha, doubt, entry, entries)]
    entry[given] = len(entries)

    risks, lost = risk[is_leaf].sum() + entries["lost_saving"], entries["lost_leaves"]
    risks[-1] = risk[0]
    if len(given):
        is_given = entry == len(entries)
        risks[-1] = risk[1:][is_given[parent[1:]] & ~is_given[1:]].sum()
    n_leaves = 1 + len(given) + lost[-1] - lost
    return PathArrays(entries["alpha"].copy(), n_leaves, risks, entry, exponent)


def least_cost_subtree(tree: Tree, path: PathArrays, max_leaves: int, alpha: float) -> Bools:
    """The splits of the smallest subtree of least cost among those with at most `max_leaves`."""
    entry = path.entry_at(alpha)
    if path.n_leaves[entry] <= max_leaves:
        return np.asarray(path.collapse_entry > entry)
    if max_leaves in path.n_leaves:  # at this alpha cost falls with size, up to past the budget
        return np.asarray(path.collapse_entry > np.argmax(path.n_leaves == max_leaves))

    if max_leaves < path.n_leaves[-1]:
        raise too_few_leaves(max_leaves, int(path.n_leaves[-1]))
    left, risk = tree.nodes["left"].copy(), np.where(path.is_given, np.inf, tree.risk)
    starts, least = _least_risks(left, risk, max_leaves)
    costs = least[: starts[1]] + alpha * np.arange(starts[1])
    n_splits, is_split = np.zeros(len(left), np.int64), np.zeros(len(left), bool)
    n_splits[0] = first_least(costs)
    trace_subtree(left, starts, least, n_splits, is_split)
    return is_split


def too_few_leaves(wanted: int, n_given: int) -> ValueError:
    return ValueError(
        f"The given splits make {n_given:,} leaves, and pruning never removes them. "
        f"For {wanted:,}, take some out of start."
    )


def first_least(costs: Floats) -> int:
    return int(np.argmax(costs <= costs.min() + TIE * abs(costs.min())))


def least_risk_by_size(left: Ints, risk: Floats, max_leaves: int) -> Floats:
    """The least risk of a subtree with 1, 2, and so on up to `max_leaves` leaves."""
    starts, least = _least_risks(left, risk, max_leaves)
    return least[: starts[1]]


@light_kernel
def count_leaves(left: Ints, n_leaves: Ints) -> None:
    for node in range(len(left) - 1, -1, -1):
        n_leaves[node] = n_leaves[left[node]] + n_leaves[left[node] + 1] if left[node] else 1


def _least_risks(left: Ints, risk: Floats, max_leaves: int) -> tuple[Ints, Floats]:
    leaves_under = np.empty(len(left), np.int64)
    count_leaves(left, leaves_under)
    starts = np.zeros(len(left) + 1, np.int64)
    np.minimum(leaves_under, max_leaves).cumsum(out=starts[1:])
    if starts[-1] > MAX_BUDGET_CELLS:
        raise ValueError(
            f"A budget of {max_leaves:,} leaves in so deep a tree needs too much memory. "
            "Ask for fewer leaves, or for a size that is on the path."
        )
    least = np.empty(starts[-1])
    fill_least_risks(left, risk, starts, least)
    return starts, least


def without_branches(tree: Tree, is_split: Bools, nodes: Ints) -> Bools:
    """The splits that are left when these nodes become leaves."""
    kept = is_split.copy()
    kept[nodes] = False
    clear_below_leaves(tree.parent, kept)
    return kept
