"""Trees that are written down rather than grown: node by node, or by size and risk alone."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from secateur.engine.prune import find_path
from secateur.model.arrays import Floats, Ints
from secateur.model.path import TIE
from secateur.path.pruning_path import PruningPath
from secateur.settings import is_amount
from secateur.support import needs_extra
from secateur.views.phrases import figure
from secateur.views.tables import grid_text

MAX_NODES = 5_000_000

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Node:
    """A node of a hand-built tree.

    Parameters
    ----------
    risk : float
        The risk that it would have as a leaf.
    children : list of Node
        Two or more, unless it is a leaf.
    name : str, optional
        What `steps()` calls it. By default its position: "root", "1", "1.2".

    Examples
    --------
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

    def plot(
        self, ax: Axes | None = None, title: str | None = None, *, alpha: float | None = None
    ) -> Figure:
        """Draw the tree, with each node's risk and the alpha at which its split goes.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default in a new figure.
        title : str, optional
            In place of the usual one.
        alpha : float, optional
            What is pruned at this price per leaf is drawn pale.

        Returns
        -------
        matplotlib.figure.Figure
            The picture.

        Examples
        --------
        >>> Node(10, [Node(1), Node(3)]).plot().savefig("tree.png")
        """
        if not (alpha is None or is_amount(alpha)):
            raise ValueError(f"alpha must be a number of 0 or more, not {alpha!r}.")
        return pruning_path(self)._plot_nodes(alpha, ax, title)


def pruning_path(root: Node, *, n_rows: float = 1) -> PruningPath:
    """The weakest-link path of a hand-built tree, on the scale of its risks.

    Parameters
    ----------
    root : Node
        The tree.
    n_rows : float
        If the risks are sums over so many rows, the path is put on the mean scale.

    Returns
    -------
    PruningPath
        With no cross-validated curve.

    Examples
    --------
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
        for index in range(len(node.children), 0, -1):
            stack.append((node.children[index - 1], number, f"{position}.{index}".lstrip(".")))
    parent_of, risk = np.array(parents, np.int32), np.array(risks, np.float64)
    return PruningPath(find_path(parent_of, risk), parent_of, risk, float(n_rows), _names=names)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare` found. Candidates are named by their position in the list.

    Attributes
    ----------
    n_leaves, risks : array
        The candidates.
    envelope : list of int
        Those that are best for some alpha, by rising alpha.
    crossovers : list of float
        The alphas at which each of those gives way to the next.
    alpha, costs
        The price that was given, and each candidate's cost there; else None.
    winners : list of int
        All of least cost at `alpha`, fewest leaves first.
    """

    n_leaves: Ints
    risks: Floats
    envelope: list[int]
    crossovers: list[float]
    alpha: float | None
    costs: Floats | None
    winners: list[int]

    @property
    def is_tie(self) -> bool:
        """Whether there are several `winners`."""
        return len(self.winners) > 1

    def plot(self, ax: Axes | None = None, title: str | None = None) -> Figure:
        """Draw the cost lines, with their lower envelope and its crossovers.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default in a new figure.
        title : str, optional
            In place of the usual one.

        Returns
        -------
        matplotlib.figure.Figure
            The chart.

        Examples
        --------
        >>> compare([(6, 18), (4, 22)]).plot().savefig("costs.png")
        """
        with needs_extra("plot"):
            from secateur.views.plots.path import draw_costs
        alphas = [0.0, *self.crossovers]
        return draw_costs(self.n_leaves, self.risks, self.envelope, alphas, self.alpha, ax, title)

    def __repr__(self) -> str:
        starts = [0.0, *self.crossovers]
        ends = [f"to {figure(alpha, 6)}" for alpha in self.crossovers] + ["and above"]
        ranges = {
            index: f"{figure(start, 6)} {end}"
            for index, start, end in zip(self.envelope, starts, ends, strict=True)
        }
        cost_heading = "" if self.alpha is None else f"cost at {figure(self.alpha, 6)}"
        winner_mark = "← tie" if self.is_tie else "← least"
        rows = [["leaves", "risk", cost_heading, "best for alpha", ""]]
        for index, (n_leaves, risk) in enumerate(zip(self.n_leaves, self.risks, strict=True)):
            cost = "" if self.costs is None else figure(self.costs[index], 6)
            mark = winner_mark if index in self.winners else ""
            rows.append([str(n_leaves), figure(risk, 6), cost, ranges.get(index, "none"), mark])
        return grid_text(rows, left_aligned=(3, 4))


def compare(candidates: Iterable[tuple[int, float]], alpha: float | None = None) -> Comparison:
    """Compare trees that are known only by their size and risk.

    Parameters
    ----------
    candidates : list of (leaves, risk)
        The trees.
    alpha : float, optional
        The price of a leaf at which to work out their costs.

    Returns
    -------
    Comparison
        The costs, and the alphas at which the best candidate changes.

    Examples
    --------
    >>> result = compare([(6, 18), (4, 22), (2, 29)], alpha=2.5)
    >>> result.costs.tolist(), result.winners, result.crossovers
    ([33.0, 32.0, 34.0], [1], [2.0, 3.5])
    """
    pairs = [_checked(candidate) for candidate in candidates]
    if not pairs:
        raise ValueError("compare needs at least one (leaves, risk) candidate.")
    if not (alpha is None or (is_amount(alpha) and alpha < math.inf)):
        raise ValueError(f"alpha must be a finite number of 0 or more, not {alpha!r}.")
    n_leaves, risks = (np.array(part) for part in zip(*pairs, strict=True))
    by_size = np.lexsort((risks, n_leaves))
    costs, winners = None, []
    if alpha is not None:
        costs = risks + float(alpha) * n_leaves
        winners = by_size[costs[by_size] <= costs.min() + TIE * abs(costs.min())].tolist()
    return Comparison(n_leaves, risks, *_envelope(n_leaves, risks, by_size), alpha, costs, winners)


def _envelope(n_leaves: Ints, risks: Floats, by_size: Ints) -> tuple[list[int], list[float]]:
    """Candidates by rising size are the subtrees of a chain, so the pruner finds their envelope.

    Each link of the chain has the next link as one child, and one leaf of no risk that stands for
    all the leaves which the next candidate adds.
    """
    best = by_size[np.unique(n_leaves[by_size], return_index=True)[1]]
    links = np.arange(len(best) - 1, dtype=np.int32)
    parent = np.concatenate([[-1], links, links]).astype(np.int32)
    sizes = np.concatenate([np.ones(len(best), np.int64), np.diff(n_leaves[best])])
    path = find_path(parent, np.append(risks[best], np.zeros(len(links))), leaf_sizes=sizes)
    indices = np.searchsorted(n_leaves[best], path.n_leaves + n_leaves[best[0]] - 1)
    return best[indices].tolist(), path.alphas[1:].tolist()


def _checked(candidate: Any) -> tuple[int, float]:
    if np.shape(candidate) == (2,) and all(isinstance(part, Real) for part in candidate):
        n_leaves, risk = candidate
        if 1 <= n_leaves < 2**40 and n_leaves % 1 == 0 and math.isfinite(risk):
            return int(n_leaves), float(risk)
    raise ValueError(
        "A candidate must be (leaves, risk), with a whole number of leaves and a finite risk, "
        f"not {candidate!r}."
    )


class WrittenNode(msgspec.Struct, forbid_unknown_fields=True):
    """A `Node` in a JSON file."""

    risk: float
    children: list[WrittenNode] = []
    name: str | int | None = None

    def as_node(self) -> Node:
        name = None if self.name is None else str(self.name)
        return Node(self.risk, [child.as_node() for child in self.children], name)
