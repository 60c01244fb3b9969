"""Conditions made short enough for a picture."""

from __future__ import annotations

import textwrap
from dataclasses import replace

from secateur.model.conditions import Branch, Condition
from secateur.model.fitted import Model
from secateur.model.schema import Column
from secateur.views.phrases import condition_text, exact_value
from secateur.views.pictures.style import clipped

_LINE = 30  # characters
_MOST_LEVELS = 5
_LONGEST_NAME = 56


def edge_lines(model: Model, branch: Branch) -> tuple[list[str], list[str]]:
    """The condition that leads to a node, and in smaller type its first surrogate."""
    test = branch.label
    if test is None:
        return [], []
    split = int(model.tree.nodes["split"][model.tree.parent[branch.node]])
    main, note = _short(model, split, test.condition), ""
    if test.otherwise:
        note = f"if unknown: {_short(model, split + 1, test.otherwise.condition)}"
        note += ", then other surrogates" * bool(test.otherwise.otherwise)
    return _wrapped(main, _LINE), _wrapped(note, _LINE + 6)


def short_cut(cut: float, below: float, above: float) -> float:
    """The cut in as few digits as still fall between its two neighbours."""
    shorter = (float(f"{cut:.{digits}g}") for digits in range(1, 17))
    return next((value for value in shorter if below < value < above), cut)


def _short(model: Model, split: int, condition: Condition) -> str:
    record = model.tree.splits[split]

    def value_text(column: Column, cut: float) -> str:
        is_long = column.kind == "number" and len(exact_value(column, cut)) > 6
        return exact_value(
            column, short_cut(cut, record["below"], record["above"]) if is_long else cut
        )

    column = condition.column
    levels = tuple(clipped(x, _LINE - 2) if isinstance(x, str) else x for x in column.levels)
    column = replace(column, name=clipped(column.name, _LONGEST_NAME), levels=levels)
    return condition_text(replace(condition, column=column), value_text, _MOST_LEVELS)


def _wrapped(text: str, width: int) -> list[str]:
    """Lines that do not part a comparison from its number, nor "or" from what follows."""
    for plain, sign in (
        (" <= ", " ≤\0"),
        (" > ", " >\0"),
        (" or ", " or\0"),
        (" more}", "\0more}"),
        ("… ", "…\0"),
    ):
        text = text.replace(plain, sign)
    return [x.replace("\0", " ") for x in textwrap.wrap(text, width, break_on_hyphens=False)]
