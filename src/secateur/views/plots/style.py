"""What all figures share."""

from __future__ import annotations

import os
from functools import cache, partial
from typing import Any, cast

from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.text import Text

# Okabe and Ito's palette, which people with any common colour blindness can tell apart.
BLUE, VERMILION = "#0072B2", "#D55E00"
PALETTE = (BLUE, VERMILION, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442")
INK, GREY, LINE, PALE = "#1d2327", "#5f6b76", "#aab3bb", "#e6eaee"

# Users' text stays text, whatever dollars and backslashes it has.
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}


def new_chart(
    width: float, height: float, n_panels: int = 1, ax: Axes | None = None, **grid: Any
) -> tuple[Figure, list[Axes]]:
    """On the user's `ax` there is one panel, however many are asked for."""
    panels = [ax] if ax else []
    if not ax:
        grid = {"ncols": n_panels // grid.get("nrows", 1), "squeeze": False} | grid
        panels = [*pyplot.subplots(figsize=(width, height), layout="constrained", **grid)[1].flat]
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(LINE)
        axes.tick_params(which="both", color=LINE, labelcolor=GREY, labelsize=9)
        axes.set_axisbelow(True)
    return cast(Figure, panels[0].figure), panels


def add_legend(chart: Figure, ax: Axes | None, **outside: Any) -> None:
    """Outside the panels of our own figure; inside the user's axes."""
    (ax.legend if ax else partial(chart.legend, **outside))(frameon=False, fontsize=9)


def with_fonts(chart: Figure) -> Figure:
    """Give each text a font that has its letters."""
    for text in chart.findobj(Text):
        if not text.get_text().isascii():
            text.set_fontfamily(families_for(text.get_text()))
    return chart


def families_for(text: str) -> list[str]:
    """Matplotlib's own font lacks Chinese, Japanese and Korean, so others stand behind it."""
    usual = FontProperties(weight="normal")
    file = findfont(usual)
    lacking = sorted({letter for letter in text if not _has_letter(file, letter)})
    return [*usual.get_family(), *dict.fromkeys(filter(None, map(_family_with, lacking)))]


@cache
def _has_letter(file: str, letter: str) -> bool:
    return bool(get_font(file).get_char_index(ord(letter)))


@cache
def _family_with(letter: str) -> str | None:
    # Matplotlib's "Last Resort" font has every letter, each drawn as a box.
    fonts = (x for x in fontManager.ttflist if "lastresort" not in x.name.lower().replace(" ", ""))
    ordered = sorted(
        (x for x in fonts if os.path.isfile(x.fname)),
        key=lambda font: ("Mono" in font.name, "Serif" in font.name, font.name),
    )
    return next((font.name for font in ordered if _has_letter(font.fname, letter)), None)


def label_axes(axes: Axes, x: str = "", y: str = "", title: str = "") -> None:
    axes.set_xlabel(x, color=INK, **AS_TEXT)
    axes.set_ylabel(y, color=INK, **AS_TEXT)
    axes.set_title(title, loc="left", color=INK, fontsize=11, fontweight="bold", **AS_TEXT)


def clipped(text: str, most: int) -> str:
    """Shortened in the middle, since long names often differ only at their end."""
    return text if len(text) <= most else f"{text[: most * 2 // 3]}…{text[-(most // 3 - 1) :]}"
