"""The criterion of the commonest case: squared error or two-class Gini, on rows of equal weight.

`Means` would give the same tree. Here the weight on the left is the position in the list, so a scan
is one addition and one comparison per row, and takes half as long. It serves only where every scan
covers the whole node and no bounds apply.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from secateur.engine.jit.instructions import add_pair, prefetch
from secateur.engine.presort.row_lists import ROW
from secateur.engine.split.criteria import COUNT
from secateur.engine.split.criteria.means import BLOCK
from secateur.model.arrays import Floats, Ints

_LEAST_LOSS = 1e-250  # keeps a grain from underflowing
_ONES = np.broadcast_to(1.0, ROW + 1)  # takes no memory


class EvenSquares(NamedTuple):
    targets: Floats  # by row of the table
    weight: Floats  # all 1
    # By row of the node: the target less the node's mean, in whole grains. Adding integers takes
    # one cycle and floats three, and each addition in a scan waits for the one before.
    weighted_y: Any
    balance: Floats  # by position: n_left * n_right / n, over the square of a grain
    squared_grain: Floats  # one number

    def load_node(self, rows: Ints, lowest: float, highest: float) -> tuple[float, float, bool]:
        n_rows, offsets = len(rows), self.balance  # whose own values come last
        first = self.targets[rows[0]]
        total, is_pure = 0.0, True
        for row in range(n_rows):
            offsets[row] = offset = self.targets[rows[row]] - first
            total += offset
            is_pure &= offset == 0
        shift, share = total / n_rows, 1 / n_rows
        loss = 0.0
        for start in range(0, n_rows, BLOCK):
            block = 0.0
            for offset in offsets[start : min(start + BLOCK, n_rows)]:
                block += (offset - shift) * (offset - shift)
            loss += block
        per_unit = 2.0**61 / math.sqrt(n_rows * max(loss, _LEAST_LOSS))  # no sum can overflow
        for row in range(n_rows):
            self.weighted_y[row] = int((offsets[row] - shift) * per_unit)
        for row in range(n_rows):
            self.balance[row] = float(row) * float(n_rows - row) * (share * per_unit * per_unit)
        self.squared_grain[0] = 1 / (per_unit * per_unit)
        return first + shift, loss, is_pure

    def begin_scan(self, items: Ints) -> int:
        return 0

    def read_ahead(self, row: int) -> None:
        prefetch(self.weighted_y, row)

    def move_left(self, sums: int, position: int, row: int) -> int:
        return int(sums + self.weighted_y[row])

    def may_exceed(self, sums: int, n_left: int, gain_to_beat: float) -> bool:
        return bool(float(sums) * float(sums) > gain_to_beat * self.balance[n_left])

    def exact_gain(self, sums: int, n_left: int, direction: int) -> tuple[float, int]:
        return float(sums) * float(sums) / self.balance[n_left], sums

    def n_orderings(self) -> int:
        return 1

    def gain_upper_bound(self, squares: float, weighted_y: float, weight: float) -> float:
        return float(squares * self.squared_grain[0])

    def score_rows(self, ordering: int, items: Ints, sides: Ints) -> None:
        """The target itself orders categories exactly, and `weighted_y` has it already."""

    def as_classes(self) -> None:
        return None

    def n_sums(self) -> int:
        return 2

    def part_of(self, row: int) -> float:
        return float(self.weighted_y[row])

    def add_part(self, sums: Floats, count: float, part: float) -> None:
        add_pair(sums, COUNT, count, part)

    def proxy_gain(self, sums: Floats) -> float:
        return float(sums[1] * self.mean_score(sums) * self.squared_grain[0])

    def mean_score(self, sums: Floats) -> float:
        return float(sums[1] / sums[COUNT])


def new_even_squares(targets: Floats, n_rows: int) -> EvenSquares:
    return EvenSquares(targets, _ONES, np.empty(n_rows, np.int64), np.empty(n_rows), np.empty(1))
