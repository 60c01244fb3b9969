"""What a worker does with one partition: bin it, deal it to folds, and add up its rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from numbers import Integral
from typing import Any

import dask
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from secateur.data.encoding import Encoder
from secateur.data.tables import as_table
from secateur.distributed.bins import Bins
from secateur.distributed.histograms import GREATEST, LEAST, SQUARES, add_to_bins
from secateur.distributed.survey import GROUP, row_values
from secateur.engine.predict import Router
from secateur.engine.target import Target
from secateur.fit.curve import Staircases, hold_out, moments_of
from secateur.fit.dispersion import products
from secateur.fit.folds import checked_pairs
from secateur.fit.units import row_keys
from secateur.model.arrays import Floats, Ints, sums_by
from secateur.model.path import PathArrays
from secateur.model.schema import Schema
from secateur.model.spellings import category_text
from secateur.model.tree import Tree
from secateur.settings import Settings

WHOLE = -1  # in place of a fold: the tree that trains on every row
_NEVER_TESTED = -2
MOST_BUCKETS = 1024  # standard errors count these, which are as independent as the units in them
_CELLS_PER_BLOCK = 400_000  # rows are decoded a few megabytes at a time

_FAN_IN = 4


@dataclass(frozen=True)
class Shape:
    """What is summed for each bin and class: rows, perhaps weight, perhaps target and exposure."""

    n_classes: int  # 0 for a number
    is_weighted: bool
    has_exposure: bool
    centre: float  # taken off the target, so that a large offset costs no digits

    @property
    def n_parts(self) -> int:
        return 1 + self.is_weighted + (self.n_classes == 0) + self.has_exposure

    def unpack(self, sums: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """The rows, the weight, the mass, and the mass times the centred target."""
        parts = list(np.moveaxis(sums, -1, 0))
        weighted_y = parts.pop(0) if self.n_classes == 0 else np.zeros(sums.shape[:-1])
        return parts[0], parts[self.is_weighted], parts[-1], weighted_y


@dataclass(frozen=True, eq=False)
class Partition:
    codes: Ints  # by row and column
    y: Floats  # a class's position, a number, or a rate
    weights: Floats | None
    exposure: Floats | None
    folds: Ints
    buckets: Ints | None = None  # of whole units, if rows are not the units; each within one fold

    def __sizeof__(self) -> int:  # for Dask, which spills to disk by it
        return sum(part.nbytes for part in vars(self).values() if part is not None)

    def blocks(self) -> Iterator[Partition]:
        step = _CELLS_PER_BLOCK // self.codes.shape[1] + 1
        for first in range(0, len(self.y), step):
            parts = (
                None if part is None else part[first : first + step] for part in vars(self).values()
            )
            yield Partition(*parts)  # type: ignore[arg-type]

    def row_weights(self) -> Floats:
        return np.ones(len(self.y)) if self.weights is None else self.weights

    def parts(self, shape: Shape) -> tuple[Floats, Ints]:
        """What each row adds to its bins, with its mass last; and its class."""
        parts = [np.ones(len(self.y))] + ([] if self.weights is None else [self.weights])
        parts += [] if self.exposure is None else [parts[-1] * self.exposure]
        if shape.n_classes:
            return np.column_stack(parts), self.y.astype(np.int32)
        amounts = parts[-1] * (self.y - shape.centre)
        return np.column_stack([amounts, *parts]), np.zeros(len(self.y), np.int32)


def cluster_folds(settings: Settings, n_rows: int, groups: Any) -> tuple[int, Ints | None]:
    """How many folds there are, and each row's if the user has dealt them."""
    cv = settings.cv
    if not settings.is_validated:
        return 0, None
    if isinstance(cv, Integral):
        return int(cv), None
    problem = "On Dask, cv must be a number, a KFold, a PredefinedSplit, or pairs of positions"
    if groups is not None or (
        hasattr(cv, "split") and type(cv).__name__ not in ("KFold", "PredefinedSplit")
    ):
        raise ValueError(f"{problem}; and with groups, a number.")
    pairs = checked_pairs(cv.split(np.empty((n_rows, 0))) if hasattr(cv, "split") else cv, n_rows)
    folds = np.full(n_rows, _NEVER_TESTED, np.int32)
    for number, (train, test) in enumerate(pairs):
        times = np.bincount(np.append(train, test), minlength=n_rows)
        if (times != 1).any() or (folds[test] != _NEVER_TESTED).any():
            raise ValueError(
                f"{problem}, in which each fold trains on all rows but those it alone tests."
            )
        folds[test] = number
    return len(pairs), folds


