"""Fitting many models on one table, and their predictions for rows that they never saw."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
from sklearn.model_selection import TimeSeriesSplit

from secateur.engine.predict import Router
from secateur.engine.workers import Workers, thread_count
from secateur.estimators.base import BaseTree
from secateur.fit.dataset import Dataset, read_dataset
from secateur.fit.folds import Folds, generator
from secateur.fit.procedure import LocalTrainer, fit_dataset, fit_model, presort
from secateur.fit.steering import is_start_from
from secateur.fit.units import mean_and_error
from secateur.model.arrays import Bools, Floats, Ints, sums_by
from secateur.model.fitted import Model, difference_from_a_fit, procedure_digest
from secateur.settings import check_option

Result = TypeVar("Result")
Fit = Callable[[Ints, Folds | None], Model]


def check_is_tree(estimator: Any) -> None:
    if not isinstance(estimator, BaseTree):
        raise ValueError(
            "The estimator must be a TreeClassifier(), TreeRegressor() or SurvivalTree(), not "
            f"{estimator!r:.60}. For a pipeline, use scikit-learn's cross_validate."
        )


def check_repeatable(estimator: Any, *, may_have_threshold: bool = False) -> None:
    """Refuse a tree that its parameters would not give again: the figures would be another's."""
    check_is_tree(estimator)
    if not estimator.__sklearn_is_fitted__():
        return
    model = estimator._model
    if may_have_threshold:
        model = replace(model, task=replace(model.task, operating_point=None))
    if difference := difference_from_a_fit(model):
        raise ValueError(
            f"This tree {difference}, which fitting it again would lose. Score it on other rows "
            "with evaluate(..., cv='prefit'), or pass an estimator that has not been fitted."
        )


def check_start_is_not_from(data: Dataset) -> None:
    if is_start_from(data):
        raise ValueError(
            "The given splits were learned from these same rows, so any figure on them "
            "would be optimistic. Score the tree on other rows, with evaluate(..., test=...) or "
            "evaluate --test; or give only the splits that are your own."
        )


def subject_of(data: Dataset) -> str:
    """What `report` knows the results of this procedure by."""
    return procedure_digest(fit_dataset(data, validates=False))


def dataset_of(
    estimator: Any, X: Any, y: Any, fitted: Model | None = None, **by_row: Any
) -> Dataset:
    """Checked inputs, with any randomness fixed so that threads cannot reorder it."""
    check_is_tree(estimator)
    data = read_dataset(
        fitted.settings if fitted else estimator._settings, X, y, fitted=fitted, **by_row
    )
    seed = data.settings.random_state
    if isinstance(seed, Integral):
        return data
    seed = int(generator(seed).integers(2**31))
    return replace(data, settings=data.settings._replace(random_state=seed))


def run_many(
    data: Dataset, run: Callable[[Fit, int], Result], numbers: Iterable[int]
) -> list[Result]:
    """Call `run` for each number, on threads. It is handed a function that fits one model."""
    numbers, cv = list(numbers), data.settings.cv
    n_inner = int(cv) if isinstance(cv, Integral) else getattr(cv, "n_splits", 10)
    n_trees = len(numbers) * (1 + n_inner if data.settings.is_validated else 1)
    n_threads = thread_count(data.settings.n_jobs)
    with Workers(n_threads, data.table.size, n_trees) as workers:
        columns = presort(data, workers)

        def fit(counts: Ints, folds: Folds | None) -> Model:
            return fit_model(LocalTrainer(data, columns, folds, workers.inline(), resample=counts))

        return workers.spread(lambda number: run(fit, number), numbers)


def outer_folds(data: Dataset, cv: Any) -> tuple[Folds, Any]:
    """The outer folds, and the `cv` to use inside each so that it keeps their order in time."""
    inner = data.settings.cv
    if cv is None:
        cv = 10 if isinstance(inner, Integral) else inner
    check_option("cv", cv)
    folds = data.folds(cv, data.rows.counts, data.settings.random_state)
    if folds.n_folds == 0:
        raise ValueError("One row cannot be divided into folds. Give more rows.")
    if isinstance(inner, Integral) and not isinstance(cv, Integral) and looks_forward(folds):
        inner = TimeSeriesSplit(inner, gap=getattr(cv, "gap", 0))
    return folds, inner


