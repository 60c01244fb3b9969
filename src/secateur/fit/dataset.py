"""The arguments of `fit`, checked and encoded."""

from __future__ import annotations

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from secateur.data.encoding import Encoder
from secateur.data.learning import (
    categorical_indices,
    column_names,
    learn_schema,
    missing_codes,
    with_categories_named,
    with_directions,
)
from secateur.data.tables import Table, as_table
from secateur.data.vectors import check_aligned, read_groups, read_weights
from secateur.engine.predict import Router
from secateur.engine.target import Target
from secateur.fit.dispersion import Ratio, node_dispersions
from secateur.fit.folds import (
    Folds,
    checked_pairs,
    dealt_folds,
    generator,
    given_folds,
    with_copies_together,
)
from secateur.fit.units import find_units
from secateur.model.arrays import Bools, Floats, Ints
from secateur.model.fitted import Model
from secateur.model.schema import Schema
from secateur.model.tree import Tree
from secateur.settings import DEFAULTS, Settings
from secateur.tasks import TASKS
from secateur.tasks.base import Observations, Task
from secateur.tasks.rate import Rate


@dataclass(frozen=True, eq=False)
class Dataset:
    settings: Settings
    schema: Schema
    task: Task
    table: Floats
    rows: Observations
    units: Ints | None  # as fit/units.py defines them
    has_groups: bool  # so that the units are the user's, if perhaps joined by copies
    n_copies: int
    needs_whole_tree: bool = False  # whatever `max_leaves` is, to be pruned on other risks

    def target(self, counts: Ints | None = None) -> Target:
        rows = self.rows.with_counts(self.rows.counts if counts is None else counts)
        return self.task.target(self.settings, rows, bool(self.schema.directions.any()))

    def folds(self, cv: Any, counts: Ints, random_state: Any) -> Folds:
        """Folds of the rows that have a count."""
        if isinstance(cv, Integral):
            strata = None if self.task.classes is None else self.rows.y
            return dealt_folds(int(cv), counts, strata, self.units, generator(random_state))
        if hasattr(cv, "test_fold"):  # a PredefinedSplit, whose positions are the whole table's
            cv = cv.split()
        if not hasattr(cv, "split"):
            return given_folds(checked_pairs(cv, len(counts)), counts)
        # Rows that a resample left out are hidden from the splitter, so that it divides the rest.
        rows = np.flatnonzero((counts > 0) | (self.rows.counts == 0))
        X = self.table if len(rows) == len(counts) else self.table[rows]
        y = self.rows.y[rows]
        y = y[:, 1] if y.ndim == 2 else y  # survival is stratified by its events
        groups = self.units[rows] if self.has_groups and self.units is not None else None
        split = cv.split(X, y, groups)
        pairs = [(rows[train], rows[test]) for train, test in checked_pairs(split, len(rows))]
        if self.units is not None and not self.has_groups:
            return given_folds(with_copies_together(pairs, self.units, counts), counts)
        return given_folds(pairs, counts)

    def with_dispersion(self, tree: Tree, is_split: Bools, target: Target) -> Tree:
        """The tree with what its intervals need, if the textbook's would be too narrow."""
        is_rate, counts = isinstance(self.task, Rate), self.rows.counts
        if self.units is None and not is_rate:
            return replace(tree, dispersion=None)
        rows = np.flatnonzero(counts)
        amount, size = (part[rows] for part in target.ratio_parts())
        scale = float(np.abs(amount).max()) or 1.0  # so that no square overflows
        ratio = Ratio(
            amount=amount / scale,
            size=size / size.max(),
            weight=target.scaled_weights[rows],
            counts=counts[rows].astype(float),
            leaves=Router(tree, is_split).leaves_of(self.table, rows),
        )
        n_units, dispersion = node_dispersions(
            tree.parent,
            ratio,
            units=None if self.units is None else self.units[rows],
            event=1 / scale if is_rate else None,
            are_counts=self.settings.criterion == "poisson" and not (amount % 1).any(),
        )
        return replace(tree, effective_count=n_units, dispersion=dispersion)


def read_dataset(
    settings: Settings,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    counts: Any = None,
    exposure: Any = None,
    fitted: Model | None = None,
    will_grow: bool = False,
) -> Dataset:
    """With `fitted`, the rows are encoded by that model's schema and classes.

    If splits will grow on them, they teach it the categories whose names it has dropped.
    """
    if fitted:  # there will be no folds, and a loaded model has only the name of its splitter
        settings = settings._replace(cv=DEFAULTS.cv, search=DEFAULTS.search)
    settings.check()
    settings.check_exposure(exposure)
    if not (isinstance(settings.cv, Integral) or hasattr(settings.cv, "split")):
        settings = settings._replace(cv=list(settings.cv))  # a generator serves only once
    if y is None:
        raise ValueError("A tree requires y to be passed, but the target y is None.")
    check_aligned(
        X, y=y, exposure=exposure, sample_weight=sample_weight, groups=groups, counts=counts
    )
    if fitted and fitted.task.has_exposure and exposure is None:
        raise ValueError("This tree's rates are per unit of exposure, so these rows need theirs.")
    source = as_table(X)
    schema, table = _encoded(settings, source, fitted)
    if fitted and will_grow:
        sources = Encoder.of(fitted).sources(source) or range(source.shape[1])
        schema, table = with_categories_named(schema, table, lambda at: source.cells(sources[at]))

    classes = fitted.task.classes if fitted else None
    task, values = TASKS[settings.task_name].read(settings, y, len(table), classes)
    exposures = task.read_exposure(exposure, values)
    weights, copies = read_weights(sample_weight, counts, len(table))
    if exposures is not None:
        copies *= exposures > 0
        if not copies.any():
            raise ValueError("exposure is zero in every row that has any weight.")

    units, n_copies = read_groups(groups, len(table)), 0
    if counts is None and not _has_given_folds(settings):
        units, n_copies = find_units(table, schema, values, np.flatnonzero(copies), units)
    return Dataset(
        settings=settings,
        schema=schema,
        task=replace(task, has_exposure=exposure is not None),
        table=table,
        rows=Observations(values, exposures, weights, copies),
        units=units,
        has_groups=groups is not None,
        n_copies=n_copies,
    )


def _encoded(settings: Settings, source: Table, fitted: Model | None) -> tuple[Schema, Floats]:
    if fitted:
        if source.shape[0] == 0:
            raise ValueError("X has no rows.")
        return fitted.schema, Encoder.of(fitted, reads_all=True).encode(source)
    names = column_names(source)
    listed = categorical_indices(settings.categorical_features, names)
    schema, table = learn_schema(source, listed, missing_codes(settings.missing_values, names))
    return with_directions(settings.monotonic_cst, schema), table


def _has_given_folds(settings: Settings) -> bool:
    """Whether the user has said which row is in which fold."""
    return settings.is_validated and (
        isinstance(settings.cv, list) or hasattr(settings.cv, "test_fold")
    )
