"""One column of the user's data, from any library, as one of three plain forms.

The forms are a numeric array, a datetime64 array (wrapped in `Moments`), and `Coded`.
"""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import compress, repeat
from numbers import Real
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from secateur.model.arrays import Bools, Floats, Ints
from secateur.model.spellings import is_null

EXACT_INTEGERS = 2**53
_SHORT = 2000  # rows that Python codes faster than a frame library starts up
_FIRST_ROWS = 2000  # which mostly show every category, and spare a pass over the rest


@dataclass(frozen=True, eq=False)
class Coded:
    """Distinct values, and for each row the position of its own, or -1 for a blank."""

    codes: Ints
    values: list[Any]
    is_ordered: bool = False
    is_declared: bool = False  # a category by its type, whatever its values look like

    def without(self, is_dropped: list[bool]) -> Coded:
        """The same cells, with these values made blanks."""
        is_kept = ~np.array(is_dropped, bool)
        codes = np.append(np.where(is_kept, is_kept.cumsum() - 1, -1), -1).take(self.codes)
        return replace(self, codes=codes, values=list(compress(self.values, is_kept)))

    def spread(self, by_value: Any) -> Spread:
        return Spread(np.append(np.asarray(by_value, np.float64), np.nan), self)


@dataclass(frozen=True, eq=False)
class Spread:
    """A number for each value. Slicing it gives a number for each of those rows."""

    by_value: Floats
    cells: Coded

    def __getitem__(self, rows: slice) -> Floats:
        return self.by_value.take(self.cells.codes[rows])


@dataclass(frozen=True, eq=False)
class Moments:
    values: NDArray[np.datetime64]  # in UTC if zoned
    is_zoned: bool = False


Cells: TypeAlias = NDArray[Any] | Moments | Coded


def cells_of_series(series: nw.Series[Any], name: str) -> Cells:
    series = series.alias("cells")  # Polars would take a name such as "^a.*$" for a pattern
    dtype = series.dtype
    if dtype.is_integer() and series.null_count() == 0:
        return series.to_numpy()
    if dtype == nw.Decimal:  # by way of text, since a direct cast is not the nearest float
        return _decimals(series)
    if dtype == nw.Float32:  # left narrow, so that a missing-value code is matched at that width
        return series.to_numpy()
    if dtype.is_numeric():
        numbers = (series if dtype == nw.Float64 else series.cast(nw.Float64)).to_numpy()
        if dtype.is_integer() and (np.abs(numbers) >= EXACT_INTEGERS).any():
            return _coded_series(series)
        return numbers
    if isinstance(dtype, nw.Datetime):
        if dtype.time_zone:
            series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return Moments(series.to_numpy(), is_zoned=bool(dtype.time_zone))
    if dtype == nw.Date and not series.implementation.is_pandas_like():
        return Moments(series.to_numpy())
    if dtype.is_nested() or dtype in (nw.Duration, nw.Time):
        raise _unusable(name, dtype)
    if dtype in (nw.String, nw.Boolean, nw.Categorical, nw.Enum):
        return _coded_series(series)
    return cells_of_array(np.fromiter(series.to_list(), object, len(series)), name)


def cells_of_pandas(series: Any, name: str) -> Cells:
    """As `cells_of_series`. Wrapping a column of a plain type costs more than reading it."""
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "iuf":
        return np.asarray(series.to_numpy())
    if series.dtype.name == "category":
        return _coded_categories(series.array)
    if series.dtype.name in ("str", "string", "object") and len(series) <= _SHORT:
        return cells_of_array(series.to_numpy(object), name)
    return cells_of_series(nw.from_native(series, series_only=True), name)


def cells_of_array(array: NDArray[Any], name: str) -> Cells:
    kind = array.dtype.kind
    if kind in "iuf":
        return array
    if kind == "M":
        return Moments(array)
    if kind == "c":
        raise ValueError(f"Complex data not supported, and {name} is complex.")
    if kind not in "bOUST":
        raise _unusable(name, array.dtype)
    items = (array.astype(str) if kind == "S" else array).tolist()
    try:
        distinct = _without_blanks(dict.fromkeys(items))
    except TypeError:
        odd = next(value for value in items if value.__hash__ is None or isinstance(value, tuple))
        raise TypeError(
            f"Each argument must be a string, a date or a number, but {name} holds {odd!r}."
        ) from None
    codes = _positions(items, distinct)
    if distinct and all(isinstance(value, dt.date | np.datetime64) for value in distinct):
        return _moments(distinct, codes, name)
    return Coded(codes, [_native(value) for value in distinct])


def as_coded(cells: NDArray[Any] | Coded) -> Coded:
    if isinstance(cells, Coded):
        return cells
    values, codes = np.unique(cells, return_inverse=True)
    n_values = len(values) - int(np.isnan(values[-1]))
    return Coded(np.where(codes < n_values, codes, -1), values[:n_values].tolist())


