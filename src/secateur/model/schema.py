"""The columns that a tree was fitted on, and what their cells mean."""

from __future__ import annotations

import datetime as dt
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np

from secateur.model.arrays import Ints
from secateur.model.dates import ORDERS, WrittenDate
from secateur.model.spellings import Spellings, category_text, folded, number_in
from secateur.model.tree import UNSEEN_CATEGORY

Kind: TypeAlias = Literal["number", "date", "datetime", "category", "ordered"]
Category: TypeAlias = str | bool | int | float

MICROSECONDS_PER_DAY = 86_400_000_000
# What `Column.spellings` finds for a cell that is none of the levels.
NEW_CATEGORY, MISSING_CATEGORY = int(UNSEEN_CATEGORY), -2

_YES_AND_NO = {"yes": True, "y": True, "t": True, "no": False, "n": False, "f": False}
_REWRITTEN_MARKS = {"%": "e-2", "(": "-", "\u2212": "-", "\u2013": "-"}


@dataclass(frozen=True)
class Notation:
    """How the training table wrote a column that it held as text."""

    spellings: tuple[str, ...] = ()  # of levels, other than their names
    blanks: tuple[str, ...] = ()  # the words that stood for a blank
    decimal: Literal[".", ","] | None = None  # None if the file left no room for doubt
    marks: tuple[str, ...] = ()  # what else stood among digits: thousands marks, currency, %
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    layouts: tuple[str, ...] = ()  # of dates, as `WrittenDate.layout` gives them

    @property
    def thousands(self) -> str | None:
        return {".": ",", ",": ".", None: None}[self.decimal]

    @property
    def rewrites(self) -> list[tuple[str, str]]:
        """The replacements that make such a number a plain one, in the order to make them."""
        marks = dict.fromkeys(filter(None, (*self.marks, self.thousands)))
        longest_first = sorted(marks, key=len, reverse=True)
        rewrites = [(mark, _REWRITTEN_MARKS.get(mark, "")) for mark in longest_first]
        return [*rewrites, (",", ".")] if self.decimal == "," else rewrites


@dataclass(frozen=True)
class Column:
    """How a column becomes numbers.

    A date is whole days since 1970, a datetime whole microseconds, and a level its position in
    `categories`. A month is its first day. A blank is NaN, and so is any of `missing_values`.
    """

    name: str
    kind: Kind = "number"
    categories: tuple[Category, ...] = ()
    is_zoned: bool = False  # a datetime with a time zone, held as UTC
    n_bins: int | None = None  # if its cuts could fall only at so many quantiles
    missing_values: tuple[Category, ...] = ()
    notation: Notation | None = None
    direction: Literal[-1, 0, 1] = 0  # of a monotonic constraint
    # Of a column that no split uses, only this much is kept of its levels.
    n_unnamed_categories: int = 0
    had_text_categories: bool = False

    def without_names(self) -> Column:
        kept = {
            "n_unnamed_categories": len(self.categories),
            "had_text_categories": self.has_text_categories,
        }
        return replace(self, categories=(), notation=None, **kept)  # type: ignore[arg-type]

    @property
    def has_text_categories(self) -> bool:
        """Whether any is text, or a whole number too long for a double."""
        are_text = (
            isinstance(category, str) or abs(category) >= 2**53 for category in self.categories
        )
        return self.had_text_categories or any(are_text)

    @property
    def has_categories(self) -> bool:
        return self.kind in ("category", "ordered")

    @property
    def has_dates(self) -> bool:
        return self.kind in ("date", "datetime")

    @property
    def has_months(self) -> bool:
        layouts = self.notation.layouts if self.notation else ()
        return (
            self.kind == "date" and bool(layouts) and not any("d" in layout for layout in layouts)
        )

    @cached_property
    def has_numeric_categories(self) -> bool:
        """Whether its levels are numbers by type, which a double holds exactly."""
        return self.has_categories and all(
            not isinstance(category, str | bool) and abs(category) < 2**53
            for category in self.categories
        )

    @cached_property
    def meanings(self) -> dict[object, int]:
        """Each category's index, and MISSING_CATEGORY for each text or code that is a blank."""
        categories: dict[object, int] = {
            category: index for index, category in enumerate(self.categories)
        }
        blanks: list[object] = [*(self.notation.blanks if self.notation else ())]
        known = Spellings(categories, MISSING_CATEGORY, NEW_CATEGORY)
        blanks += [text for text in map(category_text, self.missing_values) if known.find(text) < 0]
        return dict.fromkeys(blanks, MISSING_CATEGORY) | categories

    @cached_property
    def spellings(self) -> Spellings:
        return Spellings(self.meanings, MISSING_CATEGORY, NEW_CATEGORY)

    def is_missing_code(self, cell: object) -> bool:
        """Whether a cell is one of `missing_values`, in any spelling. False is never the code 0."""
        text = category_text(cell)
        return not self._missing_likenesses.isdisjoint((folded(text), number_in(text)))

    @cached_property
    def _missing_likenesses(self) -> set[Any]:
        texts = [category_text(code) for code in self.missing_values]
        return {*map(folded, texts), *map(number_in, texts)} - {None}

    @cached_property
    def yes_and_no(self) -> dict[bool, int]:
        """If its levels are only yes and no, which importers make booleans: their positions."""
        truths = [
            _YES_AND_NO.get(folded(category_text(category))) for category in self.categories[:3]
        ]
        if None in truths or len(set(truths)) < len(truths):
            return {}
        return {bool(truth): index for index, truth in enumerate(truths)}

    @cached_property
    def missing_numbers(self) -> tuple[float, ...]:
        """The values of `missing_values`; of -999.9, also what a 4-byte float makes of it."""
        texts = [category_text(code).lower() for code in self.missing_values]
        values = [float(value) for value in map(number_in, texts) if value is not None]
        values += [float(text) for text in texts if text in ("inf", "-inf")]
        with np.errstate(over="ignore"):
            narrowed = np.array(values, np.float32).tolist()
        twins = [value for value in narrowed if np.isfinite(value) and not value.is_integer()]
        return tuple(dict.fromkeys(values + twins))

    @cached_property
    def missing_days(self) -> tuple[dt.date, ...]:
        """The dates among `missing_values`. Any time on such a day is blank."""
        first = (self.notation and self.notation.date_order) or "ymd"
        dates = [WrittenDate(code) for code in self.missing_values if isinstance(code, str)]
        moments = (next(filter(None, map(date.moment, (first, *ORDERS))), None) for date in dates)
        return tuple(moment.date() for moment in moments if moment)

    @property
    def missing_day_numbers(self) -> list[int]:
        """The same, as days since 1970."""
        return [(day - dt.date(1970, 1, 1)).days for day in self.missing_days]


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    is_named: bool  # False if the names were made up, so that columns go by position
    is_numbered: bool = False  # made up for a frame whose columns were 0, 1, 2, and go by those

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def directions(self) -> Ints:
        return np.array([column.direction for column in self.columns], np.int8)

    @cached_property
    def indices(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}
