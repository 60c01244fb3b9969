"""The model as a SQL expression."""

from __future__ import annotations

import datetime as dt
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import product
from typing import Any

import numpy as np

from secateur.export.category_texts import CategoryTexts
from secateur.export.dialects import Dialect, TextReading, dialect_named
from secateur.model.conditions import Cases, CategorySet, Condition, Range, Test, cases_of
from secateur.model.dates import LAST_SHORT_YEAR, MONTH_NAMES
from secateur.model.fitted import Model
from secateur.model.schema import MICROSECONDS_PER_DAY, Column, Notation
from secateur.model.spellings import BLANKS_AMONG_VALUES, category_text

_POSTGRES_NAME_BYTES = 63
_UNTESTED = (
    "/* Untested dialect: compare its results with predict. "
    "Numbers and dates must not be stored as text. */\n"
)

_ISO_DATE = "____-__-__"
_MONTH_TABLE = "".join(f"{name[:3]}{number:02}" for number, name in enumerate(MONTH_NAMES, 1))
# The widths that each letter of a date's layout can have.
_WIDTHS = {
    "d": (2, 1),
    "m": (2, 1),
    "h": (2, 1),
    "y": (2,),
    "Y": (4,),
    "b": (3,),
    "B": range(3, 10),
}


class SqlWriter:
    def __init__(self, model: Model, dialect: str) -> None:
        self.dialect, self.model, self._cases = dialect_named(dialect), model, cases_of(model)
        used = [model.schema.columns[index] for index in model.used_columns]
        self._check_names([column.name for column in used], model.schema.names)
        self.columns = {column.name: SqlColumn(column, self.dialect) for column in used}

    def text(self, outputs: Mapping[str, Sequence[Any]], table: Sequence[str] | None) -> str:
        """A SELECT with a column for each of `outputs`, which are values by node.

        With no table, the expression of the last output alone.
        """
        heading = "" if self.dialect.reading else _UNTESTED
        if table is None:
            return heading + self.expression([*outputs.values()][-1])
        self._check_names([*outputs], [*outputs, *self.model.schema.names])
        columns = [
            f"{self.expression(values, '  ')} AS {self.dialect.identifier(name)}"
            for name, values in outputs.items()
        ]
        source = self.table_name(table)
        # In Oracle a bare star must stand alone.
        star = f"{source}.*" if self.dialect.name == "oracle" else "*"
        return f"{heading}SELECT\n  " + ",\n  ".join([star, *columns]) + f"\nFROM {source}"

    def table_name(self, parts: Sequence[str]) -> str:
        return ".".join(map(self.dialect.identifier, parts))

    def expression(self, values: Sequence[Any], indent: str = "") -> str:
        """The value of each row's leaf."""
        guards = [(column.guard, "NULL") for column in self.columns.values() if column.guard]
        return self._case(self._cases, values, indent, 1, guards)

    def _case(
        self,
        cases: Cases,
        values: Sequence[Any],
        indent: str,
        depth: int,
        first: Sequence[tuple[str, str]] = (),
    ) -> str:
        last = self.dialect.result(values[cases.last_leaf])
        if not cases.tested:
            return last
        whens = [*first, *self._whens(cases, values, indent + "  ", depth)]
        lines = [*(f"WHEN {test} THEN {result}" for test, result in whens), f"ELSE {last}"]
        return "CASE" + "".join(f"\n{indent}  {line}" for line in lines) + f"\n{indent}END"

    def _whens(
        self, cases: Cases, values: Sequence[Any], indent: str, depth: int
    ) -> Iterator[tuple[str, str]]:
        for test, inner in cases.tested:
            passes = self._test(test)
            if depth != self.dialect.most_nesting:
                yield passes, self._case(inner, values, indent, depth + 1)
                continue
            for further, result in self._whens(inner, values, indent, depth):
                yield f"({passes}) AND ({further})", result
            yield passes, self.dialect.result(values[inner.last_leaf])

    def _test(self, test: Test) -> str:
        column = self.columns[test.condition.column.name]
        meets = column.meets(test.condition)
        if test.undecided is None or test.otherwise is None:
            return meets
        return f"{meets} OR (({column.meets(test.undecided)}) AND ({self._test(test.otherwise)}))"

    def _check_names(self, used: list[str], beside: list[str]) -> None:
        def as_seen(name: str) -> bytes:
            is_postgres = self.dialect.name == "postgres"
            return name.encode()[:_POSTGRES_NAME_BYTES] if is_postgres else name.encode().lower()

        seen = Counter(map(as_seen, beside))
        for name in used:
            if seen[as_seen(name)] > 1:
                raise ValueError(
                    f"{self.dialect.name} cannot tell the column {name!r} from another, since it "
                    "ignores case or the end of a long name. Rename one, and fit again."
                )


