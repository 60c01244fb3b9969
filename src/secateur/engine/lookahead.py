"""A better small tree than greedy growth gives, by trying other splits and growing each one out.

The tree is settled from the top down. At each node of the best subtree so far, the shortlisted
splits are each completed greedily, and the one that gives the whole tree the least cost within its
leaf budget is kept. The greedy split is always on the list, so cost never rises. Leaves are not
shared out in advance: each time, a knapsack gives them to whichever branches now earn them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from secateur.engine.growth import Grower, Grown
from secateur.engine.pruning import first_least
from secateur.engine.trials import GREEDY, Choice, Trials, dictated
from secateur.engine.workers import Workers
from secateur.model.arrays import Floats, Records
from secateur.model.path import TIE

MOST_LEAVES = 32
_VISITS_PER_LEAF = 3  # bounds the work by a count, so that results repeat


@dataclass
class _Node:
    job: Records  # one PENDING record
    least: Floats  # the least risk of its greedy completion with 1, 2, ... leaves
    is_visited: bool = False
    choice: Choice = GREEDY
    children: tuple[_Node, ...] = ()


def grow_looking_ahead(
    new_grower: Callable[[], Grower], max_leaves: int, alpha: float, workers: Workers
) -> Grown:
    grower = new_grower()
    trials, target = Trials(new_grower(), grower, max_leaves), grower.target
    with np.errstate(over="ignore"):
        price = np.ldexp(alpha, -target.exponent) * grower.sample.total(target.scaled_weights)
    prices = min(price, np.finfo(float).max / MOST_LEAVES) * np.arange(max_leaves)
    root = _Node(grower.root(), trials.least_risks(grower.root(), GREEDY))

    def costs() -> Floats:
        least = _least_risks(root, max_leaves)
        return least + prices[: len(least)]

    def best_subtree() -> list[tuple[_Node, int]]:
        return list(_share_leaves(root, first_least(costs()) + 1, max_leaves))

    n_visits = 0
    while True:
        # Once the visits are used up, the rest of the best subtree takes its greedy splits.
        may_search = n_visits < _VISITS_PER_LEAF * max_leaves
        waiting = [
            node
            for node, n_leaves in best_subtree()
            if not node.is_visited and (n_leaves > 1 or (may_search and len(node.least) > 1))
        ]
        if not waiting:
            break
        node = min(waiting, key=lambda node: node.job["depth"][0])
        best = costs().min()
        for choice in trials.shortlist(node.job) if may_search else ():
            kept, node.least = node.least, trials.least_risks(node.job, choice)
            if (cost := costs().min()) < best - TIE * abs(best):
                best, node.choice = cost, choice
            else:
                node.least = kept
            workers.advance(0)
        node.is_visited, n_visits = True, n_visits + 1
        jobs = grower.grow_some(dictated(node.job, node.choice), cells=0)[::-1]
        node.children = tuple(_Node(job, trials.least_risks(job, GREEDY)) for job in jobs[:, None])
    workers.advance(1)
    return _regrow(new_grower(), best_subtree())


def _least_risks(node: _Node, most: int) -> Floats:
    if not node.children:
        return node.least
    left, right = (_least_risks(child, most) for child in node.children)
    least = np.full(len(left) + len(right), np.inf)
    least[0] = node.least[0]
    for place, risk in enumerate(left, 1):
        stretch = least[place : place + len(right)]
        np.minimum(stretch, risk + right, out=stretch)
    return least[:most]


def _share_leaves(node: _Node, n_leaves: int, most: int) -> Iterator[tuple[_Node, int]]:
    """The settled nodes of the best subtree of this size, in preorder, each with its leaves."""
    yield node, n_leaves
    if n_leaves > 1 and node.children:
        left, right = (_least_risks(child, most) for child in node.children)
        sizes = np.arange(max(1, n_leaves - len(right)), min(len(left), n_leaves - 1) + 1)
        on_left = int(sizes[first_least(left[sizes - 1] + right[n_leaves - sizes - 1])])
        yield from _share_leaves(node.children[0], on_left, most)
        yield from _share_leaves(node.children[1], n_leaves - on_left, most)


def _regrow(grower: Grower, subtree: list[tuple[_Node, int]]) -> Grown:
    """Grow just this subtree, so that it is the first entry of its own path."""
    for node, n_leaves in subtree:
        grower.grow_some(dictated(node.job, node.choice), 0, None if n_leaves > 1 else 0)
    grown = grower.grown()
    # The kernel noted each column's best gain, and not that of the cut which it was told to make.
    losses, places = grown.nodes["loss"], grown.nodes["split"]
    gains = losses - np.bincount(grown.parent[1:], losses[1:], len(losses))
    grown.splits["gain"][places[places >= 0]] = np.maximum(gains[places >= 0], 0)
    return grown
