"""One column of text cells: what kind it is, and its values as that kind."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection
from functools import cached_property, reduce
from typing import Any, Literal, NoReturn, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from secateur.model.dates import ORDERS, WrittenDate
from secateur.model.schema import Category, Column
from secateur.model.spellings import BLANKS_AMONG_VALUES, USUAL_BLANKS, category_text, folded, tidy

TextKind: TypeAlias = Literal["number", "date", "text"]

_SAMPLE = 2000  # distinct texts that are enough to tell a column's kind
_FEWEST_CODES = 5  # distinct ones such as "PC 17599" among numbers; fewer may be typing mistakes
_CURRENCY_CODES = "AUD|BRL|CAD|CNY|CZK|DKK|HKD|INR|JPY|MXN|NOK|NZD|PLN|RM|SEK|SGD|ZAR"

STYLES = (".", ",")
CURRENCY = r"R\$|US\$|[$€£¥₹]|USD|EUR|GBP|CHF"
_GAPS = " \xa0\u202f\u2009'\u2019"
_REWRITES = (
    (r"^[\x{2212}\x{2013}]", "-"),
    (rf"[{_GAPS}]*(?:{CURRENCY})[{_GAPS}]*", ""),
    (r"^\((.*)\)$|^([^-]*\d)-$", r"-\1\2"),  # as accountants write a negative
    (r"^\+|^'", ""),
    (rf"[{_GAPS}]*%$", "e-2"),
)
_MARK = re.compile(f"{CURRENCY}|[{_GAPS}.,()%\u2212\u2013]")


class CellError(ValueError):
    """A cell that cannot be read as its column's kind."""

    def __init__(self, place: str, column: str, cell: str, problem: str) -> None:
        super().__init__(f"{place}, column {column!r}: {cell!r} {problem}")
        self.column, self.cell = column, cell


class AmbiguousCellError(CellError):
    """One that can be read in two ways."""


