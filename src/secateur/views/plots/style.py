"""What all figures share."""

from __future__ import annotations

from typing import Any

from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's palette, which people with any common colour blindness can tell apart.
BLUE, VERMILION = "#0072B2", "#D55E00"
PALETTE = (BLUE, VERMILION, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442")
INK, GREY, LINE, PALE = "#1d2327", "#5f6b76", "#aab3bb", "#e6eaee"

# Users' text stays text, whatever dollars and backslashes it has.
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}


def new_chart(width: float, height: float, n_panels: int = 1, **shared: Any) -> tuple[Figure, Any]:
    figure, panels = pyplot.subplots(
        1, n_panels, figsize=(width, height), layout="constrained", squeeze=False, **shared
    )
    for axes in panels[0]:
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(LINE)
        axes.tick_params(which="both", color=LINE, labelcolor=GREY, labelsize=9)
        axes.set_axisbelow(True)
    return figure, panels[0]


def label_axes(axes: Axes, x: str = "", y: str = "", title: str = "") -> None:
    axes.set_xlabel(x, color=INK, **AS_TEXT)
    axes.set_ylabel(y, color=INK, **AS_TEXT)
    axes.set_title(title, loc="left", color=INK, fontsize=11, fontweight="bold", **AS_TEXT)


def clipped(text: str, most: int) -> str:
    """Shortened in the middle, since long names often differ only at their end."""
    return text if len(text) <= most else f"{text[: most * 2 // 3]}…{text[-(most // 3 - 1) :]}"