def blank_rows(cells: Cells) -> Bools:
    if isinstance(cells, Coded):
        return np.asarray(cells.codes < 0)
    return np.isnat(cells.values) if isinstance(cells, Moments) else np.isnan(cells)


def as_list(cells: Cells) -> list[Any]:
    if isinstance(cells, Moments):
        moments = cells.values.astype("datetime64[us]").tolist()
        return [m and m.replace(tzinfo=dt.UTC) for m in moments] if cells.is_zoned else moments
    coded = as_coded(cells)
    values: list[Any] = np.array([*coded.values, None], object).take(coded.codes).tolist()
    return values


def is_number(value: object) -> bool:
    return isinstance(value, Real | Decimal) and not isinstance(value, bool)


def _decimals(series: nw.Series[Any]) -> Cells:
    numbers = series.to_arrow().cast("string").cast("float64").to_numpy(zero_copy_only=False)
    if (np.abs(numbers) >= EXACT_INTEGERS).any():
        return cells_of_array(np.fromiter(series.to_list(), object, len(series)), "")
    return numbers


def _coded_categories(categorical: Any) -> Coded:
    """Of pandas. Unless they have an order, categories that no row has are left out."""
    codes, categories = categorical.codes, categorical.categories
    if not categorical.ordered:
        is_used = np.zeros(len(categories) + 1, bool)
        is_used[codes[:_FIRST_ROWS]] = True
        if not is_used[:-1].all():
            is_used[codes] = True
            codes = np.append(is_used[:-1].cumsum() - 1, -1).take(codes)
            categories = categories[is_used[:-1]]
    values = [_native(value) for value in categories.tolist()]
    return Coded(codes, values, bool(categorical.ordered), is_declared=True)


def _coded_series(series: nw.Series[Any]) -> Coded:
    is_declared, native = series.dtype in (nw.Categorical, nw.Enum), series.to_native()
    if series.implementation.is_pandas_like():
        if native.dtype.name == "category":
            return _coded_categories(native.array)
        if is_declared:  # an Arrow dictionary, whose order pandas does not show
            return _coded_series(nw.from_native(native.array.__arrow_array__(), series_only=True))
        codes, distinct = native.factorize()
        return Coded(codes, [_native(value) for value in distinct.tolist()])

    # Older Polars calls any Categorical ordered, by first appearance. Only its Enum really is.
    may_have_order = series.dtype == nw.Enum if series.implementation.is_polars() else is_declared
    is_ordered = may_have_order and nw.is_ordered_categorical(series)
    order = series.cat.get_categories().to_list() if is_ordered else None
    if len(series) <= _SHORT:
        items = series.to_list()
        values = _without_blanks(order or dict.fromkeys(items))
        return Coded(_positions(items, values), values, is_ordered, is_declared)
    if is_declared and series.implementation.is_pyarrow():
        series = nw.from_native(native.cast(native.type.value_type), series_only=True)
    distinct = series.drop_nulls().unique().to_list() if order is None else order
    values = _without_blanks(distinct)
    if not values:
        return Coded(np.full(len(series), -1), [], is_ordered, is_declared)
    if series.implementation.is_polars() and isinstance(values[0], str):
        # An Enum's codes are the positions, and cost a fifth of a replacement.
        numbered = series.cast(nw.Enum(values)).to_native().to_physical()
        indices = nw.from_native(numbered, series_only=True).cast(nw.Int64)
    else:
        positions = _positions(distinct, values).tolist()
        indices = series.replace_strict(distinct, positions, return_dtype=nw.Int64)
    return Coded(indices.fill_null(-1).to_numpy(), values, is_ordered, is_declared)


def _without_blanks(values: Iterable[Any]) -> list[Any]:
    return [value for value in values if not is_null(value)]


def _positions(items: list[Any], values: list[Any]) -> Ints:
    position = {value: index for index, value in enumerate(values)}
    return np.fromiter(map(position.get, items, repeat(-1)), np.int64, len(items))


def _moments(distinct: list[Any], codes: Ints, name: str) -> Moments:
    zoned = [getattr(value, "tzinfo", None) is not None for value in distinct]
    if any(zoned) != all(zoned):
        raise ValueError(f"{name} mixes times with and without a time zone. Give all of them one.")
    if all(zoned):
        distinct = [value.astimezone(dt.UTC).replace(tzinfo=None) for value in distinct]
    return Moments(np.array([*distinct, None], "datetime64[us]").take(codes), all(zoned))


def _native(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _unusable(name: str, dtype: object) -> ValueError:
    return ValueError(
        f"{name} has the type {dtype}, which a tree cannot split. "
        "Convert it to numbers, dates or text, or leave it out."
    )
