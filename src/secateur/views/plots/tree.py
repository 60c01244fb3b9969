"""The picture of a tree."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Rectangle
from matplotlib.textpath import text_to_path

from secateur.model.conditions import Branch, Condition, branches
from secateur.model.fitted import Model
from secateur.model.schema import Column
from secateur.views.phrases import condition_text, count_of, exact_value, plain
from secateur.views.plots.style import AS_TEXT, BLUE, GREY, INK, LINE, PALE, PALETTE, clipped
from secateur.views.summaries import prediction_text
from secateur.views.text import heading

MOST_LEAVES = 64
_MARGIN, _GAP, _BAR, _BAR_HEIGHT = 14.0, 10.0, 72.0, 9.0
_LEAST_WIDTH = 380.0

TYPE_SIZE, SMALL_TYPE_SIZE = 9.0, 7.5
LINE_HEIGHT, SMALL_LINE_HEIGHT = 11.5, 9.5
LIFT, INSET = 5.5, 8.0  # of a label from its edge, and from the fork
_BELOW_LEAF, _LEAST_ROW = 9.0, 25.0

_LINE = 30  # characters
_MOST_CATEGORIES = 5
_LONGEST_NAME = 56


def draw_tree(whole: Model) -> Figure:
    model = whole.top(MOST_LEAVES)
    spots, height = lay_out(model)
    leaves = [spot for spot in spots.values() if spot.is_leaf]
    cells = [_cells(whole, model, spot.node) for spot in leaves]
    numbers, predictions, evidence = zip(*cells, strict=True)
    number_x = max(spot.end for spot in leaves) + _GAP / 2
    prediction_x = number_x + max(text_width(n, SMALL_TYPE_SIZE) for n in numbers) + _GAP / 2
    bar_x = prediction_x + max(text_width(p, weight="bold") for p in predictions) + _GAP
    evidence_x = bar_x + _BAR + _GAP

    title, subtitle = clipped(plain(model.task.target_name), 60), _subtitle(whole, model)
    key = _key(model)
    width = max(
        evidence_x + max(map(text_width, evidence)),
        text_width(title, 13, "bold"),
        text_width(subtitle),
        sum(text_width(name) + 26 for name, _ in key),
        _LEAST_WIDTH,
    )
    top = -(46.0 if key else 30.0)
    figure = pyplot.figure(figsize=((width + 2 * _MARGIN) / 72, (height - top + 3 * _MARGIN) / 72))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set(xlim=(-_MARGIN, width + _MARGIN), ylim=(height + _MARGIN, top - 2 * _MARGIN))
    axes.set_axis_off()

    _write(axes, 0, top - 8, title, 13, fontweight="bold")
    _write(axes, 0, top + 10, subtitle, color=GREY)
    x = 0.0
    for name, colour in key:
        axes.add_patch(Rectangle((x, top + 22), _BAR_HEIGHT, _BAR_HEIGHT, color=colour, lw=0))
        _write(axes, x + 13, top + 22 + _BAR_HEIGHT / 2, name)
        x += text_width(name) + 26
    for spot in spots.values():
        _draw_edge(axes, model, spot, spots, number_x - _GAP / 2)
    for spot, (number, prediction, facts) in zip(leaves, cells, strict=True):
        _write(axes, number_x, spot.y, number, SMALL_TYPE_SIZE, color=GREY)
        _write(axes, prediction_x, spot.y, prediction, fontweight="bold")
        _draw_bar(axes, model, spot.node, bar_x, spot.y)
        _write(axes, evidence_x, spot.y, facts, color=GREY)
    return figure


def _cells(whole: Model, model: Model, node: int) -> tuple[str, str, str]:
    facts = clipped(model.task.evidence_text(model, node), 90) + (
        ", split further" if whole.is_split[node] else ""
    )
    return f"[{node}]", clipped(prediction_text(model, node), 40), facts


def _subtitle(whole: Model, shown: Model) -> str:
    text = f"{count_of(whole.tree.count[0], 'row')}, {heading(whole)}."
    if shown.n_leaves < whole.n_leaves:
        text += f" Only the {shown.n_leaves - 1} strongest splits are drawn."
    return text + (" Line width is the share of rows." if shown.n_leaves > 1 else "")


def _key(model: Model) -> list[tuple[str, str]]:
    """The name and colour of each class, in the order of their bars, if they are few enough."""
    classes = model.task.classes
    if classes is None or len(classes) > len(PALETTE):
        return []
    return [(clipped(plain(classes[index]), 24), colour) for index, colour in _colours(model)]


def _colours(model: Model) -> list[tuple[int, str]]:
    if model.tree.value.shape[1] != 2:
        return list(zip(range(model.tree.value.shape[1]), PALETTE, strict=False))
    event = model.task.shown_index(model, 0)
    return [(event, PALETTE[1]), (1 - event, "#b8d6ea")]


def _draw_edge(
    axes: Axes, model: Model, spot: Spot, spots: dict[int, Spot], table_x: float
) -> None:
    thickness = 0.7 + 5.5 * model.tree.weight[spot.node] / model.tree.weight[0]
    fork_y = spots[int(model.tree.parent[spot.node])].y if spot.node else spot.y
    points = [spot.start, spot.start, spot.end], [fork_y, spot.y, spot.y]
    axes.plot(*points, color=LINE, lw=thickness, solid_joinstyle="round", solid_capstyle="butt")
    if spot.is_leaf:
        axes.plot([spot.end, table_x], [spot.y] * 2, color=LINE, lw=0.7, ls=(0, (1, 3)))
    else:
        axes.plot(spot.end, spot.y, "o", color=GREY, ms=max(thickness + 1, 3.5), zorder=3)
    y = spot.y - spot.label_height
    for line in spot.lines:
        _write(axes, spot.start + INSET, y + LINE_HEIGHT / 2, line)
        y += LINE_HEIGHT
    for note in spot.notes:
        middle = y + SMALL_LINE_HEIGHT / 2
        _write(axes, spot.start + INSET, middle, note, SMALL_TYPE_SIZE, color=GREY)
        y += SMALL_LINE_HEIGHT


def _draw_bar(axes: Axes, model: Model, node: int, x: float, y: float) -> None:
    """The mix of classes; or the value as a dot, with a tick at that of all rows."""
    value = model.tree.value[node]

    def fill(start: float, share: float, colour: str) -> None:
        corner = (x + _BAR * start, y - _BAR_HEIGHT / 2)
        axes.add_patch(Rectangle(corner, _BAR * share, _BAR_HEIGHT, color=colour, lw=0))

    fill(0, 1, PALE)
    if model.task.classes is None:
        lowest, highest = model.value_range
        shares = np.interp([model.tree.value[0, 0], value[0]], [lowest, highest], [0.06, 0.94])
        overall, dot = x + _BAR * (shares if highest > lowest else np.full(2, 0.5))
        axes.plot([overall] * 2, [y - _BAR_HEIGHT / 2, y + _BAR_HEIGHT / 2], color=GREY, lw=0.7)
        colour = PALETTE[1] if dot > overall else BLUE
        axes.plot([overall, dot], [y, y], color=colour, lw=1.6, marker="o", ms=5.5, markevery=[1])
    elif len(value) > len(PALETTE):
        fill(0, value[model.task.shown_index(model, node)], BLUE)
    else:
        start = 0.0
        for index, colour in _colours(model):
            fill(start, value[index], colour)
            start += value[index]


def _write(
    axes: Axes, x: float, y: float, text: str, size: float = TYPE_SIZE, **style: Any
) -> None:
    style.setdefault("color", INK)
    axes.text(x, y, text, va="center_baseline", size=size, **style, **AS_TEXT)


# Where each part of the tree's picture goes, in points from its top left corner.
#
# The tree runs from left to right, so that labels stay horizontal and the leaves form a table. Each
# branch has a band of its own, and each edge is as long as its label: nothing can overlap.


@dataclass
class Spot:
    node: int
    is_leaf: bool
    lines: list[str]
    notes: list[str]
    start: float  # of its edge
    end: float
    y: float = 0.0

    @property
    def label_height(self) -> float:
        return LIFT + LINE_HEIGHT * len(self.lines) + SMALL_LINE_HEIGHT * len(self.notes)


def text_width(text: str, size: float = TYPE_SIZE, weight: str = "normal") -> float:
    font = FontProperties(size=size, weight=weight)
    width: float = text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]
    return width * 1.1  # hinting widens text at some resolutions


def lay_out(model: Model) -> tuple[dict[int, Spot], float]:
    """Each node's spot, in preorder, and the height of them all."""
    spots: dict[int, Spot] = {}
    for branch in branches(model):
        lines, notes = edge_lines(model, branch)
        widths = [*map(text_width, lines), *(text_width(note, SMALL_TYPE_SIZE) for note in notes)]
        start = spots[int(model.tree.parent[branch.node])].end if branch.node else 0.0
        end = start + max(widths, default=0) + 2 * INSET
        spots[branch.node] = Spot(branch.node, branch.is_leaf, lines, notes, start, end)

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
