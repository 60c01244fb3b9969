"""The picture of the leaves' Kaplan-Meier curves."""

from __future__ import annotations

import textwrap

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from secateur.model.conditions import Clause, branches
from secateur.model.fitted import Model
from secateur.views.phrases import count_of, rule_text
from secateur.views.pictures.style import AS_TEXT, PALE, PALETTE, clipped, label_axes, new_chart

_MOST_TICKS = 200  # beyond this, marks for censored rows would hide the curve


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
    part = f": the {len(shown)} largest of {len(leaves):,}" * (len(shown) < len(leaves))
    label_axes(axes, "time", "free of the event", f"Survival in each leaf{part}")
    legend = chart.legend(loc="outside right upper", frameon=False, fontsize=8.5, labelspacing=0.9)
    for text in legend.get_texts():
        text.set(**AS_TEXT)
    return chart
