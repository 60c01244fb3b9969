"""What differs between databases, as templates in which {0} is a column or an expression."""

from __future__ import annotations

import math
import re
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import sqlglot
from sqlglot import exp

from secateur.support import suggestion

_NUMBER = "'^ *[-+]?(([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?|Infinity) *$'"
_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_$]*")


@dataclass(frozen=True)
class TextReading:
    """How a database reads numbers and dates out of text, and stops at those that it cannot."""

    number: str  # a double, or NULL if {0} is no number
    is_text: str  # whether {0} is stored as text
    contains: str  # whether {0} has a match of {1}, which is a row of [sets of characters]
    stop_if: str  # fails with {message} if {condition} holds; {text} is the cell
    position: str = "INSTR({0}, {1})"
    # True if a cast gives 0 or NULL for text that is no number or date, where others fail.
    is_lenient: bool = True


@dataclass(frozen=True)
class Dialect:
    name: str
    text: str  # {0} as text that compares exactly, whatever its collation
    number: str  # {0} as a double
    reading: TextReading | None = None  # which only the tested dialects have
    without_nan: str = "{0}"
    untrimmed: str = "{0}"  # text whose trailing spaces count
    date: str = "CAST({0} AS DATE)"
    datetime: str = "CAST({0} AS TIMESTAMP)"
    instant: str | None = "CAST({0} AS TIMESTAMP WITH TIME ZONE)"  # of a column
    instant_literal: str | None = None  # of {0} in UTC or of {seconds}; else as `instant`
    double_result: str = "{0}"
    truths: tuple[str, str] = ("FALSE", "TRUE")
    string_prefix: str = ""
    most_listed: int | None = None  # in one IN
    most_nesting: int | None = None  # of CASE
    has_empty_text: bool = True  # else '' is NULL
    stores_names_in_capitals: bool = False
    makes_yes_a_boolean: bool = False

    def identifier(self, name: str) -> str:
        if not name:
            raise ValueError("SQL cannot name a column or table by the empty string. Rename it.")
        _check_has_no_nul(name)
        if self.name == "sqlite":  # it takes a mistyped "name" for text, but not a `name`
            return "`" + name.replace("`", "``") + "`"
        if self.name == "spark" and "${" in name:
            raise ValueError(
                f"Spark would take part of the name {name!r} for a variable. Rename it."
            )
        if self.name in ("clickhouse", "bigquery"):  # in whose names a backslash escapes
            return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"
        if self.stores_names_in_capitals and _PLAIN_NAME.fullmatch(name):
            name = name.upper()
        return exp.to_identifier(name, quoted=True).sql(self.name)

    def literal(self, value: Any) -> str:
        if isinstance(value, bool):
            return self.truths[value]
        if isinstance(value, int):
            return str(value)
        if isinstance(value, float):
            return self._double(value)
        _check_has_no_nul(value)
        text = self.string_prefix + exp.Literal.string(value).sql(self.name)
        if self.name == "tsql":  # where a backslash before a line break continues the line
            return re.sub(r"\\(?=[\r\n])", r"\\' + N'", text)
        return text.replace("${", r"$\u007b") if self.name == "spark" else text

    def result(self, value: Any) -> str:
        text = self.literal(value)
        return self.double_result.format(text) if isinstance(value, float) else text

    def concatenation(self, parts: Sequence[str]) -> str:
        return f"CONCAT({', '.join(parts)})" if self.name == "mysql" else " || ".join(parts)

    def is_among(self, value: str, items: Sequence[str], is_negated: bool = False) -> str:
        size, word = self.most_listed or len(items), "NOT IN" if is_negated else "IN"
        lists = [", ".join(items[start : start + size]) for start in range(0, len(items), size)]
        tests = [f"{value} {word} ({listed})" for listed in lists]
        return (
            tests[0] if len(tests) == 1 else f"({(' AND ' if is_negated else ' OR ').join(tests)})"
        )

    def _double(self, value: float) -> str:
        if self.name == "sqlite":
            return _exact_in_sqlite(value)
        if math.isinf(value):
            return self.number.format("'Infinity'" if value > 0 else "'-Infinity'")
        # An exponent makes it a double and not a decimal, which converts inexactly.
        text = repr(value)
        return text if "e" in text or self.name == "postgres" else f"{text}e0"


