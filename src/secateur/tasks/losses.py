"""The losses. Kernels inline their methods; NumPy calls the same ones on arrays."""

from collections import namedtuple
from functools import cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from secateur.engine.jit.marks import helper, inlined
from secateur.model.arrays import Floats

TINY = np.finfo(float).tiny  # inside a logarithm, it makes 0 log 0 come out as 0

# Small nodes are the many, and their totals are mostly whole numbers.
_LOGS = np.log2(np.maximum(np.arange(1024), 1))
_BITS_PER_NAT = 1 / np.log(2)


class MeanLoss(Protocol):
    """A NamedTuple for a loss that the weighted mean minimises.

    It may also have:

    - ``curvature(mean)``, such that ``deviance(y, mean) <= curvature(mean) * (y - mean) ** 2`` for
      every y. Most cuts are then ruled out without working out a deviance.
    - ``check_target(y)``, which raises a ValueError for values outside its domain.
    - ``degree``, if multiplying y and mean by c multiplies the deviance by ``c ** degree``. The
      target is then brought near 1, so that nothing overflows.
    - ``is_halved``, if it is half of what the textbook's deviance, which `evaluate` then adds.
    """

    def deviance(self, y: Any, mean: Any) -> Any:
        """The loss of predicting `mean` for `y`: 0 when they are equal, and otherwise positive."""


class ClassLoss(Protocol):
    """A NamedTuple for an impurity, with the proper loss whose least value it is."""

    @property
    def risk_name(self) -> str: ...

    def impurity(self, totals: Floats) -> float:
        """The summed loss of a node with these class weights."""

    def largest_step(self, weight: float, node_weight: float) -> float:
        """The most that taking one row out of any part of a node can lower its impurity."""

    def class_losses(self, probabilities: Floats, floor: float) -> Floats:
        """For each row of probabilities, the loss if each class is the true one."""

    def for_two_classes(self) -> tuple[MeanLoss, float]:
        """The same loss as a deviance of a 0/1 target, and the factor between the two."""


class SquaredError(NamedTuple):
    degree: int = 2

    def deviance(self, y: Any, mean: Any) -> Any:
        return (y - mean) * (y - mean)

    def curvature(self, mean: float) -> float:
        return 1.0


class Poisson(NamedTuple):
    """Half the Poisson deviance, for counts and rates."""

    degree: int = 1
    is_halved: bool = True

    def deviance(self, y: Any, mean: Any) -> Any:
        return deviance_at_ratio(y, mean, y / mean)

    def curvature(self, mean: float) -> float:
        return 1 / mean


@inlined
def deviance_at_ratio(y: Any, mean: Any, ratio: Any) -> Any:
    """Both terms use the rounded ratio, so that its error cancels where y is near the mean."""
    return y * np.log(np.maximum(ratio, TINY)) - mean * (ratio - 1)


class Tweedie(NamedTuple):
    """Half the Tweedie deviance of a power between 1 and 2, for amounts that are often 0."""

    power: float
    is_halved: bool = True

    @property
    def degree(self) -> float:
        return 2 - self.power

    def deviance(self, y: Any, mean: Any) -> Any:
        # The textbook's three terms would cancel to their rounding where y is near the mean.
        ratio, bend, degree = y / mean, 1 - self.power, 2 - self.power
        bent_log = np.expm1(bend * np.log(np.maximum(ratio, TINY))) / bend
        return mean**degree * (ratio * bent_log - (ratio - 1)) / degree

    def curvature(self, mean: float) -> float:
        """The bound is reached where y is 0."""
        return float(1 / (mean**self.power * (2 - self.power)))


class Gamma(NamedTuple):
    """Half the gamma deviance, for positive amounts whose spread grows with their size."""

    degree: int = 0
    is_halved: bool = True

    def deviance(self, y: Any, mean: Any) -> Any:
        ratio = y / mean  # in both terms, so that its rounding cancels where y is near the mean
        return (ratio - 1) - np.log(ratio)

    def check_target(self, y: Floats) -> None:
        if y.min() <= 0:
            raise ValueError(
                f"criterion='gamma' needs a target above 0, but y has {y.min():g}. "
                "Leave those rows out, or use 'tweedie', which allows 0."
            )


class Pinball(NamedTuple):
    """The loss of a quantile. Absolute error is twice that of the median."""

    q: float

    def deviance(self, y: Any, value: Any) -> Any:
        return np.maximum(self.q * (y - value), (self.q - 1) * (y - value))


