"""Which rows of a table take part."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from secateur.model.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Sample:
    """Some rows of a table, each standing for one or more. Folds and resamples are all of these."""

    rows: Ints  # rising
    counts: Ints | None  # by row of the table; None if each row that takes part counts once
    size: int  # with the counts

    @classmethod
    def of(cls, counts: Ints) -> Sample:
        """From the count of each row of the table: 0 leaves it out."""
        size, rows = int(counts.sum()), np.flatnonzero(counts).astype(np.uint32)
        return cls(rows, None if size == len(rows) else counts.astype(np.int64), size)

    def counted(self, per_copy: Floats) -> Floats:
        """A quantity by row of the table, times the counts."""
        return per_copy if self.counts is None else per_copy * self.counts

    def total(self, per_copy: Floats) -> float:
        return float(self.counted(per_copy).take(self.rows).sum())
