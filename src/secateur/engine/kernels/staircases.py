"""A held-out row's loss along the path is a staircase, with at most one step per node above it.

Sums over rows are built from the steps alone, never from a matrix of rows by entries.
"""

import numpy as np

from secateur.engine.kernels.compiler import kernel
from secateur.model.arrays import Floats, Ints, Records

STEP = np.dtype([("node", "i4"), ("entry", "i4"), ("next", "i4"), ("height", "i4")])


@kernel
def link_steps(
    parent: Ints, first_entry: Ints, reached: Ints, step_of: Ints, steps: Records
) -> int:
    """Make a step of each node that some row passes, and that is a leaf in some entry.

    A node is a leaf from its `first_entry` until its parent's. `reached` holds each row's leaf, and
    becomes its first step. `step_of` must start as zeros. Gives the number of steps.
    """
    for leaf in reached:
        step_of[leaf] = 1
    for node in range(len(parent) - 1, 0, -1):
        step_of[parent[node]] |= step_of[node]
    root = steps[0]
    root["node"], root["entry"], root["next"], root["height"] = 0, first_entry[0], -1, 1
    step_of[0], n_steps = 0, 1
    for node in range(1, len(parent)):
        above = step_of[parent[node]]
        if step_of[node] and first_entry[node] < first_entry[parent[node]]:
            step = steps[n_steps]
            step["node"], step["entry"], step["next"] = node, first_entry[node], above
            step["height"], step_of[node] = steps[above]["height"] + 1, n_steps
            n_steps += 1
        else:
            step_of[node] = above
    for row in range(len(reached)):
        reached[row] = step_of[reached[row]]
    return n_steps


@kernel
def list_steps(following: Ints, first_steps: Ints, listed: Ints) -> None:
    """Each row's steps in turn, as alpha rises."""
    place = 0
    for step in first_steps:
        while step >= 0:
            listed[place], step = step, following[step]
            place += 1


@kernel
def add_moments(
    starts: Ints,
    entries: Ints,
    changes: Floats,
    weights: Floats,
    squared_weights: Floats,
    anchor: int,
    moments: Floats,
) -> None:
    """Add up differences, outward from `anchor`, of the sums of w d, w² d and w² d².

    d is a row's loss less its loss at the entry `anchor`; with anchor -1, the loss itself. Going
    outward makes d exactly 0 wherever a row's prediction is the anchor's.
    """
    for row in range(len(weights)):
        turn = starts[row]
        while turn < starts[row + 1] and entries[turn] <= anchor:
            turn += 1
        for sign, first, stop in ((1, turn, starts[row + 1]), (-1, turn - 1, starts[row] - 1)):
            difference = 0.0
            for step in range(first, stop, sign):
                entry = entries[step] - (sign < 0)
                if entry < 0:
                    break
                change = sign * changes[step]
                moments[entry, 0] += weights[row] * change
                moments[entry, 1] += squared_weights[row] * change
                moments[entry, 2] += squared_weights[row] * change * (2 * difference + change)
                difference += change
