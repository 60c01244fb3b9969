"""Cutting a frame's columns into bins, and dealing its rows to folds."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from secateur.data.encoding import Encoder
from secateur.data.tables import as_table
from secateur.distributed.histograms import decode_bins, find_bins
from secateur.distributed.partition import MOST_BUCKETS, Partition
from secateur.distributed.survey import GROUP, Survey, row_values
from secateur.fit.dataset import checked_pairs
from secateur.fit.units import row_keys
from secateur.model.arrays import Floats, Ints
from secateur.model.schema import MICROSECONDS_PER_DAY, Schema
from secateur.model.spellings import level_text

_POINTS_PER_BIN = 16
_ROWS_SAMPLED = 25_000  # of a partition, for the quantiles of a column that has many values

_NEVER_TESTED = -2


@dataclass(frozen=True, eq=False)
class Sketch:
    """A column's distinct values with their counts; or, if they are many, quantiles of them."""

    values: Floats
    counts: Floats
    is_exact: bool

    @classmethod
    def of(cls, column: Floats, max_bins: int) -> Sketch:
        present = column[~np.isnan(column)]
        some = present[:: len(present) // _ROWS_SAMPLED + 1]
        values, counts = np.unique(some, return_counts=True)
        if len(values) <= max_bins and len(some) < len(present):
            some, (values, counts) = present, np.unique(present, return_counts=True)
        scale = np.float64(len(present) / max(len(some), 1))
        return cls(values, counts * scale, len(values) <= max_bins)._thinned(
            max_bins * _POINTS_PER_BIN
        )

    def merged(self, other: Sketch, max_bins: int) -> Sketch:
        values, places = np.unique(np.append(self.values, other.values), return_inverse=True)
        counts = np.bincount(places, np.append(self.counts, other.counts)).astype(np.float64)
        is_exact = self.is_exact and other.is_exact and len(values) <= max_bins
        return Sketch(values, counts, is_exact)._thinned(max_bins * _POINTS_PER_BIN)

    def bin_tops(self, max_bins: int) -> Floats:
        """The greatest value of each bin."""
        return (
            self.values if self.is_exact else np.append(self._thinned(max_bins).values[:-1], np.inf)
        )

    def _thinned(self, most: int) -> Sketch:
        if len(self.values) <= most:
            return self
        reached = self.counts.cumsum()
        kept = np.searchsorted(reached, np.linspace(0, reached[-1], most + 1)[1:-1])
        kept = np.unique(np.append(kept, len(reached) - 1))
        return Sketch(self.values[kept], np.diff(reached[kept], prepend=0), False)


@dataclass(frozen=True, eq=False)
class Bins:
    """Each column's bins, by their greatest values. After them comes one for blanks."""

    tops: list[Floats]

    @cached_property
    def firsts(self) -> Ints:
        """Where each column's bins start among all of them, and then their number."""
        return np.cumsum([0, *(len(own) + 1 for own in self.tops)])

    @cached_property
    def values(self) -> Floats:
        """For every bin a value that any cut between bins sends the same way as the bin's rows."""
        return np.concatenate([np.append(own, np.nan) for own in self.tops])

    def encode(self, table: Floats) -> Ints:
        codes = np.empty(table.shape[::-1], np.min_scalar_type(max(map(len, self.tops))))
        for place, tops in enumerate(self.tops):
            find_bins(table[:, place].copy(), tops, codes[place])
        return codes.T.copy()

    def decode(self, codes: Ints) -> Floats:
        table = np.empty(codes.shape)
        decode_bins(codes, self.firsts, self.values, table)
        table.flags.writeable = False
        return table


def binned_schema(found: Survey, max_bins: int) -> tuple[Schema, Bins]:
    columns, tops = [], []
    for column, sketch in zip(found.columns, found.sketches, strict=True):
        own = (
            np.arange(len(column.levels), dtype=float)
            if sketch is None
            else sketch.bin_tops(max_bins)
        )
        tops.append(own / MICROSECONDS_PER_DAY if column.kind == "date" else own)
        columns.append(
            column if sketch is None or sketch.is_exact else replace(column, n_bins=len(own))
        )
    return Schema(tuple(columns), is_named=True), Bins(tops)


def cluster_folds(params: dict[str, Any], n_rows: int, groups: Any) -> tuple[int, Ints | None]:
    """How many folds there are, and each row's if the user has dealt them."""
    cv = params["cv"]
    if params["alpha"] != "cv":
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
        own = (
            None if values is None else values[keep]
            for values in (self.bins.encode(table), y, weights, exposure, folds, buckets)
        )
        return Partition(*own)  # type: ignore[arg-type]

    def _hashes(self, part: Any, first_row: int, columns: list[Floats]) -> Ints:
        """Of each row's group, content or position, so that partitioning makes no difference."""
        keys: Ints = np.arange(first_row, first_row + len(part), dtype=np.uint64)
        if GROUP in part:
            places, names = part[GROUP].factorize()
            if (places < 0).any():
                raise ValueError("groups is blank in some rows. Give each a group of its own.")
            keys = pd.util.hash_array(np.array([*map(level_text, names.tolist())], object))[places]
        elif self.n_buckets:
            keys = row_keys(columns)
        return pd.util.hash_array(keys ^ np.uint64(self.seed))
