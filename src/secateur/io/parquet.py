"""Parquet files."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from secateur.io.headers import checked_names
from secateur.io.source import CELLS_PER_BATCH, Source

# Spark's INT96 times would be read as nanoseconds, which wrap around after the year 2262.
READ_OPTIONS = {"coerce_int96_timestamp_unit": "us"}


class ParquetFile(Source):
    is_typed = True

    def __init__(self, path: Path, origin: str) -> None:
        self._path, self.origin = path, origin
        names = pyarrow.parquet.read_schema(path).names
        # pandas stores an unnamed index as a column, and it is not the user's data.
        self.names = checked_names(
            ["" if n.startswith("__index_level_") else n for n in names], origin
        )

    def batches(self) -> Iterator[pa.Table]:
        with pyarrow.parquet.ParquetFile(
            self._path, pre_buffer=False, buffer_size=1 << 16, **READ_OPTIONS
        ) as file:
            for batch in file.iter_batches(CELLS_PER_BATCH // len(self.names) + 1):
                yield pa.table(batch.columns, self.names)

    def place_of(self, record: int) -> str:
        return f"row {record + 1}"
