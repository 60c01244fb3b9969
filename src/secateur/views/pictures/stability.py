"""The picture of how trees vary across resamples."""

from __future__ import annotations

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from secateur.model.arrays import Ints
from secateur.views.pictures.style import (
    AS_TEXT,
    BLUE,
    PALETTE,
    VERMILION,
    clipped,
    label_axes,
    new_chart,
)


def draw_stability(
    sizes: Ints, fitted_size: int, columns: list[tuple[str, float, float]], agreement: float
) -> Figure:
    """`columns` has each one's name, how often it is used, and how often it is the root."""
    chart, (by_size, by_column) = new_chart(9.5, max(3.6, 1.4 + 0.24 * len(columns)), 2)
    step = int(np.ptp(sizes)) // 40 + 1
    by_size.hist(
        sizes, np.arange(sizes.min() - 0.5, sizes.max() + step, step), color=PALETTE[5], rwidth=0.85
    )
    by_size.axvline(fitted_size, color=VERMILION, lw=2, label="the tree on all rows")
    for axis in (by_size.xaxis, by_size.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    label_axes(by_size, "leaves", "resamples", f"Size (predictions agree {agreement:.0%})")

    places = range(len(columns))
    by_column.barh(places, [used for _, used, _ in columns], color=PALETTE[5], label="used")
    by_column.barh(places, [root for *_, root in columns], color=BLUE, label="is the root")
    by_column.set_yticks(places, [clipped(name, 30) for name, *_ in columns], **AS_TEXT)
    by_column.set(xlim=(0, 1), ylim=(max(len(columns), 1) - 0.4, -0.6))
    by_column.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    label_axes(by_column, "share of the resamples", title="Columns")
    chart.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    return chart
