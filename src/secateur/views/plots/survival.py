"""Kaplan-Meier curves, with their bands and the numbers at risk."""

from __future__ import annotations

import itertools
import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from secateur.model.fitted import Model
from secateur.views.phrases import UNKNOWN_MARK, figure
from secateur.views.plots.style import (
    AS_TEXT,
    GREY,
    PALE,
    PALETTE,
    clipped,
    label_axes,
    new_chart,
    with_fonts,
)
from secateur.views.scale import round_ticks
from secateur.views.summaries import unknown_legend
from secateur.views.survival import free_of_text, time_text
from secateur.views.survival_groups import Group, survival_panels

_MOST_TICKS = 200  # beyond this, marks for censored rows would hide the curve
_MOST_STEPS = 2000
_TABLE_TOP, _TABLE_ROW = 42, 12  # points below the axis
_LEGEND_WIDTH = 44  # characters


def draw_survival(model: Model, ax: Axes | None = None, title: str | None = None) -> Figure:
    panels, note = survival_panels(model)
    panels = [[group for panel in panels for group in panel]] if ax else panels
    height = 4.3 + _TABLE_ROW / 72 * len(panels[0])
    chart, all_axes = new_chart(9.6, height * len(panels), len(panels), ax, nrows=len(panels))
    last = float(model.curve(0).times.max()) or 1.0
    for number, (axes, groups) in enumerate(zip(all_axes, panels, strict=True), 1):
        _draw_panel(axes, groups, last)
        heading = "Survival in each leaf, with 95% bands" if title is None else title
        heading += f" ({number} of {len(panels)})" if len(panels) > 1 else ""
        label_axes(axes, clipped(time_text(model), 60), clipped(free_of_text(model), 50), heading)
        is_marked = any(UNKNOWN_MARK in group.rule for group in groups)
        if footnote := f"{note} {unknown_legend(model) if is_marked else ''}".strip():
            axes.plot([], [], " ", label=textwrap.fill(footnote, _LEGEND_WIDTH))
        place: dict[str, Any] = (
            {"loc": "lower left", "fontsize": 7}
            if ax
            else {"loc": "upper left", "bbox_to_anchor": (1.03, 1), "fontsize": 8}
        )
        for text in axes.legend(frameon=False, labelspacing=0.7, **place).get_texts():
            text.set(**AS_TEXT)
    return with_fonts(chart)


def _draw_panel(axes: Axes, groups: list[Group], last: float) -> None:
    ticks = round_ticks(last, 8)

    def write(text: str, time: float, row: int, shift: float = 0, **style: Any) -> None:
        offset = shift, -_TABLE_TOP - _TABLE_ROW * row
        place: dict[str, Any] = {
            "xycoords": ("data", "axes fraction"),
            "textcoords": "offset points",
        }
        axes.annotate(text, (time, 0), offset, va="center", size=8.5, **place, **style)

    write("Number at risk", 0, 0, -44, color=GREY, weight="bold")
    styles = itertools.cycle(itertools.product(("-", "--", ":", "-."), PALETTE[:6]))
    for row, (group, (dashes, colour)) in enumerate(zip(groups, styles, strict=False), 1):
        curve, (times, survival, low, high) = group.band.curve, group.steps(_MOST_STEPS).T
        label = textwrap.fill(
            f"[{group.node}] {clipped(group.rule, 150)}".replace(" <= ", " ≤ "), _LEGEND_WIDTH
        )
        axes.step(times, survival, where="post", color=colour, lw=1.7, ls=dashes, label=label)
        axes.fill_between(times, low, high, step="post", color=colour, alpha=0.14, lw=0)
        is_censored = ~np.isclose(-np.diff(curve.at_risk, append=0), curve.events, atol=0)
        if is_censored.sum() <= _MOST_TICKS:
            axes.plot(
                curve.times[is_censored],
                curve.survival[is_censored],
                "|",
                color=colour,
                ms=5,
                mew=0.7,
            )
        write(f"[{group.node}]", 0, row, -44, color=colour, weight="bold")
        for time, n_at_risk in zip(ticks, group.band.at_risk(ticks), strict=True):
            write(figure(n_at_risk), time, row, color=colour, ha="center")
    axes.set_xticks(ticks, [*map(figure, ticks)])
    axes.set(xlim=(0, 1.01 * last), ylim=(-0.02, 1.03))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(axis="y", color=PALE)
