"""The arguments of `fit` that have one value per row: y, weights, counts, groups and exposure."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from secateur.data.cells import (
    Cells,
    Coded,
    Moments,
    as_coded,
    cells_of_array,
    cells_of_series,
    is_number,
)
from secateur.data.tables import as_array
from secateur.model.arrays import Floats, Ints

LARGEST = 1e290  # leaves room to add up any number of them
NEGLIGIBLE_WEIGHT = 1e-60  # of the largest: products of such weights would underflow
TARGET = "The target y"
MAX_CLASSES = 5_000


@dataclass(frozen=True, eq=False)
class Named:
    """An array with a name, as a series has, for callers that have no frame library."""

    name: str
    values: NDArray[Any]
    column_names: tuple[str, ...] = ()  # if it has several

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[Any]:
        return self.values


def check_aligned(X: Any, **by_row: Any) -> None:
    """Rows are paired by position. Refuse a pandas argument whose labels say to pair otherwise."""
    index: Any = getattr(X, "index", None)
    for name, values in by_row.items() if hasattr(index, "equals") else ():
        labels: Any = getattr(values, "index", None)
        if not hasattr(labels, "equals"):
            continue
        if len(labels) != len(index) or labels.equals(index) or labels.nlevels != index.nlevels:
            continue
        if labels.isin(index).all() and index.isin(labels).all():
            raise ValueError(
                f"{name} has the index of X in another order, and rows are paired by position. "
                f"Pass {name}.loc[X.index], or if the positions are right, {name}.to_numpy()."
            )


def read_vector(values: Any, name: str, n_rows: int) -> Cells:
    series = values
    if not isinstance(values, np.ndarray):
        series = nw.from_native(values, allow_series=True, pass_through=True)
    if isinstance(series, nw.Series):
        length, cells = len(series), cells_of_series(series, name)
    else:
        array = as_array(values)
        if array.ndim == 2 and array.shape[1] == 1 and name == TARGET:
            array = array[:, 0]
        if array.ndim != 1:
            raise ValueError(
                f"{name} should be a 1d array, with one value per row, not of shape {array.shape}."
            )
        length, cells = len(array), cells_of_array(array, name)
    if length != n_rows:
        raise ValueError(f"{name} has {length:,} values, but X has {n_rows:,} rows.")
    return cells


def read_numbers(values: Any, name: str, n_rows: int, *, non_negative: bool = False) -> Floats:
    return as_numbers(read_vector(values, name, n_rows), name, non_negative=non_negative)


def as_numbers(cells: Cells, name: str, *, non_negative: bool = False) -> Floats:
    if isinstance(cells, Moments):
        raise ValueError(f"{name} must be numbers, but holds dates.")
    if isinstance(cells, Coded):
        for value in cells.values:
            if not (is_number(value) or isinstance(value, bool)):
                raise ValueError(f"{name} must be numbers, but holds {value!r}.")
        cells = cells.spread(cells.values)[:]
    numbers = np.asarray(cells, np.float64)
    if not -LARGEST <= numbers.min() <= numbers.max() <= LARGEST:
        refuse_rows(np.isnan(numbers), f"{name} is NaN or blank")
        refuse_rows(np.isinf(numbers), f"{name} is infinite")
        refuse_rows(np.abs(numbers) > LARGEST, f"{name} is too large, beyond {LARGEST:g},")
    if non_negative:
        refuse_rows(numbers < 0, f"{name} is negative")
    return numbers


def read_weights(sample_weight: Any, counts: Any, n_rows: int) -> tuple[Floats, Ints]:
    """Each row's weight and count. Both are 0 for a row that takes no part."""
    weights, copies = np.ones(n_rows), np.ones(n_rows, np.int8)
    if sample_weight is not None:
        if np.isscalar(sample_weight):
            sample_weight = np.full(n_rows, sample_weight)
        weights = read_numbers(sample_weight, "sample_weight", n_rows, non_negative=True).copy()
    if counts is not None:
        numbers = read_numbers(counts, "counts", n_rows, non_negative=True)
        refuse_rows(numbers % 1 != 0, "counts is not a whole number", "Use sample_weight instead.")
        if not 0 < numbers.sum() < 2**53:
            raise ValueError("counts must add up to more than zero, and to less than 2**53.")
        copies = numbers.astype(np.int64)
        weights *= copies > 0
    if sample_weight is not None:
        if not weights.any():
            raise ValueError("sample_weight is zero for all rows. At least one must be above zero.")
        weights[weights < NEGLIGIBLE_WEIGHT * weights.max()] = 0
        copies *= weights > 0
    return weights, copies


def read_labels(y: Any, n_rows: int) -> tuple[NDArray[Any], Ints]:
    """The classes in sorted order, and each row's position among them."""
    cells = read_vector(y, TARGET, n_rows)
    if isinstance(cells, Moments):
        raise ValueError(
            "Unknown label type: y holds dates. Make them text to use them as classes."
        )
    coded = as_coded(cells)
    refuse_rows(coded.codes < 0, "The target y is NaN or blank")
    used = np.flatnonzero(np.bincount(coded.codes))
    values = [coded.values[index] for index in used]
    _check_labels(values)
    order = sorted(range(len(values)), key=values.__getitem__)
    rank = np.zeros(len(coded.values), np.int64)
    rank[used[order]] = np.arange(len(order))
    dtype: Any = object if isinstance(values[0], str) else None
    if isinstance(cells, np.ndarray):
        dtype = cells.dtype
    elif isinstance(y, np.ndarray) and y.dtype.kind == "U":
        dtype = str
    return np.array([values[index] for index in order], dtype), rank.take(coded.codes)


def _check_labels(values: list[Any]) -> None:
    for value in values:
        if isinstance(value, float) and not value.is_integer():
            cause = "is infinite in some rows" if np.isinf(value) else f"has values like {value:g}"
            raise ValueError(
                f"Unknown label type: continuous. The target y {cause}, which is no class. "
                "Use TreeRegressor to predict a number."
            )
        is_plain = isinstance(value, str | int | float)
        if not is_plain or isinstance(value, str) != isinstance(values[0], str):
            beside = f" beside {values[0]!r}" if is_plain else ""
            raise ValueError(
                f"Unknown label type: y holds {value!r}{beside}. "
                "Classes must be all text or all whole numbers: try y.astype(str)."
            )
    check_class_count(len(values))


def check_class_count(n_classes: int) -> None:
    if n_classes > MAX_CLASSES:
        raise ValueError(
            f"y has {n_classes:,} classes, and the limit is {MAX_CLASSES:,}. "
            "If it is a continuous amount, use TreeRegressor."
        )


def read_groups(groups: Any, n_rows: int) -> Ints | None:
    """A number for each group, in the sorted order of their names."""
    if groups is None:
        return None
    cells = read_vector(groups, "groups", n_rows)
    coded = as_coded(cells.values if isinstance(cells, Moments) else cells)
    refuse_rows(coded.codes < 0, "groups is blank", "Give each such row a group of its own.")
    keys = [(isinstance(value, str), value) for value in coded.values]
    return np.argsort(sorted(range(len(keys)), key=keys.__getitem__)).take(coded.codes)


def name_of(y: Any, otherwise: str = "y") -> str:
    name = getattr(y, "name", None)
    return name if isinstance(name, str) and name else otherwise


def refuse_rows(
    is_bad: Any, problem: str, way_out: str = "Correct or leave out those rows."
) -> None:
    if is_bad.any():
        raise ValueError(
            f"{problem} in {is_bad.sum():,} of {len(is_bad):,} rows, first at position "
            f"{is_bad.argmax()}. {way_out}"
        )
