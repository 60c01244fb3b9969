"""Gini impurity, which is the least Brier score that a node can have."""

from typing import NamedTuple

import numpy as np

from secateur.engine.losses import MeanLoss
from secateur.engine.losses.squared_error import SquaredError
from secateur.model.arrays import Floats


class Gini(NamedTuple):
    unused: int = 0  # Numba cannot call the methods of an empty tuple

    def impurity(self, totals: Floats) -> float:
        # As products of pairs, since 1 - sum(p²) loses its digits in a nearly pure node.
        pairs = mass = 0.0
        for total in totals:
            pairs += total * mass
            mass += total
        return 2 * pairs / mass

    def largest_step(self, mass: float, node_mass: float) -> float:
        return 2 * mass

    def class_losses(self, probabilities: Floats, floor: float) -> Floats:
        squares: Floats = np.einsum("ij,ij->i", probabilities, probabilities)[:, None]
        return 1 - 2 * probabilities + squares

    def for_two_classes(self) -> tuple[MeanLoss, float]:
        return SquaredError(), 2.0
