"""The arithmetic of each step of weakest-link pruning, as a textbook would set it out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, overload

import numpy as np

from secateur.engine.tree_sums import add_children_to_parents
from secateur.model.arrays import Floats, Ints
from secateur.model.path import TIE, PathArrays
from secateur.views.phrases import count_of, figure, plain
from secateur.views.tables import grid_text

MOST_LEAVES_PRINTED = 24


@dataclass(frozen=True)
class Link:
    """A split node t of the current tree, and what collapsing it would cost per leaf saved.

    Attributes
    ----------
    node : int or str
        Its number or name.
    risk, branch_risk : float
        R(t) and R(T_t): its risk as a leaf, and that of the leaves beneath it.
    n_leaves : int
        Of T_t.
    g : float
        The rise in risk for each leaf that is saved.
    is_weakest, goes : bool
        Whether it is a weakest link; and whether it is that or lies under one.
    """

    node: int | str
    risk: float
    branch_risk: float
    n_leaves: int
    g: float
    is_weakest: bool
    goes: bool


@dataclass(frozen=True, repr=False)
class Step:
    """The links of one tree; then the alpha at which the weakest go, and what is left.

    Attributes
    ----------
    number : int
        Counting from 1.
    links : tuple of Link
        The split nodes before the step.
    alpha : float
        At which the weakest go.
    n_leaves, risk
        Of the tree that is left.
    """

    number: int
    links: tuple[Link, ...]
    alpha: float
    n_leaves: int
    risk: float

    def __repr__(self) -> str:
        rows = [["node", "R(t)", "R(T_t)", "leaves", "g", ""]]
        for link in self.links:
            figures = (link.risk, link.branch_risk, link.n_leaves, link.g)
            fate = "← weakest" if link.is_weakest else "goes with it" if link.goes else ""
            rows.append([plain(link.node), *(figure(value, 6) for value in figures), fate])
        gone = ", ".join(plain(link.node) for link in self.links if link.is_weakest)
        return (
            f"Step {self.number}\n{grid_text(rows, left_aligned=(0, 5))}\n"
            f"At alpha {figure(self.alpha, 6)}, collapse {gone}: "
            f"{count_of(self.n_leaves, 'leaf')}, risk {figure(self.risk, 6)}."
        )


class Steps(Sequence[Step]):
    """Each step is worked out when it is asked for: all of a large tree's would not fit memory."""

    def __init__(
        self,
        path: PathArrays,
        parent: Ints,
        node_risks: Floats,
        factor: float,
        names: Sequence[str] | None,
    ) -> None:
        self._path, self._parent, self._names = path, parent, names
        self._node_risks, self._factor = node_risks, factor
        self._is_grown_split = np.bincount(parent[1:], minlength=len(parent)) > 0
        # Splits that save nothing go at alpha 0, in a step that comes before the first entry.
        has_idle_splits = (self._is_grown_split & (path.collapse_entry == 0)).any()
        self._entries = range(0 if has_idle_splits and not path.is_partial else 1, len(path.alphas))

    def __len__(self) -> int:
        return len(self._entries)

    @overload
    def __getitem__(self, index: int) -> Step: ...
    @overload
    def __getitem__(self, index: slice) -> list[Step]: ...
    def __getitem__(self, index: int | slice) -> Step | list[Step]:
        if isinstance(index, slice):
            return [self._step(entry) for entry in self._entries[index]]
        return self._step(self._entries[index])

    def __repr__(self) -> str:
        return self.to_text()

    def from_size(self, max_leaves: int) -> list[Step]:
        """The steps that start from a small tree.

        Parameters
        ----------
        max_leaves : int
            The size of that tree, at most.

        Returns
        -------
        list of Step
            Always with the last one.

        Examples
        --------
        >>> [step.n_leaves for step in tree.path_.steps().from_size(5)]
        [1]
        """
        sizes = np.append((~self._is_grown_split).sum(), self._path.n_leaves)
        n_larger = int((sizes[self._entries] > max_leaves).sum())
        return self[min(n_larger, len(self) - 1) :]

    def to_text(self, max_leaves: int = MOST_LEAVES_PRINTED) -> str:
        """Set out the steps.

        Parameters
        ----------
        max_leaves : int
            The size of the tree to start from, at most.

        Returns
        -------
        str
            A table for each step.

        Examples
        --------
        >>> tree.path_.steps().to_text().splitlines()[-1]
        'At alpha 0.46875, collapse 0: 1 leaf, risk 0.46875.'
        """
        shown = self.from_size(max_leaves)
        if not shown:
            return "The tree is a single leaf, or has only given splits: there is nothing to prune."
        parts = ["g = (R(t) - R(T_t)) / (leaves - 1)"]
        if n_hidden := len(self) - len(shown):
            size = self._path.n_leaves[self._entries[n_hidden] - 1]
            parts.append(f"Not shown: {count_of(n_hidden, 'step')} down to {size:,} leaves.")
        return "\n\n".join([*parts, *map(repr, shown)])

    def _step(self, entry: int) -> Step:
        path, parent, risk = self._path, self._parent, self._node_risks
        is_split = self._is_grown_split & (path.collapse_entry >= entry)
        is_leaf = ~is_split & np.append(True, is_split[parent[1:]])
        sums = np.column_stack([risk * is_leaf, is_leaf])
        add_children_to_parents(parent, sums)
        nodes = np.flatnonzero(is_split & ~path.is_given)
        branch_risk, n_leaves = sums[nodes].T
        g = (risk[nodes] - branch_risk) / (n_leaves - 1)
        g[np.abs(g) <= TIE * np.abs(risk[nodes])] = 0.0
        goes = path.collapse_entry[nodes] == entry
        is_topmost = (nodes == 0) | (path.collapse_entry[parent[nodes]] > entry)
        is_weakest = goes & (is_topmost | (g <= path.alphas[entry] * (1 + TIE)))
        links = map(
            Link,
            [self._names[node] for node in nodes.tolist()] if self._names else nodes.tolist(),
            self._scaled(risk[nodes]),
            self._scaled(branch_risk),
            n_leaves.astype(int).tolist(),
            self._scaled(g),
            is_weakest.tolist(),
            goes.tolist(),
        )
        alpha, left = self._scaled(path.alphas[entry]), self._scaled(path.risks[entry])
        number = self._entries.index(entry) + 1
        return Step(number, tuple(links), alpha, int(path.n_leaves[entry]), left)

    def _scaled(self, losses: Any) -> Any:
        return (self._path.in_user_units(losses) * self._factor).tolist()
