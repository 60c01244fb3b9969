"""Entropy, which is the least log loss that a node can have. In bits, as in scikit-learn."""

from typing import Any, NamedTuple

import numpy as np

from secateur.engine.kernels.compiler import inlined
from secateur.engine.losses import MeanLoss
from secateur.engine.losses.poisson import TINY, deviance_at_ratio
from secateur.model.arrays import Floats

# Small nodes are the many, and their totals are mostly whole numbers.
_LOGS = np.log2(np.maximum(np.arange(1024), 1))
_BITS_PER_NAT = 1 / np.log(2)


class Entropy(NamedTuple):
    unused: int = 0  # Numba cannot call the methods of an empty tuple

    def impurity(self, totals: Floats) -> float:
        largest = rest = bits = 0.0
        for total in totals:
            largest, rest = max(total, largest), rest + min(total, largest)
        log_mass = _log2(largest + rest)
        # In a nearly pure node, the largest class's two logarithms would cancel to their rounding.
        is_nearly_pure = 0 < rest < largest / 1024
        for total in totals:
            if is_nearly_pure and total == largest:
                bits += total * np.log1p(rest / total) * _BITS_PER_NAT
            else:
                bits += total * (log_mass - _log2(total))
        return bits

    def largest_step(self, mass: float, node_mass: float) -> float:
        return float(mass * (_log2(node_mass) - _log2(mass) + _BITS_PER_NAT))

    def class_losses(self, probabilities: Floats, floor: float) -> Floats:
        return -np.log2(np.where(probabilities > 0, probabilities, floor))

    def for_two_classes(self) -> tuple[MeanLoss, float]:
        return Binomial(), _BITS_PER_NAT


class Binomial(NamedTuple):
    unused: int = 0  # Numba cannot call the methods of an empty tuple

    def deviance(self, y: Any, mean: Any) -> Any:
        ones = deviance_at_ratio(y, mean, y / np.maximum(mean, TINY))
        return ones + deviance_at_ratio(1 - y, 1 - mean, (1 - y) / np.maximum(1 - mean, TINY))

    def curvature(self, mean: float) -> float:
        return 1 / (mean * (1 - mean))


@inlined
def _log2(total: float) -> float:
    whole = int(min(total, len(_LOGS) - 1))
    return float(_LOGS[whole] if whole == total else np.log2(total))
