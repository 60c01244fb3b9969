"""From a file's cells to typed columns: all at once to fit, or batch by batch by a schema."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from secateur.data.cells import blank_rows, cells_of_series
from secateur.data.conventions import Conventions, Reading
from secateur.data.meaning import without_missing_codes
from secateur.data.text_column import TextColumn, TextKind, parse_numbers
from secateur.io.headers import matching_column
from secateur.io.margins import Margins
from secateur.io.source import FileOptions, Source
from secateur.model.arrays import Ints
from secateur.model.schema import Category, Column, Notation
from secateur.model.spellings import category_text, number_in
from secateur.support import refuse_columns, some_of

# What a column is wanted as: a stated kind, a model's column, or with None what it looks like.
Wanted: TypeAlias = TextKind | Column | None

_FEWEST_ROWS = 100  # in a batch, so that a last total row is seen with rows of data


@dataclass(frozen=True)
class FileRows:
    """Rows as the file has them, less those that are not data."""

    table: pa.Table
    records: Ints  # each row's number among those that the source gave

    @classmethod
    def joined(cls, parts: Sequence[FileRows]) -> FileRows:
        tables, records = [part.table for part in parts], [part.records for part in parts]
        return cls(pa.concat_tables(tables), np.concatenate(records))

    def where(self, is_kept: Any) -> FileRows:
        keep = np.asarray(is_kept)
        return self if keep.all() else FileRows(self.table.filter(keep), self.records[keep])


class Reader:
    def __init__(self, source: Source, options: FileOptions) -> None:
        self.source, self._options = source, options
        self.notes: list[str] = []
        self.notations: dict[str, Notation] = {}  # of the columns that no model was given for
        self.n_empty_rows = 0
        self._margins = Margins()
        self._conventions = Conventions(options.decimal, options.date_order, source.separator)
        self._codes = stated_codes(options.blank, source.names)

    def batches(self) -> Iterator[FileRows]:
        held, is_first = None, True
        for rows in self._filled_rows():
            if held and len(rows.table) < _FEWEST_ROWS:
                rows = FileRows.joined([held, rows])
            elif held:
                yield self._data_rows(held, is_first, is_last=False)
                is_first = False
            held = rows
        if held:
            yield self._data_rows(held, is_first, is_last=True)

    def whole(self) -> FileRows:
        batches = list(self._filled_rows())
        if not batches:
            raise ValueError(f"{self.source.origin} has a header, but no rows.")
        return self._data_rows(FileRows.joined(batches), is_first=True, is_last=True)

    def _filled_rows(self) -> Iterator[FileRows]:
        n_seen = 0
        for table in self.source.batches():
            cells = FileRows(table, np.arange(n_seen, n_seen + len(table)))
            n_seen += len(table)
            # With one column, an empty row is a blank value.
            if not self.source.is_typed and len(self.source.names) > 1:
                cells = cells.where(~_are_empty(table))
                self.n_empty_rows += len(table) - len(cells.table)
            if len(cells.table):
                yield cells

    def _data_rows(self, cells: FileRows, is_first: bool, is_last: bool) -> FileRows:
        is_data = np.ones(len(cells.table), bool)
        if not self.source.is_typed:
            is_data[self._margins.rows_in(cells.table, cells.records, is_first, is_last)] = False
        return cells.where(is_data)

    @property
    def skipped(self) -> list[tuple[str, int, str | None]]:
        """The rows that were passed over as not being data: what they are, how many, and one."""
        margins, source = self._margins, self.source
        counts = Counter({"title row": source.n_titles, "note": source.n_notes}) + margins.counts
        return [(what, n_rows, margins.examples.get(what)) for what, n_rows in counts.items()]

    def place_of(self, cells: FileRows, row: int) -> str:
        return f"{self.source.origin}, {self.source.place_of(int(cells.records[row]))}"

    def missing_values(
        self, names: Sequence[str]
    ) -> list[Category] | dict[str, list[Category]] | None:
        """`--blank` as the estimator's parameter, once these columns have been read."""
        by_name = {name: [*self._codes.get(name, ())] for name in names}
        for name, codes in by_name.items():
            mark = self.notations.get(name, Notation()).decimal
            if mark and codes:  # 9.999 may be a code for 9999
                values = parse_numbers(pa.array([*map(category_text, codes)]))[mark]
                codes += [value for value in values.drop_null().to_pylist() if value not in codes]
        first = by_name[names[0]]
        if all(codes == first for codes in by_name.values()):
            return first or None
        return {name: codes for name, codes in by_name.items() if codes}

    def blank_targets(self, cells: FileRows, name: str, wanted: TextKind | None) -> Any:
        """Which rows have no target, as far as that shows before its kind is known."""
        if self.source.is_typed:
            return pc.is_null(cells.table[name], nan_is_null=True).to_numpy()
        column = self._text_column(cells, name, cells.table[name], wanted)
        is_blank = column.blank_rows()
        if wanted is None and (words := column.blank_words()) and name not in self._codes:
            way_out = "To keep it as a class, pass --blank ''."
            if len(cells.table[name].filter(~is_blank).unique()) == 1:
                raise ValueError(
                    f"{name!r} has only one class once {words[0]!r} is read as blank. {way_out}"
                )
            self.notes.append(f"In {name!r}, {some_of(words)} is read as blank. {way_out}")
        return is_blank

    def typed(self, cells: FileRows, kinds: Mapping[str, Wanted]) -> dict[str, pa.Array]:
        """These columns as they are wanted. A model's levels stay as written: it matches them."""
        typed, readings = {}, []
        for name, wanted in kinds.items():
            typed[name] = self._plain_column(cells, name)
            if self._needs_reading(typed[name], wanted):
                unformatted = self.source.with_plain_numbers(name, typed[name], cells.records)
                column = self._text_column(cells, name, unformatted, wanted)
                kind = _kind_of(wanted) if wanted else column.kind()
                if kind != "text":
                    readings.append(_reading(column, kind, wanted))
                    continue
                if column.code_example:
                    self.notes.append(
                        f"{name!r} has codes such as {column.code_example!r} among its numbers, "
                        "so it is read as levels."
                    )
                if unformatted is not typed[name]:
                    column = self._text_column(cells, name, typed[name], wanted)
                typed[name] = self._categories(column)
        values, faults = self._conventions.read(readings)
        refuse_columns({fault.column: str(fault) for fault in faults})
        for reading in readings:
            if not isinstance(kinds[reading.column.name], Column):
                self.notations[reading.column.name] = self._conventions.notation(reading)
        return {
            name: self._without_codes(name, column_values)
            for name, column_values in (typed | values).items()
        }

    def as_written(self, cells: FileRows, columns: Mapping[str, Column]) -> pa.Table:
        """These columns as a database would be given them, with nothing tidied."""
        written = {name: self._plain_column(cells, name) for name in columns}
        for name, column in columns.items():
            if column.kind == "number":
                written[name] = self.source.with_plain_numbers(name, written[name], cells.records)
        return pa.table(written)

    def _needs_reading(self, values: pa.Array, wanted: Wanted) -> bool:
        if not (pa.types.is_string(values.type) or pa.types.is_large_string(values.type)):
            return False
        if isinstance(wanted, Column):
            return not wanted.has_categories
        return wanted == "number" or not self.source.is_typed

    def _plain_column(self, cells: FileRows, name: str) -> pa.Array:
        """Some writers of Parquet store text as bytes."""
        values = cells.table[name]
        kind = values.type.value_type if pa.types.is_dictionary(values.type) else values.type
        if not (pa.types.is_binary(kind) or pa.types.is_large_binary(kind)):
            return values
        try:
            return values.cast(kind).cast(pa.large_string())
        except pa.ArrowInvalid:
            raise ValueError(
                f"{self.source.origin}: column {name!r} holds bytes that are not UTF-8 text. "
                "Leave it out with --exclude."
            ) from None

    def _text_column(self, cells: FileRows, name: str, values: Any, wanted: Wanted) -> TextColumn:
        codes, order = self._codes.get(name), self._options.date_order
        if isinstance(wanted, Column):
            codes = (*wanted.missing_values, *(codes or ()))
            order = order or (wanted.notation or Notation()).date_order
        text = values.cast(pa.large_string()).combine_chunks()
        return TextColumn(name, text, lambda row: self.place_of(cells, row), codes, order)

    def _categories(self, column: TextColumn) -> pa.Array:
        name, categories = column.name, column.categories(self._options.keep_case)
        words = column.blank_words()
        if words and name not in self._codes:
            self.notes.append(
                f"In {name!r}, {some_of(words)} is read as blank. --blank '' keeps it."
            )
        if merged := column.merged_spellings:
            self.notes.append(
                f"In {name!r}, spellings such as {merged[0][0]!r} and {merged[0][1]!r} "
                "are one level. --keep-case keeps them apart."
            )
        spellings = column.spellings_except(categories.drop_null().unique())
        self.notations[name] = Notation(tuple(spellings), tuple(sorted(words)))
        return categories

    def _without_codes(self, name: str, values: pa.Array) -> pa.Array:
        if not self._codes.get(name) or pa.types.is_nested(values.type):
            return values
        series = nw.from_native(pa.table([values], [name])[0], series_only=True)
        column = Column(name, missing_values=self._codes[name], notation=self.notations.get(name))
        is_blank = blank_rows(without_missing_codes(column, cells_of_series(series, repr(name))))
        return values.take(pa.array(np.arange(len(values)), mask=is_blank))


