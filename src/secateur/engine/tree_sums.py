"""Passes over a tree in which each parent comes before its children."""

from secateur.engine.jit.marks import kernel, light_kernel
from secateur.model.arrays import Bools, Floats, Ints


@kernel
def find_parents(depth: Ints, parent: Ints, last_at_depth: Ints) -> None:
    """The parents of nodes that are in preorder."""
    parent[0], last_at_depth[0] = -1, 0
    for node in range(1, len(depth)):
        parent[node] = last_at_depth[depth[node] - 1]
        last_at_depth[depth[node]] = node


@kernel
def add_children_to_parents(parent: Ints, table: Floats) -> None:
    for node in range(len(parent) - 1, 0, -1):
        for index in range(table.shape[1]):
            table[parent[node], index] += table[node, index]


@light_kernel
def clear_below_leaves(parent: Ints, is_split: Bools) -> None:
    for node in range(1, len(parent)):
        is_split[node] &= is_split[parent[node]]


@kernel
def renumber(
    preorder_parent: Ints, entry: Ints, free: Ints, new: Ints, old: Ints, parent: Ints, left: Ints
) -> None:
    """Number a binary tree's nodes as they appear along its path, with siblings side by side.

    `free` starts as the number of nodes in each entry. The children of a node that is a leaf from
    some `entry` on take the next two numbers after that entry's. The last three go by new number.
    """
    new[0], old[0], parent[0], left[0] = 0, 0, -1, 0
    for node in range(1, len(preorder_parent)):
        above = preorder_parent[node]
        if above == node - 1:
            left[new[above]] = free[entry[above]]
            free[entry[above]] += 2
        new[node] = number = left[new[above]] + (above != node - 1)
        old[number], parent[number], left[number] = node, new[above], 0
