"""Conditions and values in words."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

import numpy as np

from secateur.model.conditions import CategorySet, Clause, Condition, Range, Test
from secateur.model.schema import Column
from secateur.model.spellings import category_text

_ALWAYS_LISTED = 6  # so few levels read better by name than as "not" the rest
_JOINERS = "\u200c\u200d"  # invisible, but part of the spelling in Persian and of emoji
_RESERVED = ("", "blank", "unseen")
UNKNOWN_MARK = "*"  # on a condition that also takes what training never had in its column


def plain(text: object) -> str:
    """Users' text on one line, with nothing in it that a terminal would act on."""
    written = str(text)
    if written.isprintable():
        return written
    return "".join(c if c.isprintable() or c in _JOINERS else json.dumps(c)[1:-1] for c in written)


def category_name(category: object) -> str:
    """A level, in quotes if it could be taken for part of the sentence around it."""
    text = category_text(category)
    is_clear = (
        text not in _RESERVED
        and text == text.strip()
        and not text.startswith("not ")
        and not text.endswith(UNKNOWN_MARK)
        and not set(text) & set(',{}"')
    )
    return plain(text if is_clear and " or " not in text else json.dumps(text, ensure_ascii=False))


def exact_value(column: Column, value: float) -> str:
    """A value of a column that has no levels, such that reading it back gives the same one."""
    if column.kind == "number" or abs(value) >= 2**63:
        return repr(float(value)).removesuffix(".0")
    if column.kind == "date":
        day = np.datetime64(int(value), "D")
        return str(day.astype("datetime64[M]") if column.has_months else day)
    moment = str(np.datetime64(int(value), "us")).replace("T", " ").removesuffix(".000000")
    return moment + (" UTC" if column.is_zoned else "")


def figure(value: float, digits: int = 4) -> str:
    """A number for reading: a few digits, and whole thousands in full."""
    return f"{value:,.0f}" if 10**digits <= abs(value) + 0.5 < 1e12 else f"{value:,.{digits}g}"


def count_of(number: float, noun: str) -> str:
    plural = {"leaf": "leaves", "entry": "entries", "class": "classes"}.get(noun, noun + "s")
    return f"{figure(number)} {noun if number == 1 else plural}"


def listed(names: list[str]) -> str:
    return " and ".join([", ".join(names[:-1]), names[-1]]) if len(names) > 1 else "".join(names)


def condition_text(
    condition: Condition,
    value_text: Callable[[Column, float], str] = exact_value,
    most_categories: int | None = None,
) -> str:
    name = plain(condition.column.name)
    if not condition.has_values:
        return f"{name} is blank" if condition.has_missing else f"{name} is never met"
    if condition.has_all_values:
        return f"{name} is anything" if condition.has_missing else f"{name} is not blank"
    is_denial = takes_unseen = False
    if isinstance(condition, CategorySet):
        text, is_denial = _categories_text(name, condition, most_categories)
        takes_unseen = condition.is_negated and not is_denial and can_be_unseen(condition.column)
        if condition.is_negated and len(condition.categories) == len(condition.column.categories):
            return f"{name} is unseen or blank" if condition.has_missing else f"{name} is unseen"
    else:
        text = _range_text(name, condition, value_text)
    if not condition.expects_missing:  # then blanks and unseen levels go the same way
        return text + UNKNOWN_MARK if condition.has_missing else text
    if condition.has_missing:
        # After a "not", a comma keeps it from being read as "neither that nor blank".
        text = f"{text}, or blank" if is_denial else f"{text} or blank"
    return text + UNKNOWN_MARK if takes_unseen else text


def can_be_unseen(column: Column) -> bool:
    """There is no third truth value."""
    are_truths = len(column.categories) == 2 and all(isinstance(x, bool) for x in column.categories)
    return column.has_categories and not are_truths


def clause_text(clause: Clause, most_categories: int | None = None) -> str:
    text = condition_text(clause.condition, most_categories=most_categories)
    if clause.is_given:
        text += " [given]"
    if clause.undecided is None:
        return text
    fallbacks = [way_text(test, most_categories) for test in clause.fallbacks]
    undecided = condition_text(clause.undecided, most_categories=most_categories)
    return f"{text} (if {undecided}: {_all_of(fallbacks)})"


def way_text(test: Test, most_categories: int | None = None) -> str:
    return clause_text(Clause.of(test), most_categories)


def rule_text(rule: tuple[Clause, ...], most_categories: int | None = None) -> str:
    return _all_of([clause_text(clause, most_categories) for clause in rule])


def _all_of(texts: list[str]) -> str:
    if len(texts) > 1:
        texts = [f"({text})" if " or " in text else text for text in texts]
    return " and ".join(texts) or "always"


def _range_text(name: str, condition: Range, value_text: Callable[[Column, float], str]) -> str:
    low, high = (
        None if bound is None else value_text(condition.column, bound)
        for bound in (condition.low, condition.high)
    )
    if low and high:
        return f"{low} < {name} <= {high}"
    return f"{name} <= {high}" if high else f"{name} > {low}"


def _categories_text(name: str, condition: CategorySet, most: int | None) -> tuple[str, bool]:
    """The text, and whether it has the form "is not"."""
    categories, named = condition.column.categories, condition.categories
    is_negated = condition.is_negated
    if is_negated and len(categories) - len(named) <= max(len(named), _ALWAYS_LISTED):
        named, is_negated = frozenset(range(len(categories))) - named, False
    indices = sorted(named)
    if len(indices) == 1:
        verb = "is not" if is_negated else "is"
        return f"{name} {verb} {category_name(categories[indices[0]])}", is_negated
    if most is not None and len(indices) > most + 1:
        names = [
            *(category_name(categories[at]) for at in indices[:most]),
            f"… {len(indices) - most:,} more",
        ]
    else:
        names = [category_name(categories[at]) for at in indices]
    verb = "not in" if is_negated else "in"
    return f"{name} {verb} {{{', '.join(names)}}}", False


def percent_of(part: float, whole: float) -> str:
    return f"{part / whole:.0%}" if whole else "100%"


def probability_name(label: Any) -> str:
    """The column that holds a class's probability, wherever predictions are written."""
    return f"probability_{category_text(label)}"
