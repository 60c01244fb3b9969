"""The picture of a tree."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from secateur.model.fitted import Model
from secateur.views.phrases import count_of, plain
from secateur.views.pictures import layout
from secateur.views.pictures.layout import SMALL_TYPE_SIZE, TYPE_SIZE, Spot, text_width
from secateur.views.pictures.style import AS_TEXT, BLUE, GREY, INK, LINE, PALE, PALETTE, clipped
from secateur.views.summaries import event_class, evidence_text, prediction_text
from secateur.views.text import heading

MOST_LEAVES = 64
_MARGIN, _GAP, _BAR, _BAR_HEIGHT = 14.0, 10.0, 72.0, 9.0
_LEAST_WIDTH = 380.0


def draw_tree(whole: Model) -> Figure:
    model = whole.top(MOST_LEAVES)
    spots, height = layout.lay_out(model)
    leaves = [spot for spot in spots.values() if spot.is_leaf]
    cells = [_cells(whole, model, spot.node) for spot in leaves]
    numbers, predictions, evidence = zip(*cells, strict=True)
    number_x = max(spot.end for spot in leaves) + _GAP / 2
    prediction_x = number_x + max(text_width(n, SMALL_TYPE_SIZE) for n in numbers) + _GAP / 2
    bar_x = prediction_x + max(text_width(p, weight="bold") for p in predictions) + _GAP
    evidence_x = bar_x + _BAR + _GAP

    title, subtitle = clipped(plain(model.outcome.name), 60), _subtitle(whole, model)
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
    facts = clipped(evidence_text(model, node), 90) + ", split further" * bool(whole.is_split[node])
    return f"[{node}]", clipped(prediction_text(model, node), 40), facts


def _subtitle(whole: Model, shown: Model) -> str:
    text = f"{count_of(whole.tree.count[0], 'row')}, {heading(whole)}."
    if shown.n_leaves < whole.n_leaves:
        text += f" Only the {shown.n_leaves - 1} strongest splits are drawn."
    return text + " Line width is the share of rows." * (shown.n_leaves > 1)


def _key(model: Model) -> list[tuple[str, str]]:
    """The name and colour of each class, in the order of their bars, if they are few enough."""
    classes = model.outcome.classes
    if classes is None or len(classes) > len(PALETTE):
        return []
    return [(clipped(plain(classes[place]), 24), colour) for place, colour in _colours(model)]


def _colours(model: Model) -> list[tuple[int, str]]:
    if model.tree.value.shape[1] != 2:
        return list(zip(range(model.tree.value.shape[1]), PALETTE, strict=False))
    event = event_class(model, 0)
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
        _write(axes, spot.start + layout.INSET, y + layout.LINE_HEIGHT / 2, line)
        y += layout.LINE_HEIGHT
    for note in spot.notes:
        middle = y + layout.SMALL_LINE_HEIGHT / 2
        _write(axes, spot.start + layout.INSET, middle, note, SMALL_TYPE_SIZE, color=GREY)
        y += layout.SMALL_LINE_HEIGHT


def _draw_bar(axes: Axes, model: Model, node: int, x: float, y: float) -> None:
    """The mix of classes; or the value as a dot, with a tick at that of all rows."""
    value = model.tree.value[node]

    def fill(start: float, share: float, colour: str) -> None:
        corner = (x + _BAR * start, y - _BAR_HEIGHT / 2)
        axes.add_patch(Rectangle(corner, _BAR * share, _BAR_HEIGHT, color=colour, lw=0))

    fill(0, 1, PALE)
    if model.outcome.classes is None:
        lowest, highest = model.value_range
        shares = np.interp([model.tree.value[0, 0], value[0]], [lowest, highest], [0.06, 0.94])
        overall, own = x + _BAR * (shares if highest > lowest else np.full(2, 0.5))
        axes.plot([overall] * 2, [y - _BAR_HEIGHT / 2, y + _BAR_HEIGHT / 2], color=GREY, lw=0.7)
        colour = PALETTE[1] if own > overall else BLUE
        axes.plot([overall, own], [y, y], color=colour, lw=1.6, marker="o", ms=5.5, markevery=[1])
    elif len(value) > len(PALETTE):
        fill(0, value[event_class(model, node)], BLUE)
    else:
        start = 0.0
        for place, colour in _colours(model):
            fill(start, value[place], colour)
            start += value[place]


def _write(
    axes: Axes, x: float, y: float, text: str, size: float = TYPE_SIZE, **style: Any
) -> None:
    style.setdefault("color", INK)
    axes.text(x, y, text, va="center_baseline", size=size, **style, **AS_TEXT)
