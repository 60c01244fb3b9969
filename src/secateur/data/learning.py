"""Finding a training table's schema."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from secateur.data.cells import EXACT_INTEGERS, Cells, Coded, Moments, as_coded, is_number
from secateur.data.meaning import encode_cells, is_period, without_missing_codes
from secateur.data.tables import Table
from secateur.engine.predict import read_only_floats
from secateur.model.arrays import Floats
from secateur.model.dates import WrittenDate
from secateur.model.schema import NEW_CATEGORY, Category, Column, Notation, Schema
from secateur.model.spellings import USUAL_BLANKS, category_text, is_null
from secateur.settings import is_boolean, is_many, is_whole
from secateur.support import refuse_columns, suggestion

MAX_ROWS = 1_000_000_000  # a row's number must fit 30 bits


def learn_schema(
    table: Table, categorical: Collection[int], missing_values: Mapping[int, tuple[Category, ...]]
) -> tuple[Schema, Floats]:
    """The schema of a training table, and the table encoded by it. Columns go by position."""
    n_rows, n_columns = table.shape
    if n_rows == 0:
        raise ValueError("X has no rows (0 samples), and a tree needs at least one.")
    if n_columns == 0:
        raise ValueError(
            f"X has 0 feature(s) (shape={table.shape}) while a minimum of 1 is required."
        )
    if n_rows > MAX_ROWS:
        raise ValueError(f"X has {n_rows:,} rows, and the limit in memory is {MAX_ROWS:,}.")
    columns = [
        Column(
            name, missing_values=missing_values.get(index, ()), notation=table.notations.get(name)
        )
        for index, name in enumerate(column_names(table))
    ]
    floats = None if categorical or missing_values else table.matrix("f")
    if floats is None:
        encoded, faults = np.empty((n_columns, n_rows)), {}
        for index, column in enumerate(columns):
            try:
                columns[index], encoded[index] = _learn(
                    column, table.cells(index), index in categorical
                )
            except ValueError as fault:
                faults[column.name] = str(fault)
        refuse_columns(faults)
        floats = encoded.T
    schema = Schema(tuple(columns), table.names is not None, table.is_numbered)
    return schema, read_only_floats(floats)


def with_categories_named(
    schema: Schema, table: Floats, cells_of: Callable[[int], Cells]
) -> tuple[Schema, Floats]:
    """A model's schema and table, made fit to grow on. A new category counts as missing."""
    columns, table = list(schema.columns), np.array(table)
    for index, column in enumerate(columns):
        if column.n_unnamed_categories:
            unknown = replace(column, n_unnamed_categories=0, had_text_categories=False)
            columns[index], table[:, index] = _learn(unknown, cells_of(index), is_listed=True)
        elif column.has_categories:
            table[table[:, index] == NEW_CATEGORY, index] = np.nan
    return replace(schema, columns=tuple(columns)), read_only_floats(table)


def column_names(table: Table) -> list[str]:
    return table.names or [f"x{index}" for index in range(table.shape[1])]


def in_name_order(categories: Iterable[Category]) -> tuple[Category, ...]:
    """An order that does not depend on that of the rows."""
    return tuple(sorted(categories, key=lambda category: (isinstance(category, str), category)))


def _learn(column: Column, cells: Cells, is_listed: bool) -> tuple[Column, Floats]:
    if is_listed and not isinstance(cells, Moments):
        cells = as_coded(cells)
    if isinstance(cells, Coded) and any(isinstance(value, bytes) for value in cells.values):
        cells = replace(cells, values=[_decoded(value, column) for value in cells.values])
    cells = without_missing_codes(column, cells)
    column = _with_kind(column, cells, is_listed)
    encoded = np.asarray(encode_cells(column, cells)[:], np.float64)
    _check_nothing_merged(column, cells, encoded)
    return column, encoded


def _decoded(value: Any, column: Column) -> Any:
    try:
        return value.decode() if isinstance(value, bytes) else value
    except UnicodeError:
        raise ValueError(
            f"Column {column.name!r} holds bytes that are not UTF-8. Decode it, or leave it out."
        ) from None


def _with_kind(column: Column, cells: Cells, is_listed: bool) -> Column:
    name = column.name
    if isinstance(cells, Moments):
        if is_listed:
            raise ValueError(f"Column {name!r} holds dates. To use them as levels, make them text.")
        present = cells.values[~np.isnat(cells.values)]
        is_date = not cells.is_zoned and (present == present.astype("datetime64[D]")).all()
        return replace(column, kind="date" if is_date else "datetime", is_zoned=cells.is_zoned)
    if not isinstance(cells, Coded):
        return column
    if not (is_listed or cells.is_declared):
        numbers = [value for value in cells.values if is_number(value)]
        if len(numbers) == len(cells.values):
            return column
        if numbers:
            other = next(value for value in cells.values if not is_number(value))
            raise ValueError(
                f"Column {name!r} mixes numbers such as {numbers[0]!r} with {other!r}. Name the "
                "odd cells in missing_values, or list the column in categorical_features."
            )
        if layouts := _month_layouts(cells.values):
            return replace(column, kind="date", notation=Notation(layouts=layouts))
        if all(map(is_period, cells.values)):
            is_timed = any(":" in str(period) for period in cells.values)
            return replace(column, kind="datetime" if is_timed else "date")
    categories = {category_text(category): category for category in map(as_category, cells.values)}
    if cells.is_ordered:
        return replace(column, kind="ordered", categories=tuple(categories.values()))
    return replace(column, kind="category", categories=in_name_order(categories.values()))


