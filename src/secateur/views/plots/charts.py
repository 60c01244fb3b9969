"""The charts of importance, stability and survival."""

from __future__ import annotations

import textwrap

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from secateur.model.arrays import Ints
from secateur.model.conditions import Clause, branches
from secateur.model.fitted import Model
from secateur.views.phrases import count_of, plain, rule_text
from secateur.views.plots.style import (
    AS_TEXT,
    BLUE,
    GREY,
    PALE,
    PALETTE,
    VERMILION,
    clipped,
    label_axes,
    new_chart,
)

MOST_COLUMNS = 20

_MOST_TICKS = 200  # beyond this, marks for censored rows would hide the curve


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
    names = [clipped(plain(model.schema.names[index]), 40) for index in order]
    axes.set_yticks(range(len(order)), names, **AS_TEXT)
    axes.set(xlim=(0, 1.12 * largest.max() or 1), ylim=(max(len(order), 1) - 0.4, -0.6))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    title = "Importance" + (
        f": the first {len(order)} of {n_used} columns" if n_used > len(order) else ""
    )
    label_axes(axes, "share of the gain", title=title if n_used else "No split gains anything")
    if len(series) > 1:
        chart.legend(loc="outside lower center", ncols=2, frameon=False, fontsize=9)
    return chart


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

    indices = range(len(columns))
    by_column.barh(indices, [used for _, used, _ in columns], color=PALETTE[5], label="used")
    by_column.barh(indices, [root for *_, root in columns], color=BLUE, label="is the root")
    by_column.set_yticks(indices, [clipped(name, 30) for name, *_ in columns], **AS_TEXT)
    by_column.set(xlim=(0, 1), ylim=(max(len(columns), 1) - 0.4, -0.6))
    by_column.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    label_axes(by_column, "share of the resamples", title="Columns")
    chart.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    return chart


def draw_survival(model: Model) -> Figure:
    leaves = [branch for branch in branches(model) if branch.is_leaf]
    shown = sorted(leaves, key=lambda leaf: -model.tree.weight[leaf.node])[: len(PALETTE)]
    shown.sort(key=lambda leaf: model.predictions[leaf.node])
    chart, (axes,) = new_chart(9.0, 4.6)
    for leaf, colour in zip(shown, PALETTE, strict=False):
        curve, node = model.curve(leaf.node), leaf.node
        rule = clipped(rule_text(tuple(Clause(clause.condition) for clause in leaf.rule)), 110)
        label = textwrap.fill(f"[{node}] {rule} ({count_of(model.tree.count[node], 'row')})", 42)
        times, survival = np.append(0, curve.times), np.append(1, curve.survival)
        axes.step(times, survival, where="post", color=colour, lw=1.8, label=label)
        exits = -np.diff(curve.at_risk, append=0)
        is_censored = ~np.isclose(exits, curve.events, atol=0)
        if is_censored.sum() <= _MOST_TICKS:
            axes.plot(
                curve.times[is_censored], curve.survival[is_censored], "|", color=colour, ms=6
            )
    axes.set(xlim=(0, None), ylim=(-0.02, 1.03))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(axis="y", color=PALE)
    part = f": the {len(shown)} largest of {len(leaves):,}" if len(shown) < len(leaves) else ""
    label_axes(axes, "time", "free of the event", f"Survival in each leaf{part}")
    legend = chart.legend(loc="outside right upper", frameon=False, fontsize=8.5, labelspacing=0.9)
    for text in legend.get_texts():
        text.set(**AS_TEXT)
    return chart
