"""Running the SQL: on rows that the user gave, and on their own table where it stands."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from secateur.data.cells import cells_of_array
from secateur.data.tables import Table
from secateur.export.databases import Columns, Database, database_of, numbered
from secateur.export.sql import SqlWriter
from secateur.export.verifying import Trial
from secateur.model.conditions import Range
from secateur.model.fitted import Model
from secateur.model.schema import Column
from secateur.model.spellings import category_text, is_null
from secateur.predictor import Predictor
from secateur.support import some_of, warn

MOST_ROWS_FETCHED = 1_000_000

Outputs = Mapping[str, Sequence[Any]]


def verify_sql(
    writer: SqlWriter, outputs: Outputs, *, table: Sequence[str] | None, X: Any, connection: Any
) -> int:
    """Gives the number of rows of the user's own table that were checked."""
    own_table = table if connection is not None else None
    trial = None if X is True and own_table else Trial.of(writer.model, X)
    with database_of(writer.dialect, connection) as database:
        if trial:
            verify_on_rows(writer, outputs, database, trial)
        if not own_table:
            return 0
        if has_table(writer, database, own_table):
            return verify_on_table(writer, outputs, database, own_table)
    absent = f"The connection cannot read the table {'.'.join(own_table)}"
    if not trial:
        raise ValueError(f"{absent}. Check its name, and the right to select from it.")
    warn(f"{absent}, so the SQL was verified only on the rows that were given.")
    return 0


def verify_on_rows(writer: SqlWriter, outputs: Outputs, database: Database, trial: Trial) -> None:
    columns = {name: _as_arrow(cells) for name, cells in trial.cells.items()}
    for name in columns if database.dialect.name == "postgres" and trial.separator else ():
        column = trial.model.schema.columns[trial.model.schema.indices[name]]
        if column.has_dates and not column.notation:  # its SQL is for a column of that type
            columns[name] = _iso_dates(columns[name], column)
    rows = numbered(columns, len(trial.leaves))
    leaves, *results = _run(
        writer, outputs, trial.model, lambda texts: database.select(texts, rows, trial.separator)
    )
    _compare(trial, "SQL", leaves, results, outputs)


def has_table(writer: SqlWriter, database: Database, table: Sequence[str]) -> bool:
    try:
        database.fetch(f"SELECT 1 FROM {writer.table_name(table)} LIMIT 1")
    except Exception:  # each driver has errors of its own
        return False
    return True


def verify_on_table(
    writer: SqlWriter, outputs: Outputs, database: Database, table: Sequence[str]
) -> int:
    """Compare with the model's results on the cells that the same query fetches. Gives how many."""
    model = writer.model
    columns = [model.schema.columns[index] for index in model.used_columns]
    cells = [_fetching(writer, column) for column in columns]

    def select(texts: list[str]) -> Columns:
        named = (f"{text} AS secateur_{index}" for index, text in enumerate(texts))
        source = writer.table_name(table)
        return database.fetch(f"SELECT {', '.join(named)} FROM {source} LIMIT {MOST_ROWS_FETCHED}")

    leaves, *fetched = _run(writer, outputs, model, select, cells)
    if not len(leaves):
        raise ValueError(f"The table {'.'.join(table)} has no rows, so it would prove nothing.")
    pairs = zip(columns, fetched[len(outputs) :], strict=True)
    values = {
        column.name: _as_model_reads(column, column_values) for column, column_values in pairs
    }
    names, blanks = model.schema.names, [None] * len(leaves)

    def cells_of(index: int) -> Any:
        column_values = values.get(names[index], blanks)
        return cells_of_array(
            np.fromiter(column_values, object, len(column_values)), f"Column {names[index]!r}"
        )

    rows = Table((len(leaves), len(names)), names, cells_of, lambda kinds: None)
    expected = Predictor(model).leaves(rows)
    what = f"SQL, on the table {'.'.join(table)},"
    _compare(Trial(model, expected, values), what, leaves, fetched[: len(outputs)], outputs)
    return len(leaves)


def _run(
    writer: SqlWriter,
    outputs: Outputs,
    model: Model,
    select: Callable[[list[str]], Columns],
    beside: Sequence[str] = (),
) -> Columns:
    """Each row's leaf, its outputs, and the expressions `beside`."""
    by_node = [range(len(model.predictions)), *outputs.values()]
    try:
        return select([*map(writer.expression, by_node), *beside])
    except Exception as error:  # each driver has errors of its own
        faulty = [name for name in writer.columns if _fails(writer, name, model, select)]
        where = f" on the column {some_of(faulty, 100)}" if faulty else ""
        raise RuntimeError(
            f"The SQL fails{where}: {' '.join(str(error).split())[:300]} "
            "Store such cells as the training table had them, or fit on a table that has them."
        ) from None


def _fails(
    writer: SqlWriter, name: str, model: Model, select: Callable[[list[str]], Columns]
) -> bool:
    sql_column, column = writer.columns[name], model.schema.columns[model.schema.indices[name]]
    probe = (
        sql_column.meets(Range(column, high=0.0))
        if not column.has_categories
        else f"{sql_column.value} IS NULL"
    )
    try:
        select(
            [f"CASE WHEN {test} THEN 1 ELSE 0 END" for test in (sql_column.guard, probe) if test]
        )
    except Exception:
        return True
    return False


def _compare(trial: Trial, what: str, leaves: Any, results: Columns, outputs: Outputs) -> None:
    pairs = zip(outputs.items(), results, strict=True)
    trial.compare(
        what,
        _as_list(leaves),
        {name: (_as_list(by_row), by_node) for (name, by_node), by_row in pairs},
    )


def _fetching(writer: SqlWriter, column: Column) -> str:
    """Times come as text, because drivers give some types a zone and drop it from others."""
    sql_column = writer.columns[column.name]
    if not column.has_dates:
        return sql_column.name
    if not column.is_zoned:
        return sql_column.text
    in_utc = {
        "mysql": "CONCAT(CONVERT_TZ({0}, @@time_zone, '+00:00'), 'Z')",
        "clickhouse": writer.dialect.instant,
    }
    return (in_utc.get(writer.dialect.name) or "{0}").format(sql_column.name)


def _as_model_reads(column: Column, values: Any) -> list[Any]:
    if isinstance(values, pa.ChunkedArray) and values.type == pa.float32():
        values = values.cast(pa.string()).cast(pa.float64())  # the 0.3 that was meant
    listed = _as_list(values)
    if truths := column.yes_and_no:
        return [
            column.categories[truths[x]] if x in truths and isinstance(x, bool) else x
            for x in listed
        ]
    return listed


def _as_list(values: Any) -> list[Any]:
    return values if isinstance(values, list) else values.to_pylist()


def _as_arrow(cells: list[Any]) -> pa.Array:
    """In the type that users would give such a column: text, unless its cells share another."""
    kinds = {type(cell) for cell in cells if not is_null(cell)}
    if kinds <= {float} or kinds in ({bool}, {int, float}, {dt.datetime}):
        return pa.array(cells, None if kinds else pa.float64())
    if kinds == {int} and all(-(2**63) <= cell < 2**63 for cell in cells if cell):
        return pa.array(cells, pa.int64())
    texts = (x.decode() if isinstance(x, bytes) else x for x in cells)
    return pa.array([None if x is None else category_text(x) for x in texts], pa.string())


def _iso_dates(texts: pa.Array, column: Column) -> pa.Array:
    try:
        cells = pa.array([text or None for text in texts.to_pylist()], pa.string())
        return cells.cast(pa.timestamp("us", "UTC" if column.is_zoned else None))
    except pa.ArrowInvalid:
        return texts
