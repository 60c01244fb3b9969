"""The picture of cost lines: risk plus alpha times leaves."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from secateur.model.arrays import Floats, Ints
from secateur.views.phrases import count_of, figure
from secateur.views.pictures.style import GREY, INK, LINE, PALETTE, label_axes, new_chart


def draw_costs(
    n_leaves: Ints, risks: Floats, envelope: Sequence[int], starts: list[float], alpha: float | None
) -> Figure:
    """`envelope` lists the lines that are lowest in turn, each from its alpha in `starts`."""
    if not np.isfinite([*risks, *starts]).all():
        raise ValueError("These risks are too large for a float. Rescale the target to plot them.")
    right = 1.3 * max(starts[-1], alpha or 0) or 1.0
    chart, (axes,) = new_chart(8.0, 4.6)
    span = np.array([0, right])
    for size, risk in zip(n_leaves, risks, strict=True):
        axes.plot(span, risk + size * span, color=LINE, lw=0.8)
    for turn, (line, start, stop) in enumerate(
        zip(envelope, starts, [*starts[1:], right], strict=True)
    ):
        stretch = np.array([start, stop])
        costs = risks[line] + n_leaves[line] * stretch
        label = f"{count_of(n_leaves[line], 'leaf')}, from {figure(start)}"
        axes.plot(stretch, costs, color=PALETTE[turn % 6], lw=3, label=label, solid_capstyle="butt")
        if start:
            axes.plot(start, costs[0], "o", ms=5, mfc="white", mec=INK, zorder=3)
    if alpha is not None:
        axes.axvline(alpha, color=GREY, ls="--", lw=1, label=f"alpha = {figure(alpha)}")
    lowest, highest = risks.min(), risks[envelope[-1]] + n_leaves[envelope[-1]] * right
    room = (highest - lowest) or 1.0
    axes.set(xlim=span, ylim=(lowest - 0.05 * room, highest + 0.25 * room))
    label_axes(axes, "alpha, the price of a leaf", "risk + alpha × leaves", "The cost of each tree")
    chart.legend(loc="outside right upper", title="Least cost", frameon=False, fontsize=9)
    return chart
