"""A better small tree than greedy growth gives, by trying other splits and growing each one out.

The tree is settled from the top down. At each node of the best subtree so far, the shortlisted
splits are each completed greedily, and the one that gives the whole tree the least cost within its
leaf budget is kept. The greedy split is always on the list, so cost never rises. Leaves are not
shared out in advance: each time, a knapsack gives them to whichever branches now earn them.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from secateur.engine.grow.greedy import GreedyBuilder
from secateur.engine.grow.grower import Grower
from secateur.engine.grow.start import Placed, place_start
from secateur.engine.grow.structure import (
    Grown,
    PartialTree,
    assemble,
    estimate_nodes,
    fall_in_loss,
)
from secateur.engine.jit.compiler import kernel
from secateur.engine.predict import Router
from secateur.engine.prune import (
    combine_branches,
    first_least,
    least_risk_by_size,
    splits_for_first,
)
from secateur.engine.split.state import ANY_COLUMN, SPLIT_TIE, Output
from secateur.engine.target import Sample
from secateur.engine.workers import Workers
from secateur.model.arrays import Floats, Ints, Records
from secateur.model.path import TIE
from secateur.model.tree import BY_MISSING, BY_SUBSET, LEFT, UNDECIDED, Structure

_VISITS_PER_LEAF = 3  # bounds the work by a count, so that results repeat

_QUANTILES = (0.25, 0.5, 0.75)
_MOST_COLUMNS = 64  # of a wider table, those whose own best split gains most
_SHORTLIST = 6  # columns
_SPREAD = (0.1, 0.3, 0.5, 0.7, 0.9)


class Choice(NamedTuple):
    column: int
    n_low: int = 0  # 0 leaves the cut, or the set of categories, to the column's own search
    missing_side: int = UNDECIDED


GREEDY = Choice(ANY_COLUMN)


_combine_branches = kernel(combine_branches)


@dataclass
class _Node:
    job: Records  # one PENDING record
    least: Floats  # the least risk of its greedy completion with 1, 2, ... leaves
    choice: Choice = GREEDY
    made: Output | None = None  # its split, once it has been visited
    children: tuple[_Node, ...] = ()


class LookaheadBuilder(GreedyBuilder):
    can_share_threads = False

    def build(self, sample: Sample, workers: Workers) -> Grown:
        grower, target = self.grower(sample, workers), self.target
        max_leaves = int(self.settings.max_leaves or 1)
        alpha = 0.0 if self.settings.is_validated else float(self.settings.alpha or 0)
        with np.errstate(over="ignore"):
            price = np.ldexp(alpha, -target.exponent) * sample.total(target.scaled_weights)
        prices = min(price, np.finfo(float).max / max_leaves) * np.arange(max_leaves)
        evaluator = SplitEvaluator(self.grower(sample, workers), grower, max_leaves)
        subtree = _best_subtree(grower, place_start(grower, self.start), evaluator, prices, workers)
        structure = _as_structure(subtree)
        self.columns.tidy_cuts(structure.splits)

        leaves = Router(structure).leaves(self.columns.table)
        criterion = target.criterion(sample, grower.is_plain)
        grown, _ = estimate_nodes(structure, target, sample, leaves, criterion=criterion)
        grown.nodes["is_given"] = [node.least[0] == np.inf for node, _ in subtree]
        # The kernel noted each column's best gain, and not that of the cut which it was given.
        is_split = grown.nodes["split"] >= 0
        grown.splits["gain"] = fall_in_loss(grown.parent, grown.nodes["loss"])[is_split]
        return grown


def _best_subtree(
    grower: Grower, start: Placed, evaluator: SplitEvaluator, prices: Floats, workers: Workers
) -> list[tuple[_Node, int]]:
    """Its nodes in preorder, each with its number of leaves. `prices` go by number of splits."""
    max_leaves = len(prices)

    def as_node(placed: Placed) -> _Node:
        if placed.made is None:
            return _Node(placed.job, evaluator.least_risks(placed.job, GREEDY))
        never_a_leaf, children = np.array([np.inf]), tuple(map(as_node, placed.children))
        return _Node(placed.job, never_a_leaf, made=placed.made, children=children)

    root = as_node(start)

    def costs() -> Floats:
        least = _least_risks(root, max_leaves)
        return least + prices[: len(least)]

    for n_visits in itertools.count():
        subtree = list(_share_leaves(root, first_least(costs()) + 1, max_leaves))
        # Once the visits are used up, the rest of the best subtree takes its greedy splits.
        may_search = n_visits < _VISITS_PER_LEAF * max_leaves
        waiting = [
            node
            for node, n_leaves in subtree
            if node.made is None and (n_leaves > 1 or (may_search and len(node.least) > 1))
        ]
        if not waiting:
            break
        node = min(waiting, key=lambda node: node.job["depth"][0])
        best = costs().min()
        for choice in evaluator.shortlist(node.job) if may_search else ():
            kept, node.least = node.least, evaluator.least_risks(node.job, choice)
            if (cost := costs().min()) < best - TIE * abs(best):
                best, node.choice = cost, choice
            else:
                node.least = kept
            workers.advance(0)
        jobs = grower.grow_some(forced_split(node.job, node.choice), cells=0)[::-1]
        node.made = grower.pieces.pop()
        node.children = tuple(
            _Node(job, evaluator.least_risks(job, GREEDY)) for job in jobs[:, None]
        )
    workers.advance(1)
    return subtree


def _least_risks(node: _Node, most: int) -> Floats:
    if not node.children:
        return node.least
    left, right = (_least_risks(child, most) for child in node.children)
    least = np.full(min(len(left) + len(right), most), node.least[0])
    _combine_branches(left, right, least)
    return least


def _share_leaves(node: _Node, n_leaves: int, most: int) -> Iterator[tuple[_Node, int]]:
    """The settled nodes of the best subtree of this size, in preorder, each with its leaves."""
    yield node, n_leaves
    if n_leaves > 1 and node.children:
        left, right = (_least_risks(child, most) for child in node.children)
        least = _least_risks(node, most)[n_leaves - 1]
        on_right = 1 + splits_for_first(right, left, n_leaves - 2, least)
        yield from _share_leaves(node.children[0], n_leaves - on_right, most)
        yield from _share_leaves(node.children[1], on_right, most)


def _as_structure(subtree: list[tuple[_Node, int]]) -> Structure:
    tree, numbers = PartialTree(), [0]
    for node, n_leaves in subtree:
        number, made = numbers.pop(), node.made
        if made and n_leaves > 1:
            left = tree.split(number, made.splits, made.categories, made.nodes["heavier_side"][0])
            numbers += [left + 1, left]
    return tree.structure


def forced_split(job: Records, choice: Choice) -> Records:
    copy = job.copy()
    copy["column"], copy["n_low"], copy["missing_side"] = choice
    return copy


class SplitEvaluator:
    def __init__(self, scratch: Grower, source: Grower, max_leaves: int) -> None:
        self.scratch, self.source, self._max_leaves = scratch, source.training, max_leaves

    def least_risks(self, job: Records, choice: Choice) -> Floats:
        """The summed risk of the best subtree of each size, if the node makes this split."""
        grower, depth = self.scratch, int(job["depth"][0])
        self._grow(job, choice, self._max_leaves - 1 - depth)
        grown = grower.grown()
        tree, _ = assemble(
            replace(grown, rows=grown.rows[: grown.nodes["stop"][0]]), grower.target, grower.sample
        )
        scale = tree.weight[0] / grower.target.weights.max()
        return least_risk_by_size(tree, max(self._max_leaves - depth, 1)) * scale

    def shortlist(self, job: Records) -> list[Choice]:
        """For the most promising columns, the cut that is best with an even tree under it.

        The best tree is often far from even, so cuts from across each such column are added.
        """
        columns = range(len(self.source.columns))
        if len(columns) > _MOST_COLUMNS:
            alone = [self.loss(job, Choice(column), 1) for column in columns]
            columns = sorted(np.argsort(alone, kind="stable")[:_MOST_COLUMNS].tolist())  # type: ignore[assignment]
        n_splits_deep = max(2, (self._max_leaves - 1).bit_length() - int(job["depth"][0]))
        searches = [_CutSearch(self, job, column, n_splits_deep) for column in columns]
        whole = self.scratch.pieces[0].nodes["loss"][0] or 1.0
        searches.sort(key=lambda search: np.float32(search.loss / whole))  # rounding breaks no tie
        leading = [search for search in searches[:_SHORTLIST] if search.loss < np.inf]
        return [*dict.fromkeys(choice for search in leading for choice in search.refined())]

    def loss(self, job: Records, choice: Choice, n_splits_deep: int) -> float:
        """The criterion's loss in the leaves; infinite if the column cannot split the node."""
        self._grow(job, choice, n_splits_deep)
        nodes = [piece.nodes for piece in self.scratch.pieces]
        if nodes[0]["split"][0] < 0:
            return np.inf
        return float(sum(part["loss"][part["split"] < 0].sum() for part in nodes))

    def _grow(self, job: Records, choice: Choice, n_splits_deep: int) -> None:
        grower, pending = self.scratch, forced_split(job, choice)
        start, stop, depth = (int(job[field][0]) for field in ("start", "stop", "depth"))
        is_listed = self.source.columns["coded_index"] >= job["n_histograms"]
        grower.training.lists[is_listed, : stop - start] = self.source.lists[is_listed, start:stop]
        grower.training.rows[: stop - start] = self.source.rows[start:stop]
        pending["start"], pending["stop"], pending["depth"] = 0, stop - start, 0
        grower.pieces.clear()
        while len(pending):
            pending = grower.grow_some(
                pending, max_depth=min(n_splits_deep, grower.params.max_depth - depth)
            )


