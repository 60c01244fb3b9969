"""The texts to list for each level, for a target that can only trim, lower and compare."""

from __future__ import annotations

import string
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal

from secateur.model.conditions import CategorySet
from secateur.model.schema import MISSING_CATEGORY, NEW_CATEGORY, Column
from secateur.model.spellings import USUAL_BLANKS, category_text, likenesses, tidy

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


class CategoryTexts:
    """A cell is trimmed and lowered before it is looked up, unless that would merge two levels.

    The model says what each text means. `aliases` adds texts that only the target can produce.
    """

    def __init__(self, column: Column, aliases: Mapping[str, int] | None = None) -> None:
        written = column.notation.spellings if column.notation else ()
        known = {text: column.spellings.find(text) for text in written}
        known |= {category_text(category): meaning for category, meaning in column.meanings.items()}
        self.trims = _keeps_apart(known, lambda text: text.strip(" "))
        self.lowers = self.trims and _keeps_apart(known, lambda text: text.strip(" ").lower())

        meanings = {key: meaning for text, meaning in known.items() for key in self._keys(text)}
        for text in (*known, *USUAL_BLANKS):
            for other in _other_spellings(text):
                if new_keys := [key for key in self._keys(other) if key not in meanings]:
                    meanings |= dict.fromkeys(new_keys, column.spellings.find(other))
        meanings |= aliases or {}
        self._by_meaning = defaultdict(list)
        for key, meaning in meanings.items():
            if meaning != NEW_CATEGORY:
                self._by_meaning[meaning].append(key)

    def listed(self, condition: CategorySet) -> list[str]:
        """The texts that meet a condition; or if it is negated, the only ones that do not."""
        indices = sorted(condition.categories)
        if condition.has_missing != condition.is_negated:
            indices.append(MISSING_CATEGORY)
        return [text for index in indices for text in self._by_meaning[index]]

    def _keys(self, text: str) -> list[str]:
        """Some databases lower only the letters A to Z, so both results are listed."""
        text = text.strip(" ") if self.trims else text
        return (
            [*dict.fromkeys([text.lower(), text.translate(_ASCII_LOWER)])]
            if self.lowers
            else [text]
        )


def _keeps_apart(meanings: dict[str, int], key: Callable[[str], str]) -> bool:
    seen: dict[str, int] = {}
    return all(seen.setdefault(key(text), meaning) == meaning for text, meaning in meanings.items())


def _other_spellings(text: str) -> Iterator[str]:
    """What people type for it, and what it becomes in a column of numbers, booleans or times."""
    neat = tidy(text)
    yield from (text, neat, neat.upper(), neat.lower(), neat.title(), neat.capitalize())
    value = likenesses(text)[-1]
    if isinstance(value, str):  # a time of day
        yield value
    elif isinstance(value, Decimal) and abs(value) < 2**53:
        yield from (category_text(float(value)), repr(float(value)))
        if value in (0, 1):
            yield "true" if value else "false"