def bucket_count(schema: Schema, n_folds: int, has_groups: bool) -> int:
    """No worker sees enough rows to test for copies. But with two many-valued columns, rows that
    are equal by chance are too few to matter, so equal rows are simply kept together."""
    n_many_valued = sum(column.n_bins is not None for column in schema.columns)
    if not n_folds or not (has_groups or n_many_valued >= 2):
        return 0
    return n_folds * max(MOST_BUCKETS // n_folds, 1)


@dataclass(frozen=True, eq=False)
class Binner:
    encoder: Encoder
    bins: Bins
    classes: NDArray[Any] | None
    is_rate: bool
    n_folds: int
    seed: int
    n_buckets: int  # 0 if rows are the units

    def bin(self, part: Any, first_row: int, folds: Ints | None) -> Partition:
        y, weights, exposure, keep = row_values(part, self.classes is not None)
        if self.classes is not None:
            y = np.searchsorted(self.classes, y[0]).astype(np.uint16)[y[1]]
        if self.is_rate:
            exposure = np.ones(len(y)) if exposure is None else exposure
            y = y / np.where(keep, exposure, 1)
        table, buckets = self.encoder.encode(as_table(part)), None
        if folds is None and self.n_folds == 0:
            folds = np.full(len(part), _NEVER_TESTED, np.int8)
        elif folds is None:
            hashes = self._hashes(part, first_row, [*table.T, y.astype(np.float64)])
            folds = (hashes % self.n_folds).astype(np.min_scalar_type(-self.n_folds))
            buckets = (hashes % self.n_buckets).astype(np.int32) if self.n_buckets else None
        kept = (
            None if values is None else values[keep]
            for values in (self.bins.encode(table), y, weights, exposure, folds, buckets)
        )
        return Partition(*kept)  # type: ignore[arg-type]

    def _hashes(self, part: Any, first_row: int, columns: list[Floats]) -> Ints:
        """Of each row's group, content or position, so that partitioning makes no difference."""
        keys: Ints = np.arange(first_row, first_row + len(part), dtype=np.uint64)
        if GROUP in part:
            indices, names = part[GROUP].factorize()
            if (indices < 0).any():
                raise ValueError("groups is blank in some rows. Give each a group of its own.")
            keys = pd.util.hash_array(np.array([*map(category_text, names.tolist())], object))[
                indices
            ]
        elif self.n_buckets:
            keys = row_keys(columns)
        return pd.util.hash_array(keys ^ np.uint64(self.seed))


@dataclass(frozen=True, eq=False)
class Request:
    """Some nodes of one fold's tree whose sums are wanted."""

    fold: int
    router: Router
    slot_of_node: Ints  # -1 for the others


def sum_bins(
    part: Partition, bins: Bins, shape: Shape, requests: list[Request], n_slots: int
) -> tuple[Floats, Floats]:
    """Each wanted node's sums by bin, class and part; and the spread of its targets."""
    n_classes = max(shape.n_classes, 1)
    sums = np.zeros((n_slots, bins.firsts[-1] * n_classes * shape.n_parts))
    spreads = np.tile([np.inf, -np.inf, 0.0], (n_slots, 1))
    for block in part.blocks():
        table, (parts, labels) = bins.decode(block.codes), block.parts(shape)
        targets = block.y - shape.centre
        for request in requests:
            slots = request.slot_of_node[request.router.leaves(table)]
            slots[block.folds == request.fold] = -1
            add_to_bins(
                block.codes, bins.firsts, labels, n_classes, parts, targets, slots, sums, spreads
            )
    return sums.reshape(n_slots, -1, n_classes, shape.n_parts), spreads


def merge_bin_sums(
    one: tuple[Floats, Floats], other: tuple[Floats, Floats]
) -> tuple[Floats, Floats]:
    spreads = np.empty_like(one[1])
    for index, merge in ((LEAST, np.minimum), (GREATEST, np.maximum), (SQUARES, np.add)):
        spreads[:, index] = merge(one[1][:, index], other[1][:, index])
    return one[0] + other[0], spreads


def sum_leaves(
    part: Partition, bins: Bins, shape: Shape, requests: list[Request], n_slots: int
) -> Floats:
    """Each leaf's sums by class and part, and last that of its squared weights."""
    n_classes = max(shape.n_classes, 1)
    sums = np.zeros((n_slots * n_classes, shape.n_parts + 1))
    for block, slots, rows in _training_rows(part, bins, requests):
        parts, labels = block.parts(shape)
        for index, values in enumerate([*parts.T, block.row_weights() ** 2]):
            sums[:, index] += np.bincount(slots * n_classes + labels[rows], values[rows], len(sums))
    return sums.reshape(n_slots, n_classes, -1)


def sum_leaf_losses(
    part: Partition, bins: Bins, requests: list[Request], target: Target, means: Floats
) -> Floats:
    """Each leaf's weighted loss about its own mean."""
    losses, forecasts = np.zeros(len(means)), target.forecasts(means[:, None], 1)
    for block, slots, rows in _training_rows(part, bins, requests):
        by_row = target.for_scoring(block.y, block.exposure).held_out_losses(
            forecasts, 1, slots, rows
        )
        losses += np.bincount(slots, by_row * block.row_weights()[rows], len(means))
    return losses


def sum_rate_products(part: Partition, bins: Bins, requests: list[Request], n_slots: int) -> Floats:
    """For each leaf, what `dispersions` needs; and last, how many targets are not whole numbers."""
    sums = np.zeros((n_slots, 9))
    for block, slots, rows in _training_rows(part, bins, requests):
        assert block.exposure is not None
        weight, events = block.row_weights()[rows], (block.y * block.exposure)[rows]
        parts = np.column_stack([events * weight, block.exposure[rows] * weight, weight])
        is_fraction = ~np.isclose(events, events.round(), rtol=1e-12, atol=0)
        by_row = np.column_stack([parts, products(parts), parts[:, 1] * weight, is_fraction])
        sums += sums_by(slots, by_row, n_slots)
    return sums


def sum_moments(part: Partition, validation: Validation, anchor: int) -> Floats:
    sums = np.zeros((len(validation.alphas) + 1, 3))
    for _, staircases, weights in validation.staircases(part):
        sums += moments_of(staircases, weights, len(validation.alphas), anchor)
    return sums


def sum_buckets(part: Partition, validation: Validation, n_buckets: int) -> Floats:
    """By bucket, the weighted change in its loss at each entry, and last its weight."""
    sums = np.zeros((n_buckets, len(validation.alphas) + 1))
    for block, staircases, weights in validation.staircases(part):
        assert block.buckets is not None
        for part_staircases in staircases:
            owners = part_staircases.rows.repeat(np.diff(part_staircases.starts))
            np.add.at(
                sums,
                (block.buckets[owners], part_staircases.entries),
                part_staircases.changes * weights[owners],
            )
            np.add.at(
                sums[:, -1], block.buckets[part_staircases.rows], weights[part_staircases.rows]
            )
    return sums


@dataclass(frozen=True, eq=False)
class Validation:
    """What a worker needs to test each fold's tree on its own rows."""

    bins: Bins
    fold_trees: dict[int, tuple[Tree, PathArrays]]
    target: Target
    alphas: Floats

    def staircases(
        self, part: Partition
    ) -> Iterator[tuple[Partition, Iterator[Staircases], Floats]]:
        """For each block and fold: the block, its tested rows' staircases, and its weights."""
        for block in part.blocks():
            table = self.bins.decode(block.codes)
            scoring = self.target.for_scoring(block.y, block.exposure)
            weights = block.row_weights() / self.target.weights.max()
            for fold, grown in self.fold_trees.items():
                rows = np.flatnonzero(block.folds == fold)
                counts = np.ones(len(rows), np.int64)
                held_out = hold_out(*grown, self.alphas, table, scoring, rows=rows, counts=counts)
                yield block, held_out.staircases(scoring), weights


def _training_rows(
    part: Partition, bins: Bins, requests: list[Request]
) -> Iterator[tuple[Partition, Ints, Ints]]:
    """For each block and tree: the slots of the rows that the tree trains on, and those rows."""
    for block in part.blocks():
        table = bins.decode(block.codes)
        for request in requests:
            rows = np.flatnonzero(block.folds != request.fold)
            yield block, request.slot_of_node[request.router.leaves(table)[rows]], rows


def over_partitions(
    function: Callable[..., Any],
    merge: Callable[[Any, Any], Any],
    parts: Sequence[Any],
    *shared: Any,
) -> Any:
    """``function(part, *shared)`` for each part, merged on the workers.

    The order of merging is fixed, so the same sums come out whichever worker is quick, or is lost.
    """
    sent = dask.delayed(_Opaque(shared), traverse=False)
    results = [dask.delayed(_call)(function, part, sent) for part in parts]
    while len(results) > 1:
        groups = (results[first : first + _FAN_IN] for first in range(0, len(results), _FAN_IN))
        results = [dask.delayed(reduce)(merge, group) for group in groups]
    return results[0].compute()


class _Opaque:
    """Keeps Dask from taking dataclasses and tuples apart in search of tasks."""

    def __init__(self, arguments: tuple[Any, ...]) -> None:
        self.arguments = arguments


def _call(function: Callable[..., Any], part: Any, shared: _Opaque) -> Any:
    return function(part, *shared.arguments)