class TextColumn:
    """Work is done on the distinct texts, and spread to the rows at the end.

    `codes` are the user's own blanks. Among levels they replace the usual words, unless None.
    """

    def __init__(
        self,
        name: str,
        cells: pa.Array,
        place_of: Callable[[int], str],
        codes: Collection[Category] | None = None,
        date_order: str | None = None,
    ) -> None:
        self.name, self._cells, self._place_of = name, cells, place_of
        self._codes, self._is_order_stated = codes, date_order is not None
        self.merged_spellings: list[tuple[str, str]] = []
        self.code_example: str | None = None  # if it is text although most cells are numbers

    def kind(self) -> TextKind:
        """The kind: "number" or "date" if most cells are, which exposes stray words; or "text"."""
        if self._plain_numbers is not None and not self._has_digit_codes(self._cells):
            return "number"
        present = pc.is_valid(self._value_texts)
        texts, counts = self._value_texts.filter(present), self._counts[present.to_numpy(False)]
        if len(texts) == 0:
            return "text" if self._category_texts.null_count < len(self._texts) else "number"
        if self._has_digit_codes(texts):
            return "text"
        sample, counts = texts[:_SAMPLE], counts[:_SAMPLE]

        def are_most(readings: dict[str, pa.Array]) -> bool:
            fits = _fits_any(readings)
            return bool(
                2 * counts[fits].sum() > counts.sum() or (len(fits) >= 5 and fits.mean() >= 0.8)
            )

        if are_most(parse_numbers(sample)):
            self.code_example = _lettered_code(texts)
            return "text" if self.code_example else "number"
        readings = self._date_readings(_written_dates(sample))
        unread = sample.filter(~_fits_any(readings))
        has_seasons = pc.any(
            pc.match_substring_regex(unread, r"^\d{4}[-/]\d\d$")
        ).as_py()  # 2012-13
        return "date" if are_most(readings) and not has_seasons else "text"

    @cached_property
    def marks(self) -> set[str]:
        """What stands among its numbers' digits. Of plain numbers, nothing."""
        if self._plain_numbers is not None:
            return set()
        is_padded = pc.any(pc.match_substring_regex(self._as_written.dictionary, "^ | $")).as_py()
        return marks_in(self._value_texts) | ({" "} if is_padded else set())

    @property
    def has_points(self) -> bool:
        return bool(pc.any(pc.match_substring(self._cells, ".")).as_py())

    def styles(self, kind: str) -> set[str]:
        """The styles in which the most cells can be read."""
        if kind == "number" and self._plain_numbers is not None:
            # A point that cannot be a thousands mark settles it, with no need to read on.
            settling = r"\.(\d{0,2}|\d{4,})$|^-?(0|\d{4,})?\."
            if pc.any(pc.match_substring_regex(self._cells[:_SAMPLE], settling)).as_py():
                return {"."}
        read = {
            style: self._counts[values.is_valid().to_numpy(False)].sum()
            for style, values in self._readings(kind).items()
        }
        return {style for style, count in read.items() if count == max(read.values())}

    def difference(self, kind: str, styles: Collection[str]) -> int | None:
        """The first distinct text that these styles read differently, if any."""
        if len(styles) < 2:
            return None
        first, *others = (self._readings(kind)[style] for style in styles)
        differs = reduce(pc.or_, (pc.not_equal(first, other) for other in others))
        index: int = pc.index(differs, True).as_py()
        return None if index < 0 else index

    def values(self, kind: str, style: str, way_out: str) -> pa.Array:
        """Its numbers or dates. Codes that are such values are left for the model to blank."""
        if kind == "number" and style == "." and self._plain_numbers is not None:
            return self._plain_numbers
        values = self._readings(kind)[style]
        stray = pc.index(pc.and_(pc.is_valid(self._value_texts), pc.is_null(values)), True).as_py()
        if stray >= 0:
            self.refuse(stray, f"is not a {kind} like the column's other cells. {way_out}")
        if kind == "number":
            signs = pc.extract_regex(self._value_texts, f"(?P<sign>{CURRENCY})")
            self._refuse_mixture(pc.struct_field(signs, "sign"), "is in another currency")
            return values.take(self._indices)
        is_month = pa.array([date and date.is_month for date in self._written], pa.bool_())
        is_zoned = pa.array([date and date.is_zoned for date in self._written], pa.bool_())
        self._refuse_mixture(is_month, "differs in whether it has a day")
        self._refuse_mixture(is_zoned, "differs in whether it has a time zone")
        zone = "UTC" if pc.any(is_zoned).as_py() else None
        return values.cast(pa.timestamp("us", zone)).take(self._indices)

    def layouts(self, order: str) -> list[str]:
        """The patterns of its dates, once `values` has read them."""
        shapes = pc.replace_substring_regex(self._value_texts, r"\d", "0")
        examples = dict(zip(shapes.to_pylist(), self._written, strict=True)).values()
        return sorted({date.layout(order) for date in examples if date})

    def categories(self, keep_case: bool) -> pa.Array:
        """The cells as levels, each in its commonest spelling."""
        key, texts = tidy if keep_case else folded, self._category_texts.to_pylist()
        tally: Counter[str] = Counter()
        for text, count in zip(texts, self._counts.tolist(), strict=True):
            if text:
                tally[tidy(text)] += count
        usual: dict[str, str] = {}
        for text in sorted(tally, key=lambda text: (tally[text], text), reverse=True):
            if usual.setdefault(key(text), text) != text:
                self.merged_spellings.append((text, usual[key(text)]))
        names = [usual[key(text)] if text and tidy(text) else None for text in texts]
        return pa.array(names, pa.string()).take(self._indices)

    def spellings_except(self, names: pa.Array) -> list[str]:
        """The cells that are not blank, exactly as written, other than these."""
        written = self._as_written.dictionary.filter(
            self._category_texts.is_valid().take(self._trimmed.indices)
        )
        is_name = pc.is_in(written, names.cast(written.type))
        return sorted(written.filter(pc.invert(is_name)).to_pylist())

    def blank_rows(self) -> Any:
        """Which cells are blank in a column of any kind."""
        return self._category_texts.is_null().take(self._indices).to_numpy(False)

    def blank_words(self, kind: str = "text") -> list[str]:
        """The cells, other than empty ones, that are taken for blanks in a column of this kind."""
        if kind == "number" and self._plain_numbers is not None:
            return []
        kept = self._category_texts if kind == "text" else self._value_texts
        return [word for word in self._texts.filter(kept.is_null()).to_pylist() if word]

    def refuse(self, distinct: int, problem: str, kind: type[CellError] = CellError) -> NoReturn:
        place = self._place_of(pc.index(self._indices, distinct).as_py())
        raise kind(place, self.name, self._texts[distinct].as_py(), problem)

    def _refuse_mixture(self, marks: pa.Array, problem: str) -> None:
        if len(distinct := marks.drop_null().unique()) > 1:
            index = pc.index(marks, distinct[1]).as_py()
            self.refuse(index, f"{problem}. Make the column uniform.")

    @cached_property
    def _plain_numbers(self) -> pa.Array | None:
        """The values if every cell is a plain number or empty. This is the quick way."""
        cells = self._cells
        try:
            for some in (cells[:50], cells):  # a column of words fails early
                is_empty = pc.equal(some, "")
                given = pc.if_else(is_empty, None, some) if is_empty.true_count else some
                values = pc.cast(given, pa.float64())
        except pa.ArrowInvalid:
            return None
        return None if pc.any(pc.is_inf(values)).as_py() else values

    @staticmethod
    def _has_digit_codes(texts: pa.Array) -> bool:
        """Digits that are names: 007, or more of them than a number keeps."""
        if pc.any(pc.match_substring(texts[:_SAMPLE], ".")).as_py():
            return False
        return bool(pc.any(pc.match_substring_regex(texts.unique(), r"^(0\d+|\d{17,})$")).as_py())

    def _readings(self, kind: str) -> dict[str, pa.Array]:
        return self._numbers if kind == "number" else self._dates

    @cached_property
    def _numbers(self) -> dict[str, pa.Array]:
        return parse_numbers(self._value_texts)

    @cached_property
    def _written(self) -> list[WrittenDate | None]:
        return _written_dates(self._value_texts)

    @cached_property
    def _dates(self) -> dict[str, pa.Array]:
        return self._date_readings(self._written)

    def _date_readings(self, dates: list[WrittenDate | None]) -> dict[str, pa.Array]:
        return {
            order: pa.array(
                [date and date.moment(order, self._is_order_stated) for date in dates],
                pa.timestamp("us"),
            )
            for order in ORDERS
        }

    @cached_property
    def _as_written(self) -> pa.DictionaryArray:
        return self._cells.fill_null("").dictionary_encode()

    @cached_property
    def _trimmed(self) -> pa.DictionaryArray:
        """An entry for each distinct cell."""
        return pc.utf8_trim_whitespace(self._as_written.dictionary).dictionary_encode()

    @property
    def _texts(self) -> pa.Array:
        return self._trimmed.dictionary

    @cached_property
    def _indices(self) -> pa.Array:
        return self._trimmed.indices.take(self._as_written.indices)

    @cached_property
    def _counts(self) -> Any:
        return np.bincount(self._indices.to_numpy(), minlength=len(self._texts))

    @cached_property
    def _category_texts(self) -> pa.Array:
        """The distinct texts, with null for those that are blank even among levels."""
        if self._codes is None:
            is_sign = pc.index(self._texts, "+").as_py() >= 0  # then "-" is its opposite
            return self._texts_except([x for x in USUAL_BLANKS if not (is_sign and x == "-")])
        codes = Column(self.name, missing_values=tuple(self._codes))
        is_code = [codes.is_missing_code(text) for text in self._texts.to_pylist()]
        return pc.if_else(pa.array(is_code, pa.bool_()), None, self._texts_except([""]))

    @cached_property
    def _value_texts(self) -> pa.Array:
        words = [category_text(code).strip().lower() for code in self._codes or ()]
        return self._texts_except([*words, *BLANKS_AMONG_VALUES])

    def _texts_except(self, blanks: list[str]) -> pa.Array:
        return pc.if_else(pc.is_in(pc.utf8_lower(self._texts), pa.array(blanks)), None, self._texts)


