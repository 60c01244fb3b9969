"""Turning a new table into numbers by a model's schema."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from secateur.data.cells import Cells, Spread
from secateur.data.meaning import encode_cells
from secateur.data.tables import Table
from secateur.engine.predict import RowSource, read_only_floats
from secateur.model.arrays import Floats
from secateur.model.conditions import parts_category_from_missing
from secateur.model.fitted import Model
from secateur.model.schema import NEW_CATEGORY, Column, Schema
from secateur.settings import ESTIMATOR_NAMES
from secateur.support import refuse_columns, some_of, suggestion, warn

_CELLS_WORTH_A_COPY = 100_000  # a smaller frame is copied faster than its columns are fetched
_BLANK_TO_PANDAS = ("None", "NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NaN", "nan", "NULL", "null")


@dataclass(frozen=True)
class NewCategories:
    """The rows of one column whose level the training table lacked."""

    column: str
    n_rows: int
    example: Any

    def __str__(self) -> str:
        rows = "1 row" if self.n_rows == 1 else f"{self.n_rows:,} rows"
        return f"{self.column}: {rows} with an unseen level, such as {self.example!r}."


class NewCategoryWarning(UserWarning):
    def __init__(self, new_categories: list[NewCategories]) -> None:
        super().__init__(new_categories)
        self.new_categories = new_categories

    def __str__(self) -> str:
        return f"{' '.join(map(str, self.new_categories))} to_text() marks with * where they go."


class Encoder:
    """Columns outside `used` are required, but are not read."""

    def __init__(self, schema: Schema, used: Iterable[int], owner: str = "the tree") -> None:
        self.schema, self.used, self.owner = schema, list(used), owner
        columns = [schema.columns[index] for index in self.used]
        self._is_all_numbers = all(c.kind == "number" and not c.missing_values for c in columns)
        self._watched = set(self.used)  # the columns in which a new level matters
        self._lost_by_pandas: dict[int, int] = {}  # by column, a level that it reads as blank

    @classmethod
    def of(cls, model: Model, *, reads_all: bool = False) -> Encoder:
        used, owner = model.used_columns, ESTIMATOR_NAMES[model.settings.family]
        readable = [
            at
            for at, candidate in enumerate(model.schema.columns)
            if not candidate.n_unnamed_categories
        ]
        encoder = cls(model.schema, readable if reads_all else used, owner)
        encoder._watched = set(used)
        for index in used:
            column = model.schema.columns[index]
            for word in _BLANK_TO_PANDAS if column.has_categories and column.notation else ():
                category = column.meanings.get(word, -1)
                if category >= 0 and parts_category_from_missing(model, column, category):
                    encoder._lost_by_pandas[index] = category
        return encoder

    def encode(self, table: Table) -> Floats:
        return read_only_floats(self.encode_lazily(table)[:])

    def encode_lazily(self, table: Table) -> RowSource:
        """The same numbers, left where they are and in their own types as far as can be."""
        sources, n_rows = self.sources(table), table.shape[0]

        def cells_of(index: int) -> Cells:
            return table.cells(index if sources is None else sources[index])

        is_whole = not table.is_frame or n_rows * table.shape[1] <= _CELLS_WORTH_A_COPY
        if not is_whole and self._is_all_numbers and self.used and sources is None:
            # A frame whose columns are strided wraps an array of rows, which is best read as one.
            first = cells_of(self.used[0])
            is_whole = isinstance(first, np.ndarray) and not first.flags.contiguous
        if is_whole and self._is_all_numbers and (matrix := table.matrix("iuf")) is not None:
            return matrix if sources is None else matrix[:, sources]

        columns, faults, new_categories = {}, {}, []
        for index in self.used if n_rows else ():
            column = self.schema.columns[index]
            try:
                columns[index] = encoded = encode_cells(column, cells_of(index))
                if isinstance(encoded, Spread) and index in self._watched:
                    new_categories += _new_categories(column, encoded)
                    if table.is_pandas and index in self._lost_by_pandas:
                        _check_not_lost(column, encoded, self._lost_by_pandas[index])
            except ValueError as fault:
                faults[column.name] = str(fault)
        refuse_columns(faults)
        if new_categories:
            warn(NewCategoryWarning(new_categories))
        return _Columns((n_rows, len(self.schema.columns)), columns)

    def sources(self, table: Table) -> list[int] | None:
        """Where the table has each of the schema's columns; None if they go by position."""
        schema, given, names = self.schema, table.names, self.schema.names
        if schema.is_numbered and given and all(map(str.isdigit, given)):
            names = [*map(str, range(len(names)))]
        elif table.is_numbered and all(map(str.isdigit, names)):
            given = [*map(str, range(table.shape[1]))]
        elif not schema.is_named:
            given = None
        if given is None:
            self._check_positions(table)
            return None
        if given == names:
            return None
        indices = {name: index for index, name in enumerate(given)}
        if missing := [name for name in names if name not in indices]:
            others = sorted(indices.keys() - set(names))
            raise ValueError(
                f"X is missing the column {some_of(missing)}, which the tree was fitted on. "
                + (suggestion(missing[0], others) if others else "Add it, even if it is all blank.")
            )
        return [indices[name] for name in names]

    def _check_positions(self, table: Table) -> None:
        n_columns = len(self.schema.columns)
        if table.shape[1] != n_columns:
            raise ValueError(
                f"X has {table.shape[1]} features, but {self.owner} is expecting "
                f"{n_columns} features as input."
            )
        if self.schema.is_named:
            warn(
                f"X does not have valid feature names, but {self.owner} was fitted with feature "
                "names. Its columns are taken in the order of feature_names_in_."
            )


@dataclass(frozen=True, eq=False)
class _Columns:
    """A table that is put together a stretch of rows at a time. Other columns are 0."""

    shape: tuple[int, int]
    columns: dict[int, Any]

    def __getitem__(self, rows: slice) -> Floats:
        part = np.zeros((self.shape[1], len(range(self.shape[0])[rows])))
        for index, values in self.columns.items():
            part[index] = values[rows]
        return part.T


def _new_categories(column: Column, encoded: Spread) -> list[NewCategories]:
    if NEW_CATEGORY not in encoded.by_value.tolist():
        return []
    is_new = (encoded.by_value == NEW_CATEGORY).take(encoded.cells.codes)
    example = encoded.cells.values[encoded.cells.codes[is_new.argmax()]]
    return [NewCategories(column.name, int(is_new.sum()), example)] if is_new.any() else []


def _check_not_lost(column: Column, encoded: Spread, category: int) -> None:
    """The command line reads a city named None as a level, and `pandas.read_csv` as a blank."""
    name = column.categories[category]
    if name not in encoded.cells.values and (encoded.cells.codes < 0).any():
        raise ValueError(
            f"Column {column.name!r} has NaN and no {name!r}. The tree tells that level from a "
            "blank, but pandas reads it as one. Read the file with keep_default_na=False, or if "
            "these are true blanks, fill them with ''."
        )