def inner_folds(data: Dataset, cv: Any, counts: Ints, number: int) -> Folds | None:
    if not data.settings.is_validated:
        return None
    n_rows = np.count_nonzero(counts)
    if isinstance(cv, TimeSeriesSplit) and not cv.test_size and n_rows - cv.gap <= 2 * cv.n_splits:
        # The first outer folds are too short for so many inner ones.
        cv = TimeSeriesSplit(max((n_rows - cv.gap) // 3, 2), gap=cv.gap)
    seed = [data.settings.random_state, number + 1]
    folds = data.folds(cv, counts, seed)
    if not any(folds.counts(fold)[1].any() for fold in range(folds.n_folds)):
        # One fixed validation set, which the outer fold has taken for itself.
        return data.folds(10, counts, seed)
    return folds


def looks_forward(folds: Folds) -> bool:
    """Whether every fold tests only rows that come after all those it trains on."""
    spans = (map(np.flatnonzero, folds.counts(number)) for number in range(folds.n_folds))
    return all(train.max(initial=0) < test.min(initial=2**62) for train, test in spans)


@dataclass(frozen=True, eq=False)
class Tested:
    """What one model said of its test rows."""

    rows: Ints
    counts: Ints
    leaves: Ints
    values: Floats  # a row for each: probabilities, or one prediction
    root_value: Floats
    n_trained: int
    n_leaves: int
    used_columns: list[int]

    @classmethod
    def by(cls, model: Model, data: Dataset, counts: Ints) -> Tested:
        rows, tree = np.flatnonzero(counts), model.tree
        leaves = Router(tree, model.is_split).leaves_of(data.table, rows)
        return cls(
            rows=rows,
            counts=counts[rows],
            leaves=leaves,
            values=tree.value[leaves],
            root_value=tree.value[0],
            n_trained=tree.count[0],
            n_leaves=model.n_leaves,
            used_columns=model.used_columns,
        )


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """All the tests together. A test is one row in one fold."""

    data: Dataset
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
        return self.counts * (self.data.rows.weights / self.data.rows.weights.max())[self.rows]

    def mean_and_error(self, values: Floats) -> tuple[float, float]:
        centre = float(np.average(values, weights=self.weights))
        excess, weight, copies = self._by_unit(
            slice(None), self.weights * (values - centre), self.weights
        )
        moments = np.array([excess.sum(), weight @ (excess / copies), excess @ (excess / copies)])
        return centre, float(mean_and_error(moments, weight.sum(), (weight**2 / copies).sum())[1])

    def error_of_sum(self, parts: Floats) -> float:
        """The standard error of a figure that each test moves by its part. They add up to 0."""
        excess, copies = self._by_unit(slice(None), parts)
        return float(np.sqrt(excess @ (excess / copies)))

    def effective_count(self, is_used: Bools) -> float:
        """How many independent units of equal weight these tests are worth."""
        weight, copies = self._by_unit(is_used, self.weights[is_used])
        return float(weight.sum() ** 2 / (weight @ (weight / copies) or 1))

    def _by_unit(self, tests: Any, *amounts: Floats) -> list[Floats]:
        """Each amount summed by unit, and last how many units each of those sums stands for."""
        units, rows = self.data.units, self.rows[tests]
        if units is None and not self.may_repeat:  # a count's copies in two folds are two units
            rows = np.arange(len(rows))
        indices = np.unique(rows if units is None else units[rows], return_inverse=True)[1]
        sums = [sums_by(indices, amount) for amount in (*amounts, self.counts[tests])]
        return sums if units is None else [*sums[:-1], np.ones(len(sums[0]))]

    def by_row(self) -> Floats:
        """Each row's mean prediction over its tests; NaN if it had none."""
        n_rows = len(self.data.table)
        sums = [np.bincount(self.rows, self.counts * column, n_rows) for column in self.values.T]
        with np.errstate(invalid="ignore"):
            return np.column_stack(sums) / np.bincount(self.rows, self.counts, n_rows)[:, None]


def out_of_fold(
    data: Dataset,
    folds: Folds,
    inner: Any,
    other_sizes: Callable[[Model], list[Model]] = lambda model: [],
) -> list[OutOfFold]:
    """The tests of each outer fold's chosen tree, and then those of each of its other sizes."""
    check_start_is_not_from(data)

    def run_fold(fit: Fit, number: int) -> list[Tested]:
        trained, tested = folds.counts(number)
        if not trained.any():
            raise ValueError(f"Fold {number} of cv has no training row with any weight.")
        model = fit(trained, inner_folds(data, inner, trained, number))
        return [Tested.by(subtree, data, tested) for subtree in (model, *other_sizes(model))]

    by_size = zip(*run_many(data, run_fold, range(folds.n_folds)), strict=True)
    held_out = [OutOfFold(data, list(parts), folds.may_repeat) for parts in by_size]
    if len(held_out[0].rows) == 0:
        raise ValueError("cv tests no row that has any weight. Check its test indices.")
    return held_out