_STOP = "CASE WHEN {condition} THEN %s END"
_MYSQL_TEXT = "CONVERT({0} USING utf8mb4) COLLATE utf8mb4_bin"
_POSTGRES_TEXT = 'CAST({0} AS TEXT) COLLATE "C"'

TESTED = {
    "duckdb": Dialect(
        "duckdb",
        text='CAST({0} AS TEXT) COLLATE "C"',
        number="CAST({0} AS DOUBLE)",
        reading=TextReading(
            number="TRY_CAST({0} AS DOUBLE)",
            is_text="TYPEOF({0}) = 'VARCHAR'",
            contains="REGEXP_MATCHES({0}, '{1}')",
            stop_if=_STOP % "ERROR({message} || {text})",
            is_lenient=False,
        ),
        without_nan="NULLIF({0}, 'NaN')",
        makes_yes_a_boolean=True,
    ),
    "postgres": Dialect(
        "postgres",
        text=_POSTGRES_TEXT,
        # By way of text, so that a REAL is the 0.3 that every client sees and not 0.30000001.
        number="CAST(NULLIF(CAST({0} AS TEXT), '') AS DOUBLE PRECISION)",
        reading=TextReading(
            number=f"CASE WHEN {_POSTGRES_TEXT} ~ {_NUMBER} "
            "THEN CAST(CAST({0} AS TEXT) AS DOUBLE PRECISION) END",
            is_text="CAST(PG_TYPEOF({0}) AS TEXT) IN ('text', 'character varying', 'character')",
            contains="{0} ~ '{1}'",
            stop_if=_STOP % "CAST({message} || {text} AS BOOLEAN)",
            position="STRPOS({0}, {1})",
            is_lenient=False,
        ),
        without_nan="NULLIF({0}, 'NaN')",
        double_result="CAST({0} AS DOUBLE PRECISION)",
        makes_yes_a_boolean=True,
    ),
    "sqlite": Dialect(
        "sqlite",
        text="CAST({0} AS TEXT) COLLATE BINARY",
        number="CAST({0} AS REAL)",
        reading=TextReading(
            # Beside a number, text is converted only if all of it is a number.
            number="CASE WHEN CAST({0} AS NUMERIC) = {0} THEN CAST({0} AS REAL) END",
            is_text="TYPEOF({0}) = 'text'",
            contains="{0} GLOB '*{1}*'",
            stop_if=_STOP % "JSON_EXTRACT('0', {message} || {text})",  # which is no JSON path
        ),
        instant=None,
    ),
    "mysql": Dialect(
        "mysql",
        text=_MYSQL_TEXT,
        number="CAST({0} AS DOUBLE)",
        reading=TextReading(
            number=f"CASE WHEN {_MYSQL_TEXT} REGEXP {_NUMBER} "
            f"THEN CAST({_MYSQL_TEXT} AS DOUBLE) END",
            is_text="CHARSET({0}) <> 'binary'",
            contains="{0} REGEXP '{1}'",
            # A query can fail only by overflowing, and the error then quotes this expression.
            stop_if=_STOP % "EXP(LENGTH(CONCAT({message}, {text})) + 710)",
        ),
        untrimmed="CAST({0} AS BINARY)",
        instant="CASE WHEN CHARSET({0}) = 'binary' THEN NULLIF(UNIX_TIMESTAMP({0}), 0) END",
        instant_literal="{seconds}",
    ),
    "spark": Dialect(
        "spark",
        text="CAST({0} AS STRING)",
        number="CAST({0} AS DOUBLE)",
        reading=TextReading(
            number="TRY_CAST({0} AS DOUBLE)",
            is_text="TYPEOF({0}) LIKE 'string%'",
            contains="{0} RLIKE '{1}'",
            stop_if=_STOP % "CAST(RAISE_ERROR({message} || {text}) AS BOOLEAN)",
        ),
        without_nan="NANVL({0}, NULL)",
        instant="CAST({0} AS TIMESTAMP)",
    ),
    "clickhouse": Dialect(
        "clickhouse",
        text="toString({0})",
        number="toFloat64({0})",
        reading=TextReading(
            number="accurateCastOrNull({0}, 'Float64')",
            is_text="toTypeName({0}) LIKE '%String%'",
            contains="match({0}, '{1}')",
            stop_if="throwIf(ifNull({condition}, 0), {message})",
            position="position({0}, {1})",
        ),
        without_nan="if(isNaN({0}), NULL, {0})",
        instant="toDateTime64({0}, 6, 'UTC')",
        instant_literal="toDateTime64({0}, 6, 'UTC')",
    ),
}

