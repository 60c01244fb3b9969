"""The charts of importance and stability."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from secateur.model.arrays import Ints
from secateur.model.fitted import Model
from secateur.views.phrases import plain
from secateur.views.plots.style import (
    AS_TEXT,
    BLUE,
    GREY,
    PALETTE,
    VERMILION,
    add_legend,
    clipped,
    label_axes,
    new_chart,
    with_fonts,
)

MOST_COLUMNS = 20


def draw_importance(model: Model, ax: Axes | None = None, title: str | None = None) -> Figure:
    series = {"own splits": model.importances(with_surrogates=False)}
    if model.tree.nodes["n_surrogates"][model.is_split].any():
        series["with credit as a surrogate"] = model.importances(with_surrogates=True)
    largest = np.max([*series.values()], axis=0)
    n_used = int(np.count_nonzero(largest))
    order = np.lexsort([-shares for shares in series.values()])[: min(n_used, MOST_COLUMNS)]

    chart, (axes,) = new_chart(7.0, 1.4 + 0.17 * (1 + len(series)) * max(len(order), 2), ax=ax)
    thickness = 0.75 / len(series)
    for turn, (name, shares) in enumerate(series.items()):
        middles = np.arange(len(order)) + (turn - (len(series) - 1) / 2) * thickness
        bars = axes.barh(
            middles, shares[order], thickness, color=(BLUE, PALETTE[4])[turn], label=name
        )
        texts = [f"{share:.1%}" for share in shares[order]]
        axes.bar_label(bars, texts, padding=3, fontsize=8, color=GREY)
    names = [clipped(plain(model.schema.names[index]), 40) for index in order]
    axes.set_yticks(range(len(order)), names, **AS_TEXT)
    axes.set(xlim=(0, 1.12 * largest.max() or 1), ylim=(max(len(order), 1) - 0.4, -0.6))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    usual = "Importance" + (
        f": the first {len(order)} of {n_used} columns" if n_used > len(order) else ""
    )
    usual = usual if n_used else "No split gains anything"
    label_axes(axes, "share of the gain", title=usual if title is None else title)
    if len(series) > 1:
        add_legend(chart, ax, loc="outside lower center", ncols=2)
    return with_fonts(chart)


def draw_stability(
    sizes: Ints,
    fitted_size: int,
    columns: list[tuple[str, float, float]],
    agreement: float,
    ax: Axes | None = None,
    title: str | None = None,
) -> Figure:
    """`columns` has each one's name, how often it is used, and how often it is the root."""
    chart, (*others, by_column) = new_chart(9.5, max(3.6, 1.4 + 0.24 * len(columns)), 2, ax)
    for by_size in others:
        step = int(np.ptp(sizes)) // 40 + 1
        by_size.hist(
            sizes,
            np.arange(sizes.min() - 0.5, sizes.max() + step, step).tolist(),
            color=PALETTE[5],
            rwidth=0.85,
        )
        by_size.axvline(fitted_size, color=VERMILION, lw=2, label="the tree on all rows")
        for axis in (by_size.xaxis, by_size.yaxis):
            axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        label_axes(by_size, "leaves", "resamples", f"Size (predictions agree {agreement:.0%})")

    indices = range(len(columns))
    by_column.barh(indices, [used for _, used, _ in columns], color=PALETTE[5], label="used")
    by_column.barh(indices, [root for *_, root in columns], color=BLUE, label="is the root")
    by_column.set_yticks(indices, [clipped(name, 30) for name, *_ in columns], **AS_TEXT)
    by_column.set(xlim=(0, 1), ylim=(max(len(columns), 1) - 0.4, -0.6))
    by_column.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    label_axes(by_column, "share of the resamples", title="Columns" if title is None else title)
    add_legend(chart, ax, loc="outside lower center", ncols=3)
    return with_fonts(chart)
