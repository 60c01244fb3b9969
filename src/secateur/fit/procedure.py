"""The whole job on one sample: grow, find the path, and cross-validate it."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from secateur.engine.grow.greedy import Grower, Grown, GrowthSettings, grow_greedily, join_pieces
from secateur.engine.grow.lookahead import grow_looking_ahead
from secateur.engine.grow.structure import assemble
from secateur.engine.presort.columns import SortedColumns
from secateur.engine.target import Sample, Target
from secateur.engine.workers import MIN_CELLS_FOR_THREADS, Workers, is_on_cluster
from secateur.fit.curve import HeldOut, hold_out, local_moments, testing_alphas, with_curve
from secateur.fit.folds import Folds
from secateur.model.arrays import Ints
from secateur.model.path import PathArrays
from secateur.model.tree import Tree

# A growing tree needs about as much memory as the table. From this size on, threads therefore work
# on each fold in pairs: one scores the last fold while the other splits the next one's root.
CELLS_FOR_PAIRS = 10_000_000


@dataclass(frozen=True, eq=False)
class Job:
    columns: SortedColumns
    target: Target
    settings: GrowthSettings
    workers: Workers

    def grow(self, sample: Sample, *, on_all_threads: bool) -> tuple[Tree, PathArrays]:
        grown = self._grow(sample, self.workers.n_threads if on_all_threads else 0)
        call = self.workers.call if on_all_threads else operator.call
        return call(assemble, grown, self.target, sample)

    def _grow(self, sample: Sample, n_threads: int) -> Grown:
        """On so many of the workers' threads or, with 0, on the calling one."""
        rules = self.settings.rules_for(sample, self.target)

        def new_grower() -> Grower:
            helpers = self.workers if n_threads else None
            return Grower(self.columns, self.target, sample, rules, helpers)

        if self.settings.lookahead:
            return grow_looking_ahead(new_grower, *self.settings.lookahead, self.workers)
        call = self.workers.call if n_threads else operator.call
        return call(join_pieces, *grow_greedily(new_grower(), self.workers, n_threads))

    def validate(
        self,
        path: PathArrays,
        folds: Folds,
        units: Ints | None,
        max_leaves: int | None,
        *,
        on_all_threads: bool,
    ) -> PathArrays:
        """The path with its curve."""
        alphas, workers, table = testing_alphas(path), self.workers, self.columns.table
        plain = replace(self, settings=replace(self.settings, runner_ups=0))

        def grow_fold(number: int, n_threads: int) -> Callable[[], HeldOut]:
            """Gives the rest of the fold's work, which needs one thread and little memory."""
            sample, *tested = _divide(folds, number)
            grown = plain._grow(sample, n_threads)
            return lambda: hold_out(
                *assemble(grown, plain.target, sample), alphas, table, plain.target, *tested
            )

        numbers = range(folds.n_folds)
        is_large = table.size >= CELLS_FOR_PAIRS and not self.settings.lookahead
        if on_all_threads and is_large and workers.n_threads > 1 and not is_on_cluster():
            n_pairs = min(workers.n_threads // 2, folds.n_folds)
            share = -(-workers.n_threads // n_pairs)
            with Workers(n_pairs, MIN_CELLS_FOR_THREADS) as leaders:
                ends = leaders.map(lambda number: workers.submit(grow_fold(number, share)), numbers)
            held_out = [end.result() for end in ends]
        else:
            run_all = workers.spread if on_all_threads else map
            held_out = list(run_all(lambda number: grow_fold(number, 0)(), numbers))
        run_each = workers.each if on_all_threads else map
        sums = local_moments(held_out, folds.may_repeat, units, self.target, len(alphas), run_each)
        return with_curve(path, sums, max_leaves)


def _divide(folds: Folds, number: int) -> tuple[Sample, Ints, Ints]:
    """What the fold trains on, the rows that it tests, and their counts."""
    trained, tested = folds.counts(number)
    sample, rows = Sample.of(trained), np.flatnonzero(tested)
    if sample.size == 0:
        raise ValueError(f"Fold {number} of cv has no training row with any weight.")
    return sample, rows.astype(np.uint32), tested.take(rows)
