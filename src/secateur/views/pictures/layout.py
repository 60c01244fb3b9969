"""Where each part of the tree's picture goes, in points from its top left corner.

The tree runs from left to right, so that labels stay horizontal and the leaves form a table. Each
branch has a band of its own, and each edge is as long as its label: nothing can overlap.
"""

from __future__ import annotations

from dataclasses import dataclass

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from secateur.model.conditions import branches
from secateur.model.fitted import Model
from secateur.views.pictures.labels import edge_lines

TYPE_SIZE, SMALL_TYPE_SIZE = 9.0, 7.5
LINE_HEIGHT, SMALL_LINE_HEIGHT = 11.5, 9.5
LIFT, INSET = 5.5, 8.0  # of a label from its edge, and from the fork
_BELOW_LEAF, _LEAST_ROW = 9.0, 25.0


@dataclass
class Spot:
    node: int
    is_leaf: bool
    lines: list[str]
    notes: list[str]
    start: float  # of its edge
    end: float
    y: float = 0.0

    @property
    def label_height(self) -> float:
        return LIFT + LINE_HEIGHT * len(self.lines) + SMALL_LINE_HEIGHT * len(self.notes)


def text_width(text: str, size: float = TYPE_SIZE, weight: str = "normal") -> float:
    font = FontProperties(size=size, weight=weight)
    width: float = text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]
    return width * 1.1  # hinting widens text at some resolutions


def lay_out(model: Model) -> tuple[dict[int, Spot], float]:
    """Each node's spot, in preorder, and the height of them all."""
    spots: dict[int, Spot] = {}
    for branch in branches(model):
        lines, notes = edge_lines(model, branch)
        widths = [*map(text_width, lines), *(text_width(note, SMALL_TYPE_SIZE) for note in notes)]
        start = spots[int(model.tree.parent[branch.node])].end if branch.node else 0.0
        end = start + max(widths, default=0) + 2 * INSET
        spots[branch.node] = Spot(branch.node, branch.is_leaf, lines, notes, start, end)

    def place(spot: Spot, top: float) -> float:
        """Put a branch's band below `top`, and give its bottom."""
        if spot.is_leaf:
            spot.y = top + max(spot.label_height, _LEAST_ROW - _BELOW_LEAF)
            return spot.y + _BELOW_LEAF
        left = int(model.tree.nodes["left"][spot.node])
        first = list(spots).index(spot.node)
        bottom = place(spots[left + 1], place(spots[left], top))
        spot.y = (spots[left].y + spots[left + 1].y) / 2
        shift = max(top + spot.label_height - spot.y, 0)
        for other in list(spots.values())[first:]:  # those after the branch are placed later
            other.y += shift
        return bottom + shift

    return spots, place(spots[0], 0.0)
