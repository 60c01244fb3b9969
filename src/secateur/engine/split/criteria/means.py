"""The criterion of every loss whose best constant is the weighted mean.

For such a loss (a Bregman divergence) the gain of a split is the deviance of each side's mean from
the node's, times the side's weight. So a loss needs to give only its deviance.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from secateur.engine.jit.instructions import add_pair, prefetch
from secateur.engine.jit.marks import inlined
from secateur.engine.presort.row_lists import AHEAD, ROW, reads_ahead_until
from secateur.engine.split.criteria import COUNT
from secateur.engine.split.state import NO_GAIN, SPLIT_TIE
from secateur.model.arrays import Floats, Ints

Sums = tuple[float, float]  # the weight and the weighted y on the left

# Places in Means.node.
CENTRE, MEAN, LEAST, GREATEST, LOWEST, HIGHEST, CURVATURE, LOSS = range(8)
BLOCK = 1024  # losses are summed in blocks, which keeps rounding far below a tie


class Means(NamedTuple):
    loss: Any
    is_quadratic: bool  # then the quick test is the gain itself, and the target can be centred
    targets: Floats  # by row of the table
    weights: Floats
    prior_weight: float  # values are shrunk as if each node had this much more weight at prior_mean
    prior_mean: float
    node: Floats
    target: Floats  # by row of the node
    weight: Floats
    weighted_y: Floats
    # By position in the list. They are summed from the right end, because the total less the left
    # side loses light rows that stand beside heavy ones.
    right_weight: Floats
    right_weighted_y: Floats

    def load_node(self, rows: Ints, lowest: float, highest: float) -> tuple[float, float, bool]:
        least = greatest = self.targets[rows[0]]
        total_weight, total_weighted_y, is_binary = 0.0, 0.0, True
        for row in range(len(rows)):
            target, weight = self.targets[rows[row]], self.weights[rows[row]]
            self.target[row], self.weight[row] = target, weight
            least, greatest = min(least, target), max(greatest, target)
            total_weight += weight
            total_weighted_y += weight * target
            is_binary &= (target == 0) | (target == 1)
        mean = clip(total_weighted_y / total_weight, least, greatest)

        centre = mean if self.is_quadratic else 0.0
        total_weighted_y = 0.0
        for row in range(len(rows)):
            self.weighted_y[row] = self.weight[row] * (self.target[row] - centre)
            total_weighted_y += self.weighted_y[row]
        mean = clip(centre + total_weighted_y / total_weight, least, greatest)
        shrinkage = self.prior_weight / (self.prior_weight + total_weight)
        value = clip(mean + shrinkage * (self.prior_mean - mean), lowest, highest)

        loss = 0.0
        if least != value or greatest != value:
            # A deviance may cost logarithms, and with two classes it has only two values.
            of_ends = self.loss.deviance(least, value), self.loss.deviance(greatest, value)
            for start in range(0, len(rows), BLOCK):
                block = 0.0
                for row in range(start, min(start + BLOCK, len(rows))):
                    target = self.target[row]
                    if is_binary:
                        block += self.weight[row] * of_ends[int(target == greatest)]
                    else:
                        block += self.weight[row] * self.loss.deviance(target, value)
                loss += block
            if self.is_quadratic and value == mean:  # the mean is rounded; the loss need not be
                loss -= total_weight * self.loss.deviance(
                    total_weighted_y / total_weight, mean - centre
                )
        self.node[MEAN] = total_weighted_y / total_weight  # less the centre
        self.node[CENTRE], self.node[LEAST], self.node[GREATEST] = centre, least, greatest
        self.node[LOWEST], self.node[HIGHEST], self.node[LOSS] = lowest, highest, loss
        is_pure = clip(least, lowest, highest) == clip(greatest, lowest, highest)
        return value, max(loss, 0.0), is_pure

    def begin_scan(self, items: Ints) -> Sums:
        weight = weighted_y = 0.0
        until = reads_ahead_until(items)
        for step in range(len(items)):
            if step < until:
                self.read_ahead(items[np.uint64(len(items) - 1 - step - AHEAD)] & ROW)
            position = np.uint64(len(items) - 1 - step)
            row = items[position] & ROW
            weight += self.weight[row]
            weighted_y += self.weighted_y[row]
            self.right_weight[position], self.right_weighted_y[position] = weight, weighted_y
        self.node[CURVATURE] = self.loss.curvature(self.node[CENTRE] + weighted_y / weight) / weight
        return 0.0, 0.0

    def read_ahead(self, row: int) -> None:
        prefetch(self.weight, row)
        prefetch(self.weighted_y, row)

    def move_left(self, sums: Sums, position: int, row: int) -> Sums:
        return sums[0] + self.weight[row], sums[1] + self.weighted_y[row]

    def may_exceed(self, sums: Sums, n_left: int, gain_to_beat: float) -> bool:
        right_weight = self.right_weight[n_left]
        contrast = self.right_weighted_y[n_left] * sums[0] - sums[1] * right_weight
        return (
            not contrast * contrast * self.node[CURVATURE] <= gain_to_beat * sums[0] * right_weight
        )

    def exact_gain(self, sums: Sums, n_left: int, direction: int) -> tuple[float, Sums]:
        left_weight, right_weight = sums[0], self.right_weight[n_left]
        left_mean, right_mean = sums[1] / left_weight, self.right_weighted_y[n_left] / right_weight
        weight = self.right_weight[0]
        mean = self.right_weighted_y[0] / weight
        gain = 0.0
        if left_mean != right_mean:
            gain += left_weight * self.loss.deviance(left_mean, mean)
            gain += right_weight * self.loss.deviance(right_mean, mean)
        if (right_mean - left_mean) * direction < 0 and gain > SPLIT_TIE * self.node[LOSS]:
            return NO_GAIN, sums
        if self.node[LOWEST] > self.node[LEAST] or self.node[HIGHEST] < self.node[GREATEST]:
            # Two sides that are held to the same bound would predict the same, however far split.
            centre = self.node[CENTRE]
            is_under = max(left_mean, right_mean) + centre < self.node[LOWEST]
            if is_under or min(left_mean, right_mean) + centre > self.node[HIGHEST]:
                return NO_GAIN, sums
            gain += weight * self.cost_of_bounds(mean)
            gain -= left_weight * self.cost_of_bounds(left_mean)
            gain -= right_weight * self.cost_of_bounds(right_mean)
        return gain, sums

    def cost_of_bounds(self, mean: float) -> float:
        """The loss per unit of weight of predicting the nearest allowed value to a centred mean."""
        centre = self.node[CENTRE]
        allowed = clip(mean, self.node[LOWEST] - centre, self.node[HIGHEST] - centre)
        cost: float = 0.0 if allowed == mean else self.loss.deviance(mean, allowed)
        return cost

    def n_orderings(self) -> int:
        return 1

    def gain_upper_bound(self, squares: float, weighted_y: float, weight: float) -> float:
        between = squares * (1 + SPLIT_TIE) - weighted_y * weighted_y / weight
        upper_bound: float = between * self.loss.curvature(self.node[CENTRE] + weighted_y / weight)
        return upper_bound

    def score_rows(self, ordering: int, items: Ints, sides: Ints) -> None:
        """The target itself orders categories exactly, and `weighted_y` has it already."""

    def as_classes(self) -> None:
        return None

    def n_sums(self) -> int:
        return 3

    def part_of(self, row: int) -> Sums:
        return self.weight[row], self.weighted_y[row]

    def add_part(self, sums: Floats, count: float, part: Sums) -> None:
        sums[COUNT] += count
        add_pair(sums, 1, part[0], part[1])

    def proxy_gain(self, sums: Floats) -> float:
        mean = self.mean_score(sums)
        if mean == self.node[MEAN]:
            return 0.0
        return float(sums[1] * self.loss.deviance(mean, self.node[MEAN]))

    def mean_score(self, sums: Floats) -> float:
        return float(sums[2] / sums[1])


def new_means(
    loss: Any,
    is_quadratic: bool,
    targets: Floats,
    weights: Floats,
    n_rows: int,
    prior: tuple[float, float] = (0.0, 0.0),
) -> Means:
    scratch = (np.empty(n_rows) for _ in range(5))
    return Means(loss, is_quadratic, targets, weights, *prior, np.empty(LOSS + 1), *scratch)


@inlined
def clip(value: float, lowest: float, highest: float) -> float:
    return min(max(value, lowest), highest)