# These follow their makers' documentation, and have not been run.
_DOCUMENTED: dict[str, dict[str, Any]] = {
    "tsql": {
        "text": "CAST({0} AS NVARCHAR(MAX)) COLLATE Latin1_General_100_BIN2",
        "datetime": "CAST({0} AS DATETIME2)",
        "instant": "CAST({0} AS DATETIMEOFFSET)",
        "truths": ("CAST(0 AS BIT)", "CAST(1 AS BIT)"),
        "string_prefix": "N",
        "most_nesting": 9,  # of the 10 that it allows, one is left for reading a cell
    },
    "oracle": {
        "text": "TO_CHAR({0})",
        "number": "CAST({0} AS BINARY_DOUBLE)",
        "without_nan": "NANVL({0}, NULL)",
        "date": "TO_DATE({0}, 'YYYY-MM-DD')",
        "datetime": "TO_TIMESTAMP({0}, 'YYYY-MM-DD HH24:MI:SS.FF')",
        "instant": "{0}",
        "instant_literal": "FROM_TZ(TO_TIMESTAMP({0}, 'YYYY-MM-DD HH24:MI:SS.FF'), 'UTC')",
        "truths": ("0", "1"),
        "most_listed": 1000,
        "has_empty_text": False,
        "stores_names_in_capitals": True,
    },
    "snowflake": {
        "text": "COLLATE(CAST({0} AS VARCHAR), 'utf8')",
        "without_nan": "NULLIF({0}, 'NaN')",
        "datetime": "CAST({0} AS TIMESTAMP_NTZ)",
        "stores_names_in_capitals": True,
    },
    "bigquery": {
        "text": "COLLATE(CAST({0} AS STRING), '')",
        "without_nan": "IF(IS_NAN({0}), NULL, {0})",
        "datetime": "CAST({0} AS DATETIME)",
        "instant": "CAST({0} AS TIMESTAMP)",
    },
}
_OTHER_NAMES = {"postgresql": "postgres", "mariadb": "mysql"}


def dialect_named(given: str) -> Dialect:
    name = _OTHER_NAMES.get(given, given)
    if name in TESTED:
        return TESTED[name]
    known = [entry.value for entry in sqlglot.Dialects if entry.value]
    if name not in known:
        raise ValueError(f"Unknown SQL dialect {given!r}. {suggestion(given, known)}")

    def cast_to(kind: str) -> str:
        return exp.cast(exp.Var(this="{0}"), kind).sql(name)

    generic = Dialect(
        name,
        text=cast_to("TEXT"),
        number=cast_to("DOUBLE"),
        date=cast_to("DATE"),
        datetime=cast_to("TIMESTAMP"),
        instant=cast_to("TIMESTAMPTZ"),
    )
    return replace(generic, **_DOCUMENTED.get(name, {}))


def _check_has_no_nul(text: str) -> None:
    if "\0" in text:
        raise ValueError(f"SQL text cannot hold the NUL character in {text!r}. Remove it.")


def _exact_in_sqlite(value: float) -> str:
    """SQLite can misread a decimal's last bit. Then write a whole number times powers of two."""
    if math.isinf(value):
        return "9e999" if value > 0 else "-9e999"
    with closing(sqlite3.connect(":memory:")) as connection:
        if connection.execute(f"SELECT {value!r}").fetchone()[0] == value:
            return repr(value)
    fraction, exponent = math.frexp(value)
    whole, rest = divmod(abs(exponent - 53), 62)
    factors = [2**62] * whole + [2**rest]
    sign = " * " if exponent > 53 else " / "
    return f"({sign.join([f'CAST({int(fraction * 2**53)} AS REAL)', *map(str, factors)])})"
