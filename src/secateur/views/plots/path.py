"""The pictures of a pruning path: its losses, and its cost lines."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from secateur.model.arrays import Floats, Ints
from secateur.model.path import PathArrays
from secateur.views.phrases import count_of, figure
from secateur.views.plots.style import (
    BLUE,
    GREY,
    INK,
    LINE,
    PALE,
    PALETTE,
    VERMILION,
    add_legend,
    label_axes,
    new_chart,
    with_fonts,
)
from secateur.views.tables import thinned_entries

_MARKERS = "sD^"


def draw_path(
    path: PathArrays,
    risk_name: str,
    marks: Mapping[int, str],
    chosen: int | None,
    ax: Axes | None = None,
    title: str | None = None,
) -> Figure:
    shown = thinned_entries(path, 1500, marks)
    exponent = path.exponent if abs(path.exponent) < 600 else 0
    unit = "" if exponent == path.exponent else f" / 2^{path.exponent}"
    alphas, risks = np.ldexp(path.alphas[shown], exponent), np.ldexp(path.risks[shown], exponent)
    # The first entry starts at alpha 0, and the last never ends; a log axis can do neither.
    ends = (alphas[1] / 2, alphas[-1] * 2) if len(alphas) > 1 else (0.1, 1.0)
    edges, sizes = np.array([ends[0], *alphas[1:], ends[1]]), path.n_leaves[shown]
    middles = np.sqrt(edges[:-1]) * np.sqrt(edges[1:])

    chart, panels = new_chart(9.5, 4.0, 2, ax, sharey=True)
    # The user's axes get the first panel, and the second goes to a figure that no one sees.
    by_size, by_alpha = (ax, Figure().add_subplot()) if ax else panels
    dots: dict[str, Any] = {"marker": "o", "ms": 3} if len(shown) <= 40 else {}
    by_size.plot(sizes, risks, color=GREY, label="training", **dots)
    by_alpha.stairs(risks, edges, baseline=None, color=GREY, lw=1.5)
    marked = risks
    if path.curve:
        marked, se = (np.ldexp(part[shown], exponent) for part in (path.curve.loss, path.curve.se))
        band: dict[str, Any] = {"color": BLUE, "alpha": 0.16, "lw": 0}
        by_size.plot(sizes, marked, color=BLUE, label="cross-validated ± 1 se", **dots)
        by_size.fill_between(sizes, marked - se, marked + se, **band)
        by_alpha.stairs(marked, edges, baseline=None, color=BLUE, lw=1.5)
        by_alpha.stairs(marked + se, edges, baseline=marked - se, fill=True, **band)
    markers = iter(_MARKERS)
    for entry, name in sorted(marks.items(), reverse=True):
        at, is_chosen = int(np.searchsorted(shown, entry)), entry == chosen
        style: dict[str, Any] = {
            "marker": "o",
            "ms": 8,
            "mfc": VERMILION,
            "mec": "white",
            "zorder": 4,
        }
        if not is_chosen:
            style = {"marker": next(markers), "ms": 6.5, "mfc": "white", "mec": INK, "zorder": 3}
        label = f"{name}: {count_of(sizes[at], 'leaf')}"
        by_size.plot(sizes[at], marked[at], ls="", label=label, **style)
        by_alpha.plot(middles[at], marked[at], ls="", **style)

    for axes, values in ((by_size, sizes), (by_alpha, edges)):
        axes.set_xscale("log")
        is_narrow = values.max() < 300 * values.min()
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if is_narrow else (1,)))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: figure(value)))
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.grid(axis="y", color=PALE)
    if path.curve and np.ptp(marked):
        # Large trees fit their training rows perfectly, which would leave the choice a flat line.
        spread = marked[-1] - marked.min() + 4 * se.min()
        lowest, highest = by_size.get_ylim()
        by_size.set_ylim(max(lowest, marked.min() - spread), min(highest, marked[-1] + spread))
    by_size.set_xlim(0.85, max(sizes[0], 2) * 1.15)
    label_axes(by_size, "leaves", risk_name + unit, "Loss by size" if title is None else title)
    label_axes(by_alpha, f"alpha{unit}, the price of a leaf", title="Loss by alpha")
    add_legend(chart, ax, loc="outside lower center", ncols=5, columnspacing=1.4)
    return with_fonts(chart)


def draw_costs(
    n_leaves: Ints,
    risks: Floats,
    envelope: Sequence[int],
    starts: list[float],
    alpha: float | None,
    ax: Axes | None = None,
    title: str | None = None,
) -> Figure:
    """`envelope` lists the lines that are lowest in turn, each from its alpha in `starts`."""
    if not np.isfinite([*risks, *starts]).all():
        raise ValueError("These risks are too large for a float. Rescale the target to plot them.")
    right = 1.3 * max(starts[-1], alpha or 0) or 1.0
    chart, (axes,) = new_chart(8.0, 4.6, ax=ax)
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
    title = "The cost of each tree" if title is None else title
    label_axes(axes, "alpha, the price of a leaf", "risk + alpha × leaves", title)
    add_legend(chart, ax, loc="outside right upper", title="Least cost")
    return with_fonts(chart)
