"""From any splits to a model's tree: estimating its nodes, finding its path, and numbering it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from secateur.engine.grow.nodes import child_bounds, estimate_node
from secateur.engine.prune import find_path
from secateur.engine.split.criteria import Criterion
from secateur.engine.split.state import GROWN
from secateur.engine.target import Membership, Sample, Target
from secateur.engine.tree_sums import add_children_to_parents, renumber
from secateur.model.arrays import Floats, Ints, Records
from secateur.model.path import PathArrays
from secateur.model.tree import BY_MISSING, FIGURES, NODE, SPLIT, Structure, Tree

_SHARED_FIELDS = "split", "n_runner_ups", "n_surrogates", "heavier_side"  # by GROWN and NODE


@dataclass(frozen=True, eq=False)
class Grown:
    """What a builder gives: splits, with each node's rows, value and loss, in preorder."""

    nodes: Records  # of GROWN
    splits: Records
    categories: Ints
    parent: Ints
    rows: Ints  # of the table; each node's are its stretch of these
    n_reached: int = 0  # if growth stopped early, the leaves up to which its path is the whole's
    class_shares: Floats | None = None  # the values of 3 or more classes, if not those of the rows

    def numbered(self) -> tuple[Structure, Ints]:
        """Its splits with siblings side by side, and the number that each node has there."""
        is_split = self.nodes["split"] >= 0
        left = (2 * is_split.cumsum() - 1) * is_split
        numbers = left[self.parent] + (np.arange(len(left)) != self.parent + 1)
        numbers[0] = 0
        links = np.zeros(len(left), NODE)
        links["left"][numbers] = left
        for field in _SHARED_FIELDS:
            links[field][numbers] = self.nodes[field]
        return Structure(links, self.splits, self.categories), numbers

    def note_gains(self) -> None:
        """Make each split's gain the fall in its nodes' losses."""
        is_split, fall = self.nodes["split"] >= 0, fall_in_loss(self.parent, self.nodes["loss"])
        self.splits["gain"][self.nodes["split"][is_split]] = fall[is_split]

    def members(self, target: Target, sample: Sample) -> Membership:
        leaves = (self.nodes["split"] < 0).nonzero()[0]
        count = (self.nodes["stop"] - self.nodes["start"]).astype(np.int64)
        leaf_of_row = leaves.astype(np.int32).repeat(count[leaves])
        return Membership(self.parent, self.rows, leaf_of_row, count, sample, target)


class PartialTree:
    """A structure that is built up a split at a time."""

    def __init__(self) -> None:
        self.structure = Structure(np.zeros(1, NODE), np.zeros(0, SPLIT), np.zeros(0, np.int32))

    def split(self, node: int, split: Records, categories: Ints, heavier_side: int) -> int:
        """Give a leaf two children, and return the left one. `split` is an array of one."""
        old, split = self.structure, split.copy()
        split["categories_start"] = len(old.categories)
        split["categories_stop"] = len(old.categories) + len(categories)
        nodes = np.append(old.nodes, np.zeros(2, NODE))
        nodes[node] = (len(old.nodes), len(old.splits), 0, 0, heavier_side)
        self.structure = Structure(
            nodes, np.append(old.splits, split), np.append(old.categories, categories)
        )
        return len(old.nodes)


def fit_structure(
    structure: Structure,
    target: Target,
    sample: Sample,
    leaves: Ints,
    hidden_loss: Floats | None = None,
) -> tuple[Tree, PathArrays]:
    """The tree that has these splits, and its path. `leaves` has the leaf of each row of the table.

    If rows stand for sums, `hidden_loss` has by leaf the loss within them.
    """
    grown, order = estimate_nodes(structure, target, sample, leaves)
    if hidden_loss is not None:
        hidden = hidden_loss[order, None]
        add_children_to_parents(grown.parent, hidden)
        grown.nodes["loss"] += hidden[:, 0]
    return assemble(grown, target, sample)


