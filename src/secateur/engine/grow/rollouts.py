"""A better small tree than greedy growth gives, by trying other splits and growing each one out.

The tree is settled from the top down. At each node of the best subtree so far, the shortlisted
splits are each completed greedily, and the one that gives the whole tree the least cost within its
leaf budget is kept. The greedy split is always on the list, so cost never rises. Leaves are not
shared out in advance: each time, a knapsack gives them to whichever branches now earn them.
"""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from secateur.engine.grow.grower import Grower
from secateur.engine.grow.start import Placed
from secateur.engine.grow.structure import Grown, PartialTree
from secateur.engine.jit.marks import kernel
from secateur.engine.prune import (
    combine_branches,
    first_least,
    least_risk_by_size,
    splits_for_first,
)
from secateur.engine.split.state import ANY_COLUMN, Output
from secateur.model.arrays import Bools, Floats, Records
from secateur.model.path import TIE
from secateur.model.tree import UNDECIDED, Structure

_VISITS_PER_LEAF = 3  # bounds the work by a count, so that results repeat

_combine_branches = kernel(combine_branches)


class Choice(NamedTuple):
    column: int
    n_low: int = 0  # 0 leaves the cut, or the set of categories, to the column's own search
    missing_side: int = UNDECIDED


GREEDY = Choice(ANY_COLUMN)


class SplitEvaluator(ABC):
    """Grows a node's choices out on a copy of its rows. `source` holds the tree that is settled."""

    def __init__(self, source: Grower, scratch: Grower, max_leaves: int) -> None:
        self.source, self.scratch, self.max_leaves = source, scratch, max_leaves

    @abstractmethod
    def shortlist(self, job: Records) -> list[Choice]:
        """The splits that are worth growing out, besides the greedy one."""

    @abstractmethod
    def risks(self, grown: Grown) -> Floats:
        """The summed risk of each node as a leaf."""

    def least_risks(self, job: Records, choice: Choice) -> Floats:
        """The summed risk of the best subtree of each size, if the node makes this split."""
        most = max(self.max_leaves - int(job["depth"][0]), 1)
        self.grow(self.scratch, job, choice, most - 1)
        grown = self.scratch.grown()
        structure, numbers = grown.numbered()
        risks = np.empty(len(numbers))
        risks[numbers] = self.risks(grown)
        return least_risk_by_size(structure.nodes["left"].copy(), risks, most)

    def grow(self, grower: Grower, job: Records, choice: Choice, n_splits_deep: int) -> None:
        source, pending = self.source.training, _forced(job, choice)
        start, stop, depth = (int(job[field][0]) for field in ("start", "stop", "depth"))
        is_listed = source.columns["coded_index"] >= job["n_histograms"]
        grower.training.lists[is_listed, : stop - start] = source.lists[is_listed, start:stop]
        grower.training.rows[: stop - start] = source.rows[start:stop]
        pending["start"], pending["stop"], pending["depth"] = 0, stop - start, 0
        grower.pieces.clear()
        grower.grow_all(pending, min(n_splits_deep, grower.params.max_depth - depth))


@dataclass(eq=False)
class _Node:
    job: Records  # one PENDING record
    least: Floats  # its branch's least risk with 1, 2, ... leaves; infinite with 1 if it is given
    parent: _Node | None
    made: Output | None = None  # its split, once it has been visited
    children: tuple[_Node, ...] = ()

    def combine_children(self, most: int) -> None:
        left, right = (child.least for child in self.children)
        self.least = np.full(min(len(left) + len(right), most), self.least[0])
        _combine_branches(left, right, self.least)

    def set_least(self, least: Floats, most: int) -> None:
        self.least, above = least, self.parent
        while above:
            above.combine_children(most)
            above = above.parent

    def share_leaves(self, n_leaves: int) -> Iterator[tuple[_Node, int]]:
        """The settled nodes of the best subtree of this size, in preorder, each with its leaves."""
        pending = [(self, n_leaves)]
        while pending:
            yield pending[-1]
            node, n_leaves = pending.pop()
            if n_leaves > 1 and node.children:
                (left, right), least = node.children, node.least[n_leaves - 1]
                on_right = 1 + splits_for_first(right.least, left.least, n_leaves - 2, least)
                pending += [(right, on_right), (left, n_leaves - on_right)]


def search_by_rollouts(
    evaluator: SplitEvaluator, start: Placed, prices: Floats, advance: Callable[[float], None]
) -> tuple[Structure, Bools]:
    """The best tree found, and in preorder which of its nodes were given.

    `prices` go by number of splits. `advance` is told of progress, in shares that add up to 1.
    """
    most, grower = evaluator.max_leaves, evaluator.source

    def as_node(placed: Placed, parent: _Node | None) -> _Node:
        if placed.made is None:
            return _Node(placed.job, evaluator.least_risks(placed.job, GREEDY), parent)
        node = _Node(placed.job, np.array([np.inf]), parent, placed.made)
        node.children = tuple(as_node(child, node) for child in placed.children)
        node.combine_children(most)
        return node

    def costs() -> Floats:
        return root.least + prices[: len(root.least)]

    root, remaining = as_node(start, None), 1.0
    for n_visits in itertools.count():
        subtree = list(root.share_leaves(first_least(costs()) + 1))
        # Once the visits are used up, the rest of the best subtree takes its greedy splits.
        may_search = n_visits < _VISITS_PER_LEAF * most
        waiting = [
            node
            for node, n_leaves in subtree
            if node.made is None and (n_leaves > 1 or (may_search and len(node.least) > 1))
        ]
        if not waiting:
            break
        node = min(waiting, key=lambda node: node.job["depth"][0])
        best, best_choice, best_least = costs().min(), GREEDY, node.least
        for choice in evaluator.shortlist(node.job) if may_search else ():
            node.set_least(evaluator.least_risks(node.job, choice), most)
            if (cost := costs().min()) < best - TIE * abs(best):
                best, best_choice, best_least = cost, choice, node.least
            advance(0)
        jobs = grower.grow_some(_forced(node.job, best_choice), cells=0)[::-1]
        node.made, node.least = grower.pieces.pop(), best_least
        node.children = tuple(
            _Node(job, evaluator.least_risks(job, GREEDY), node) for job in jobs[:, None]
        )
        if node.children:
            node.combine_children(most)
        node.set_least(node.least, most)
        advance(remaining / (n_visits + 4))  # the first nodes are the largest
        remaining -= remaining / (n_visits + 4)
    advance(remaining)
    return _as_structure(subtree), np.array([node.least[0] == np.inf for node, _ in subtree])


def _as_structure(subtree: list[tuple[_Node, int]]) -> Structure:
    tree, numbers = PartialTree(), [0]
    for node, n_leaves in subtree:
        number, made = numbers.pop(), node.made
        if made and n_leaves > 1:
            left = tree.split(number, made.splits, made.categories, made.nodes["heavier_side"][0])
            numbers += [left + 1, left]
    return tree.structure


def _forced(job: Records, choice: Choice) -> Records:
    copy = job.copy()
    copy["column"], copy["n_low"], copy["missing_side"] = choice
    return copy
