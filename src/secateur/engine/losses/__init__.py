"""Losses, one to a file. Kernels inline their methods; NumPy calls the same ones on arrays."""

from typing import Any, Protocol

from secateur.model.arrays import Floats


class MeanLoss(Protocol):
    """A NamedTuple for a loss that the weighted mean minimises.

    It may also have:

    - ``curvature(mean)``, such that ``deviance(y, mean) <= curvature(mean) * (y - mean) ** 2`` for
      every y. Most cuts are then ruled out without working out a deviance.
    - ``check_target(y)``, which raises a ValueError for values outside its domain.
    - ``degree``, if multiplying y and mean by c multiplies the deviance by ``c ** degree``. The
      target is then brought near 1, so that nothing overflows.
    """

    def deviance(self, y: Any, mean: Any) -> Any:
        """The loss of predicting `mean` for `y`: 0 when they are equal, and otherwise positive."""


class ClassLoss(Protocol):
    """A NamedTuple for an impurity, with the proper loss whose least value it is."""

    def impurity(self, totals: Floats) -> float:
        """The summed loss of a node with these class weights."""

    def largest_step(self, mass: float, node_mass: float) -> float:
        """The most that taking one row out of any part of a node can lower its impurity."""

    def class_losses(self, probabilities: Floats, floor: float) -> Floats:
        """For each row of probabilities, the loss if each class is the true one."""

    def for_two_classes(self) -> tuple[MeanLoss, float]:
        """The same loss as a deviance of a 0/1 target, and the factor between the two."""
