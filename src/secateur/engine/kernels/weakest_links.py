"""The one pruner: the alpha at which each node collapses, in O(N log N) for any shape of tree.

The least cost of a branch is piecewise linear in alpha. Each bend is a set of splits that go
together, known by the risk they save and the leaves they add. Going up the tree, a node takes over
its children's bends in a heap. Those at or above its own link strength would go after it, so they
go with it: it absorbs them, strongest first, which raises its own strength.
"""

import numpy as np

from secateur.engine.kernels.compiler import helper, kernel, wide
from secateur.model.arrays import Floats, Ints, Records
from secateur.model.path import TIE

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
        if links[node]["added_leaves"] > 0 and alpha[node] >= alpha[parent[node]]:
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