def estimate_nodes(
    structure: Structure,
    target: Target,
    sample: Sample,
    leaves: Ints,
    *,
    directions: Ints | None = None,
    criterion: Criterion | None = None,
) -> tuple[Grown, Ints]:
    """What growth would have given had it made these splits, and each node's number in `structure`.

    A node that no row reaches has a value and loss of 0.
    """
    left = structure.nodes["left"]
    order, parent = in_preorder(left, left + 1)
    index_of = np.zeros(len(left), np.int32)
    index_of[order] = np.arange(len(order))
    nodes = np.zeros(len(order), GROWN)
    for field in _SHARED_FIELDS:
        nodes[field] = structure.nodes[field][order]
    nodes["split"][left[order] == 0] = -1

    criterion, rows = criterion or target.criterion(sample, False), target.row_order(sample)
    pending = [(0, 0, len(rows), -np.inf, np.inf)]
    while pending:
        node, start, stop, lowest, highest = pending.pop()
        record, node_rows = nodes[index_of[node]], rows[start:stop]
        record["start"], record["stop"] = start, stop
        if len(node_rows):
            record["value"], record["loss"], _ = estimate_node(
                criterion, node_rows, lowest, highest
            )
        if not left[node]:
            continue
        # In preorder, all the left child's leaves come before the right child.
        goes_left = index_of[leaves[node_rows]] < index_of[left[node] + 1]
        sides = node_rows[goes_left], node_rows[~goes_left]
        node_rows[:] = np.concatenate(sides)
        split, bounds = structure.splits[record["split"]], (lowest, highest, lowest, highest)
        direction = 0 if directions is None else directions[split["column"]]
        if direction and split["test"] != BY_MISSING and all(map(len, sides)):
            values = [estimate_node(criterion, side, lowest, highest)[0] for side in sides]
            bounds = child_bounds(direction, lowest, highest, *values)
        middle = start + len(sides[0])
        pending.append((left[node], start, middle, bounds[0], bounds[1]))
        pending.append((left[node] + 1, middle, stop, bounds[2], bounds[3]))
    return Grown(nodes, structure.splits.copy(), structure.categories, parent, rows), order


def in_preorder(left: Ints, right: Ints) -> tuple[Ints, Ints]:
    """The nodes under the root in preorder, and each one's parent by its place in that order."""
    order: list[int] = []
    parents, stack = [], [(0, -1)]
    while stack:
        node, parent = stack.pop()
        if left[node] > 0:
            stack += [(right[node], len(order)), (left[node], len(order))]
        order.append(node)
        parents.append(parent)
    return np.array(order), np.array(parents, np.int32)


def fall_in_loss(parent: Ints, loss: Floats) -> Floats:
    """By node, its loss less that of its children."""
    return np.maximum(loss - np.bincount(parent[1:], loss[1:], len(loss)), 0)


def assemble(grown: Grown, target: Target, sample: Sample) -> tuple[Tree, PathArrays]:
    tree = describe_nodes(grown, target, sample)
    tree, path = number_along_path(tree, target.exponent, grown.nodes["is_given"].nonzero()[0])
    return tree, path.up_to(grown.n_reached) if grown.n_reached else path


def describe_nodes(grown: Grown, target: Target, sample: Sample) -> Tree:
    """The tree, still in preorder and with no `left`. It rescales the gains in `grown`."""
    nodes, splits = grown.nodes, grown.splits
    is_split, members = nodes["split"] >= 0, grown.members(target, sample)
    scaled_total = members.weight[0] / target.weights.max()
    value = nodes["value"] if grown.class_shares is None else grown.class_shares
    figures = target.describe(sample, members, value, nodes["loss"])

    has_others = len(splits) > len(nodes) // 2
    for indices in _indices_with_gains(nodes[is_split]) if has_others else [slice(None)]:
        splits["gain"][indices] *= target.gain_factor / scaled_total
    links = np.zeros(len(nodes), NODE)
    for field in _SHARED_FIELDS:
        links[field] = nodes[field]
    return Tree(
        nodes=links,
        splits=splits,
        categories=grown.categories,
        parent=grown.parent,
        count=members.count,
        weight=members.weight,
        effective_count=members.effective_count,
        value=figures.value,
        totals=figures.totals,
        risk=figures.risk / scaled_total,
    )


def _indices_with_gains(inner: Records) -> list[Ints]:
    """Of the nodes' own splits and their runners-up. Surrogates have no gain."""
    most = inner["n_runner_ups"].max(initial=0)
    return [inner["split"][inner["n_runner_ups"] >= back] - back for back in range(most + 1)]


def number_along_path(
    tree: Tree, exponent: int, given: Ints | None = None
) -> tuple[Tree, PathArrays]:
    """Find the path of a tree that is in preorder and has no `left` yet, and renumber it."""
    path = find_path(tree.parent, tree.risk, exponent, given=given)
    n_nodes = len(tree.parent)
    old, free = np.empty(n_nodes, np.intp), np.concatenate([2 * path.n_leaves - 1, [1]])
    new, parent, left = (np.empty(n_nodes, np.int32) for _ in range(3))
    renumber(tree.parent, path.collapse_entry, free, new, old, parent, left)
    nodes = tree.nodes.take(old)
    nodes["left"] = left
    figures = {name: getattr(tree, name).take(old, 0) for name in FIGURES}
    numbered = replace(tree, nodes=nodes, parent=parent, **figures)
    return numbered, replace(path, collapse_entry=path.collapse_entry[old])
