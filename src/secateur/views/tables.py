"""Results as tables: of aligned text, or as a frame of the user's library."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from secateur.model.arrays import Ints
from secateur.model.path import PathArrays
from secateur.support import require, some_of
from secateur.views.findings import Findings
from secateur.views.phrases import figure

_BACKENDS = ("pandas", "polars", "pyarrow")

_HEADINGS = {
    "n_leaves": "leaves",
    "alpha": "alpha",
    "alpha_sum": "summed",
    "cp": "cp",
    "risk": "risk",
    "cv_loss": "cv loss",
    "cv_se": "cv se",
}


def grid_text(rows: Sequence[Sequence[str]], left_aligned: Collection[int] = ()) -> str:
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    lines = [
        "  ".join(
            cell.ljust(width) if index in left_aligned else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in rows
    ]
    return "\n".join(line.rstrip() for line in lines)


@dataclass(frozen=True)
class Section:
    """A titled table of text, whose first row is its heading. Terminal and report both show it."""

    title: str
    note: str
    rows: Sequence[Sequence[str]]

    def __str__(self) -> str:
        return "\n".join(filter(None, [self.title, self.note, grid_text(self.rows, [0])]))


class HasSections(ABC):
    """A result that prints itself, and can be added to a report."""

    _subject: str  # a digest of the tree that it is about, or of the procedure that gives that tree

    @abstractmethod
    def _sections(self) -> list[Section]: ...

    def _about(self) -> str:
        """Which tree, and which rows."""
        return "The shipped tree's leaves"

    def _findings(self) -> Findings | None:
        return None

    def __repr__(self) -> str:
        return "\n\n".join(map(str, self._sections()))


def as_frame(columns: Mapping[str, Any], backend: str, rows: Ints | None = None) -> Any:
    """The columns as a frame; with `rows`, those rows of them."""
    if backend not in _BACKENDS:
        raise ValueError(f"backend must be one of {some_of(_BACKENDS)}, not {backend!r}.")
    library, arrow = require(backend, "frames"), require("pyarrow", "frames")
    table = arrow.table(dict(columns))
    if rows is not None:
        # Large strings, because a million rows of conditions pass the 2 GB of ordinary ones.
        types = [arrow.large_string() if t == arrow.string() else t for t in table.schema.types]
        table = table.cast(arrow.schema(zip(table.column_names, types, strict=True))).take(rows)
    if backend == "pandas":
        return table.to_pandas()
    return library.from_arrow(table) if backend == "polars" else table


def path_columns(path: PathArrays, weight: float) -> dict[str, Any]:
    """Every figure of the path in the user's units, by rising alpha."""
    alphas, risks = path.in_user_units(path.alphas), path.in_user_units(path.risks)
    columns = {"alpha": alphas, "n_leaves": path.n_leaves, "risk": risks}
    if path.curve:
        columns["cv_loss"] = path.in_user_units(path.curve.loss)
        columns["cv_se"] = path.in_user_units(path.curve.se)
    cp = path.alphas / (path.risks[-1] or 1.0)
    return columns | {"alpha_sum": alphas * weight, "risk_sum": risks * weight, "cp": cp}


def path_text(
    path: PathArrays,
    weight: float,
    marks: Mapping[int, str],
    most: int = 14,
    is_narrow: bool = False,
) -> str:
    """From the root down. A long path shows the marked entries, and a spread of the others."""
    columns, last = path_columns(path, weight), len(path.alphas) - 1
    neighbours = {min(max(entry + step, 0), last) for entry in marks for step in (-1, 0, 1)}
    shown = thinned_entries(path, most if last < most else most - 2 * len(marks), neighbours)
    names = [name for name in _HEADINGS if name in columns]
    names = [name for name in names if not (is_narrow and name in ("alpha_sum", "cp", "risk"))]
    rows = [[*(_HEADINGS[name] for name in names), ""]]
    for entry in shown[::-1]:
        mark = f"← {marks[entry]}" if entry in marks else ""
        rows.append([*(figure(columns[name][entry]) for name in names), mark])
    text = grid_text(rows, left_aligned=[len(names)])
    return text if len(shown) > last else f"{text}\n({len(shown)} of {last + 1:,} entries)"


def thinned_entries(path: PathArrays, most: int, kept: Iterable[int]) -> Ints:
    """Few enough entries to draw: evenly spread on a log scale of size, and all of `kept`."""
    n_entries = len(path.alphas)
    if n_entries <= most:
        return np.arange(n_entries)
    spread = n_entries - np.geomspace(1, n_entries, most).round().astype(int)
    return np.union1d(spread, np.array(list(kept), int))
