"""Synthetic rows: a real row, with some of its cells taken from rows that are like it."""

from __future__ import annotations

import numpy as np

from secateur.engine.predict import read_only_floats
from secateur.fit.guided.teacher import Teacher
from secateur.model.arrays import Bools, Floats, Ints

_N_SYNTHETIC = 8_000
_MOST_CELLS = 2_000_000  # fewer rows are made of a very wide table
_N_TREES = 6  # whose leaves say which rows are alike
_MIXED_SHARE = 0.5
_MIN_LEAF = 4


def with_synthetic_rows(
    real: Floats, counts: Ints, is_kept: Bools, teacher: Teacher, rng: np.random.Generator
) -> tuple[Floats, Ints]:
    """The real rows and then the synthetic ones; and for each, the real row that it began as.

    Cells of the columns `is_kept` are never swapped. A column of ids would else look useful, since
    an id would turn up only beside the rows that are like its own.
    """
    n_real, n_columns = real.shape
    n_synthetic = min(_N_SYNTHETIC, _MOST_CELLS // n_columns)
    marks = (np.arange(n_synthetic) + rng.random()) * (counts.sum() / max(n_synthetic, 1))
    sources = np.minimum(counts.cumsum().searchsorted(marks, side="right"), n_real - 1)
    table = np.concatenate([real, real[sources]])
    for turn in range(_N_TREES):
        leaves = teacher.random_tree(_MIN_LEAF).leaves(real)
        by_leaf, sizes = np.argsort(leaves, kind="stable"), np.bincount(leaves)
        own = leaves[sources[turn::_N_TREES]]
        rows, columns = ((rng.random((len(own), n_columns)) < _MIXED_SHARE) & ~is_kept).nonzero()
        places = (sizes.cumsum() - sizes)[own[rows]] + rng.integers(sizes[own[rows]])
        table[n_real + turn + _N_TREES * rows, columns] = real[by_leaf[places], columns]
    return read_only_floats(table), np.append(np.arange(n_real), sources)
