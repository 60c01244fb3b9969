"""What every task offers. A model keeps its task, and asks it whatever depends on the kind of y."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray

from secateur.engine.target import Target
from secateur.model.arrays import Floats, Ints
from secateur.model.fitted import FollowUp, Model
from secateur.model.tree import Tree
from secateur.settings import Settings, TaskName
from secateur.tasks.losses import MeanLoss
from secateur.views.intervals import Intervals, Precision
from secateur.views.phrases import figure
from secateur.views.summaries import value_digits


@dataclass(frozen=True)
class OperatingPoint:
    """The probability from which a row is flagged, and what that assures.

    Attributes
    ----------
    positive : int
        The index in `classes_` of the class that is flagged.
    threshold : float
        A row is flagged if that class has at least this probability.
    goal : "sensitivity" or "alert rate"
        What is bounded.
    confidence : float
        With which the bound holds.
    bound : float or None
        The least sensitivity, or the greatest alert rate. None once the tree has been changed.
    """

    positive: int
    threshold: float
    goal: Literal["sensitivity", "alert rate"]
    confidence: float
    bound: float | None


@dataclass(frozen=True, eq=False)
class Task(ABC):
    name: ClassVar[TaskName]

    target_name: str
    statistic: str  # for people: what a leaf's value is, such as "mean" or "rate"
    risk_name: str  # for people: the loss that pruning trades against size
    classes: NDArray[Any] | None = None
    costs: Floats | None = None  # by true and then predicted class
    operating_point: OperatingPoint | None = None
    has_exposure: bool = False  # else a rate is per row
    event_name: str | None = None  # of survival
    fixed_shown_index: int | None = None  # for a part of a tree, whose rarer class may be another

    # Fitting.

    @classmethod
    @abstractmethod
    def of(cls, settings: Settings, target_name: str, classes: Any = None) -> Task:
        """The task that these settings ask for."""

    @classmethod
    @abstractmethod
    def read(
        cls, settings: Settings, y: Any, n_rows: int, classes: Any = None
    ) -> tuple[Task, NDArray[Any]]:
        """The task, and the user's y as checked numbers. A fitted model gives its `classes`."""

    def check_range(self, y: Floats) -> None:
        """Refuse values of y that the task cannot have."""
        return

    def read_exposure(self, exposure: Any, y: Floats) -> Floats | None:
        return None

    @abstractmethod
    def target(self, settings: Settings, rows: Observations, is_bounded: bool = False) -> Target:
        """These rows bound to the task's loss. `is_bounded`: there are monotonic constraints."""

    def events(self, settings: Settings, rows: Observations) -> Floats:
        """By row, what `min_events` counts."""
        raise ValueError(
            "min_events counts cases of a class, claims or deaths, and a number has none. "
            "Use min_samples_leaf."
        )

    def follow_up(
        self, tree: Tree, table: Floats, rows: Observations, counts: Ints
    ) -> FollowUp | None:
        return None

    # Predicting.

    def predictions(self, value: Floats) -> NDArray[Any]:
        """What `predict` gives for each row of node values."""
        return value[:, 0].copy()

    def without_bound(self) -> Self:
        point = self.operating_point
        return replace(self, operating_point=point and replace(point, bound=None))

    def class_index(self, label: Any) -> int | None:
        if label is not None:
            raise ValueError("label names a class, and this tree is not a classifier.")
        return None

    # Bands.

    def leaf_sums(self, model: Model) -> tuple[Floats, Floats]:
        """Each leaf's weight in the loss, and the mean of its rows. By default, of a rate."""
        events, exposure = model.tree.totals[model.leaves].T
        return exposure, events / np.where(exposure, exposure, 1)

    @abstractmethod
    def mean_loss(self, settings: Settings) -> MeanLoss:
        """Its loss, as that of a mean. Raises if it is none."""

    # Describing a node.

    @abstractmethod
    def fits_widths(self, n_values: int, n_totals: int) -> bool:
        """Whether a saved tree's `value` and `totals` may have so many columns."""

    def shown_index(self, model: Model, node: int) -> int:
        """Which of a node's values is worth stating."""
        return 0

    def quantity(self, index: int) -> str:
        """The name of one of a node's values."""
        return self.statistic

    def prediction_text(self, model: Model, node: int) -> str:
        return f"{self.statistic} {figure(model.predictions[node], value_digits(model))}"

    @abstractmethod
    def evidence_text(self, model: Model, node: int, names_class: bool = False) -> str:
        """What was observed in a node, and what it predicts if that differs."""

    @abstractmethod
    def node_columns(self, model: Model, nodes: Ints) -> dict[str, Any]:
        """The task's own columns in a table of nodes."""

    @abstractmethod
    def leaf_bounds(self, model: Model, precision: Precision, time: float | None) -> Intervals:
        """What each leaf's own rows say, with an interval."""


@dataclass(frozen=True, eq=False)
class Observations:
    """What is known of each row besides its columns."""

    y: NDArray[Any]  # class positions, numbers, or rows of (time, event)
    exposure: Floats | None
    weights: Floats
    counts: Ints  # 0 for a row that takes no part

    def with_counts(self, counts: Ints) -> Observations:
        weights = self.weights if counts.all() else self.weights * (counts > 0)
        return replace(self, weights=weights, counts=counts)