class SqlColumn:
    """`value` is NULL where the model sees a blank.

    Where a database would make 0 or NULL of a cell that is no number or date, `guard` is a
    condition that stops the query at that cell and names the column.
    """

    def __init__(self, column: Column, dialect: Dialect) -> None:
        self._column, self._dialect = column, dialect
        self._notation = column.notation or Notation()
        self.name = dialect.identifier(column.name)
        self.text = dialect.text.format(self.name)
        self.guard: str | None = None
        self._texts: CategoryTexts | None = None
        self._are_dates_text = False
        if column.has_dates:
            self.value = self._moment()
        elif column.kind == "number" or column.has_numeric_categories:
            self.value = self._number()
        else:
            self.value = self._category()

    def meets(self, condition: Condition) -> str:
        """Built from AND and OR alone, so that a NULL acts as false throughout."""
        met = self._in_range(condition) if isinstance(condition, Range) else self._among(condition)
        if condition.has_missing:
            return f"{met} OR {self.value} IS NULL" if met else f"{self.value} IS NULL"
        return met or "1 = 0"

    def _in_range(self, condition: Range) -> str | None:
        """A split's own condition has one bound."""
        is_low = condition.high is not None
        cut = condition.high if is_low else condition.low
        if cut is None:
            return f"{self.value} IS NOT NULL" if condition.has_values else None
        if self._column.kind == "number":
            return f"{self.value} {'<=' if is_low else '>'} {self._dialect.literal(cut)}"
        # Against the next day or microsecond, so that a finer type in the database agrees too.
        return f"{self.value} {'<' if is_low else '>='} {self._moment_literal(int(cut) + 1)}"

    def _among(self, condition: CategorySet) -> str | None:
        if self._texts:
            texts = self._texts.listed(condition)
            items: list[object] = [text for text in texts if text or self._dialect.has_empty_text]
        else:
            items = [self._column.categories[index] for index in sorted(condition.categories)]
        if not items:
            return f"{self.value} IS NOT NULL" if condition.is_negated else None
        literals = [*map(self._dialect.literal, items)]
        return self._dialect.is_among(self.value, literals, condition.is_negated)

    def _category(self) -> str:
        truths = self._column.yes_and_no if self._dialect.makes_yes_a_boolean else {}
        self._texts = CategoryTexts(self._column, {str(x).lower(): at for x, at in truths.items()})
        if not self._texts.trims:
            return self._dialect.untrimmed.format(self.text)
        return f"LOWER(TRIM({self.text}))" if self._texts.lowers else f"TRIM({self.text})"

    def _number(self) -> str:
        dialect, reading, notation = self._dialect, self._dialect.reading, self._notation
        has_words = any(isinstance(code, str) for code in self._column.missing_values)
        if reading and (reading.is_lenient or notation != Notation() or has_words):
            value = self._number_from_text(reading)
        else:
            value = dialect.number.format(self.name)
        value = dialect.without_nan.format(value)
        for code in self._column.missing_numbers:
            value = f"NULLIF({value}, {dialect.literal(code)})"
        return value

    def _number_from_text(self, reading: TextReading) -> str:
        value, doubts = reading.number.format(self.name), []
        if rewrites := self._notation.rewrites:
            plain, is_text = self.text, reading.is_text.format(self.name)
            for mark, replacement in rewrites:
                plain = f"REPLACE({plain}, {self._dialect.literal(mark)}, '{replacement}')"
            value = f"CASE WHEN {is_text} THEN {reading.number.format(plain)} ELSE {value} END"
            if mark_of_thousands := self._notation.thousands:
                doubts.append(f"{is_text} AND ({self._is_misgrouped(mark_of_thousands, reading)})")
        self._set_guard(reading, "a number", [f"{value} IS NULL", *doubts])
        return value

    def _is_misgrouped(self, mark: str, reading: TextReading) -> str:
        """Whether the thousands mark stands where only a decimal mark could: 1,5 or 0,125."""
        padded = f"({self._dialect.concatenation([repr(' '), self.text, repr(' ')])})"

        def has(pattern: str) -> str:
            return reading.contains.format(
                padded, pattern.replace("#", "[0-9]").replace("_", f"[{mark}]")
            )

        is_short = f"{has('_#')} AND NOT ({has('_###[^0-9]')})"
        return " OR ".join([is_short, has("####_"), has("[^0-9.,]0_")])

    def _moment(self) -> str:
        column, dialect, reading = self._column, self._dialect, self._dialect.reading
        if column.is_zoned and dialect.instant is None:
            raise ValueError(
                f"SQLite has no type for {column.name!r}, whose times have a time zone. "
                "Convert it to UTC without a zone, and fit again."
            )
        value = self.name
        if reading and (reading.is_lenient or column.notation):
            value = self._moment_from_text(reading)
        per_day = 1 if column.kind == "date" else MICROSECONDS_PER_DAY
        tests = []
        for day in column.missing_days:
            start = (day - dt.date(1970, 1, 1)).days * per_day
            test = f"{value} < {self._moment_literal(start)}"
            if day < dt.date.max:
                test = f"({test} OR {value} >= {self._moment_literal(start + per_day)})"
            tests.append(test)
        return f"CASE WHEN {' AND '.join(tests)} THEN {value} END" if tests else value

    def _moment_from_text(self, reading: TextReading) -> str:
        """Dates compare as ISO text, which every database makes of its own types, of any year."""
        text, column = f"TRIM({self.text})", self._column
        if column.is_zoned:
            instant = (self._dialect.instant or "").format(self.name)
            value = f"CASE WHEN {text} LIKE '{_ISO_DATE}%' THEN {instant} END"
            self._set_guard(reading, "a time", [f"{value} IS NULL"])
            return value
        self._are_dates_text, doubts = True, []
        if column.kind == "date":
            cases = {f"{_ISO_DATE}%": text}
        else:
            cases = {_ISO_DATE: text, f"{_ISO_DATE}___:__%": f"REPLACE({text}, 'T', ' ')"}
            doubts.append(f"LOWER({text}) LIKE '%m'")  # AM or PM
        for layout in self._notation.layouts:
            for pattern, parts in self._iso_by_pattern(layout, text, reading):
                if not pattern.startswith(_ISO_DATE) or column.kind != "date":
                    cases.setdefault(pattern, self._dialect.concatenation(parts))
        whens = (f"WHEN {text} LIKE '{pattern}' THEN {iso}" for pattern, iso in cases.items())
        value = f"CASE {' '.join(whens)} END"
        has_no_month = f"COALESCE(SUBSTR({value}, 6, 2), '') NOT BETWEEN '01' AND '12'"
        self._set_guard(reading, "a date", [has_no_month, *doubts])
        return value

    def _iso_by_pattern(
        self, layout: str, text: str, reading: TextReading
    ) -> Iterator[tuple[str, list[str]]]:
        """For each width of a layout's parts, its LIKE pattern and the pieces of its ISO text.

        One for "d/m/Y" is '_/__/____', with the year from position 6 and a 0 before the day.
        """
        for widths in product(*(_WIDTHS.get(letter, (1,)) for letter in layout)):
            pattern, parts = "", {"d": ["'01'"]}
            for letter, width in zip(layout, widths, strict=True):
                piece = f"SUBSTR({text}, {len(pattern) + 1}, {3 if letter == 'B' else width})"
                pattern += "_" * width if letter in _WIDTHS else letter
                if letter in "bB":
                    position = reading.position.format(f"'{_MONTH_TABLE}'", f"LOWER({piece})")
                    parts["m"] = [f"SUBSTR('{_MONTH_TABLE}', {position} + 3, 2)"]
                elif letter == "y":
                    century = f"CASE WHEN {piece} <= '{LAST_SHORT_YEAR}' THEN '20' ELSE '19' END"
                    parts["Y"] = [century, piece]
                elif letter in _WIDTHS:
                    parts[letter] = ["'0'", piece] if width == 1 else [piece]
            iso = [*parts["Y"], "'-'", *parts["m"], "'-'", *parts["d"]]
            if "h" in parts:
                iso += ["' '", *parts["h"], f"SUBSTR({text}, {len(pattern) + 1})"]
            yield pattern + (":__%" if "h" in parts else ""), iso

    def _moment_literal(self, value: int) -> str:
        column, dialect = self._column, self._dialect
        text = str(np.datetime64(value, "D" if column.kind == "date" else "us")).replace("T", " ")
        if self._are_dates_text:  # in its shortest form, or 12:00 would come before 12:00:00
            if column.kind == "datetime":
                text = text.rstrip("0").removesuffix(".").removesuffix(":00").removesuffix(" 00:00")
            return f"'{text}'"
        if not column.is_zoned:
            return (dialect.date if column.kind == "date" else dialect.datetime).format(f"'{text}'")
        if dialect.instant_literal:
            return dialect.instant_literal.format(
                f"'{text}'", seconds=f"{Decimal(value).scaleb(-6):f}"
            )
        return (dialect.instant or "").format(f"'{text}+00:00'")

    def _set_guard(self, reading: TextReading, kind: str, doubts: list[str]) -> None:
        seen = (word.strip().lower() for word in self._notation.blanks)
        codes = (category_text(code).strip().lower() for code in self._column.missing_values)
        blanks = [*map(self._dialect.literal, dict.fromkeys([*BLANKS_AMONG_VALUES, *seen, *codes]))]
        is_filled = self._dialect.is_among(f"LOWER(TRIM({self.text}))", blanks, is_negated=True)
        self.guard = reading.stop_if.format(
            condition=f"({' OR '.join(doubts)}) AND {is_filled}",
            message=self._dialect.literal(f"Column {self._column.name} is not {kind}: "),
            text=self.text,
        )
