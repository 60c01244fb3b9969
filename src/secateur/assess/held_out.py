"""Predictions for rows that the predicting tree never saw."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from secateur.assess.resampling import Fit, inner_folds, outer_folds, run_many
from secateur.engine.folds import Folds
from secateur.engine.routing import Router
from secateur.estimators.fitting import Problem
from secateur.model.arrays import Floats, Ints
from secateur.model.fitted import Model


@dataclass(frozen=True, eq=False)
class Tested:
    """What one model said of its test rows."""

    rows: Ints
    counts: Ints
    values: Floats  # a row for each: probabilities, or one prediction
    root_value: Floats
    n_trained: int
    n_leaves: int

    @classmethod
    def by(cls, model: Model, problem: Problem, counts: Ints) -> Tested:
        rows, tree = np.flatnonzero(counts), model.tree
        leaves = Router(tree, model.is_split).leaves_of(problem.table, rows)
        return cls(
            rows, counts[rows], tree.value[leaves], tree.value[0], tree.count[0], model.n_leaves
        )


@dataclass(frozen=True, eq=False)
class HeldOut:
    """All the tests together. A test is one row in one fold."""

    problem: Problem
    parts: list[Tested]
    may_repeat: bool

    @cached_property
    def rows(self) -> Ints:
        return np.concatenate([part.rows for part in self.parts])

    @cached_property
    def values(self) -> Floats:
        return np.concatenate([part.values for part in self.parts])

    @cached_property
    def fold(self) -> Ints:
        return np.repeat(np.arange(len(self.parts)), [len(part.rows) for part in self.parts])

    @cached_property
    def counts(self) -> Floats:
        """A row that several folds test is shared among them, so that it counts once."""
        counts = np.concatenate([part.counts for part in self.parts]).astype(np.float64)
        return counts / np.bincount(self.rows)[self.rows] if self.may_repeat else counts

    @cached_property
    def weights(self) -> Floats:
        return self.counts * (self.problem.weights / self.problem.weights.max())[self.rows]

    def mean_and_error(self, values: Floats) -> tuple[float, float]:
        """Rows are taken as independent, or if there are groups, those are."""
        mean = float(np.average(values, weights=self.weights))
        excess, groups = self.weights * (values - mean), self.problem.groups
        squares: Any
        if groups is not None:
            squares = np.bincount(groups[self.rows], excess) ** 2
        elif self.may_repeat:
            copies = np.maximum(self.problem.counts[: self.rows.max() + 1], 1)
            squares = np.bincount(self.rows, excess) ** 2 / copies
        else:
            squares = excess**2 / self.counts
        return mean, float(np.sqrt(squares.sum()) / self.weights.sum())

    def by_row(self) -> Floats:
        """Each row's mean prediction over its tests; NaN if it had none."""
        n_rows = len(self.problem.table)
        sums = [np.bincount(self.rows, self.counts * own, n_rows) for own in self.values.T]
        with np.errstate(invalid="ignore"):
            return np.column_stack(sums) / np.bincount(self.rows, self.counts, n_rows)[:, None]


def out_of_fold(problem: Problem, cv: Any) -> tuple[HeldOut, Folds]:
    folds, inner = outer_folds(problem, cv)

    def run_fold(fit: Fit, number: int) -> Tested:
        trained, tested = folds.counts(number)
        if not trained.any():
            raise ValueError(f"Fold {number} of cv has no training row with any weight.")
        return Tested.by(
            fit(trained, inner_folds(problem, inner, trained, number)), problem, tested
        )

    held_out = HeldOut(problem, run_many(problem, run_fold, range(folds.n_folds)), folds.may_repeat)
    if len(held_out.rows) == 0:
        raise ValueError("cv tests no row that has any weight. Check its test indices.")
    return held_out, folds
