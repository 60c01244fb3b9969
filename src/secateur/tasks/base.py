"""What a tree predicts, and how probabilities become a decision."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from secateur.model.arrays import Floats, Ints
from secateur.model.path import TIE
from secateur.model.spellings import level_text

Task: TypeAlias = Literal["classification", "regression", "rate", "survival"]


@dataclass(frozen=True)
class OperatingPoint:
    """Flag a row as the class at position `positive` when its probability is at least `threshold`.

    With the stated confidence, the sensitivity is at least `bound`, or the alert rate at most that.
    There is no bound once the tree has been changed.
    """

    positive: int
    threshold: float
    goal: Literal["sensitivity", "alert rate"]
    confidence: float
    bound: float | None


@dataclass(frozen=True, eq=False)
class Outcome:
    task: Task
    name: str  # of the target
    statistic: str  # what a leaf's value is: "mean", "median", "rate" and so on
    risk_name: str  # the loss that pruning trades against size
    classes: NDArray[Any] | None = None
    costs: Floats | None = None  # by true and then predicted class
    operating_point: OperatingPoint | None = None
    has_exposure: bool = False  # else a rate is per row

    def without_bound(self) -> Outcome:
        point = self.operating_point
        return replace(self, operating_point=point and replace(point, bound=None))

    def decide(self, probabilities: Floats) -> Ints:
        """The position of the class that is predicted for each row of probabilities."""
        point = self.operating_point
        if point is None:
            return cheapest_classes(probabilities, self.costs)
        is_flagged = probabilities[:, point.positive] >= point.threshold
        return np.where(is_flagged, point.positive, 1 - point.positive)


def cheapest_classes(probabilities: Floats, costs: Floats | None) -> Ints:
    """The class of least expected cost. At a tie, the first."""
    expected = 1 - probabilities if costs is None else probabilities @ costs
    least = expected.min(axis=1, keepdims=True)
    return np.asarray(np.argmax(expected <= least * (1 + TIE), axis=1))


def probability_name(label: Any) -> str:
    """The column that holds a class's probability, wherever predictions are written."""
    return f"probability_{level_text(label)}"
