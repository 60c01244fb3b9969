"""Trying a split for lookahead: on a copy of a node's rows, with greedy growth beneath it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from secateur.engine.assembly import assemble
from secateur.engine.growth import Grower
from secateur.engine.kernels.state import ANY_COLUMN, SPLIT_TIE
from secateur.engine.pruning import least_risk_by_size
from secateur.model.arrays import Floats, Ints, Records
from secateur.model.tree import BY_BLANK, BY_SUBSET, LEFT, UNDECIDED

_QUANTILES = (0.25, 0.5, 0.75)
_MOST_COLUMNS = 64  # of a wider table, those whose own best split gains most
_SHORTLIST = 6  # columns
_SPREAD = (0.1, 0.3, 0.5, 0.7, 0.9)


class Choice(NamedTuple):
    column: int
    n_low: int = 0  # 0 leaves the cut, or the set of levels, to the column's own search
    blank_side: int = UNDECIDED


GREEDY = Choice(ANY_COLUMN)


def dictated(job: Records, choice: Choice) -> Records:
    copy = job.copy()
    copy["column"], copy["n_low"], copy["blank_side"] = choice
    return copy


class Trials:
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
        n_levels = max(2, (self._max_leaves - 1).bit_length() - int(job["depth"][0]))
        searches = [_CutSearch(self, job, column, n_levels) for column in columns]
        whole = self.scratch.pieces[0].nodes["loss"][0] or 1.0
        searches.sort(key=lambda search: np.float32(search.loss / whole))  # rounding breaks no tie
        leading = [search for search in searches[:_SHORTLIST] if search.loss < np.inf]
        return [*dict.fromkeys(choice for search in leading for choice in search.refined())]

    def loss(self, job: Records, choice: Choice, n_levels: int) -> float:
        """The criterion's loss in the leaves; infinite if the column cannot split the node."""
        self._grow(job, choice, n_levels)
        nodes = [piece.nodes for piece in self.scratch.pieces]
        if nodes[0]["split"][0] < 0:
            return np.inf
        return float(sum(own["loss"][own["split"] < 0].sum() for own in nodes))

    def _grow(self, job: Records, choice: Choice, n_levels: int) -> None:
        grower, pending = self.scratch, dictated(job, choice)
        start, stop, depth = (int(job[field][0]) for field in ("start", "stop", "depth"))
        is_listed = self.source.columns["coded_place"] >= job["n_summed"]
        grower.training.lists[is_listed, : stop - start] = self.source.lists[is_listed, start:stop]
        grower.training.rows[: stop - start] = self.source.rows[start:stop]
        pending["start"], pending["stop"], pending["depth"] = 0, stop - start, 0
        grower.pieces.clear()
        while len(pending):
            pending = grower.grow_some(
                pending, max_depth=min(n_levels, grower.rules.max_depth - depth)
            )


class _CutSearch:
    """One column's best cut, judged some levels deep: at a few places, then by bisection."""

    def __init__(self, trials: Trials, job: Records, column: int, n_levels: int) -> None:
        self._judge: Callable[[Choice], float] = lambda choice: trials.loss(job, choice, n_levels)
        self._own = self._best = Choice(column)
        self.loss = self._judge(self._own)
        self._cuts: Ints = np.empty(0, np.intp)
        first = trials.scratch.pieces[0]
        if self.loss == np.inf or first.splits["test"][0] == BY_SUBSET:
            return
        source, split = trials.source, first.splits[0]
        rows = source.rows[job["start"][0] : job["stop"][0]]
        rows = rows[np.argsort(source.table[rows, column])]
        values = source.table[rows, column]
        n_present = int(np.count_nonzero(values == values))
        self._blank_side = int(split["blank_side"])

        sizes = (source.counts[rows] if len(source.counts) else np.ones(len(rows), int)).cumsum()
        cuts = np.flatnonzero(values[1:n_present] > values[: n_present - 1]) + 1
        on_left = sizes[cuts - 1] + (sizes[-1] - sizes[n_present - 1]) * (self._blank_side == LEFT)
        self._cuts = cuts[np.minimum(on_left, sizes[-1] - on_left) >= trials.scratch.rules.min_leaf]
        if len(self._cuts) < 2 - (split["test"] == BY_BLANK):
            self._cuts = self._cuts[:0]
            return
        own = np.searchsorted(values[:n_present], split["below"], side="right")
        self._place = min(int(np.searchsorted(self._cuts, own)), len(self._cuts) - 1)
        self._tried = set() if split["test"] == BY_BLANK else {self._place}
        wanted = np.multiply(_QUANTILES, sizes[n_present - 1])
        for place in np.searchsorted(sizes[self._cuts - 1], wanted).tolist():
            self._try(place)

    def refined(self) -> list[Choice]:
        step = (len(self._cuts) + 7) // 8
        while step:
            centre = self._place
            self._try(centre - step)
            self._try(centre + step)
            step = (step + 1) // 2 if step > 1 else 0
        spread = [self._cuts[int(share * len(self._cuts))] for share in _SPREAD if len(self._cuts)]
        return [self._best, self._own, *map(self._choice, spread)]

    def _choice(self, n_low: Any) -> Choice:
        return Choice(self._own.column, int(n_low), self._blank_side)

    def _try(self, place: int) -> None:
        place = min(max(place, 0), len(self._cuts) - 1)
        if place in self._tried:
            return
        self._tried.add(place)
        choice = self._choice(self._cuts[place])
        if (loss := self._judge(choice)) < self.loss * (1 - SPLIT_TIE):
            self.loss, self._best, self._place = loss, choice, place
