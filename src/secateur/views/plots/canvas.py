"""Drawing in points from the top left corner, on a figure of that size or scaled into axes."""

from __future__ import annotations

from typing import Any, cast

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Rectangle
from matplotlib.textpath import text_to_path

from secateur.views.plots.style import AS_TEXT, INK, families_for

TYPE_SIZE, SMALL_TYPE_SIZE = 9.0, 7.5
_MARGIN = 14.0


def text_width(text: str, size: float = TYPE_SIZE, weight: str = "normal") -> float:
    font = FontProperties(family=families_for(text), size=size, weight=weight)
    width: float = text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]
    return width * 1.1  # hinting widens text at some resolutions


class Canvas:
    def __init__(self, width: float, top: float, bottom: float, ax: Axes | None) -> None:
        size = width + 2 * _MARGIN, bottom - top + 2 * _MARGIN
        self._axes = ax or pyplot.figure(figsize=(size[0] / 72, size[1] / 72)).add_axes(
            (0, 0, 1, 1)
        )
        self.figure = cast(Figure, self._axes.figure)
        room = np.asarray(self._axes.bbox.size) * 72 / self.figure.dpi
        self._scale = min(room[0] / size[0], room[1] / size[1])
        across, down = room / self._scale
        self._axes.set(
            xlim=(-_MARGIN, across - _MARGIN), ylim=(top - _MARGIN + down, top - _MARGIN)
        )
        self._axes.set_axis_off()

    def write(self, x: float, y: float, text: str, size: float = TYPE_SIZE, **style: Any) -> None:
        style = {"color": INK, "family": families_for(text), "va": "center_baseline"} | style
        self._axes.text(x, y, text, size=size * self._scale, **style, **AS_TEXT)

    def line(self, xs: Any, ys: Any, colour: str, width: float, **style: Any) -> None:
        self._axes.plot(xs, ys, color=colour, lw=width * self._scale, **style)

    def dot(self, x: float, y: float, colour: str, size: float) -> None:
        self._axes.plot(x, y, "o", color=colour, ms=size * self._scale, mew=0, zorder=3)

    def box(self, x: float, y: float, width: float, height: float, colour: str) -> None:
        """`y` is that of its middle."""
        self._axes.add_patch(
            Rectangle((x, y - height / 2), width, height, color=colour, lw=0, zorder=2)
        )
