"""The lookahead builder: rollouts on the rows themselves, of many cuts in many columns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from secateur.engine.grow.greedy import GreedyBuilder
from secateur.engine.grow.rollouts import Choice, SplitEvaluator, search_by_rollouts
from secateur.engine.grow.start import place_start
from secateur.engine.grow.structure import Grown, describe_nodes, estimate_nodes
from secateur.engine.predict import Router
from secateur.engine.split.state import SPLIT_TIE
from secateur.engine.target import Sample
from secateur.engine.workers import Workers
from secateur.model.arrays import Floats, Ints, Records
from secateur.model.tree import BY_MISSING, BY_SUBSET, LEFT

_QUANTILES = (0.25, 0.5, 0.75)
_MOST_COLUMNS = 64  # of a wider table, those whose own best split gains most
_SHORTLIST = 6  # columns
_SPREAD = (0.1, 0.3, 0.5, 0.7, 0.9)


class LookaheadBuilder(GreedyBuilder):
    can_share_threads = False

    def build(self, sample: Sample, workers: Workers) -> Grown:
        grower, target = self.grower(sample, workers), self.target
        max_leaves = int(self.settings.max_leaves or 1)
        alpha = 0.0 if self.settings.is_validated else float(self.settings.alpha or 0)
        with np.errstate(over="ignore"):
            price = np.ldexp(alpha, -target.exponent) * sample.total(target.scaled_weights)
        prices = min(price, np.finfo(float).max / max_leaves) * np.arange(max_leaves)
        evaluator = _ManyCuts(grower, self.grower(sample, workers), max_leaves)
        start = place_start(grower, self.start)
        structure, is_given = search_by_rollouts(evaluator, start, prices, workers.advance)
        self.columns.tidy_cuts(structure.splits)

        leaves = Router(structure).leaves(self.columns.table)
        criterion = target.criterion(sample, grower.is_plain)
        grown, _ = estimate_nodes(structure, target, sample, leaves, criterion=criterion)
        grown.nodes["is_given"] = is_given
        grown.note_gains()  # the kernel noted each column's best, and not the cut that it was given
        return grown


class _ManyCuts(SplitEvaluator):
    def risks(self, grown: Grown) -> Floats:
        target, of_node = (
            self.scratch.target,
            replace(grown, rows=grown.rows[: grown.nodes["stop"][0]]),
        )
        tree = describe_nodes(of_node, target, self.scratch.sample)
        return tree.risk * (tree.weight[0] / target.weights.max())

    def shortlist(self, job: Records) -> list[Choice]:
        """For the most promising columns, the cut that is best with an even tree under it.

        The best tree is often far from even, so cuts from across each such column are added.
        """
        columns = range(len(self.source.training.columns))
        if len(columns) > _MOST_COLUMNS:
            alone = [self.loss(job, Choice(column), 1) for column in columns]
            columns = sorted(np.argsort(alone, kind="stable")[:_MOST_COLUMNS].tolist())  # type: ignore[assignment]
        n_splits_deep = max(2, (self.max_leaves - 1).bit_length() - int(job["depth"][0]))
        searches = [_CutSearch(self, job, column, n_splits_deep) for column in columns]
        whole = self.scratch.pieces[0].nodes["loss"][0] or 1.0
        searches.sort(key=lambda search: np.float32(search.loss / whole))  # rounding breaks no tie
        leading = [search for search in searches[:_SHORTLIST] if search.loss < np.inf]
        return [*dict.fromkeys(choice for search in leading for choice in search.refined())]

    def loss(self, job: Records, choice: Choice, n_splits_deep: int) -> float:
        """The criterion's loss in the leaves; infinite if the column cannot split the node."""
        self.grow(self.scratch, job, choice, n_splits_deep)
        nodes = [piece.nodes for piece in self.scratch.pieces]
        if nodes[0]["split"][0] < 0:
            return np.inf
        return float(sum(part["loss"][part["split"] < 0].sum() for part in nodes))


class _CutSearch:
    """One column's best cut, judged some splits deep: at a few places, then by bisection."""

    def __init__(self, evaluator: _ManyCuts, job: Records, column: int, n_splits_deep: int) -> None:
        self._judge: Callable[[Choice], float] = lambda choice: evaluator.loss(
            job, choice, n_splits_deep
        )
        self._searched = self._best = Choice(column)
        self.loss = self._judge(self._searched)
        self._cuts: Ints = np.empty(0, np.intp)
        first = evaluator.scratch.pieces[0]
        if self.loss == np.inf or first.splits["test"][0] == BY_SUBSET:
            return
        source, split = evaluator.source.training, first.splits[0]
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
