"""Writing tables, batch by batch, as CSV, TSV, Parquet or xlsx."""

from __future__ import annotations

import datetime as dt
import gzip
import math
import sys
from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import cache
from itertools import chain
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from secateur.support import replacing, require

EXCEL_ROWS, EXCEL_CELL = 1_048_576, 32_767
EXCEL_DIGITS = 15
EXCEL_FIRST_MONTH = (1900, 3)  # before it, Excel counts a 29 February that never was


def write_table(batches: Iterable[pa.Table], name: str | None) -> None:
    """The ending of `name` decides the format. With no name, CSV goes to standard output."""
    if name is None or name == "-":
        sys.stdout.flush()
        _write_delimited(batches, sys.stdout.buffer, ",")
        return
    ending = name.lower().removesuffix(".gz").rpartition(".")[2]
    with replacing(name) as file:
        if ending == "parquet":
            _write_parquet(iter(batches), file)
        elif ending == "xlsx":
            _write_workbook(iter(batches), file)
        elif name.lower().endswith(".gz"):
            with gzip.GzipFile("", "wb", 6, file) as packed:
                _write_delimited(batches, packed, "\t" if ending == "tsv" else ",")  # type: ignore[arg-type]
        else:
            _write_delimited(batches, file, "\t" if ending == "tsv" else ",")


def _write_delimited(batches: Iterable[pa.Table], file: IO[bytes], separator: str) -> None:
    for number, table in enumerate(batches):
        if number == 0:
            header = _as_cells(pa.array(table.column_names)).to_pylist()
            file.write(f"{separator.join(header)}\n".encode())
        if len(table):
            cells = [_as_cells(column.combine_chunks()) for column in table.columns]
            lines = pc.binary_join_element_wise(*cells, separator)
            file.write("\n".join([*lines.to_pylist(), ""]).encode())
    file.flush()


def _as_cells(values: pa.Array) -> pa.Array:
    texts = pc.cast(values, pa.string()).fill_null("")
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        return texts
    encoded = texts.dictionary_encode()
    texts = encoded.dictionary
    # A spreadsheet would run these as formulas. An apostrophe in front keeps them text.
    is_formula = pc.and_not(
        pc.match_substring_regex(texts, r"^\s*[=+\-@]|^[\t\r]"),
        pc.match_substring_regex(texts, r"^[-+]?\d*[.,]?\d+([eE][-+]?\d+)?$"),
    )
    if pc.any(is_formula).as_py():
        _note_apostrophes()
    texts = pc.if_else(is_formula, pc.binary_join_element_wise("'", texts, ""), texts)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    needs_quotes = pc.match_substring_regex(texts, r'[",;\t\r\n]')
    return pc.if_else(needs_quotes, quoted, texts).take(encoded.indices)


@cache  # so that it is said once
def _note_apostrophes() -> None:
    print(
        "Text that starts like a formula was given an apostrophe in front. "
        "To keep it as it is, write .xlsx or .parquet with --out.",
        file=sys.stderr,
    )


def _write_parquet(batches: Iterator[pa.Table], file: IO[bytes]) -> None:
    import pyarrow.parquet

    first = next(batches)
    with pyarrow.parquet.ParquetWriter(file, first.schema) as writer:
        for table in chain([first], batches):
            writer.write_table(table.cast(first.schema))


def _write_workbook(batches: Iterator[pa.Table], file: IO[bytes]) -> None:
    settings = {"constant_memory": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    first = next(batches)
    rows = (
        row
        for table in chain([first], batches)
        for row in zip(*(column.to_pylist() for column in table.columns), strict=True)
    )
    with require("xlsxwriter", "excel").Workbook(file, settings) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(chain([first.column_names], rows)):
            for index, value in enumerate(map(_as_excel_keeps_it, row)):
                # `write` would make formulas and links of some text; `write_string` never does.
                write = sheet.write_string if isinstance(value, str) else sheet.write
                if write(number, index, value):
                    raise ValueError(
                        f"A sheet holds {EXCEL_ROWS:,} rows, and a cell {EXCEL_CELL:,} characters. "
                        "This result has more: write it as .csv or .parquet."
                    )


def _as_excel_keeps_it(value: Any) -> Any:
    """Text for whatever a cell would change: it has 15 digits, no zones and no days before 1900."""
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if isinstance(value, int | Decimal):
        return value if len(Decimal(value).as_tuple().digits) <= EXCEL_DIGITS else str(value)
    if isinstance(value, dt.datetime) and (value.tzinfo or value.microsecond % 1000):
        return value.isoformat(" ")
    if isinstance(value, dt.date):
        return value if value.timetuple()[:2] >= EXCEL_FIRST_MONTH else str(value)
    return value if isinstance(value, str | float | None) else str(value)
