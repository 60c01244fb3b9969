"""The teacher: the mean of a random forest and of boosted trees, all from the one grower."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from secateur.engine.grow.grower import CHAIN_DEPTH, Grower
from secateur.engine.predict import Router
from secateur.engine.presort.columns import SortedColumns
from secateur.engine.split.state import GrowthParams
from secateur.engine.target import Sample, Target
from secateur.engine.workers import Workers
from secateur.fit.guided.responses import Response
from secateur.model.arrays import Floats, Ints, sums_by
from secateur.tasks.losses import SquaredError
from secateur.tasks.regression import MeanTarget


class _Growth(NamedTuple):
    column_share: float  # from which each node chooses
    min_leaf: int
    max_depth: int


_FOREST_TREES, _FOREST_ROWS, _FOREST = 40, 0.7, _Growth(1 / 3, 2, 40)
_BOOSTED_TREES, _BOOSTED_ROWS, _BOOSTED = 100, 0.6, _Growth(1 / 2, 5, 4)
_LEARNING_RATE = 0.15
_WATCHED_ROWS, _PATIENCE = 0.2, 10  # boosting stops when so many trees have not helped those rows
# A forest's leaf has so many rows for each part of noise to one of signal, and is at most this
# share of the rows. With leaves of 2, it would hand every rare event on as a pattern.
_LEAF_PER_NOISE, _LARGEST_LEAF = 3, 1 / 40
_MOST_ROWS = 20_000  # that any one tree grows on
_COLUMN_SETS = 61  # from which a tree's nodes each take one


class Teacher:
    """It knows only the rows of `sample`. Every table that it is asked about starts with them."""

    def __init__(
        self,
        columns: SortedColumns,
        response: Response,
        sample: Sample,
        units: Ints | None,
        rng: np.random.Generator,
        workers: Workers,
    ) -> None:
        self._columns, self._response, self._sample = columns, response, sample
        self._rng, self._workers, rows = rng, workers, sample.rows
        self._units = None if units is None else units[rows]
        self._counts = (
            np.ones(len(rows), np.int64) if sample.counts is None else sample.counts[rows]
        )
        self._observed, self._weights = response.observed(rows), response.weights[rows]

    def predict(self, table: Floats, advance: Callable[[float], None]) -> Floats:
        """`advance` is told of progress, in shares that add up to 1."""
        boosted, unexplained = self._boosting(table, lambda share: advance(share / 2))
        noise = unexplained / max(1 - unexplained, 1e-9)
        leaf = min(_LEAF_PER_NOISE * noise, _LARGEST_LEAF * min(self._sample.size, _MOST_ROWS))
        growth = _FOREST._replace(min_leaf=max(int(leaf), _FOREST.min_leaf))
        return (boosted + self._forest(table, growth, lambda share: advance(share / 2))) / 2

    def random_tree(self, min_leaf: int) -> Router:
        """One such as the forest has."""
        counts = self._draw(self._counts, _FOREST_ROWS)
        return self._grow(self._response.target, counts, _FOREST._replace(min_leaf=min_leaf))

    def _forest(self, table: Floats, growth: _Growth, advance: Callable[[float], None]) -> Floats:
        """A ratio of sums over the trees, so that a leaf of little exposure has little say."""
        parts = np.column_stack([self._observed * self._weights[:, None], self._weights])
        sums = np.zeros((len(table), parts.shape[1]))
        for _ in range(_FOREST_TREES):
            counts = self._draw(self._counts, _FOREST_ROWS)
            tree = self._grow(self._response.target, counts, growth)
            leaves = tree.leaves(table)
            sizes = np.bincount(leaves[: len(counts)], counts, len(tree.steps))
            by_leaf = _leaf_sums(tree, leaves, counts, parts) / np.maximum(sizes, 1)[:, None]
            sums += by_leaf.take(leaves, axis=0)
            advance(1 / _FOREST_TREES)
        return sums[:, :-1] / sums[:, -1:]

    def _boosting(self, table: Floats, advance: Callable[[float], None]) -> tuple[Floats, float]:
        """Its predictions, and the share of the watched rows' squared error that it left.

        Each tree is grown on one number per row, and takes a Newton step in every score.
        """
        response, observed, weights = self._response, self._observed, self._weights
        watched = self._watched()
        trained, one_case = self._counts - watched, response.one_case(self._sample)
        overall = np.average(observed, axis=0, weights=weights * self._counts)
        scores = np.tile(response.score_of(overall), (len(table), 1))
        losses: list[float] = []
        by_table_row = np.zeros(len(self._columns.table))
        for turn in range(_BOOSTED_TREES):
            means = response.means_of(scores[: len(observed)])
            residuals = observed - means
            losses.append((weights * watched) @ np.einsum("ij,ij->i", residuals, residuals))
            if turn - np.argmin(losses) > _PATIENCE:
                advance(1 - turn / _BOOSTED_TREES)
                break
            by_table_row[self._sample.rows] = residuals @ self._direction(turn)
            target = MeanTarget(SquaredError(), by_table_row, response.weights)
            counts = self._draw(trained, _BOOSTED_ROWS)
            tree = self._grow(target, counts, _BOOSTED)
            leaves, counted = tree.leaves(table), counts * weights
            steps = _leaf_sums(tree, leaves, counted, residuals)
            steps /= _leaf_sums(tree, leaves, counted, response.variance(means)) + one_case
            steps = _LEARNING_RATE * np.clip(steps, -response.largest_step, response.largest_step)
            scores += steps.take(leaves, axis=0)
            advance(1 / _BOOSTED_TREES)
        return response.means_of(scores), min(losses) / losses[0] if losses[0] else 1.0

    def _direction(self, turn: int) -> Floats:
        """Of a few classes each is taken in turn; of many, one random half against the other."""
        n_scores = self._observed.shape[1]
        if n_scores <= 8:
            return np.eye(n_scores)[turn % n_scores]
        return self._rng.choice([-1.0, 1.0], n_scores)

    def _watched(self) -> Ints:
        """The copies that boosting is not trained on. Units stay whole."""
        units = self._units
        if units is None or units.min() < 0:  # each copy is a unit of its own
            watched = self._thinned(self._counts, _WATCHED_ROWS)
        else:
            watched = self._counts * (self._rng.random(units.max() + 1) < _WATCHED_ROWS)[units]
        return watched if (watched < self._counts).any() else 0 * watched

    def _draw(self, counts: Ints, share: float) -> Ints:
        share = min(share, _MOST_ROWS / np.count_nonzero(counts))
        drawn = self._thinned(counts, share)
        return drawn if drawn.any() else counts

    def _thinned(self, counts: Ints, share: float) -> Ints:
        if self._sample.counts is None:  # the same, several times quicker
            return counts * (self._rng.random(len(counts)) < share)
        return self._rng.binomial(counts, share)

    def _grow(self, target: Target, counts: Ints, growth: _Growth) -> Router:
        columns, by_table_row = self._columns, np.zeros(len(self._columns.table), np.int64)
        by_table_row[self._sample.rows] = counts
        n_columns = len(columns.column_info)
        ranks = self._rng.random((_COLUMN_SETS, n_columns)).argsort(axis=1)
        params = GrowthParams(
            min_leaf=growth.min_leaf,
            min_events=0.0,
            min_split=2 * growth.min_leaf,
            max_depth=growth.max_depth,
            min_gain=0.0,
            uses_surrogates=False,
            n_runner_ups=0,
            chain_depth=CHAIN_DEPTH,
            varies_columns=True,
        )
        grower = Grower(
            columns,
            target,
            Sample.of(by_table_row),
            params,
            self._workers,
            events=np.empty(0),
            barred=ranks >= np.ceil(growth.column_share * n_columns),
        )
        grower.grow_all(grower.root())
        structure, _ = grower.grown().numbered()
        columns.tidy_cuts(structure.splits)
        return Router(structure)


def _leaf_sums(tree: Router, leaves: Ints, weights: Floats | Ints, by_row: Floats) -> Floats:
    """The weighted sum of each column, over the first rows of `leaves`."""
    leaves, n_nodes = leaves[: len(by_row)], len(tree.steps)
    if by_row.shape[1] <= 4:
        return sums_by(leaves, by_row * weights[:, None], n_nodes)
    members = weights, leaves, np.arange(len(leaves) + 1)
    return scipy.sparse.csc_array(members, (n_nodes, len(leaves))) @ by_row
