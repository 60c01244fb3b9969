"""The least risk of a subtree of each size: a knapsack over the tree, in O(nodes x leaves)."""

import numpy as np

from secateur.engine.kernels.compiler import kernel
from secateur.model.arrays import Bools, Floats, Ints
from secateur.model.path import TIE


@kernel
def fill_least_risks(left: Ints, risk: Floats, starts: Ints, least: Floats) -> None:
    """`least[starts[node] + s]` becomes the least risk of the node's branch with s splits."""
    for node in range(len(left) - 1, -1, -1):
        own = least[starts[node] : starts[node + 1]]
        own[0] = risk[node]
        if len(own) == 1:
            continue
        for n_splits in range(1, len(own)):
            own[n_splits] = np.inf
        lefts = least[starts[left[node]] : starts[left[node] + 1]]
        rights = least[starts[left[node] + 1] : starts[left[node] + 2]]
        for on_left in range(min(len(lefts), len(own) - 1)):
            rest = own[on_left + 1 :]
            for on_right in range(min(len(rights), len(rest))):
                rest[on_right] = min(rest[on_right], lefts[on_left] + rights[on_right])


@kernel
def trace_subtree(left: Ints, starts: Ints, least: Floats, n_splits: Ints, is_split: Bools) -> None:
    """Share out `n_splits[0]` down the tree. At a tie the left child gets more."""
    for node in range(len(left)):
        if n_splits[node] == 0:
            continue
        is_split[node] = True
        lefts = least[starts[left[node]] : starts[left[node] + 1]]
        rights = least[starts[left[node] + 1] : starts[left[node] + 2]]
        below, goal = n_splits[node] - 1, least[starts[node] + n_splits[node]]
        on_left = min(below, len(lefts) - 1)
        while lefts[on_left] + rights[below - on_left] > goal + TIE * abs(goal):
            on_left -= 1
        n_splits[left[node]], n_splits[left[node] + 1] = on_left, below - on_left
