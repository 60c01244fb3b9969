"""The array types that pass between layers."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Records: TypeAlias = NDArray[Any]  # a structured dtype, named where the array is declared


def spans(starts: Ints, sizes: Ints) -> Ints:
    """The positions of several stretches of an array, one after another."""
    return np.arange(sizes.sum()) + np.repeat(starts - sizes.cumsum() + sizes, sizes)


def sums_by(indices: Ints, values: Floats, n_indices: int = 0) -> Floats:
    """The sum of the values in each place; of each column, if they are a matrix."""
    if values.ndim == 2:
        return np.column_stack([sums_by(indices, column, n_indices) for column in values.T])
    return np.bincount(indices, values, n_indices).astype(np.float64, copy=False)
