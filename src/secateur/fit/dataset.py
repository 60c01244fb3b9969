"""From checked inputs to a model: what `fit` does, and what resampling does many times over.

The user's y takes three forms. Its `Outcome` is what the model keeps: the task, classes and costs.
A `Target` is y bound to a loss and to some weights, for the engine. The `Response` holds the first
and makes the second, anew for each resample.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from secateur.engine.grow.greedy import GrowthSettings
from secateur.engine.predict import Router
from secateur.engine.presort.columns import SortedColumns, sort_columns
from secateur.engine.prune import least_cost_subtree
from secateur.engine.target import Sample, Target
from secateur.engine.workers import Workers
from secateur.fit.dispersion import Ratio, node_dispersions
from secateur.fit.folds import Folds, dealt_folds, given_folds, with_copies_together
from secateur.fit.procedure import Job
from secateur.model.arrays import Bools, Floats, Ints
from secateur.model.fitted import FollowUp, Model
from secateur.model.path import choose_entry
from secateur.model.schema import Schema
from secateur.model.tree import Tree
from secateur.settings import generator
from secateur.tasks.base import Outcome


@dataclass(frozen=True, eq=False)
class Response:
    """What an estimator makes of y."""

    outcome: Outcome
    y: Any  # class positions, numbers, or for survival (time, event) rows
    target: Callable[[Floats, Ints, bool], Target]  # for these weights and counts, bounded or not
    exposure: Floats | None = None


@dataclass(frozen=True, eq=False)
class Problem:
    params: dict[str, Any]
    schema: Schema
    table: Floats
    response: Response
    weights: Floats
    counts: Ints  # 0 for a row that takes no part
    units: Ints | None  # as engine/units.py defines them
    has_groups: bool  # so that the units are the user's, if perhaps joined by copies
    n_copies: int

    @cached_property
    def directions(self) -> Ints:
        return np.array([column.direction for column in self.schema.columns], np.int8)

    def sort(self, workers: Workers) -> SortedColumns:
        guard = bool(self.params["level_guard"])
        return sort_columns(self.table, self.schema, self.directions, guard, self.units, workers)

    def target(self, counts: Ints) -> Target:
        is_bounded = bool(self.directions.any())
        weights = self.weights if counts.all() else self.weights * (counts > 0)
        return self.response.target(weights, counts, is_bounded)

    def follow_up(self, tree: Tree, counts: Ints) -> FollowUp | None:
        if self.response.outcome.task != "survival":
            return None
        rows = np.flatnonzero(counts)
        leaves = Router(tree, tree.is_split).leaves(self.table)[rows]
        (time, event), weights = self.response.y[rows].T, (self.weights * counts)[rows]
        return FollowUp.of(leaves, time, weights * event, weights)

    def with_dispersion(self, tree: Tree, is_split: Bools, target: Target) -> Tree:
        """The tree with what its intervals need, if rows are not the units or it predicts rates."""
        is_rate = self.response.outcome.task == "rate"
        if self.units is None and not is_rate:
            return replace(tree, dispersion=None)
        rows = np.flatnonzero(self.counts)
        amount, size = (part[rows] for part in target.ratio_parts())
        leaves = Router(tree, is_split).leaves_of(self.table, rows)
        scale = float(np.abs(amount).max()) or 1.0  # so that no square overflows
        ratio = Ratio(
            amount / scale,
            size / size.max(),
            target.scaled_weights[rows],
            self.counts[rows].astype(float),
            leaves,
        )
        units = None if self.units is None else self.units[rows]
        are_counts = is_rate and not (amount % 1).any()
        event = 1 / scale if is_rate else None
        n_units, dispersion = node_dispersions(tree.parent, ratio, units, event, are_counts)
        return replace(tree, effective_count=n_units, dispersion=dispersion)

    def folds(self, cv: Any, counts: Ints, random_state: Any) -> Folds:
        """Folds of the rows that have a count. A splitter sees only the rows of `self.counts`."""
        classes = self.response.outcome.classes
        if isinstance(cv, Integral):
            strata = None if classes is None else self.response.y
            return dealt_folds(int(cv), counts, strata, self.units, generator(random_state))
        if hasattr(cv, "test_fold"):  # a PredefinedSplit, whose positions are the whole table's
            cv = cv.split()
        if not hasattr(cv, "split"):
            return given_folds(checked_pairs(cv, len(counts)), counts)
        # Rows that a resample left out are hidden from the splitter, so that it divides the rest.
        rows = np.flatnonzero((counts > 0) | (self.counts == 0))
        X = self.table if len(rows) == len(counts) else self.table[rows]
        y = self.response.y[rows]
        y = y[:, 1] if y.ndim == 2 else y  # survival is stratified by its events
        groups = self.units[rows] if self.has_groups and self.units is not None else None
        split = cv.split(X, y, groups)
        pairs = [(rows[train], rows[test]) for train, test in checked_pairs(split, len(rows))]
        if self.units is not None and not self.has_groups:
            return given_folds(with_copies_together(pairs, self.units, counts), counts)
        return given_folds(pairs, counts)


def fit_model(
    problem: Problem,
    columns: SortedColumns,
    counts: Ints,
    folds: Folds | None,
    workers: Workers,
    *,
    is_resample: bool = False,
) -> Model:
    """The pruned model of the rows that have a count. A resample keeps to the calling thread."""
    on_all_threads = not is_resample
    params, sample = problem.params, Sample.of(counts)
    settings = growth_settings(
        params, len(columns.facts), int(problem.counts.sum()), problem.n_copies
    )
    job = Job(columns, problem.target(counts), settings, workers)
    tree, path = job.grow(sample, on_all_threads=on_all_threads)
    if folds and folds.n_folds:
        path = job.validate(
            path, folds, problem.units, params["max_leaves"], on_all_threads=on_all_threads
        )

    if not is_resample:
        tree = problem.with_dispersion(tree, tree.is_split, job.target)
    blanks = columns.facts["n_blanks"].astype(np.int64)
    if sample.counts is not None or sample.size < len(counts):
        for place in np.flatnonzero(blanks):
            blanks[place] = counts[np.isnan(problem.table[:, place])].sum()
    outcome, follow_up = problem.response.outcome, problem.follow_up(tree, counts)
    grown = Model(
        problem.schema,
        outcome,
        tree,
        path,
        blanks,
        tree.is_split,
        0.0,
        follow_up,
        n_copies=problem.n_copies,
    )
    return pruned(grown, params["alpha"], params["rule"], params["max_leaves"])


def pruned(model: Model, alpha: Any, rule: str, max_leaves: int | None) -> Model:
    """The subtree that these three parameters ask for."""
    tree, path = model.tree, model.path
    if isinstance(alpha, str):
        # One row cannot be cross-validated, and its tree is the root.
        return model.at_entry(choose_entry(path.curve, rule) if path.curve else 0)
    n_grown = (len(tree.nodes) + 1) // 2
    limit = n_grown if max_leaves is None else min(int(max_leaves), n_grown)
    if alpha is None and limit == n_grown:
        return replace(model, is_split=tree.is_split, alpha=0.0)
    scaled = path.in_path_units(float(alpha or 0))
    subtree = model.with_splits(least_cost_subtree(tree, path, limit, scaled))
    is_optimal = subtree.entry == path.entry_at(scaled)
    return replace(subtree, alpha=float(alpha or 0)) if is_optimal else subtree


def has_given_folds(params: dict[str, Any]) -> bool:
    """Whether the user has said which row is in which fold."""
    cv = params["cv"]
    is_dealt = isinstance(cv, Integral) or (hasattr(cv, "split") and not hasattr(cv, "test_fold"))
    return params["alpha"] == "cv" and not is_dealt


def automatic_leaf_size(n_rows: int, n_copies: int) -> int:
    """5 distinct rows, so that no leaf is one person's or one mistake's; fewer in a tiny table."""
    n_distinct = n_rows - n_copies
    size = min(max(n_distinct // 10 - 4, 1), 5)
    return size if size == 1 else round(size * n_rows / n_distinct)


def growth_settings(
    params: dict[str, Any], n_columns: int, n_rows: int, n_copies: int = 0
) -> GrowthSettings:
    def size(value: Any) -> int | float:
        return int(value) if isinstance(value, Integral) else float(value)

    is_automatic = params["min_samples_leaf"] == "auto"
    price = 0.0 if params["alpha"] in ("cv", None) else float(params["alpha"])
    return GrowthSettings(
        max_depth=params["max_depth"],
        min_samples_split=size(params["min_samples_split"]),
        min_samples_leaf=automatic_leaf_size(n_rows, n_copies)
        if is_automatic
        else size(params["min_samples_leaf"]),
        min_impurity_decrease=params["min_impurity_decrease"],
        uses_surrogates=params["missing"] == "surrogate",
        runner_ups=min(int(params["runner_ups"]), n_columns - 1),
        lookahead=(int(params["max_leaves"]), price) if params["search"] == "lookahead" else None,
        stops_chains=is_automatic or params["alpha"] == "cv",
    )


def checked_pairs(pairs: Any, n_rows: int) -> list[tuple[Ints, Ints]]:
    checked = []
    for number, pair in enumerate(pairs):
        if not hasattr(pair, "__len__") or len(pair) != 2:
            raise ValueError(f"Fold {number} of cv is not a pair of (train, test) positions.")
        train, test = (_checked_rows(rows, n_rows, number) for rows in pair)
        checked.append((train, test))
    if not checked:
        raise ValueError("cv gave no folds. If it is a generator, it is used up: make it a list.")
    return checked


def _checked_rows(positions: Any, n_rows: int, number: int) -> Ints:
    rows = np.asarray(positions)
    if rows.dtype == bool and rows.shape == (n_rows,):
        return np.flatnonzero(rows)
    is_positions = rows.ndim == 1 and (rows.size == 0 or rows.dtype.kind in "iu")
    if not is_positions or (rows.size and not 0 <= rows.min() <= rows.max() < n_rows):
        raise ValueError(f"Fold {number} of cv must hold row positions from 0 to {n_rows - 1}.")
    return rows.astype(np.int32)
