"""Where each part of the tree's picture goes, in points from its top left corner.

The tree runs from left to right, so that labels stay horizontal and the leaves form a table. Each
branch has a band of its own, and each edge is as long as its label: nothing can overlap.
"""

from __future__ import annotations

import textwrap
from dataclasses import dataclass, replace

from secateur.model.conditions import Branch, Condition, branches
from secateur.model.fitted import Model
from secateur.model.schema import Column
from secateur.views.phrases import condition_text, count_of, exact_value
from secateur.views.plots.canvas import SMALL_TYPE_SIZE, text_width
from secateur.views.plots.style import clipped

LINE_HEIGHT, SMALL_LINE_HEIGHT = 11.5, 9.5
LIFT, INSET = 5.5, 8.0  # of a label from its edge, and from the fork
_BELOW_LEAF, _LEAST_ROW = 9.0, 25.0

_LINE = 30  # characters
_MOST_CATEGORIES = 5
_LONGEST_NAME = 56


@dataclass
class Spot:
    node: int
    is_leaf: bool
    lines: list[str]
    notes: list[str]
    size: str  # of an inner node, which stands under its edge
    start: float  # of its edge
    end: float
    y: float = 0.0

    @property
    def label_height(self) -> float:
        return LIFT + LINE_HEIGHT * len(self.lines) + SMALL_LINE_HEIGHT * len(self.notes)


def lay_out(model: Model) -> tuple[dict[int, Spot], float]:
    """Each node's spot, in preorder, and the height of them all."""
    spots: dict[int, Spot] = {}
    for branch in branches(model):
        lines, notes = edge_lines(model, branch)
        widths = [*map(text_width, lines), *(text_width(note, SMALL_TYPE_SIZE) for note in notes)]
        size = "" if branch.is_leaf else _size_text(model, branch.node)
        widths.append(text_width(size, SMALL_TYPE_SIZE))
        start = spots[int(model.tree.parent[branch.node])].end if branch.node else 0.0
        end = start + max(widths, default=0) + 2 * INSET
        spots[branch.node] = Spot(branch.node, branch.is_leaf, lines, notes, size, start, end)

    def place(spot: Spot, top: float) -> float:
        """Put a branch's band below `top`, and give its bottom."""
        if spot.is_leaf:
            spot.y = top + max(spot.label_height, _LEAST_ROW - _BELOW_LEAF)
            return spot.y + _BELOW_LEAF
        left = int(model.tree.nodes["left"][spot.node])
        first = list(spots).index(spot.node)
        bottom = place(spots[left + 1], place(spots[left], top))
        spot.y = (spots[left].y + spots[left + 1].y) / 2
        shift = max(top + spot.label_height - spot.y, 0)
        for other in list(spots.values())[first:]:  # those after the branch are placed later
            other.y += shift
        return bottom + shift

    return spots, place(spots[0], 0.0)


def _size_text(model: Model, node: int) -> str:
    return count_of(model.tree.count[node], "row")


def edge_lines(model: Model, branch: Branch) -> tuple[list[str], list[str]]:
    """The condition that leads to a node, and in smaller type its first surrogate."""
    test = branch.label
    if test is None:
        return [], []
    split = int(model.tree.nodes["split"][model.tree.parent[branch.node]])
    main, note = _short(model, split, test.condition), ""
    if test.is_given:
        main += " [given]"
    if test.otherwise:
        note = f"if unknown: {_short(model, split + 1, test.otherwise.condition)}"
        note += ", then other surrogates" if test.otherwise.otherwise else ""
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
    categories = tuple(
        clipped(x, _LINE - 2) if isinstance(x, str) else x for x in column.categories
    )
    column = replace(column, name=clipped(column.name, _LONGEST_NAME), categories=categories)
    return condition_text(replace(condition, column=column), value_text, _MOST_CATEGORIES)


def _wrapped(text: str, width: int) -> list[str]:
    """Lines that do not part a comparison from its number, nor "or" from what follows."""
    for written, sign in (
        (" <= ", " ≤\0"),
        (" > ", " >\0"),
        (" or ", " or\0"),
        (" more}", "\0more}"),
        ("… ", "…\0"),
    ):
        text = text.replace(written, sign)
    return [x.replace("\0", " ") for x in textwrap.wrap(text, width, break_on_hyphens=False)]