class _CutSearch:
    """One column's best cut, judged some splits deep: at a few places, then by bisection."""

    def __init__(
        self, evaluator: SplitEvaluator, job: Records, column: int, n_splits_deep: int
    ) -> None:
        self._judge: Callable[[Choice], float] = lambda choice: evaluator.loss(
            job, choice, n_splits_deep
        )
        self._searched = self._best = Choice(column)
        self.loss = self._judge(self._searched)
        self._cuts: Ints = np.empty(0, np.intp)
        first = evaluator.scratch.pieces[0]
        if self.loss == np.inf or first.splits["test"][0] == BY_SUBSET:
            return
        source, split = evaluator.source, first.splits[0]
        rows = source.rows[job["start"][0] : job["stop"][0]]
        rows = rows[np.argsort(source.table[rows, column])]
        values = source.table[rows, column]
        n_present = int(np.count_nonzero(values == values))
        self._missing_side = int(split["missing_side"])

        sizes = (source.counts[rows] if len(source.counts) else np.ones(len(rows), int)).cumsum()
        cuts = np.flatnonzero(values[1:n_present] > values[: n_present - 1]) + 1
        params = evaluator.scratch.params
        limits: list[tuple[Any, float]] = [(sizes, params.min_leaf)]
        if params.min_events:
            limits.append((source.events[rows].cumsum(), params.min_events))
        for running, least in limits:
            of_missing = running[-1] - running[n_present - 1] if self._missing_side == LEFT else 0
            on_left = running[cuts - 1] + of_missing
            cuts = cuts[np.minimum(on_left, running[-1] - on_left) >= least]
        self._cuts = cuts
        if len(self._cuts) < 2 - (split["test"] == BY_MISSING):
            self._cuts = self._cuts[:0]
            return
        n_below = np.searchsorted(values[:n_present], split["below"], side="right")
        self._index = min(int(np.searchsorted(self._cuts, n_below)), len(self._cuts) - 1)
        self._tried = set() if split["test"] == BY_MISSING else {self._index}
        wanted = np.multiply(_QUANTILES, sizes[n_present - 1])
        for index in np.searchsorted(sizes[self._cuts - 1], wanted).tolist():
            self._try(index)

    def refined(self) -> list[Choice]:
        step = (len(self._cuts) + 7) // 8
        while step:
            centre = self._index
            self._try(centre - step)
            self._try(centre + step)
            step = (step + 1) // 2 if step > 1 else 0
        spread = [self._cuts[int(share * len(self._cuts))] for share in _SPREAD if len(self._cuts)]
        return [self._best, self._searched, *map(self._choice, spread)]

    def _choice(self, n_low: Any) -> Choice:
        return Choice(self._searched.column, int(n_low), self._missing_side)

    def _try(self, index: int) -> None:
        index = min(max(index, 0), len(self._cuts) - 1)
        if index in self._tried:
            return
        self._tried.add(index)
        choice = self._choice(self._cuts[index])
        if (loss := self._judge(choice)) < self.loss * (1 - SPLIT_TIE):
            self.loss, self._best, self._index = loss, choice, index