def _written_dates(texts: pa.Array) -> list[WrittenDate | None]:
    candidates = pc.if_else(pc.match_substring_regex(texts, r"\d\d"), texts, None)
    return [text and WrittenDate(text) for text in candidates.to_pylist()]


def _fits_any(readings: dict[str, pa.Array]) -> Any:
    return reduce(
        np.logical_or, (reading.is_valid().to_numpy(False) for reading in readings.values())
    )


def _lettered_code(texts: pa.Array) -> str | None:
    """One such as "PC 17599", if these are ticket or invoice numbers of which some have letters."""
    others = texts.filter(pc.invert(pc.match_substring_regex(texts, r"^\d+$")))
    is_code = pc.and_not(
        pc.match_substring_regex(others, r"^[A-Z]([A-Z./ -].*)?\d+$"),
        pc.match_substring_regex(others, f"^({CURRENCY}|{_CURRENCY_CODES})"),
    )
    codes = others.filter(is_code)
    return codes[0].as_py() if len(codes) >= max(_FEWEST_CODES, 0.8 * len(others)) else None


def parse_numbers(texts: pa.Array) -> dict[str, pa.Array]:
    """Each text's value in each style, or null where it is no number in that style."""
    is_wide = pc.match_substring_regex(texts, r"[\x{ff10}-\x{ff19}]")  # as typed in East Asia
    if pc.any(is_wide).as_py():
        texts = pc.if_else(is_wide, pc.utf8_normalize(texts, "NFKC"), texts)
    for pattern, replacement in _REWRITES:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    values = {}
    for mark, grouping in zip(STYLES, STYLES[::-1], strict=True):
        gap = f"[{grouping}{_GAPS}]"
        whole = rf"\d+|[1-9]\d{{0,2}}(?:{gap}\d{{3}})+|[1-9]\d?(?:{gap}\d\d)+{gap}\d{{3}}"
        form = rf"^-?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?$"
        valid = pc.if_else(pc.match_substring_regex(texts, form), texts, None)
        digits = pc.replace_substring(pc.replace_substring_regex(valid, gap, ""), mark, ".")
        values[mark] = pc.cast(digits, pa.float64())
    return values


def marks_in(texts: pa.Array) -> set[str]:
    """What stands among the digits of these numbers, other than signs and exponents."""
    shapes = pc.replace_substring_regex(texts, r"\d+", "0").unique().drop_null()
    return {mark for shape in shapes.to_pylist() for mark in _MARK.findall(shape)}
