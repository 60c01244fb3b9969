"""An encoded table with each column sorted, once, for all the trees that will grow on it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from secateur.engine.presort.rounding import RoundUp, are_whole
from secateur.engine.presort.row_lists import (
    COLUMN,
    FEW_CATEGORIES,
    GOES_LEFT,
    GOES_RIGHT,
    NOT_CODED,
    CodedColumns,
    take_rows,
)
from secateur.engine.presort.sorting import DIGIT_BITS, N_DIGITS, sort_block
from secateur.engine.workers import Workers
from secateur.model.arrays import Bools, Floats, Ints, Records
from secateur.model.schema import Schema
from secateur.model.tree import BY_CUT, BY_ORDER, BY_SUBSET

_TESTS = {"category": BY_SUBSET, "ordered": BY_ORDER}
_BLOCK = 5  # columns copied at once, which share cache lines if the table is stored by rows
_CELLS_IN_ONE_BLOCK = 50_000
_ROWS_RAISED_AT_ONCE = 16_384  # whose temporary arrays stay in the cache


@dataclass(frozen=True, eq=False)
class Layout:
    """What the kernels need to know of a schema."""

    column_info: Records  # of COLUMN
    n_category_slots: int  # the categories of all unordered columns, and a missing value for each
    most_runs: int

    @classmethod
    def of(cls, schema: Schema, level_guard: bool) -> Layout:
        column_info, columns = np.zeros(len(schema.columns), COLUMN), schema.columns
        indices = np.array([len(c.categories) + 1 if c.kind == "category" else 0 for c in columns])
        column_info["test"] = [_TESTS.get(column.kind, BY_CUT) for column in columns]
        column_info["categories_start"] = indices.cumsum() - indices
        column_info["is_guarded"] = level_guard & (indices > FEW_CATEGORIES + 1)
        column_info["direction"] = schema.directions
        return cls(column_info, int(indices.sum()), int(indices.max()))


@dataclass(frozen=True, eq=False)
class SortedColumns:
    table: Floats
    raised: Floats  # the same, with any columns of `rounding` raised to round numbers
    rounding: Mapping[int, RoundUp]
    layout: Layout
    coded: CodedColumns
    lists: Ints  # a row list per column; those of coded columns are never written or read
    units: Ints  # by row, for the level guard; empty if it needs none

    @property
    def column_info(self) -> Records:
        return self.layout.column_info

    # Every fold asks for these, which on a small table is time that shows.

    @cached_property
    def has_missing(self) -> bool:
        return bool(np.count_nonzero(self.column_info["n_missing"]))

    @cached_property
    def has_constraints(self) -> bool:
        return bool(np.count_nonzero(self.column_info["direction"]))

    @cached_property
    def n_units(self) -> int:
        return int(self.units.max()) + 1 if len(self.units) else 0

    @cached_property
    def listed(self) -> Ints:
        """The columns that are not coded."""
        return (self.column_info["n_values"] == 0).nonzero()[0]

    @cached_property
    def _rounded_alike(self) -> dict[RoundUp, Bools]:
        """The columns that each way of rounding is for."""
        masks = {way: np.zeros(len(self.column_info), bool) for way in self.rounding.values()}
        for column, way in self.rounding.items():
            masks[way][column] = True
        return masks

    def tidy_cuts(self, splits: Records) -> None:
        """Move each searched cut to a round or whole number that divides its rows the same way."""
        is_whole = self.column_info["is_whole"]
        if not (self.rounding or np.count_nonzero(is_whole)):
            return
        is_searched = splits["below"] < splits["above"]
        for round_up, is_for in self._rounded_alike.items():
            (chosen,) = (is_searched & is_for[splits["column"]]).nonzero()
            cuts = round_up(splits["cut"][chosen])
            cuts = np.where(cuts < splits["above"][chosen], cuts, splits["below"][chosen])
            splits["cut"][chosen] = splits["below"][chosen] = splits["above"][chosen] = cuts
        np.floor(splits["cut"], out=splits["cut"], where=is_searched & is_whole[splits["column"]])

    def lists_of(self, rows: Ints, workers: Workers) -> Ints:
        """New lists of these rows alone, each numbered by its place in `rows`."""
        n_rows, listed = len(self.table), self.listed
        destinations = np.full(n_rows, GOES_RIGHT, np.uint32)
        destinations[rows] = np.arange(GOES_LEFT, GOES_LEFT + len(rows), dtype=np.uint32)
        taken = np.empty((len(self.lists), len(rows) + 1), np.uint32)

        def take_share(columns: Ints) -> None:
            take_rows(self.lists, columns, destinations, taken, np.empty(n_rows + 1, np.uint32))

        if workers.n_threads > 1:
            workers.map(take_share, np.array_split(listed, 2 * workers.n_threads))
        else:
            take_share(listed)
        return taken


def sort_columns(
    table: Floats,
    schema: Schema,
    workers: Workers,
    *,
    level_guard: bool,
    units: Ints | None,
    rounding: Mapping[int, RoundUp],
) -> SortedColumns:
    raised = _raised(table, rounding, workers)
    n_rows, n_columns = table.shape
    layout = Layout.of(schema, level_guard)
    column_info = layout.column_info
    lists, codes = (np.empty((n_columns, n_rows), dtype) for dtype in (np.uint32, np.uint8))
    width = min(_BLOCK, max(n_columns // (2 * workers.n_threads), 1))
    width = n_columns if table.size < _CELLS_IN_ONE_BLOCK else width
    blocks = [slice(first, first + width) for first in range(0, n_columns, width)]

    def sort_share(thread: int) -> None:
        bits, keys = np.empty((width, n_rows), np.int64), np.empty((2, n_rows), np.int64)
        tally = np.empty((N_DIGITS, 1 << DIGIT_BITS), np.uint32)
        for block in blocks[thread :: workers.n_threads]:
            sort_block(
                raised[:, block], lists[block], codes[block], column_info[block], bits, keys, tally
            )
            workers.advance(0)

    workers.map(sort_share, range(workers.n_threads))
    refuse_infinity(schema, column_info["has_infinity"])
    if units is None or not column_info["is_guarded"].any():
        units = np.empty(0, np.int32)
    for index in rounding:
        column_info["is_whole"][index] = are_whole(table[:, index])
    if np.count_nonzero(column_info["is_whole"]):
        column_info["is_whole"] &= [column.kind == "number" for column in schema.columns]
    coded = _gather_codes(column_info, codes)
    return SortedColumns(table, raised, rounding, layout, coded, lists, units.astype(np.int32))


def _raised(table: Floats, rounding: Mapping[int, RoundUp], workers: Workers) -> Floats:
    if not rounding:
        return table
    raised = np.array(table, order="F")

    def raise_column(index: int) -> None:
        for first in range(0, len(table), _ROWS_RAISED_AT_ONCE):
            part = raised[first : first + _ROWS_RAISED_AT_ONCE, index]
            part[:] = rounding[index](part)

    workers.map(raise_column, rounding)
    raised.flags.writeable = False
    return raised


def _gather_codes(column_info: Records, codes: Ints) -> CodedColumns:
    """Put each row's codes side by side, so that one read of memory fetches them all."""
    n_values = column_info["n_values"]
    columns = np.argsort(n_values, kind="stable")[np.count_nonzero(n_values == 0) :]
    column_info["coded_index"] = NOT_CODED
    column_info["coded_index"][columns] = np.arange(len(columns))
    return CodedColumns(columns, codes[columns].T.copy(), np.append(0, n_values[columns].cumsum()))


def refuse_infinity(schema: Schema, has_infinity: Bools) -> None:
    if has_infinity.any():
        raise ValueError(
            f"Column {schema.names[has_infinity.argmax()]!r} holds infinity, and no cut lies "
            "halfway to that. Replace it with a large number, or with a blank."
        )
