"""Conditions and values in words."""

from __future__ import annotations

import json
from collections.abc import Callable

import numpy as np

from secateur.model.conditions import Clause, Condition, LevelSet, Range, Test
from secateur.model.schema import Column, level_text

_ALWAYS_LISTED = 6  # so few levels read better by name than as "not" the rest
_RESERVED = ("", "blank", "new")


def plain(text: object) -> str:
    """Users' text on one line, with nothing in it that a terminal would act on."""
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in str(text))


def level_name(level: object) -> str:
    """A level, in quotes if it could be taken for part of the sentence around it."""
    text = level_text(level)
    is_clear = text not in _RESERVED and text == text.strip() and not set(text) & set(',{}"')
    return plain(text if is_clear and " or " not in text else json.dumps(text, ensure_ascii=False))


def exact_value(column: Column, value: float) -> str:
    """A value of a column that has no levels, such that reading it back gives the same one."""
    if column.kind == "number" or abs(value) >= 2**63:
        return repr(float(value)).removesuffix(".0")
    if column.kind == "date":
        return str(np.datetime64(int(value), "D"))
    moment = str(np.datetime64(int(value), "us")).replace("T", " ").removesuffix(".000000")
    return moment + " UTC" * column.is_zoned


def figure(value: float, digits: int = 4) -> str:
    """A number for reading: a few digits, and whole thousands in full."""
    return f"{value:,.0f}" if 10**digits <= abs(value) + 0.5 < 1e12 else f"{value:,.{digits}g}"


def count_of(number: float, noun: str) -> str:
    plural = {"leaf": "leaves", "entry": "entries", "class": "classes"}.get(noun, noun + "s")
    return f"{figure(number)} {noun if number == 1 else plural}"


def condition_text(
    condition: Condition, value_text: Callable[[Column, float], str] = exact_value
) -> str:
    name = plain(condition.column.name)
    if isinstance(condition, LevelSet):
        values = _levels_text(name, condition)
    else:
        values = _range_text(name, condition, value_text)
    if values is None:
        return f"{name} is blank" if condition.has_blank else f"{name} is never met"
    if values == name:
        return f"{name} is anything" if condition.has_blank else f"{name} is not blank"
    return values + " or blank" * condition.has_blank


def clause_text(clause: Clause) -> str:
    text = condition_text(clause.condition)
    if clause.undecided is None:
        return text
    fallbacks = " and ".join(test_text(test) for test in clause.fallbacks)
    return f"{text} (if {condition_text(clause.undecided)}: {fallbacks})"


def test_text(test: Test) -> str:
    return clause_text(Clause.of(test))


def rule_text(rule: tuple[Clause, ...]) -> str:
    texts = [clause_text(clause) for clause in rule]
    if len(texts) > 1:
        texts = [f"({text})" if " or " in text else text for text in texts]
    return " and ".join(texts) or "always"


def _range_text(
    name: str, condition: Range, value_text: Callable[[Column, float], str]
) -> str | None:
    if not condition.has_values:
        return None
    low, high = (
        None if bound is None else value_text(condition.column, bound)
        for bound in (condition.low, condition.high)
    )
    if low and high:
        return f"{low} < {name} <= {high}"
    return f"{name} <= {high}" if high else f"{name} > {low}" if low else name


def _levels_text(name: str, condition: LevelSet) -> str | None:
    levels, listed = condition.column.levels, condition.levels
    if not listed:
        return name if condition.is_negated else None
    new = ""
    if condition.is_negated and len(levels) - len(listed) <= max(len(listed), _ALWAYS_LISTED):
        listed, new = frozenset(range(len(levels))) - listed, " or new"
        if not listed:
            return f"{name} is new"
        if all(isinstance(level, bool) for level in levels) and len(levels) == 2:
            new = ""  # there is no third truth value
    elif condition.is_negated:
        name += " not"
    names = [level_name(levels[place]) for place in sorted(listed)]
    if len(names) == 1 and (new or not condition.is_negated or len(levels) == 2):
        return f"{name} is {names[0]}{new}"
    return f"{name} in {{{', '.join(names)}}}{new}"


def percent_of(part: float, whole: float) -> str:
    return f"{part / whole:.0%}" if whole else "100%"
