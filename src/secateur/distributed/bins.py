"""Cutting columns into bins: one for each value if they are few, and else at quantiles."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from secateur.distributed.histograms import decode_bins, find_bins
from secateur.model.arrays import Floats, Ints

_POINTS_PER_BIN = 16
_ROWS_SAMPLED = 25_000  # of a partition, for the quantiles of a column that has many values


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
        values, indices = np.unique(np.append(self.values, other.values), return_inverse=True)
        counts = np.bincount(indices, np.append(self.counts, other.counts)).astype(np.float64)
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
    """Each column's bins, by their greatest values. After them comes one for missing values."""

    tops: list[Floats]

    @cached_property
    def firsts(self) -> Ints:
        """Where each column's bins start among all of them, and then their number."""
        return np.cumsum([0, *(len(tops) + 1 for tops in self.tops)])

    @cached_property
    def values(self) -> Floats:
        """For every bin a value that any cut between bins sends the same way as the bin's rows."""
        return np.concatenate([np.append(tops, np.nan) for tops in self.tops])

    def encode(self, table: Floats) -> Ints:
        codes = np.empty(table.shape[::-1], np.min_scalar_type(max(map(len, self.tops))))
        for index, tops in enumerate(self.tops):
            find_bins(table[:, index].copy(), tops, codes[index])
        return codes.T.copy()

    def decode(self, codes: Ints) -> Floats:
        table = np.empty(codes.shape)
        decode_bins(codes, self.firsts, self.values, table)
        table.flags.writeable = False
        return table
