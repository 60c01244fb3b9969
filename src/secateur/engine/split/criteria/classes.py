"""The criterion of three or more classes.

An impurity costs a pass over the classes, so most are skipped: moving a row can raise the gain by
no more than a known step, and while the last gain plus the steps since is under the gain to beat,
so is this gain. Classes are renumbered in each node, so that those it lacks cost nothing.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from secateur.engine.jit.instructions import prefetch
from secateur.engine.presort.row_lists import AHEAD, FEW_CATEGORIES, ROW, reads_ahead_until
from secateur.engine.split.criteria import COUNT
from secateur.model.arrays import Floats, Ints
from secateur.model.tree import LEFT

Sums = tuple[float, float]  # the impurity of the whole list, and an upper bound on the gain

# Categories are ordered by their share of each of the heaviest classes in turn. Then, twice, they
# are ordered along the difference between the two sides of the best split so far.
LEADING_CLASSES = 8
REFINEMENTS = 2


class Classes(NamedTuple):
    loss: Any
    labels: Ints  # by row of the table
    weights: Floats
    n_present: Ints  # one number: the classes in the node
    renumbered: Ints  # by class: its number in the node, or -1
    total: Floats  # by class of the node
    left: Floats
    right: Floats
    label: Ints  # by row of the node
    weight: Floats
    weighted_y: Floats
    step: Floats
    remaining: Floats  # by position: the weight of that row's class further right
    category_totals: Floats  # by category and class, for trying all subsets
    impurity_apart: Floats  # of the first k categories, each on its own

    def load_node(self, rows: Ints, lowest: float, highest: float) -> tuple[float, float, bool]:
        for label in range(len(self.renumbered)):
            self.renumbered[label] = -1
        n_present, total_weight = 0, 0.0
        for row in range(len(rows)):
            self.label[row] = self.labels[rows[row]]
            if self.renumbered[self.label[row]] < 0:
                self.renumbered[self.label[row]] = n_present
                self.total[n_present] = 0.0
                n_present += 1
            self.label[row] = self.renumbered[self.label[row]]
            self.weight[row] = self.weights[rows[row]]
            self.total[self.label[row]] += self.weight[row]
            total_weight += self.weight[row]
        for row in range(len(rows)):
            self.step[row] = self.loss.largest_step(self.weight[row], total_weight)
        self.n_present[0] = n_present
        return 0.0, self.loss.impurity(self.total[:n_present]), n_present == 1

    def begin_scan(self, items: Ints) -> Sums:
        for label in range(self.n_present[0]):
            self.left[label] = self.right[label] = 0.0
        until = reads_ahead_until(items)
        for step in range(len(items)):
            if step < until:
                self.read_ahead(items[np.uint64(len(items) - 1 - step - AHEAD)] & ROW)
            position = np.uint64(len(items) - 1 - step)
            row = items[position] & ROW
            self.remaining[position] = self.right[self.label[row]]
            self.right[self.label[row]] += self.weight[row]
        return self.loss.impurity(self.right[: self.n_present[0]]), 0.0

    def read_ahead(self, row: int) -> None:
        prefetch(self.label, row)
        prefetch(self.weight, row)
        prefetch(self.step, row)

    def move_left(self, sums: Sums, position: int, row: int) -> Sums:
        self.left[self.label[row]] += self.weight[row]
        self.right[self.label[row]] = self.remaining[position]
        return sums[0], sums[1] + self.step[row]

    def may_exceed(self, sums: Sums, n_left: int, gain_to_beat: float) -> bool:
        return sums[1] > gain_to_beat

    def exact_gain(self, sums: Sums, n_left: int, direction: int) -> tuple[float, Sums]:
        n_present = self.n_present[0]
        gain = sums[0] - self.loss.impurity(self.left[:n_present])
        gain -= self.loss.impurity(self.right[:n_present])
        return gain, (sums[0], gain)

    def n_orderings(self) -> int:
        n_present: int = self.n_present[0]
        return 1 if n_present == 2 else min(n_present, LEADING_CLASSES) + REFINEMENTS

    def gain_upper_bound(self, squares: float, weighted_y: float, weight: float) -> float:
        return np.inf

    def score_rows(self, ordering: int, items: Ints, sides: Ints) -> None:
        n_present = self.n_present[0]
        score = self.left[:n_present]
        for label in range(n_present):
            score[label] = self.right[label] = 0.0
        if ordering < min(n_present, LEADING_CLASSES):
            score[self.class_of_rank(ordering)] = 1.0
        else:
            left_weight = right_weight = 0.0
            for item in items:
                row = item & ROW
                if sides[row] == LEFT:
                    self.left[self.label[row]] += self.weight[row]
                    left_weight += self.weight[row]
                else:
                    self.right[self.label[row]] += self.weight[row]
                    right_weight += self.weight[row]
            for label in range(n_present):
                score[label] = self.right[label] / right_weight - self.left[label] / left_weight
        for item in items:
            self.weighted_y[item & ROW] = self.weight[item & ROW] * score[self.label[item & ROW]]

    def class_of_rank(self, rank: int) -> int:
        """The node's class that has `rank` heavier ones. Equal ones go by their label."""
        best, best_total, upper_bound = 0, 0.0, np.inf
        for _ in range(rank + 1):
            previous, best_total = best, -1.0
            for label in range(len(self.renumbered)):
                number = self.renumbered[label]
                if number < 0:
                    continue
                # Rounded, so that the order in which weights were summed decides nothing.
                total = float(np.float32(self.total[number]))
                if (total < upper_bound or (total == upper_bound and label > previous)) and (
                    total > best_total
                ):
                    best, best_total = label, total
            upper_bound = best_total
        ranked: int = self.renumbered[best]
        return ranked

    def as_classes(self) -> Classes:
        return self

    def n_sums(self) -> int:
        n_present: int = self.n_present[0]
        return 1 + n_present

    def part_of(self, row: int) -> tuple[Any, float]:
        return np.uint64(1 + self.label[row]), self.weight[row]

    def add_part(self, sums: Floats, count: float, part: tuple[Any, float]) -> None:
        sums[COUNT] += count
        sums[part[0]] += part[1]

    def proxy_gain(self, sums: Floats) -> float:
        impurity: float = self.loss.impurity(sums[1 : self.n_sums()])
        return -impurity

    def mean_score(self, sums: Floats) -> float:
        return np.nan


def new_classes(loss: Any, labels: Ints, weights: Floats, n_classes: int, n_rows: int) -> Classes:
    return Classes(
        loss,
        labels,
        weights,
        n_present=np.full(1, n_classes),
        renumbered=np.empty(n_classes, np.int32),
        total=np.empty(n_classes),
        left=np.empty(n_classes),
        right=np.empty(n_classes),
        label=np.empty(n_rows, np.uint32),
        weight=np.empty(n_rows),
        weighted_y=np.empty(n_rows),
        step=np.empty(n_rows),
        remaining=np.empty(n_rows),
        category_totals=np.empty((3 * FEW_CATEGORIES + 2, n_classes + 3)),
        impurity_apart=np.empty(FEW_CATEGORIES + 1),
    )
