"""Running SQL on each tested database. Nothing here writes to one that the user connected."""

from __future__ import annotations

import csv
import json
import sqlite3
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import unquote, urlsplit

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from secateur.export.dialects import TESTED, Dialect
from secateur.support import require

ROW_NUMBER = "secateur_row"
_ROWS_PER_QUERY = 10_000  # that are sent to a server as part of the query

Columns = list[Any]  # each an Arrow array or a list


class Database(ABC):
    def __init__(self, dialect: Dialect, connection: Any, stack: ExitStack) -> None:
        self.dialect, self._stack = dialect, stack
        self.connection = self._in_process() if connection is None else connection

    def _in_process(self) -> Any:
        raise ValueError(
            f"To verify SQL for {self.dialect.name}, pass an open database as connection=, or from "
            "the shell as --connection URL."
        )

    @abstractmethod
    def fetch(self, query: str) -> Columns:
        """The result of a query on the user's own tables."""

    @abstractmethod
    def select(self, expressions: list[str], rows: pa.Table, separator: str | None) -> Columns:
        """The expressions' values on these rows. If there is a separator, the rows are the cells
        of a text file, and are loaded as the database's own importer loads one."""

    def _query(self, expressions: list[str], source: str) -> str:
        named = (f"{text} AS secateur_{index}" for index, text in enumerate(expressions))
        return f"SELECT {', '.join(named)} FROM {source} ORDER BY {ROW_NUMBER}"

    def _file_of(self, rows: pa.Table, separator: str | None) -> str:
        path = Path(self._stack.enter_context(tempfile.TemporaryDirectory())) / "rows"
        if separator is None:
            pyarrow.parquet.write_table(rows, path)
            return str(path)
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, delimiter=separator, lineterminator="\n")
            writer.writerows([rows.column_names])
            writer.writerows(zip(*(column.to_pylist() for column in rows.columns), strict=True))
        return str(path)


class _DuckDB(Database):
    def _in_process(self) -> Any:
        return self._stack.enter_context(require("duckdb", "sql").connect())

    def fetch(self, query: str) -> Columns:
        return list(pa.table(self.connection.sql(query)).columns)

    def select(self, expressions: list[str], rows: pa.Table, separator: str | None) -> Columns:
        path = self.dialect.literal(self._file_of(rows, separator))
        source = f"read_parquet({path})"
        if separator:
            quotes = "quote = '\"', escape = '\"'"
            source = f"read_csv({path}, header = true, delim = '{separator}', {quotes})"
        return self.fetch(self._query(expressions, source))


class _SQLite(Database):
    def _in_process(self) -> Any:
        return self._stack.enter_context(closing(sqlite3.connect(":memory:")))

    def fetch(self, query: str) -> Columns:
        return _fetched(self.connection, query)

    def select(self, expressions: list[str], rows: pa.Table, separator: str | None) -> Columns:
        """Its importer stores every cell as text, and an empty one as ''."""
        columns = [
            [x and x.isoformat() for x in values.to_pylist()]
            if pa.types.is_temporal(values.type)
            else values.to_pylist()
            for values in rows.columns
        ]
        scratch = self._in_process()
        scratch.execute(
            f"CREATE TABLE t ({', '.join(map(self.dialect.identifier, rows.column_names))})"
        )
        scratch.executemany(
            f"INSERT INTO t VALUES ({', '.join('?' * len(columns))})", zip(*columns, strict=True)
        )
        return _fetched(scratch, self._query(expressions, "t"))


class _Server(Database):
    """Rows travel inside the query, as JSON. A file's columns are text, as in a staging table."""

    types: ClassVar[dict[str, str]]

    def fetch(self, query: str, *parameters: str) -> Columns:
        return _fetched(self.connection, query, *parameters)

    @abstractmethod
    def _source(self, rows: pa.Table) -> str:
        """A table of the rows in the JSON parameter, which stands as a NUL."""

    def select(self, expressions: list[str], rows: pa.Table, separator: str | None) -> Columns:
        query = self._query(expressions, self._source(rows)).replace("%", "%%").replace("\0", "%s")
        parts = []
        for start in range(0, len(rows), _ROWS_PER_QUERY):
            columns = [
                values.to_pylist() for values in rows[start : start + _ROWS_PER_QUERY].columns
            ]
            records = [
                {f"c{at}": x for at, x in enumerate(row)} for row in zip(*columns, strict=True)
            ]
            parts.append(self.fetch(query, json.dumps(records, default=self._time_text)))
        return [[value for part in values for value in part] for values in zip(*parts, strict=True)]

    def _time_text(self, moment: Any) -> str:
        return str(moment)

    def _type_of(self, kind: pa.DataType) -> str:
        if pa.types.is_temporal(kind):
            return self.types["instant" if getattr(kind, "tz", None) else "datetime"]
        if pa.types.is_floating(kind):
            return "DOUBLE PRECISION"
        if pa.types.is_integer(kind):
            return "DECIMAL(20)"
        return self.types["boolean" if pa.types.is_boolean(kind) else "text"]


class _Postgres(_Server):
    types: ClassVar = {
        "text": "TEXT",
        "boolean": "BOOLEAN",
        "datetime": "TIMESTAMP",
        "instant": "TIMESTAMPTZ",
    }

    def fetch(self, query: str, *parameters: str) -> Columns:
        with self.connection.transaction(force_rollback=True):  # a failure spoils no work of theirs
            self.connection.execute("SET LOCAL transaction_read_only = on; SET LOCAL jit = off")
            return super().fetch(query, *parameters)

    def _source(self, rows: pa.Table) -> str:
        types = (f"c{at} {self._type_of(kind)}" for at, kind in enumerate(rows.schema.types))
        names = (f"c{at} AS {self.dialect.identifier(x)}" for at, x in enumerate(rows.column_names))
        return (
            f"(SELECT {', '.join(names)} FROM json_to_recordset(\0) AS j({', '.join(types)})) AS t"
        )


