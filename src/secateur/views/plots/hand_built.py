"""The picture of a hand-built tree, from the top down as in a textbook."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from secateur.model.arrays import Floats, Ints
from secateur.views.phrases import figure, plain
from secateur.views.plots.canvas import SMALL_TYPE_SIZE, Canvas, text_width
from secateur.views.plots.style import GREY, INK, LINE, PALE, VERMILION, clipped

MOST_NODES = 255
_ROW, _BOX, _GAP = 70.0, 38.0, 10.0


def draw_hand_built(
    parent: Ints,
    risks: Floats,
    names: Sequence[str],
    alphas: Floats,
    alpha: float | None,
    ax: Axes | None,
    title: str | None,
) -> Figure:
    """The nodes are in preorder. `alphas` has the price from which each is no longer split."""
    if len(parent) > MOST_NODES:
        raise ValueError(f"A picture holds {MOST_NODES} nodes, and this tree has {len(parent):,}.")
    is_leaf, depth = np.bincount(parent[1:], minlength=len(parent)) == 0, np.zeros(len(parent))
    for node in range(1, len(parent)):
        depth[node] = depth[parent[node]] + 1
    lines = [
        (clipped(plain(name), 20), f"risk {figure(risk)}", "" if leaf else f"goes at {figure(own)}")
        for name, risk, leaf, own in zip(names, risks, is_leaf, alphas, strict=True)
    ]
    width = max(text_width(line, weight="bold") for own in lines for line in own[:2]) + _GAP
    width = max(width, *(text_width(own[2], SMALL_TYPE_SIZE) + _GAP for own in lines))
    x, y = (is_leaf.cumsum() - 0.5) * (width + _GAP), _ROW * depth + _BOX / 2
    for node in np.flatnonzero(~is_leaf)[::-1]:
        x[node] = x[parent == node][[0, -1]].mean()

    title = "Hand-built tree" if title is None else plain(title)
    note = "A split goes when alpha, the price of a leaf, reaches its figure."
    note += "" if alpha is None else f" Pale nodes are pruned at {figure(alpha)}."
    whole = max(is_leaf.sum() * (width + _GAP), text_width(note), text_width(title, 13, "bold"))
    canvas = Canvas(whole, -42, y.max() + _BOX / 2, ax)
    canvas.write(0, -36, title, 13, fontweight="bold")
    canvas.write(0, -18, note, color=GREY)
    for node, (name, risk, goes) in enumerate(lines):
        is_pruned = node > 0 and alpha is not None and alphas[parent[node]] <= alpha
        if node:
            ends = [x[parent[node]], x[node]], [y[parent[node]] + _BOX / 2, y[node] - _BOX / 2]
            canvas.line(*ends, LINE, 1.0, ls=":" if is_pruned else "-")
        canvas.box(x[node] - width / 2, y[node], width, _BOX, "#f6f7f8" if is_pruned else PALE)
        top, ink = y[node] - (11 if goes else 5.5), LINE if is_pruned else INK
        canvas.write(x[node], top, name, ha="center", fontweight="bold", color=ink)
        canvas.write(x[node], top + 11, risk, ha="center", color=ink)
        canvas.write(
            x[node],
            top + 22,
            goes,
            SMALL_TYPE_SIZE,
            ha="center",
            color=LINE if is_pruned else VERMILION,
        )
    return canvas.figure
