"""The whole job on one sample: grow, find the path, and cross-validate it."""

from __future__ import annotations

from dataclasses import dataclass, replace

from secateur.engine.assembly import assemble
from secateur.engine.columns import SortedColumns
from secateur.engine.folds import Folds
from secateur.engine.growth import Grower, GrowthSettings, grow_greedily
from secateur.engine.lookahead import grow_looking_ahead
from secateur.engine.sample import Sample
from secateur.engine.targets import Target
from secateur.engine.validation import (
    Staircases,
    local_moments,
    score_fold,
    testing_alphas,
    with_curve,
)
from secateur.engine.workers import Workers
from secateur.model.path import PathArrays
from secateur.model.tree import Tree


@dataclass(frozen=True, eq=False)
class Job:
    columns: SortedColumns
    target: Target
    settings: GrowthSettings
    workers: Workers

    def grow(self, sample: Sample, *, on_all_threads: bool) -> tuple[Tree, PathArrays]:
        rules = self.settings.rules_for(sample, self.target)
        helpers = self.workers if on_all_threads else None

        def new_grower() -> Grower:
            return Grower(self.columns, self.target, sample, rules, helpers)

        if self.settings.lookahead:
            grown = grow_looking_ahead(new_grower, *self.settings.lookahead, self.workers)
        else:
            grown = grow_greedily(new_grower(), self.workers, on_all_threads=on_all_threads)
        return assemble(grown, self.target, sample)

    def validate(
        self, path: PathArrays, folds: Folds, max_leaves: int | None, *, on_all_threads: bool
    ) -> PathArrays:
        """The path with its curve."""
        alphas = testing_alphas(path)
        plain = replace(self, settings=replace(self.settings, runner_ups=0))

        def run_fold(number: int) -> Staircases:
            trained, tested = folds.counts(number)
            sample = Sample.of(trained)
            if sample.size == 0:
                raise ValueError(f"Fold {number} of cv has no training row with any weight.")
            tree, fold_path = plain.grow(sample, on_all_threads=False)
            return score_fold(tree, fold_path, alphas, self.columns.table, self.target, tested)

        run_all = self.workers.spread if on_all_threads else map
        scored = list(run_all(run_fold, range(folds.n_folds)))
        sums = local_moments(scored, folds.may_repeat, self.target.scaled_weights, len(alphas))
        return with_curve(path, sums, max_leaves)
