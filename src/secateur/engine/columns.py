"""An encoded table with each column sorted, once, for all the trees that will grow on it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from secateur.engine.kernels.row_lists import (
    COLUMN,
    GOES_RIGHT,
    pack_keys,
    take_rows,
    unpack_keys,
)
from secateur.engine.kernels.state import FEW_LEVELS
from secateur.engine.workers import Workers
from secateur.model.arrays import Floats, Ints, Records
from secateur.model.schema import Schema
from secateur.model.tree import BY_CUT, BY_ORDER, BY_SUBSET

_TESTS = {"category": BY_SUBSET, "ordered": BY_ORDER}
_BLOCK = 8  # columns packed at once: a cache line of each row, if the table is stored by rows


@dataclass(frozen=True, eq=False)
class SortedColumns:
    table: Floats
    facts: Records  # of COLUMN
    lists: Ints  # a row list per column
    n_level_places: int  # the levels of all unordered columns, and a blank for each
    most_runs: int

    def lists_of(self, rows: Ints) -> Ints:
        """New lists of these rows alone, each numbered by its place in `rows`."""
        n_rows = len(self.table)
        destinations = np.full(n_rows, GOES_RIGHT, np.uint32)
        destinations[rows] = np.arange(len(rows), dtype=np.uint32)
        taken = np.empty((len(self.lists), len(rows) + 1), np.uint32)
        take_rows(self.lists, self.facts, destinations, taken, np.empty(n_rows + 1, np.uint32))
        return taken


def sort_columns(
    table: Floats, schema: Schema, directions: Ints, level_guard: bool, workers: Workers
) -> SortedColumns:
    n_rows, n_columns = table.shape
    facts = np.zeros(n_columns, COLUMN)
    places = np.array([len(c.levels) + 1 if c.kind == "category" else 0 for c in schema.columns])
    facts["test"] = [_TESTS.get(column.kind, BY_CUT) for column in schema.columns]
    facts["levels_start"] = places.cumsum() - places
    facts["is_guarded"] = level_guard & (places > FEW_LEVELS + 1)
    facts["direction"] = directions

    lists = np.empty((n_columns, n_rows), np.uint32)
    row_bits = n_rows.bit_length()
    n_blocks = -(-n_columns // _BLOCK)
    n_blocks += -n_blocks % workers.n_threads
    width = n_columns if table.size < 50_000 else -(-n_columns // n_blocks)

    def sort_block(first: int) -> None:
        block = slice(first, first + width)
        keys = np.empty(lists[block].shape, np.int64)
        pack_keys(table[:, block], keys, row_bits)
        keys.sort(axis=1)
        unpack_keys(table[:, block], keys, row_bits, lists[block], facts[block], np.empty(n_rows))

    workers.map(sort_block, range(0, n_columns, width))
    if facts["has_infinity"].any():
        name = schema.columns[facts["has_infinity"].argmax()].name
        raise ValueError(
            f"Column {name!r} holds infinity, and no cut lies halfway to that. "
            "Replace it with a large number, or with a blank."
        )
    return SortedColumns(table, facts, lists, int(places.sum()), int(places.max()))
