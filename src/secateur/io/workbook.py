"""Excel workbooks."""

from __future__ import annotations

import datetime as dt
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from secateur.io.headers import ROWS_SEARCHED, checked_names, find_header
from secateur.io.source import FileOptions, Source, text_batches
from secateur.model.arrays import Ints
from secateur.model.spellings import category_text, folded
from secateur.support import require, suggestion


class Workbook(Source):
    """Cells are read as text, like a CSV's, because people keep numbers and dates in text cells."""

    def __init__(
        self, path: Path, origin: str, wanted: Collection[str], options: FileOptions
    ) -> None:
        calamine = require("python_calamine", "excel")
        try:
            with path.open("rb") as file:
                book = calamine.CalamineWorkbook.from_filelike(file)
            names = _names(book, origin, options.sheet)
            sheets = [book.get_sheet_by_name(name, load_merged_cells=True) for name in names]
        except calamine.CalamineError as error:
            raise ValueError(f"{origin} is no workbook that can be read ({error}).") from None

        candidates = []
        for sheet in (sheet for sheet in sheets if sheet.start):
            rows = _rows(sheet)
            head = [[*map(_text, row)] for row in rows[:ROWS_SEARCHED]]
            if header := find_header(head, wanted, options):
                n_matched = len({*map(folded, header.names)} & {*map(folded, wanted)})
                candidates.append((n_matched, sheet.name, header, rows))
        if not candidates:
            raise ValueError(f"{origin} is empty.")
        _, sheet_name, header, rows = max(candidates, key=lambda entry: entry[0])
        self.origin = f"{origin}, sheet {sheet_name!r}" if len(candidates) > 1 else origin
        self.names, self.lacks_header = checked_names(header.names, self.origin), header.is_made_up
        self.n_titles = header.n_full_rows_above
        self._first_row, self._rows = header.first_data_row, rows[header.first_data_row :]

    def batches(self) -> Iterator[pa.Table]:
        return text_batches(([*map(_text, row)] for row in self._rows), self.names)

    def place_of(self, record: int) -> str:
        return f"row {self._first_row + record + 1}"

    def with_plain_numbers(self, name: str, cells: pa.ChunkedArray, records: Ints) -> Any:
        index = self.names.index(name)
        stored = [self._rows[record][index] for record in records.tolist()]
        if not any(map(_has_fraction, stored)):
            return cells
        texts = [_without_mark(cell) if _has_fraction(cell) else _text(cell) for cell in stored]
        return pa.chunked_array([texts], pa.string())


def _names(book: Any, origin: str, asked: str | None) -> list[str]:
    if asked is None:
        return [s.name for s in book.sheets_metadata if str(s.visible).endswith(".Visible")]
    matches = [name for name in book.sheet_names if folded(name) == folded(asked)]
    if not matches:
        raise ValueError(f"{origin} has no sheet {asked!r}. {suggestion(asked, book.sheet_names)}")
    return matches


def _rows(sheet: Any) -> list[list[Any]]:
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    # Cells that are merged down a column show one value, but only the first of them holds it.
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1] if rows and column < len(rows[0]) else ():
            row[column] = rows[top][column]
    return rows


def _has_fraction(cell: Any) -> bool:
    return isinstance(cell, float) and not cell.is_integer()


def _without_mark(number: float) -> str:
    """1.125 as 1125e-3."""
    digits, _, exponent = repr(number).partition("e")
    whole, _, fraction = digits.partition(".")
    return f"{whole}{fraction}e{int(exponent or 0) - len(fraction)}"


def _text(cell: Any) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float) and abs(cell) >= 1e15:
        return repr(cell)
    return cell.isoformat() if isinstance(cell, dt.date) else category_text(cell)