def _month_layouts(values: list[Any]) -> tuple[str, ...]:
    """If these are all months, such as "2024-01" or "Jan-2024", the ways they are written."""
    layouts = set()
    for text in map(str, values):
        written = WrittenDate(text)
        if written.is_month and written.moment("ymd"):
            layouts.add(written.layout("ymd"))
        elif text.strip().lower() not in USUAL_BLANKS:
            return ()
    return tuple(sorted(layouts))


def as_category(value: Any) -> Category:
    is_plain = isinstance(value, str | int) or (isinstance(value, float) and np.isfinite(value))
    return value if is_plain else str(value)


def _check_nothing_merged(column: Column, cells: Cells, encoded: Floats) -> None:
    """Refuse a column if two of its values have become one number."""
    if isinstance(cells, Moments):
        present = ~np.isnan(encoded)
        is_finer = cells.values.dtype == "datetime64[ns]" and column.kind == "datetime"
        if not is_finer or not (cells.values[present].view(np.int64) % 1000).any():
            return
        exact, cause = cells.values, "times less than a microsecond apart"
    elif column.kind == "number" and (isinstance(cells, Coded) or cells.dtype.kind != "f"):
        if not (np.abs(encoded) >= EXACT_INTEGERS).any():
            return
        present = ~np.isnan(encoded)
        exact = cells.codes if isinstance(cells, Coded) else cells  # type: ignore[assignment]
        cause = "integers above 2**53 that a float cannot tell apart"
    else:
        return
    if len(np.unique(exact[present])) > len(np.unique(encoded[present])):
        raise ValueError(
            f"Column {column.name!r} has {cause}. Subtract its smallest value and pass the "
            "difference as a number, round it, or leave it out."
        )


def categorical_indices(option: Any, names: list[str]) -> set[int]:
    if option is None or isinstance(option, str):
        return set()
    listed = list(option)
    if len(listed) == len(names) and all(is_boolean(item) for item in listed):
        return set(np.flatnonzero(listed).tolist())
    return {column_index(item, names, "categorical_features") for item in listed}


def missing_codes(option: Any, names: list[str]) -> dict[int, tuple[Category, ...]]:
    """By position, the codes of each column that has any."""
    if not hasattr(option, "items"):
        by_index = dict.fromkeys(range(len(names)), _codes(option))
    else:
        by_index = {column_index(k, names, "missing_values"): _codes(v) for k, v in option.items()}
    return {index: codes for index, codes in by_index.items() if codes}


def _codes(given: Any) -> tuple[Category, ...]:
    codes: list[Category] = []
    for code in given if is_many(given) else [given]:
        if is_null(code):
            continue
        if isinstance(code, Integral):
            codes.append(int(code))
        elif isinstance(code, Real) and np.isfinite(float(code)):
            codes.append(float(code))
        elif isinstance(code, str | Real | Decimal | dt.date | np.datetime64):
            codes.append(str(code))
        else:
            raise ValueError(f"missing_values must hold numbers, text or dates, not {code!r}.")
    return tuple(codes)


def with_directions(option: Any, schema: Schema) -> Schema:
    """The schema with each column's monotonic constraint."""
    names, columns = schema.names, list(schema.columns)
    if option is None:
        return schema
    if not hasattr(option, "items"):
        option = dict(enumerate(option))
        if len(option) != len(names):
            raise ValueError(
                f"monotonic_cst has {len(option)} values, but X has {len(names)} columns."
            )
    for key, direction in option.items():
        index = column_index(key, names, "monotonic_cst")
        if direction not in (-1, 0, 1):
            raise ValueError(f"monotonic_cst must hold -1, 0 or 1, not {direction!r}.")
        if direction and schema.columns[index].kind == "category":
            raise ValueError(
                f"monotonic_cst constrains {names[index]!r}, whose levels have no order. "
                "Make it an ordered category or a number."
            )
        columns[index] = replace(columns[index], direction=int(direction))  # type: ignore[arg-type]
    return replace(schema, columns=tuple(columns))


def column_index(column: Any, names: list[str], option: str) -> int:
    if is_whole(column, 0) and column < len(names):
        return int(column)
    if not isinstance(column, str) or column not in names:
        raise ValueError(
            f"{option} names the unknown column {column!r}. {suggestion(column, names)}"
        )
    return names.index(column)
