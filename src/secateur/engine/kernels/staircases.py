"""A held-out row's loss along the path is a staircase, with at most one step per node above it.

Sums over rows are built from the steps alone, never from a matrix of rows by entries.
"""

from secateur.engine.kernels.compiler import kernel
from secateur.model.arrays import Floats, Ints


@kernel
def link_used_nodes(parent: Ints, first_entry: Ints, above: Ints, height: Ints) -> None:
    """Find, for each node, the nearest one at or above it that is a leaf in some entry.

    A node is a leaf from its `first_entry` until its parent's. `height` counts such nodes.
    """
    above[0], height[0] = 0, 1
    for node in range(1, len(parent)):
        is_used = first_entry[node] < first_entry[parent[node]]
        above[node] = node if is_used else above[parent[node]]
        height[node] = height[parent[node]] + is_used


@kernel
def list_steps(parent: Ints, above: Ints, leaves: Ints, starts: Ints, nodes: Ints) -> None:
    """For each row, the nodes that predict it as alpha rises."""
    for row in range(len(leaves)):
        node = above[leaves[row]]
        nodes[starts[row]] = node
        for step in range(starts[row] + 1, starts[row + 1]):
            nodes[step] = node = above[parent[node]]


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
