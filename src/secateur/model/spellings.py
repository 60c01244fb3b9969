"""Which level a cell means, however it is spelt.

The Python export carries a copy of this file, which may therefore import only the standard library.
"""

import re
import unicodedata
from collections.abc import Mapping
from decimal import Decimal
from functools import cached_property

USUAL_BLANKS = (
    *("", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "null", "\\n", "?", "-", "--", "."),
    *("(blank)", "(null)", "\u2013", "\u2014"),
)
# Among numbers or dates these can only be blanks. Among levels they may be names.
BLANKS_AMONG_VALUES = (*USUAL_BLANKS, "none", "nil", "missing", "unknown", "nat")

_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\ufeff"))
# A comma before three digits may mark thousands, so it is not taken for a decimal mark.
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+(\.\d*|,(?!\d{3}$)\d+)?|\.\d+)(e[-+]\d{1,3})?", re.ASCII)
_TIME_OF_DAY = re.compile(r"(\d\d?):(\d\d)(?::(\d\d))?", re.ASCII)
_TRUTHS = {"false": "0", "true": "1"}


def is_null(value: object) -> bool:
    # pandas' NA is known by name, because comparing it gives neither True nor False.
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def category_text(category: object) -> str:
    """A level as text, so that 7, 7.0 and "7" are one level and "007" can be another."""
    return (
        str(int(category))
        if isinstance(category, float) and category.is_integer()
        else str(category)
    )


def tidy(text: str) -> str:
    """The same text however it was padded, and whichever way its accents were composed."""
    return " ".join(unicodedata.normalize("NFC", text.translate(_INVISIBLE)).split())


def folded(text: str) -> str:
    """The same text in any case or width of letters, with or without a full stop after a word."""
    letters = unicodedata.normalize("NFKC", tidy(text)).casefold()
    return letters.removesuffix(".") if letters[-2:-1].isalpha() else letters


def number_in(text: str) -> Decimal | None:
    """The value of a plainly written number; None for any other text."""
    word = folded(text)
    return Decimal(word.replace(",", ".")) if _PLAIN_NUMBER.fullmatch(word) else None


def likenesses(text: str) -> tuple[object, ...]:
    """What two spellings of one level share, from the strictest likeness to the loosest."""
    word = folded(text)
    if clock := _TIME_OF_DAY.fullmatch(word):
        return tidy(text), word, f"{int(clock[1]):02}:{clock[2]}:{clock[3] or '00'}"
    return tidy(text), word, number_in(_TRUTHS.get(word, word))


class Spellings:
    """Finds what a cell means: by its text, else by the strictest likeness that has one meaning.

    With levels "Rent" and "02139", it finds the first for " RENT" and the second for 2139.
    With levels "Aa" and "aA" it finds neither for "AA".
    """

    def __init__(self, meanings: Mapping[object, int], blank: int, new: int) -> None:
        self._exact = {category_text(category): meaning for category, meaning in meanings.items()}
        self._numbers = {category for category in meanings if not isinstance(category, str)}
        self._blank, self._new = blank, new

    def find(self, cell: object) -> int:
        if isinstance(cell, bytes) and str(cell) not in self._exact:
            cell = cell.decode()
        text = category_text(cell)
        if not isinstance(cell, str) and cell not in self._numbers:
            self._check_one_meaning(text)
        if text in self._exact:
            return self._exact[text]
        for meanings, likeness in zip(self._by_likeness, likenesses(text), strict=True):
            if len(alike := meanings.get(likeness, ())) == 1:
                return next(iter(alike))
        return self._blank if tidy(text).lower() in USUAL_BLANKS else self._new

    def _check_one_meaning(self, text: str) -> None:
        """A reader that made "007" a number has lost what told it from "7"."""
        if len(alike := self._by_likeness[-1].get(likenesses(text)[-1], {})) > 1:
            one, other, *_ = alike.values()
            raise ValueError(f"{text} may be the level {one!r} or {other!r}. Read it as text.")

    @cached_property
    def _by_likeness(self) -> list[dict[object, dict[int, str]]]:
        """For each kind of likeness, the meanings that have it, each with one of its spellings."""
        tables: list[dict[object, dict[int, str]]] = [{}, {}, {}]
        for text, meaning in self._exact.items():
            for table, likeness in zip(tables, likenesses(text), strict=True):
                if likeness is not None:
                    table.setdefault(likeness, {})[meaning] = text
        return tables
