"""The picture of how much each column matters."""

from __future__ import annotations

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from secateur.model.fitted import Model
from secateur.views.phrases import plain
from secateur.views.pictures.style import (
    AS_TEXT,
    BLUE,
    GREY,
    PALETTE,
    clipped,
    label_axes,
    new_chart,
)

MOST_COLUMNS = 20


def draw_importance(model: Model) -> Figure:
    series = {"own splits": model.importances(with_surrogates=False)}
    if model.tree.nodes["n_surrogates"][model.is_split].any():
        series["with credit as a surrogate"] = model.importances(with_surrogates=True)
    largest = np.max([*series.values()], axis=0)
    n_used = int(np.count_nonzero(largest))
    order = np.lexsort([-shares for shares in series.values()])[: min(n_used, MOST_COLUMNS)]

    chart, (axes,) = new_chart(7.0, 1.4 + 0.17 * (1 + len(series)) * max(len(order), 2))
    thickness = 0.75 / len(series)
    for turn, (name, shares) in enumerate(series.items()):
        middles = np.arange(len(order)) + (turn - (len(series) - 1) / 2) * thickness
        bars = axes.barh(
            middles, shares[order], thickness, color=(BLUE, PALETTE[4])[turn], label=name
        )
        texts = [f"{share:.1%}" for share in shares[order]]
        axes.bar_label(bars, texts, padding=3, fontsize=8, color=GREY)
    names = [clipped(plain(model.schema.names[place]), 40) for place in order]
    axes.set_yticks(range(len(order)), names, **AS_TEXT)
    axes.set(xlim=(0, 1.12 * largest.max() or 1), ylim=(max(len(order), 1) - 0.4, -0.6))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    title = "Importance" + f": the first {len(order)} of {n_used} columns" * (n_used > len(order))
    label_axes(axes, "share of the gain", title=title if n_used else "No split gains anything")
    if len(series) > 1:
        chart.legend(loc="outside lower center", ncols=2, frameon=False, fontsize=9)
    return chart
