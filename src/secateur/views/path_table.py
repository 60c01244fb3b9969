"""The pruning path as a table."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from secateur.model.path import PathArrays
from secateur.views.grid import grid_text
from secateur.views.phrases import figure

_HEADINGS = {
    "n_leaves": "leaves",
    "alpha": "alpha",
    "alpha_sum": "summed",
    "cp": "cp",
    "risk": "risk",
    "cv_loss": "cv loss",
    "cv_se": "cv se",
}


def path_columns(path: PathArrays, weight: float) -> dict[str, Any]:
    """Every figure of the path in the user's units, by rising alpha."""
    alphas, risks = path.in_user_units(path.alphas), path.in_user_units(path.risks)
    columns = {"alpha": alphas, "n_leaves": path.n_leaves, "risk": risks}
    if path.curve:
        columns["cv_loss"] = path.in_user_units(path.curve.loss)
        columns["cv_se"] = path.in_user_units(path.curve.se)
    cp = path.alphas / (path.risks[-1] or 1.0)
    return columns | {"alpha_sum": alphas * weight, "risk_sum": risks * weight, "cp": cp}


def path_text(path: PathArrays, weight: float, marks: Mapping[int, str], most: int = 14) -> str:
    """From the root down. A long path shows the marked entries, and a spread of the others."""
    columns, last = path_columns(path, weight), len(path.alphas) - 1
    shown = set(range(last + 1))
    if len(shown) > most:
        spread = last + 1 - np.geomspace(1, last + 1, most - 2 * len(marks)).round().astype(int)
        shown &= {*spread.tolist(), *(entry + step for entry in marks for step in (-1, 0, 1))}
    names = [name for name in _HEADINGS if name in columns]
    rows = [[*(_HEADINGS[name] for name in names), ""]]
    for entry in sorted(shown, reverse=True):
        mark = f"← {marks[entry]}" if entry in marks else ""
        rows.append([*(figure(columns[name][entry]) for name in names), mark])
    text = grid_text(rows, left_aligned=[len(names)])
    return text if len(shown) > last else f"{text}\n({len(shown)} of {last + 1:,} entries)"