class _MySQL(_Server):
    types: ClassVar = {
        "text": "TEXT CHARACTER SET utf8mb4",
        "boolean": "BOOLEAN",
        "datetime": "DATETIME(6)",
        "instant": "DATETIME(6)",
    }

    def _time_text(self, moment: Any) -> str:
        return str(moment).removesuffix("+00:00")

    def _source(self, rows: pa.Table) -> str:
        types, names = [], []
        for at, field in enumerate(rows.schema):
            types.append(f"c{at} {self._type_of(field.type)} PATH '$.c{at}'")
            is_zoned = getattr(field.type, "tz", None)
            value = f"CONVERT_TZ(c{at}, '+00:00', @@time_zone)" if is_zoned else f"c{at}"
            names.append(f"{value} AS {self.dialect.identifier(field.name)}")
        table = f"JSON_TABLE(\0, '$[*]' COLUMNS ({', '.join(types)})) AS j"
        return f"(SELECT {', '.join(names)} FROM {table}) AS t"


class _Spark(Database):
    def _in_process(self) -> Any:
        starter = require("pyspark.sql", "warehouses").SparkSession
        if running := starter.getActiveSession():
            return running
        local = {"spark.driver.host": "127.0.0.1", "spark.ui.enabled": "false"}
        return self._stack.enter_context(
            starter.builder.master("local[1]").config(map=local).getOrCreate()
        )

    def fetch(self, query: str) -> Columns:
        return list(self.connection.sql(query).toArrow().columns)

    def select(self, expressions: list[str], rows: pa.Table, separator: str | None) -> Columns:
        if separator:
            options = {"header": True, "inferSchema": True, "multiLine": True, "escape": '"'}
            frame = self.connection.read.csv(
                self._file_of(rows, separator), sep=separator, **options
            )
        else:
            with_zones = [bool(getattr(kind, "tz", True)) for kind in rows.schema.types]
            columns = [
                x if has else x.cast(pa.string())
                for x, has in zip(rows.columns, with_zones, strict=True)
            ]
            frame = self.connection.createDataFrame(pa.table(columns, rows.column_names))
        named = (f"{text} AS secateur_{index}" for index, text in enumerate(expressions))
        return list(frame.selectExpr(ROW_NUMBER, *named).toArrow().sort_by(ROW_NUMBER).columns[1:])


class _ClickHouse(Database):
    def _in_process(self) -> Any:
        return require("chdb", "warehouses")

    def fetch(self, query: str) -> Columns:
        return list(
            pa.ipc.open_file(self.connection.query(query, "Arrow").bytes()).read_all().columns
        )

    def select(self, expressions: list[str], rows: pa.Table, separator: str | None) -> Columns:
        path = self.dialect.literal(self._file_of(rows, separator))
        query = self._query(
            expressions, f"file({path}, {'CSVWithNames' if separator else 'Parquet'})"
        )
        if separator:
            query += f" SETTINGS format_csv_delimiter = '{separator}'"
        if separator == "\t":
            query += ", input_format_csv_allow_whitespace_or_tab_as_delimiter = 1"
        return self.fetch(query)


_DATABASES: dict[str, type[Database]] = {
    "duckdb": _DuckDB,
    "sqlite": _SQLite,
    "postgres": _Postgres,
    "mysql": _MySQL,
    "spark": _Spark,
    "clickhouse": _ClickHouse,
}


@contextmanager
def database_of(dialect: Dialect, connection: Any) -> Iterator[Database]:
    """`connection` is an open one, a server's URL, a database's file, or None for a scratch one."""
    if dialect.name not in _DATABASES:
        raise ValueError(f"verify runs on {', '.join(TESTED)}, and not on {dialect.name}.")
    with ExitStack() as stack:
        if isinstance(connection, str):
            connection = stack.enter_context(closing(_connect(dialect.name, connection)))
        yield _DATABASES[dialect.name](dialect, connection, stack)


def _connect(name: str, address: str) -> Any:
    if name in ("spark", "clickhouse"):
        raise ValueError(f"For {name}, pass an open connection from Python, or none at all.")
    driver = require(
        {"postgres": "psycopg", "mysql": "pymysql", "sqlite": "sqlite3"}.get(name, name), "sql"
    )
    try:
        if name == "postgres":
            return driver.connect(address)
        if name == "mysql":
            url = urlsplit(address)
            if not url.hostname:
                raise ValueError("give a URL such as mysql://user:password@host:3306/database")
            user, password, database = (
                unquote(x or "") for x in (url.username, url.password, url.path[1:])
            )
            return driver.connect(
                host=url.hostname,
                port=url.port or 3306,
                user=user,
                password=password,
                database=database or None,
                init_command="START TRANSACTION READ ONLY",
            )
        path = Path(address.removeprefix(f"{name}:///")).resolve()
        if name == "duckdb":
            return driver.connect(path, read_only=True)
        return driver.connect(f"{path.as_uri()}?mode=ro", uri=True)
    except (driver.Error, ValueError) as error:
        raise ValueError(f"The connection failed: {' '.join(str(error).split())}") from None


def _fetched(connection: Any, query: str, *parameters: str) -> Columns:
    with closing(connection.cursor()) as cursor:
        cursor.execute(query, *([parameters] if parameters else []))
        rows = [[*row.values()] if isinstance(row, dict) else row for row in cursor.fetchall()]
        return [[row[index] for row in rows] for index in range(len(cursor.description))]


def numbered(columns: dict[str, Any], n_rows: int) -> pa.Table:
    return pa.table({ROW_NUMBER: np.arange(n_rows), **columns})
