"""Deciding how a table writes its numbers and dates, so that all of it is read one way."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from secateur.data.text_column import STYLES, AmbiguousCellError, CellError, TextColumn
from secateur.model.dates import ORDERS
from secateur.model.schema import Notation

_STYLES = {"number": STYLES, "date": ORDERS}


@dataclass(frozen=True)
class Reading:
    """A column of text that is wanted as numbers or dates."""

    column: TextColumn
    kind: str
    learned: Notation | None = None  # how the training table wrote it
    way_out: str = "Correct it or leave it blank."


@dataclass
class Conventions:
    """A column's style is its decimal mark or its date order.

    The first of these that leaves no doubt decides it: what the user stated, the column's own
    cells, the table's other columns, the training table, and the separator.
    """

    decimal: str | None = None
    date_order: str | None = None
    separator: str | None = None
    _possible: dict[str, set[str]] = field(default_factory=dict)  # by column, over all batches
    _chosen: dict[str, Any] = field(default_factory=dict)
    _sure: set[str] = field(default_factory=set)  # the styles that some column must have

    def read(self, readings: Sequence[Reading]) -> tuple[dict[str, pa.Array], list[CellError]]:
        """The values of the columns that can be read, and a fault for each of the others."""
        in_doubt = {reading.column.name for reading in readings if not self._is_settled(reading)}
        values, faults = {}, []
        for reading in readings:
            name = reading.column.name
            try:
                if name in in_doubt:
                    self._settle(reading)
                style = self._chosen[name]
                values[name] = reading.column.values(reading.kind, style, reading.way_out)
            except CellError as fault:
                faults.append(fault)
        return values, faults

    def notation(self, reading: Reading) -> Notation:
        """What a model must remember of a column that has been read."""
        column, style = reading.column, self._chosen[reading.column.name]
        blanks = tuple(sorted(column.blank_words(reading.kind)))
        if reading.kind == "date":
            order = self.date_order or self._shown_by_table(column.name, "date")
            return Notation(blanks=blanks, date_order=order, layouts=tuple(column.layouts(style)))  # type: ignore[arg-type]
        mark: Any = self.decimal or self._shown_by_table(column.name, "number")
        marks = column.marks | set(STYLES) if self.decimal else column.marks
        is_plain = mark == "." and "," not in marks
        if is_plain and not (self.separator == ";" and column.has_points):
            mark = None  # every reader takes such numbers alike
        return Notation(blanks=blanks, decimal=mark, marks=tuple(sorted(marks - {style})))

    def _is_settled(self, reading: Reading) -> bool:
        """Choose the column's style, if its own cells leave no doubt about their values."""
        column, kind = reading.column, reading.kind
        if stated := (self.decimal if kind == "number" else self.date_order):
            self._chosen[column.name] = stated
            return True
        styles = column.styles(kind)
        possible = self._possible.get(column.name, styles)
        self._possible[column.name] = styles = (styles & possible) or possible
        self._sure |= styles if len(styles) == 1 else set()
        self._chosen[column.name] = min(styles, key=_STYLES[kind].index)
        return column.difference(kind, styles) is None

    def _shown_by_table(self, name: str, kind: str) -> str | None:
        """The one style that a column can have, or that all the columns which are sure share."""
        styles = self._sure & self._possible[name]
        return styles.pop() if len(styles) == 1 else None

    def _settle(self, reading: Reading) -> None:
        column, kind = reading.column, reading.kind
        possible = self._possible[column.name]
        style = self._shown_by_table(column.name, kind) or self._learned(reading)
        if style not in possible:
            style = self._by_separator(column) if kind == "number" else None
        if style is None:
            index = column.difference(kind, possible)
            assert index is not None
            column.refuse(index, _ambiguity(kind, possible), AmbiguousCellError)
        self._possible[column.name], self._chosen[column.name] = {style}, style
        self._sure.add(style)

    def _learned(self, reading: Reading) -> str | None:
        learned = reading.learned or Notation()
        if reading.kind == "date":
            return learned.date_order
        # A model from a table with 1,5 says nothing of 1.234 in a file with commas between cells.
        is_other_dialect = self.separator == "," and "." not in learned.marks
        is_untold = is_other_dialect and learned.decimal == "," and "," not in reading.column.marks
        return None if is_untold else learned.decimal

    def _by_separator(self, column: TextColumn) -> str | None:
        """A file with commas between its cells does not use them as decimal marks, and a plain
        1.234 is in doubt only where semicolons hint at them."""
        is_plain = self.separator != ";" and "," not in column.marks
        return "." if is_plain or self.separator == "," else None


def _ambiguity(kind: str, styles: set[str]) -> str:
    if kind == "number":
        return (
            "is ambiguous: its mark may be a decimal or a thousands separator. "
            "Name the decimal mark, with --decimal . or --decimal ,"
        )
    flags = " or ".join(f"--date-order {style}" for style in sorted(styles))
    return (
        "is ambiguous: no date in the file shows the order of day, month and year. "
        f"Say which with {flags}."
    )
