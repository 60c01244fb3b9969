"""The user's X, whether array or frame, as named columns."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from secateur.data.cells import Cells, cells_of_array, cells_of_pandas, cells_of_series
from secateur.model.schema import Notation
from secateur.support import some_of

_POLARS_KINDS = {"Float64": "f", "Float32": "f"} | {f"Int{bits}": "i" for bits in (8, 16, 32, 64)}


@dataclass(frozen=True, eq=False)
class Table:
    shape: tuple[int, int]
    names: list[str] | None
    cells: Callable[[int], Cells]
    # The whole of it, if all its columns are of these NumPy kinds. A frame may have to be copied.
    matrix: Callable[[str], NDArray[Any] | None]
    is_frame: bool = False
    is_numbered: bool = False  # a frame whose columns are 0, 1, 2, as pandas gives by default
    is_pandas: bool = False
    notations: Mapping[str, Notation] = field(default_factory=dict)  # of a file's columns, by name


def as_table(X: Any) -> Table:
    if isinstance(X, np.ndarray):
        return _array_table(as_array(X))
    if isinstance(X, Table):
        return X
    if is_dask(X):
        raise ValueError(
            "Only fit, predict, predict_proba and apply take a Dask frame. Pass X.compute()."
        )
    if "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X):
        raise ValueError("X is sparse, and a tree here needs dense columns. Pass X.toarray().")
    try:
        frame = nw.from_native(X, pass_through=True)
    except nw.exceptions.DuplicateError:
        raise _repeated_names(getattr(X, "column_names", None) or X.columns) from None
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, nw.DataFrame):
        return _frame_table(frame)
    return _array_table(as_array(X))


def is_dask(X: Any) -> bool:
    return type(X).__module__.startswith("dask") and hasattr(X, "map_partitions")


def as_array(values: Any) -> NDArray[Any]:
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), None, values.data)  # type: ignore[call-overload]
    array = np.asarray(values)
    if array.dtype.kind == "U" and isinstance(values, list | tuple):
        return np.asarray(values, dtype=object)  # or NumPy would turn numbers and NaN into text
    return array


def _array_table(array: NDArray[Any]) -> Table:
    if array.ndim != 2:
        raise ValueError(
            f"X must be a table, but its shape is {array.shape}. Reshape your data: one row is "
            "X.iloc[[0]], pd.DataFrame([row]) or array.reshape(1, -1); one column is X[[name]]."
        )
    return Table(
        array.shape,
        None,
        lambda index: cells_of_array(array[:, index], f"Column {index} of X"),
        lambda kinds: array if array.dtype.kind in kinds else None,
    )


def _frame_table(frame: nw.DataFrame[Any]) -> Table:
    labels: list[Any] = frame.columns
    names = [str(label) for label in labels]
    if len(set(names)) < len(names):
        raise _repeated_names(names)
    is_numbered = labels == list(range(len(labels)))
    shown = None if is_numbered else names
    native, is_pandas = frame.to_native(), frame.implementation.is_pandas()

    def cells(index: int) -> Cells:
        label, name = labels[index], f"Column {names[index]!r}"
        if is_pandas:
            return cells_of_pandas(native[label], name)
        return cells_of_series(frame.get_column(label), name)

    def matrix(kinds: str) -> NDArray[Any] | None:
        present: set[str]
        if is_pandas:
            present = {
                t.kind if isinstance(t, np.dtype) else "O" for t in set(native.dtypes.values)
            }
        elif frame.implementation.is_polars():
            present = {_POLARS_KINDS.get(t.__name__, "O") for t in set(map(type, native.dtypes))}
        elif frame.implementation.is_pyarrow() and {*map(str, native.schema.types)} == {"double"}:
            return (
                np.array([column.to_numpy() for column in native.columns]).T
                if "f" in kinds
                else None
            )
        else:
            return None
        return native.to_numpy() if present <= set(kinds) else None

    return Table(frame.shape, shown, cells, matrix, True, is_numbered, is_pandas)


def _repeated_names(names: Any) -> ValueError:
    repeated = [name for name, times in Counter(map(str, names)).items() if times > 1]
    return ValueError(f"X has duplicate column names: {some_of(repeated)}. Rename or drop them.")
