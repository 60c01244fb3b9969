"""The charts of an evaluation: ROC, calibration and lift."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, PercentFormatter

from secateur.model.arrays import Floats
from secateur.views.findings import Findings
from secateur.views.phrases import figure
from secateur.views.plots.style import (
    BLUE,
    GREY,
    PALE,
    VERMILION,
    clipped,
    label_axes,
    new_chart,
    with_fonts,
)

_CHANCE: dict[str, Any] = {"color": GREY, "lw": 0.9, "ls": (0, (4, 3))}


def draw_roc(
    others: Floats, cases: Floats, found: Findings, label: str, ax: Axes | None, title: str | None
) -> Figure:
    chart, (axes,) = new_chart(4.8, 4.8, ax=ax)
    value, interval = found.figures["auc"].texts()
    axes.plot([0, 1], [0, 1], **_CHANCE)
    axes.plot(others, cases, color=BLUE, lw=2, label=f"AUC {value} ({interval})", clip_on=False)
    point = 1 - found.figures["specificity"].value, found.figures["sensitivity"].value
    marker: dict[str, Any] = {
        "ms": 7,
        "mfc": VERMILION,
        "mec": "white",
        "clip_on": False,
        "zorder": 4,
    }
    axes.plot(*point, "o", label="as the tree decides", **marker)
    axes.set(xlim=(0, 1), ylim=(0, 1), aspect="equal")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.legend(loc="lower right", frameon=False, fontsize=9)
    return _finished(
        chart, axes, "1 - specificity", "sensitivity", f"ROC for {clipped(label, 30)}", title
    )


def draw_calibration(
    points: Floats, quantity: str, is_share: bool, ax: Axes | None, title: str | None
) -> Figure:
    """`points` has rows of (predicted, observed, low, high)."""
    chart, (axes,) = new_chart(4.8, 4.8, ax=ax)
    predicted, observed, low, high = points.T
    finite = points[np.isfinite(points)]
    room = 0.05 * (np.ptp(finite) or abs(finite.max()) or 1)
    ends = (
        0 if is_share else finite.min() - room,
        min(finite.max() + room, 1 if is_share else np.inf),
    )
    axes.plot(ends, ends, label="perfect", **_CHANCE)
    axes.vlines(predicted, low, high, color=BLUE, lw=1.2, label="95% interval")
    axes.plot(predicted, observed, "o", ms=6, mfc=BLUE, mec="white", clip_on=False, zorder=4)
    axes.set(xlim=ends, ylim=ends, aspect="equal")
    axes.locator_params(nbins=5)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(
            FuncFormatter(lambda x, _: f"{100 * x:.4g}%" if is_share else figure(x))
        )
    axes.legend(loc="upper left", frameon=False, fontsize=9)
    return _finished(
        chart, axes, f"predicted {clipped(quantity, 44)}", "observed", "Calibration", title
    )


def draw_lift(gains: Floats, label: str, ax: Axes | None, title: str | None) -> Figure:
    chart, (axes,) = new_chart(5.4, 4.4, ax=ax)
    flagged, caught, lift = gains[:, 1:].T
    # Within a bin the rows are in no order, so the share that is caught rises in a straight line.
    grid = np.union1d(np.linspace(0.001, 1, 500), flagged)
    axes.axhline(1, **_CHANCE)
    axes.plot(grid, np.interp(grid, [0, *flagged], [0, *caught]) / grid, color=BLUE, lw=2)
    axes.plot(flagged, lift, "o", ms=6, mfc=BLUE, mec="white", clip_on=False, zorder=4)
    axes.set(xlim=(0, 1), ylim=(0, 1.1 * lift.max()))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    names = "rows flagged, likeliest first", "rate among them, over that of all rows"
    return _finished(chart, axes, *names, f"Lift for {clipped(label, 30)}", title)


def _finished(chart: Figure, axes: Axes, x: str, y: str, usual: str, title: str | None) -> Figure:
    axes.grid(color=PALE)
    label_axes(axes, x, y, usual if title is None else title)
    return with_fonts(chart)
