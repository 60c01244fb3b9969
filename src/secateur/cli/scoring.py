"""Reading a table by a model's schema, a batch at a time, and writing what is made of each."""

from __future__ import annotations

import json
import warnings
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import pyarrow as pa

from secateur.cli.console import remark, working
from secateur.cli.naming import file_options, listed_columns
from secateur.data.encoding import NewCategories, NewCategoryWarning
from secateur.io.headers import find_columns
from secateur.io.opening import open_table
from secateur.io.reading import FileRows, Reader
from secateur.io.source import Source
from secateur.io.writing import write_table
from secateur.model.fitted import Model
from secateur.model.schema import Column, Schema
from secateur.views.phrases import count_of, plain


def model_columns(
    schema: Schema, indices: Iterable[int] | None, source: Source
) -> dict[str, Column]:
    """Some of a model's columns, or with None all, by the file's own name for each."""
    indices = list(range(len(schema.columns)) if indices is None else indices)
    has_numbers = schema.is_numbered and "0" in source.names
    names = [str(index) if has_numbers else schema.names[index] for index in indices]
    headings = find_columns(names, source)
    if len(set(headings)) < len(headings):
        raise ValueError(
            f"{source.origin} lacks a column whose name differs from another's only in case."
        )
    return {name: schema.columns[index] for name, index in zip(headings, indices, strict=True)}


def skipped_notes(reader: Reader) -> list[str]:
    """What was passed over as not being data."""
    notes = [
        f"Skipped {count_of(n_rows, what)}" + (f": {example!r}." if example else ".")
        for what, n_rows, example in reader.skipped
    ]
    if reader.source.lacks_header:
        notes.append("The file has no header, so its columns are x0, x1 and so on.")
    return notes


class SchemaReader:
    """Columns that the tree does not use may be absent, and are not read."""

    def __init__(self, reader: Reader, model: Model) -> None:
        self.reader, self._schema = reader, model.schema
        self.columns = model_columns(model.schema, model.used_columns, reader.source)
        self._new_categories: dict[str, NewCategories] = {}

    def features(self, cells: FileRows | None) -> pa.Table:
        n_rows = len(cells.table) if cells else 0
        columns = dict.fromkeys(self._schema.names, pa.nulls(n_rows, pa.float64()))
        for name, values in (self.reader.typed(cells, self.columns) if cells else {}).items():
            columns[self.columns[name].name] = values
        return pa.table(columns)

    @contextmanager
    def counting_new_categories(self) -> Iterator[None]:
        """Around the work on one batch, so that a file gets one remark for each column."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", NewCategoryWarning)
            yield
        messages = (item.message for item in caught if isinstance(item.message, NewCategoryWarning))
        for new in {new for warning in messages for new in warning.new_categories}:
            before = self._new_categories.get(new.column, replace(new, n_rows=0))
            self._new_categories[new.column] = replace(before, n_rows=before.n_rows + new.n_rows)

    def remark_on_reading(self) -> None:
        for name, column in self.columns.items():
            if new := self._new_categories.get(column.name):
                text = plain(replace(new, column=name))
                remark(f"{text} The tree's text marks with * where they go.")
        if self.reader.n_empty_rows:
            remark(f"Skipped {count_of(self.reader.n_empty_rows, 'empty row')}.")
        for note in skipped_notes(self.reader):
            remark(note)


@contextmanager
def reading_by_schema(name: str, model: Model, arguments: Namespace) -> Iterator[SchemaReader]:
    options, schema = file_options(arguments), model.schema
    numbers = map(str, range(len(schema.names))) if schema.is_numbered else ()
    with open_table(name, [*schema.names, *numbers], options) as source, working("Reading"):
        reader = SchemaReader(Reader(source, options), model)
        yield reader
        reader.remark_on_reading()


def score_file(arguments: Namespace, model: Model, score: Callable[[pa.Table], pa.Table]) -> None:
    if arguments.json and arguments.out:
        raise ValueError("--json prints the rows, and --out writes them. Use one.")
    with reading_by_schema(arguments.data, model, arguments) as reader:
        kept = listed_columns(arguments.keep, reader.reader.source)

        def scored(cells: FileRows | None) -> pa.Table:
            with reader.counting_new_categories():
                result = score(reader.features(cells))
            for index, name in enumerate(kept):
                if name in result.column_names:
                    raise ValueError(f"--keep {name!r} would clash with the result's own column.")
                values = cells.table[name] if cells else pa.array([], pa.string())
                result = result.add_column(index, name, values)
            return result

        def results() -> Iterator[pa.Table]:
            batches = reader.reader.batches()
            yield scored(next(batches, None))  # a table with no rows still gets its header
            yield from map(scored, batches)

        if arguments.json:
            _print_json(results())
        else:
            write_table(results(), arguments.out)


def _print_json(tables: Iterable[pa.Table]) -> None:
    opening = "["
    for table in tables:
        for row in table.to_pylist():
            print(opening, json.dumps(row, default=str), sep="\n", end="")
            opening = ","
    print("[]" if opening == "[" else "\n]")
