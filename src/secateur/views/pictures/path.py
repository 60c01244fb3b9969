"""The picture of a pruning path."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from secateur.model.path import PathArrays
from secateur.views.path_table import thinned_entries
from secateur.views.phrases import count_of, figure
from secateur.views.pictures.style import BLUE, GREY, INK, PALE, VERMILION, label_axes, new_chart

_MARKERS = "sD^"


def draw_path(path: PathArrays, risk_name: str, marks: Mapping[int, str]) -> Figure:
    shown = thinned_entries(path, 1500, marks)
    exponent = path.exponent if abs(path.exponent) < 600 else 0
    unit = "" if exponent == path.exponent else f" / 2^{path.exponent}"
    alphas, risks = np.ldexp(path.alphas[shown], exponent), np.ldexp(path.risks[shown], exponent)
    # The first entry starts at alpha 0, and the last never ends; a log axis can do neither.
    ends = (alphas[1] / 2, alphas[-1] * 2) if len(alphas) > 1 else (0.1, 1.0)
    edges, sizes = np.array([ends[0], *alphas[1:], ends[1]]), path.n_leaves[shown]
    middles = np.sqrt(edges[:-1]) * np.sqrt(edges[1:])

    chart, (by_size, by_alpha) = new_chart(9.5, 4.0, 2, sharey=True)
    dots = {"marker": "o", "ms": 3} if len(shown) <= 40 else {}
    by_size.plot(sizes, risks, color=GREY, label="training", **dots)
    by_alpha.stairs(risks, edges, baseline=None, color=GREY, lw=1.5)
    marked = risks
    if path.curve:
        marked, se = (np.ldexp(part[shown], exponent) for part in (path.curve.loss, path.curve.se))
        band = {"color": BLUE, "alpha": 0.16, "lw": 0}
        by_size.plot(sizes, marked, color=BLUE, label="cross-validated ± 1 se", **dots)
        by_size.fill_between(sizes, marked - se, marked + se, **band)
        by_alpha.stairs(marked, edges, baseline=None, color=BLUE, lw=1.5)
        by_alpha.stairs(marked + se, edges, baseline=marked - se, fill=True, **band)
    markers = iter(_MARKERS)
    for entry, name in sorted(marks.items(), reverse=True):
        at, is_chosen = int(np.searchsorted(shown, entry)), name.startswith("chosen")
        style = {"marker": "o", "ms": 8, "mfc": VERMILION, "mec": "white", "zorder": 4}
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
    label_axes(by_size, "leaves", risk_name + unit, "Loss by size")
    label_axes(by_alpha, f"alpha{unit}, the price of a leaf", title="Loss by alpha")
    chart.legend(loc="outside lower center", ncols=5, frameon=False, fontsize=9, columnspacing=1.4)
    return chart
