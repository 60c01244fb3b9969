"""What the teacher predicts for each kind of target, and how a tree is grown on its predictions."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy

from secateur.engine.target import Sample, Target
from secateur.model.arrays import Floats, Ints
from secateur.settings import MOST_GUIDED_CLASSES
from secateur.tasks.base import Observations
from secateur.tasks.classification import ClassTarget
from secateur.tasks.rate import RateTarget
from secateur.tasks.regression import MeanTarget

_LABELS_PER_ROW = 6  # drawn from a row's probabilities, at even steps so that they vary little
_LEAST_SHARE = 1e-4  # keeps the logarithm of a class that a fold lacks finite


class Response:
    """A number under squared error. Its subclasses are the other kinds of target.

    A prediction is a row of means, one for each column of `observed`. A score is a prediction on
    the scale on which boosting adds its trees.
    """

    largest_step = np.inf  # that one of boosting's leaves may make in a score

    def __init__(self, target: Any) -> None:
        self.target, self.weights = target, target.scaled_weights

    def observed(self, rows: Ints) -> Floats:
        return self.target.y[rows, None]

    def score_of(self, means: Floats) -> Floats:
        return means

    def means_of(self, scores: Floats) -> Floats:
        return scores

    def variance(self, means: Floats) -> Floats:
        return np.ones_like(means)

    def one_case(self, sample: Sample) -> float:
        """What one row, or one event, adds to a sum of weighted variances."""
        return sample.total(self.weights) / sample.size

    def in_criterion(self, means: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """Means and their weights as the criterion sees them, which is after priors and costs."""
        return means, weights

    def as_target(
        self, means: Floats, weights: Floats, rng: np.random.Generator
    ) -> tuple[Target, Ints]:
        """A target whose sums are those of these means, and for each of its rows one of theirs."""
        return MeanTarget(self._loss, means[:, 0], weights), np.arange(len(means))

    def losses(self, rows: Ints, value: Floats) -> Floats:
        """The criterion's loss for each row, per unit of weight, under one node's value."""
        return self._loss.deviance(self.observed(rows)[:, 0], value[0])

    @property
    def _loss(self) -> Any:
        return self.target.loss


class _Rates(Response):
    largest_step = 2.0

    def __init__(self, target: RateTarget) -> None:
        self.target, self.weights = target, target.criterion_weights

    def score_of(self, means: Floats) -> Floats:
        return np.log(means)

    def means_of(self, scores: Floats) -> Floats:
        return np.exp(scores)

    def variance(self, means: Floats) -> Floats:
        return means

    def one_case(self, sample: Sample) -> float:
        y = self.target.y
        return sample.total(self.weights * y) / sample.total((y > 0).astype(np.float64))


class _ManyClasses(Response):
    largest_step = 4.0

    def observed(self, rows: Ints) -> Floats:
        return np.eye(self.target.n_classes)[self.target.labels[rows]]

    def score_of(self, means: Floats) -> Floats:
        return np.log(means + _LEAST_SHARE)

    def means_of(self, scores: Floats) -> Floats:
        return scipy.special.softmax(scores, axis=1)

    def variance(self, means: Floats) -> Floats:
        return means * (1 - means)

    def in_criterion(self, means: Floats, weights: Floats) -> tuple[Floats, Floats]:
        factor = means @ self.target.factors
        return means * self.target.factors / factor[:, None], weights * factor

    def as_target(
        self, means: Floats, weights: Floats, rng: np.random.Generator
    ) -> tuple[Target, Ints]:
        n_rows, n_classes = means.shape
        # A row's marks are at whole numbers, so a class gets as many as its stretch passes.
        passed = np.floor(means.cumsum(axis=1) * _LABELS_PER_ROW + rng.random((n_rows, 1)))
        passed[:, -1] = _LABELS_PER_ROW
        marks = np.diff(np.minimum(passed, _LABELS_PER_ROW), axis=1, prepend=0)
        rows, labels = marks.nonzero()
        weights = weights[rows] * marks[rows, labels]
        target = ClassTarget(
            self._loss, Observations(labels, None, weights, np.ones(len(rows), int)), n_classes
        )
        return target, rows

    def losses(self, rows: Ints, value: Floats) -> Floats:
        by_class = self._loss.class_losses(value[None], floor=_LEAST_SHARE)[0]
        return by_class[self.target.labels[rows]]


class _TwoClasses(Response):
    largest_step = 4.0

    def observed(self, rows: Ints) -> Floats:
        return self.target.indicator[rows, None]

    def score_of(self, means: Floats) -> Floats:
        return scipy.special.logit(means)

    def means_of(self, scores: Floats) -> Floats:
        return scipy.special.expit(scores)

    def variance(self, means: Floats) -> Floats:
        return means * (1 - means)

    def in_criterion(self, means: Floats, weights: Floats) -> tuple[Floats, Floats]:
        first, second = self.target.factors
        factor = first * (1 - means) + second * means
        return second * means / factor, weights * factor[:, 0]

    @property
    def _loss(self) -> Any:
        return self.target.two_class_loss


def response_of(target: Target) -> Response:
    if isinstance(target, RateTarget):
        return _Rates(target)
    if not isinstance(target, ClassTarget):
        return Response(target)
    if target.n_classes > MOST_GUIDED_CLASSES:
        raise ValueError(
            f"search='guided' is for up to {MOST_GUIDED_CLASSES} classes, and y has "
            f"{target.n_classes:,}. Merge the rare ones, or use search='greedy'."
        )
    return _ManyClasses(target) if target.n_classes > 2 else _TwoClasses(target)