def stated_codes(words: Sequence[str] | None, names: list[str]) -> dict[str, tuple[Category, ...]]:
    """By column, the codes of `--blank`: each is for all columns, or is written COLUMN=CODE."""
    codes: dict[str, tuple[Category, ...]] = {}
    for word in words or ():
        start, sign, rest = word.partition("=")
        heading = matching_column(start, names) if start and sign else None
        text = rest if heading else word
        code: Category = text
        if number_in(text) is not None and "," not in text and category_text(float(text)) == text:
            code = int(text) if float(text).is_integer() else float(text)
        for name in [heading] if heading else names:
            codes[name] = (*codes.get(name, ()), *([code] if text else []))
    return codes


def as_truths(values: pa.Array) -> pa.Array:
    """Booleans, if these are texts that all say true or false. Databases read them so too."""
    if values.type != pa.string() or values.null_count == len(values):
        return values
    words = {word.lower() for word in values.drop_null().unique().to_pylist()}
    return pc.equal(pc.utf8_lower(values), "true") if words <= {"true", "false"} else values


def _reading(column: TextColumn, kind: str, wanted: Wanted) -> Reading:
    reading = Reading(column, kind, wanted.notation if isinstance(wanted, Column) else None)
    if wanted is not None:
        return reading
    return replace(
        reading,
        way_out="Correct it, or name it with --blank. "
        f"If the column holds names, pass --categorical {column.name!r}.",
    )


def _kind_of(wanted: TextKind | Column) -> TextKind:
    if isinstance(wanted, Column):
        return "date" if wanted.has_dates else "number"
    return wanted


def _are_empty(table: pa.Table) -> Any:
    is_empty = np.ones(len(table), bool)
    for column in table.columns:
        is_empty &= pc.equal(pc.utf8_trim_whitespace(column), "").to_numpy()
        if not is_empty.any():
            break
    return is_empty
