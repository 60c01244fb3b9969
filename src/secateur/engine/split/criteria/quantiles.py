"""The criterion of the pinball loss, whose best constant is a weighted quantile.

The root's rows are in order of their target and partitions are stable, so a row's number in its
node is its rank. One side of a cut is held as a binary tree of sums over those ranks: adding a row
and finding the quantile each take log n steps, whatever the weights.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from secateur.engine.jit.instructions import prefetch
from secateur.engine.jit.marks import wide
from secateur.engine.presort.row_lists import ROW, TIED
from secateur.engine.split.criteria.means import clip
from secateur.engine.split.state import NO_GAIN, SPLIT_TIE
from secateur.model.arrays import Floats, Ints


class Quantiles(NamedTuple):
    loss: Any
    targets: Floats  # by row of the table
    weights: Floats
    size: Ints  # the node's rows, and the next power of two
    offset: Floats  # by row of the node: the bounded target less the node's value
    weight: Floats
    weighted_y: Floats
    tree: Any  # complex: weight and weighted y, which one instruction then adds together
    right_loss: Floats  # by position in the list
    right_value: Floats

    def load_node(self, rows: Ints, lowest: float, highest: float) -> tuple[float, float, bool]:
        n_rows, total_weight = len(rows), 0.0
        for row in range(n_rows):
            self.offset[row], self.weight[row] = self.targets[rows[row]], self.weights[rows[row]]
            total_weight += self.weight[row]
        wanted, slack = self.loss.q * total_weight, SPLIT_TIE * total_weight
        rank, reached = 0, self.weight[0]
        while reached < wanted - slack and rank + 1 < n_rows:
            rank += 1
            reached += self.weight[rank]
        value = self.offset[rank]
        if reached <= wanted + slack and rank + 1 < n_rows:  # any value up to the next would do
            value = 0.5 * value + 0.5 * self.offset[rank + 1]
        value = clip(value, lowest, highest)

        loss = 0.0
        for row in range(n_rows):
            loss += self.weight[row] * self.loss.deviance(self.offset[row], value)
            # For any prediction within the bounds, this changes the loss only by a constant.
            self.offset[row] = clip(self.offset[row], lowest, highest) - value
        self.size[0], self.size[1] = n_rows, 1
        while self.size[1] < n_rows:
            self.size[1] *= 2
        return value, loss, self.offset[0] == self.offset[n_rows - 1]

    def begin_scan(self, items: Ints) -> float:
        """The sums are the left side's loss when it was last found. It can only have risen."""
        self.empty_side()
        for position in range(len(items) - 1, -1, -1):
            self.add_to_side(items[position] & ROW)
            if position == 0 or not items[position] & TIED:
                self.right_loss[position], self.right_value[position] = self.solve_side()
        self.empty_side()
        return 0.0

    def read_ahead(self, row: int) -> None:
        prefetch(self.weight, row)
        prefetch(self.offset, row)

    def move_left(self, sums: float, position: int, row: int) -> float:
        self.add_to_side(row)
        return sums

    def may_exceed(self, sums: float, n_left: int, gain_to_beat: float) -> bool:
        return bool(self.right_loss[0] - self.right_loss[n_left] - sums > gain_to_beat)

    def exact_gain(self, sums: float, n_left: int, direction: int) -> tuple[float, float]:
        loss, value = self.solve_side()
        gain = self.right_loss[0] - self.right_loss[n_left] - loss
        is_reversed = (self.right_value[n_left] - value) * direction < 0
        return NO_GAIN if is_reversed and gain > SPLIT_TIE * self.right_loss[0] else gain, loss

    def empty_side(self) -> None:
        for cell in range(2 * self.size[1]):
            self.tree[cell] = 0j

    def add_to_side(self, row: int) -> None:
        both = complex(self.weight[row], self.weight[row] * self.offset[row])
        cell = np.uint64(self.size[1] + row)
        while cell:
            self.tree[cell] += both
            cell >>= np.uint64(1)

    def solve_side(self) -> tuple[float, float]:
        """The least loss of the rows in the tree, and the value that has it."""
        short, weighted_y_below = self.loss.q * self.tree[1].real, 0.0
        cell, width = np.uint64(1), np.uint64(self.size[1])
        while cell < width:
            cell += cell
            lower = self.tree[cell]
            is_above = lower.real < short
            short = short - lower.real if is_above else short
            weighted_y_below += lower.imag if is_above else 0.0
            cell += np.uint64(is_above)
        value = self.offset[min(wide(cell - width), self.size[0] - 1)]
        return self.loss.q * self.tree[1].imag - weighted_y_below - short * value, value

    def n_orderings(self) -> int:
        return 2

    def gain_upper_bound(self, squares: float, weighted_y: float, weight: float) -> float:
        return np.inf

    def score_rows(self, ordering: int, items: Ints, sides: Ints) -> None:
        """No order is exact here. Try the mean rank, and the share above the node's quantile."""
        rank, start = 0.0, 0
        while start < self.size[0]:
            stop, tied_weight = start, 0.0
            while stop < self.size[0] and self.offset[stop] == self.offset[start]:
                tied_weight += self.weight[stop]
                stop += 1
            score = np.sign(self.offset[start]) if ordering else rank + tied_weight / 2
            for row in range(start, stop):
                self.weighted_y[row] = self.weight[row] * score
            rank, start = rank + tied_weight, stop

    def as_classes(self) -> None:
        return None


def new_quantiles(loss: Any, targets: Floats, weights: Floats, n_rows: int) -> Quantiles:
    return Quantiles(
        loss,
        targets,
        weights,
        size=np.zeros(2, np.int64),
        offset=np.empty(n_rows),
        weight=np.empty(n_rows),
        weighted_y=np.empty(n_rows),
        tree=np.empty(4 * n_rows, np.complex128),
        right_loss=np.empty(n_rows),
        right_value=np.empty(n_rows),
    )
