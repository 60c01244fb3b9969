"""Trees that are written down rather than grown, such as a textbook's."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Real

import numpy as np

from secateur.engine.pruning import find_path
from secateur.estimators.options import is_amount
from secateur.estimators.path import PruningPath

MAX_NODES = 5_000_000


@dataclass(frozen=True, eq=False)
class Node:
    """A node with the risk that it would have as a leaf, and its children if it is not one.

    >>> Node(10, [Node(1), Node(3)], name="A").risk
    10
    """

    risk: float
    children: Sequence[Node] = field(default=(), repr=False)
    name: str | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.risk, Real) and math.isfinite(self.risk)):
            raise ValueError(f"A node's risk must be a finite number, not {self.risk!r}.")
        children = tuple(self.children) if np.iterable(self.children) else (self.children,)
        if not all(isinstance(child, Node) for child in children):
            raise ValueError(
                "A node's children must be a list of Node, such as [Node(1), Node(2)]."
            )
        if len(children) == 1:
            raise ValueError(
                "A node with one child is no split, and has no link strength. "
                "Give it a second child, or put the child in its place."
            )
        object.__setattr__(self, "children", children)


def pruning_path(root: Node, *, n_rows: float = 1) -> PruningPath:
    """The weakest-link path of a hand-built tree, on the scale of its risks.

    If the risks are sums over `n_rows` rows, give that number and the path is on the mean scale.
    In `steps()`, a node without a name goes by its position: "root", "1", "1.2".

    >>> a, b = Node(8, [Node(1), Node(1), Node(0)]), Node(8, [Node(2), Node(2)])
    >>> path = pruning_path(Node(26, [a, b]))
    >>> path.alphas.tolist(), path.n_leaves.tolist()
    ([0.0, 3.0, 4.0, 10.0], [5, 3, 2, 1])
    """
    if not isinstance(root, Node):
        raise ValueError(f"pruning_path needs a Node, not a {type(root).__name__}.")
    if not (is_amount(n_rows) and 0 < n_rows < math.inf):
        raise ValueError(f"n_rows must be a number above 0, not {n_rows!r}.")
    parents: list[int] = []
    risks, names = [], []
    stack = [(root, -1, "")]
    while stack:
        node, parent, position = stack.pop()
        number = len(parents)
        if number == MAX_NODES:
            raise ValueError(f"The tree has more than {MAX_NODES:,} nodes, which is the limit.")
        if len(position) > 40:  # positions would take quadratic room in a deep tree
            position = f"#{number}"
        parents.append(parent)
        risks.append(float(node.risk) / n_rows)
        names.append(str(node.name or position or "root"))
        for place in range(len(node.children), 0, -1):
            stack.append((node.children[place - 1], number, f"{position}.{place}".lstrip(".")))
    parent_of, risk = np.array(parents, np.int32), np.array(risks, np.float64)
    return PruningPath(find_path(parent_of, risk), parent_of, risk, float(n_rows), _names=names)
