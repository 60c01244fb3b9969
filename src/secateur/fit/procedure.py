"""The method: grow a tree, find its path, cross-validate that, and choose a size."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Protocol

import numpy as np

from secateur.engine.grow.greedy import GreedyBuilder
from secateur.engine.grow.grower import automatic_leaf_size
from secateur.engine.grow.lookahead import LookaheadBuilder
from secateur.engine.grow.reach import Reach
from secateur.engine.grow.structure import Grown, assemble
from secateur.engine.presort.columns import SortedColumns, sort_columns
from secateur.engine.prune import chosen_subtree
from secateur.engine.target import Sample
from secateur.engine.workers import Workers, thread_count
from secateur.fit.curve import (
    HeldOut,
    MomentsAt,
    hold_out,
    local_moments,
    testing_alphas,
    with_curve,
)
from secateur.fit.dataset import Dataset
from secateur.fit.folds import Folds, generator
from secateur.fit.guided.builder import GuidedBuilder
from secateur.fit.steering import fingerprint_of, is_start_from, read_rounding, read_start
from secateur.model.arrays import Floats, Ints
from secateur.model.fitted import Model
from secateur.settings import ROWS_FOR_PARTIAL_PATH

_CELLS_APART = 50_000_000  # up to which each thread may have a fold's lists of its own


class Trainer(Protocol):
    """Grows trees on rows, wherever those are: in memory, or on a cluster."""

    def grow(self) -> Model:
        """The tree of all the rows, with its path, and not yet pruned."""

    def validate(self, alphas: Floats) -> MomentsAt | None:
        """What each fold's tree loses on its held-out rows at each alpha. None with no folds."""


def fit_model(trainer: Trainer) -> Model:
    model = trainer.grow()
    if moments := trainer.validate(testing_alphas(model.path)):
        model = replace(model, path=with_curve(model.path, moments, model.settings))
    return chosen_subtree(model).without_unused_categories()


def fit_dataset(data: Dataset, *, validates: bool = True) -> Model:
    settings, counts, folds = data.settings, data.rows.counts, None
    if validates and settings.is_validated:
        folds = data.folds(settings.cv, counts, settings.random_state)
    n_trees = 1 + (folds.n_folds if folds else 0)
    with Workers(thread_count(settings.n_jobs), data.table.size, n_trees) as workers:
        return fit_model(LocalTrainer(data, presort(data, workers), folds, workers))


def presort(data: Dataset, workers: Workers) -> SortedColumns:
    rounding = read_rounding(data.settings.round_cuts, data.schema)
    guards = bool(data.settings.level_guard)
    return sort_columns(
        data.table, data.schema, workers, level_guard=guards, units=data.units, rounding=rounding
    )


def new_builder(
    data: Dataset, columns: SortedColumns, counts: Ints, is_strict: bool
) -> GreedyBuilder:
    settings = data.settings
    builder: Callable[..., GreedyBuilder] = GreedyBuilder
    if settings.is_guided:
        seed = int(generator(settings.random_state).integers(2**63))
        builder = partial(GuidedBuilder, schema=data.schema, units=data.units, seed=seed)
    elif settings.search == "lookahead" and settings.grow:
        builder = LookaheadBuilder
    elif (
        settings.max_leaves and not data.needs_whole_tree and counts.sum() >= ROWS_FOR_PARTIAL_PATH
    ):
        builder = partial(GreedyBuilder, reach=Reach(n_leaves=2 * int(settings.max_leaves)))
    return builder(
        columns=columns,
        target=data.target(counts),
        settings=settings,
        automatic_leaf_size=automatic_leaf_size(int(data.rows.counts.sum()), data.n_copies),
        start=read_start(settings, data.schema, is_strict=is_strict),
        events=data.task.events(settings, data.rows) if settings.min_events else np.empty(0),
    )


class LocalTrainer:
    """For a table in memory. `resample` has other counts for its rows, if they are drawn again."""

    def __init__(
        self,
        data: Dataset,
        columns: SortedColumns,
        folds: Folds | None,
        workers: Workers,
        resample: Ints | None = None,
    ) -> None:
        self._data, self._folds, self._workers = data, folds, workers
        self._is_resample = resample is not None
        self._counts = data.rows.counts if resample is None else resample
        self._builder = new_builder(data, columns, self._counts, is_strict=resample is None)

    def grow(self) -> Model:
        data, target, sample = self._data, self._builder.target, Sample.of(self._counts)
        grown = self._builder.build(sample, self._workers)
        tree, path = self._workers.call(assemble, grown, target, sample)
        if not self._is_resample:
            tree = data.with_dispersion(tree, tree.is_split, target)
        return Model(
            settings=data.settings,
            schema=data.schema,
            task=data.task,
            tree=tree,
            path=path,
            n_missing=self._count_missing(sample),
            is_split=tree.is_split,
            alpha=0.0,
            follow_up=data.task.follow_up(tree, data.table, data.rows, self._counts),
            n_copies=data.n_copies,
            fingerprint=None if self._is_resample else fingerprint_of(data, tree),
            start_is_from_its_rows=not self._is_resample and is_start_from(data),
        )

    def validate(self, alphas: Floats) -> MomentsAt | None:
        folds, workers, table = self._folds, self._workers, self._data.table
        if not (folds and folds.n_folds):
            return None
        settings, start = self._builder.settings, self._builder.start
        builder = replace(
            self._builder,
            settings=settings._replace(runner_ups=0),
            start=replace(start, is_strict=False),
            reach=Reach(alpha=float(alphas[0])) if self._builder.reach and alphas[0] else None,
        )
        target = builder.target

        def grow_fold(fold: int, threads: Workers) -> tuple[Grown, Sample, Ints, Ints]:
            sample, tested, counts = folds.divide(fold)
            return builder.build(sample, threads), sample, tested, counts

        def score_fold(fold: tuple[Grown, Sample, Ints, Ints]) -> HeldOut:
            grown, sample, tested, counts = fold
            tree, path = assemble(grown, target, sample)
            return hold_out(tree, path, alphas, table, target, rows=tested, counts=counts)

        # A tree that stops early is mostly its first few nodes, each of which is one thread's work.
        is_shared = builder.can_share_threads and not (builder.reach and table.size < _CELLS_APART)
        shared_cells = table.size if is_shared else 0
        held_out = workers.run_folds(grow_fold, score_fold, folds.n_folds, shared_cells)
        units = self._data.units
        return local_moments(held_out, folds.may_repeat, units, target, len(alphas), workers)

    def _count_missing(self, sample: Sample) -> Ints:
        n_missing = self._builder.columns.column_info["n_missing"].astype(np.int64)
        if sample.counts is not None or sample.size < len(self._counts):
            for index in np.flatnonzero(n_missing):
                n_missing[index] = self._counts[np.isnan(self._data.table[:, index])].sum()
        return n_missing
