"""What a model's column makes of cells, whether they come from a frame, a file or a database."""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from secateur.data.cells import (
    EXACT_INTEGERS,
    Cells,
    Coded,
    Moments,
    Spread,
    as_coded,
    cells_of_array,
    is_number,
)
from secateur.model.arrays import Floats
from secateur.model.schema import MISSING_CATEGORY, NEW_CATEGORY, Column
from secateur.model.spellings import category_text, folded, number_in
from secateur.support import some_of


def encode_cells(column: Column, cells: Cells) -> NDArray[Any] | Spread:
    """The numbers that the tree splits. Raises if the cells cannot be of this column."""
    if column.has_categories:
        return _encode_categories(column, cells)
    cells = without_missing_codes(column, cells)
    if isinstance(cells, Coded):  # once read, a text such as "-999.00" may turn out to be a code
        cells = without_missing_codes(column, _values_of(column, cells))
    if isinstance(cells, Moments):
        if column.has_dates:
            return _encode_moments(column, cells)
        if not np.isnat(cells.values).all():
            raise _wrong_kind(column, "dates")
        return np.full(len(cells.values), np.nan)
    if isinstance(cells, Coded):  # whole numbers too large for a float, and some blanks
        cells = cells.spread(cells.values)[:]
    if column.has_dates and not np.isnan(cells).all():
        raise _wrong_kind(column, "numbers")
    return cells


def without_missing_codes(column: Column, cells: Cells) -> Cells:
    """The same cells, with a blank for each that is one of the column's `missing_values`."""
    if not column.missing_values:
        return cells
    if isinstance(cells, Coded):
        return cells.without([column.is_missing_code(value) for value in cells.values])
    if isinstance(cells, Moments):
        codes = np.array(column.missing_days, "datetime64[D]")
        is_code = np.isin(cells.values.astype("datetime64[D]"), codes)
        missing = np.array("NaT", cells.values.dtype)
        return replace(cells, values=np.where(is_code, missing, cells.values))
    if cells.dtype.kind != "f" and (np.abs(cells.astype(float)) >= EXACT_INTEGERS).any():
        return without_missing_codes(column, as_coded(cells))
    with np.errstate(over="ignore"):  # a narrow float holds a long code rounded
        codes = np.array(column.missing_numbers, cells.dtype if cells.dtype.kind == "f" else float)
    return np.where(np.isin(cells, codes), np.nan, cells)


def is_period(value: object) -> bool:
    """Whether it is a pandas Period, which stands for its start."""
    return type(value).__name__ == "Period"


def _values_of(column: Column, cells: Coded) -> NDArray[Any] | Moments:
    """Distinct values of any type, as numbers or moments."""
    values = [value.start_time if is_period(value) else value for value in cells.values]
    is_text = [isinstance(value, str | bytes) for value in values]
    if any(is_text):
        texts = [value for value, is_own in zip(values, is_text, strict=True) if is_own]
        read = iter(_read_texts(column, texts))
        values = [next(read) if is_own else x for x, is_own in zip(values, is_text, strict=True)]
    present = [value for value in values if value is not None]
    if present and all(isinstance(value, dt.date | np.datetime64) for value in present):
        moments = cells_of_array(np.array([*values, None], object), f"Column {column.name!r}")
        assert isinstance(moments, Moments)
        return replace(moments, values=moments.values.take(cells.codes))
    for value in present:
        if not (is_number(value) or isinstance(value, bool)):
            raise _wrong_kind(column, repr(value))
    return cells.spread([np.nan if value is None else value for value in values])[:]


def _read_texts(column: Column, texts: list[Any]) -> list[Any]:
    """Read as a file's cells are. Arrow is loaded only for this."""
    import pyarrow as pa

    from secateur.data.conventions import Conventions, Reading
    from secateur.data.text_column import AmbiguousCellError, TextColumn

    order = column.notation.date_order if column.notation else None
    cells = TextColumn(column.name, pa.array(texts, pa.large_string()), str, date_order=order)
    kind = "date" if column.has_dates else "number"
    values, faults = Conventions().read([Reading(cells, kind, column.notation)])
    for fault in faults:
        is_ambiguous = isinstance(fault, AmbiguousCellError)
        raise _wrong_kind(
            column, repr(fault.cell) + (", which is ambiguous" if is_ambiguous else "")
        )
    read: list[Any] = values[column.name].to_pylist()
    return read


def _encode_moments(column: Column, cells: Moments) -> Floats:
    is_missing = np.isnat(cells.values)
    if cells.is_zoned != column.is_zoned and not is_missing.all():
        then, now = ("a", "none") if column.is_zoned else ("no", "one")
        raise ValueError(
            f"Column {column.name!r} had {then} time zone when the tree was fitted, and has {now} "
            "now. Convert it to match."
        )
    values = cells.values.astype("datetime64[M]") if column.has_months else cells.values
    whole = values.astype("datetime64[D]" if column.kind == "date" else "datetime64[us]")
    return np.where(is_missing, np.nan, whole.view(np.int64))


def _encode_categories(column: Column, cells: Cells) -> Spread:
    if isinstance(cells, Moments):
        if not np.isnat(cells.values).all():
            raise _wrong_kind(column, "dates")
        cells = np.full(len(cells.values), np.nan)
    coded = as_coded(cells)
    try:
        indices = [column.spellings.find(value) for value in coded.values]
    except ValueError as doubt:
        raise ValueError(f"Column {column.name!r}: {doubt}") from None
    if NEW_CATEGORY in indices:
        _check_could_be_new(column, coded.values, indices)
    return coded.spread([np.nan if index == MISSING_CATEGORY else index for index in indices])


def _check_could_be_new(column: Column, values: list[Any], indices: list[int]) -> None:
    """Refuse cells that are not new levels but the old ones recoded, such as 0 and 1 for words."""
    new = [value for value, index in zip(values, indices, strict=True) if index == NEW_CATEGORY]
    sorts, is_none_known = _sorts(new), max(indices) < 0
    if (is_none_known and sorts.isdisjoint(_sorts(column.categories))) or (
        column.yes_and_no and "booleans" in sorts
    ):
        raise _wrong_kind(column, f"{' and '.join(sorted(sorts))} such as {new[0]!r}")


def _sorts(values: Iterable[Any]) -> set[str]:
    def sort_of(text: str) -> str:
        if folded(text) in ("true", "false"):
            return "booleans"
        return "words" if number_in(text) is None else "numbers"

    return {sort_of(category_text(value)) for value in values}


def _wrong_kind(column: Column, seen: str) -> ValueError:
    then = (
        f"levels such as {some_of(column.categories, 3)}"
        if column.has_categories
        else column.kind + "s"
    )
    return ValueError(
        f"Column {column.name!r} held {then} when the tree was fitted, but now holds {seen}. "
        "Convert it to match."
    )
