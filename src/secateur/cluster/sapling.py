"""One fold's tree while it grows."""

from __future__ import annotations

import numpy as np

from secateur.cluster.partition import Request
from secateur.engine.routing import Router
from secateur.model.arrays import Bools, Floats, Ints, Records
from secateur.model.tree import NODE, SPLIT, Tree


class Sapling:
    def __init__(self, fold: int) -> None:
        self.fold = fold
        self.nodes, self.splits = np.zeros(1, NODE), np.zeros(0, SPLIT)
        self.levels: Ints = np.zeros(0, np.int32)
        self.frontier: Ints = np.zeros(1, np.intp)  # the leaves that are yet to be searched
        self.cut_short: list[int] = []
        self.root_sums: Floats = np.empty(0)

    @property
    def n_leaves(self) -> int:
        return len(self.splits) + 1

    def request(self, nodes: Ints, first_slot: int) -> Request:
        slots = np.full(len(self.nodes), -1, np.int64)
        slots[nodes] = first_slot + np.arange(len(nodes))
        unknown = [np.empty(0)] * 7  # routing needs none of the nodes' figures
        tree = Tree(self.nodes, self.splits, self.levels, *unknown)  # type: ignore[arg-type]
        return Request(self.fold, Router(tree, tree.is_split), slots)

    def split(
        self, node: int, split: Records, levels: Ints, heavier_side: int, is_binned: Bools
    ) -> None:
        """Give a leaf two children. `split` is an array of one."""
        split = split.copy()
        split["levels_start"], split["levels_stop"] = (
            len(self.levels),
            len(self.levels) + len(levels),
        )
        if is_binned[split["column"][0]]:  # the next value may lie anywhere above the bin's top
            split["cut"] = split["above"] = split["below"] + 0.0
        self.nodes[node] = (len(self.nodes), len(self.splits), 0, 0, heavier_side)
        self.nodes = np.append(self.nodes, np.zeros(2, NODE))
        self.splits, self.levels = np.append(self.splits, split), np.append(self.levels, levels)

    def preorder(self) -> tuple[Ints, Ints, Ints]:
        """The nodes in preorder, and for each of those its parent's place and its depth."""
        left, found = self.nodes["left"].tolist(), []
        stack = [(0, -1, 0)]
        while stack:
            found.append(entry := stack.pop())
            if first := left[entry[0]]:
                stack += [(child, len(found) - 1, entry[2] + 1) for child in (first + 1, first)]
        order, parent, depth = np.array(found, np.int32).T.copy()
        return order, parent, depth