class Gini(NamedTuple):
    """Gini impurity, which is the least Brier score that a node can have."""

    unused: int = 0  # Numba cannot call the methods of an empty tuple

    @property
    def risk_name(self) -> str:
        return "Brier score"

    def impurity(self, totals: Floats) -> float:
        # As products of pairs, since 1 - sum(p²) loses its digits in a nearly pure node.
        pairs = weight = 0.0
        for total in totals:
            pairs += total * weight
            weight += total
        return 2 * pairs / weight

    def largest_step(self, weight: float, node_weight: float) -> float:
        return 2 * weight

    def class_losses(self, probabilities: Floats, floor: float) -> Floats:
        squares: Floats = np.einsum("ij,ij->i", probabilities, probabilities)[:, None]
        return 1 - 2 * probabilities + squares

    def for_two_classes(self) -> tuple[MeanLoss, float]:
        return SquaredError(), 2.0


class Entropy(NamedTuple):
    """The least log loss that a node can have. In bits, as in scikit-learn."""

    unused: int = 0

    @property
    def risk_name(self) -> str:
        return "log loss (bits)"

    def impurity(self, totals: Floats) -> float:
        largest = rest = bits = 0.0
        for total in totals:
            largest, rest = max(total, largest), rest + min(total, largest)
        log_weight = _log2(largest + rest)
        # In a nearly pure node, the largest class's two logarithms would cancel to their rounding.
        is_nearly_pure = 0 < rest < largest / 1024
        for total in totals:
            if is_nearly_pure and total == largest:
                bits += total * np.log1p(rest / total) * _BITS_PER_NAT
            else:
                bits += total * (log_weight - _log2(total))
        return bits

    def largest_step(self, weight: float, node_weight: float) -> float:
        return float(weight * (_log2(node_weight) - _log2(weight) + _BITS_PER_NAT))

    def class_losses(self, probabilities: Floats, floor: float) -> Floats:
        return -np.log2(np.where(probabilities > 0, probabilities, floor))

    def for_two_classes(self) -> tuple[MeanLoss, float]:
        return Binomial(), _BITS_PER_NAT


class Binomial(NamedTuple):
    """Entropy for two classes, as a deviance of a target that is 0 or 1."""

    unused: int = 0

    def deviance(self, y: Any, mean: Any) -> Any:
        ones = deviance_at_ratio(y, mean, y / np.maximum(mean, TINY))
        return ones + deviance_at_ratio(1 - y, 1 - mean, (1 - y) / np.maximum(1 - mean, TINY))

    def curvature(self, mean: float) -> float:
        return 1 / (mean * (1 - mean))


@inlined
def _log2(total: float) -> float:
    whole = int(min(total, len(_LOGS) - 1))
    return float(_LOGS[whole] if whole == total else np.log2(total))


class Unscreened(NamedTuple):
    """A loss that gives no bound on its curvature, so that every cut is worked out."""

    inner: Any

    def deviance(self, y: Any, mean: Any) -> Any:
        return self.inner.deviance(y, mean)

    def curvature(self, mean: float) -> float:
        return np.inf


class BuiltIn(NamedTuple):
    """Any of our own mean losses. To the compiler they are one type, which it compiles once."""

    kind: int  # its place in _BUILT_IN
    power: float

    def deviance(self, y: float, mean: float) -> Any:
        # The commonest two are inlined into the scan, where a call would add a tenth to the time.
        if self.kind == 0:
            return SquaredError(2).deviance(y, mean)
        return Binomial(0).deviance(y, mean) if self.kind == 1 else _deviance(self, y, mean)

    def curvature(self, mean: float) -> float:
        if self.kind == 0:
            return SquaredError(2).curvature(mean)
        if self.kind == 1:
            return Binomial(0).curvature(mean)
        if self.kind == 2:
            return Poisson(1, True).curvature(mean)
        return Tweedie(self.power, True).curvature(mean) if self.kind == 3 else np.inf


_BUILT_IN = SquaredError, Binomial, Poisson, Tweedie, Gamma


@helper
def _deviance(loss: BuiltIn, y: float, mean: float) -> Any:
    if loss.kind == 2:
        return Poisson(1, True).deviance(y, mean)
    if loss.kind == 3:
        return Tweedie(loss.power, True).deviance(y, mean)
    return Gamma(0, True).deviance(y, mean)


def for_kernels(loss: Any) -> Any:
    if type(loss) in _BUILT_IN:
        return BuiltIn(_BUILT_IN.index(type(loss)), float(getattr(loss, "power", 0)))
    if len(loss) == 0:
        loss = _with_a_field(loss.__class__)(0)
    return loss if hasattr(loss, "curvature") else Unscreened(loss)


@cache
def _with_a_field(empty: type) -> type:
    """The same methods on a tuple of one. Numba cannot call the methods of an empty tuple."""
    padded = namedtuple(empty.__name__, "unused", module=empty.__module__)  # type: ignore[misc]
    for name, member in vars(empty).items():
        if not name.startswith("_"):
            setattr(padded, name, member)
    return padded
