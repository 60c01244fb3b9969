"""Predicting a number: a mean or a quantile."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from secateur.data.vectors import TARGET, name_of, read_numbers
from secateur.engine.split.criteria import Criterion
from secateur.engine.split.criteria.even_squares import new_even_squares
from secateur.engine.split.criteria.means import new_means
from secateur.engine.split.criteria.quantiles import new_quantiles
from secateur.engine.target import Membership, NodeFigures, Sample, Target
from secateur.model.arrays import Floats, Ints
from secateur.model.fitted import Model
from secateur.settings import Settings
from secateur.tasks.base import Observations, Task
from secateur.tasks.losses import Gamma, MeanLoss, Pinball, SquaredError, for_kernels
from secateur.views.intervals import Intervals, Precision
from secateur.views.phrases import figure
from secateur.views.summaries import size_text, value_digits

_MEAN_LOSSES: dict[str, tuple[MeanLoss, str]] = {
    "squared_error": (SquaredError(), "mean squared error"),
    "gamma": (Gamma(), "half gamma deviance"),
}


class Regression(Task):
    name = "regression"

    @classmethod
    def of(cls, settings: Settings, target_name: str, classes: Any = None) -> Task:
        if settings.criterion == "absolute_error":
            return cls(target_name, "median", "mean absolute error")
        if settings.criterion == "quantile":
            return cls(target_name, f"{settings.quantile:g} quantile", "pinball loss")
        return cls(target_name, "mean", _mean_loss(settings)[1])

    @classmethod
    def read(
        cls, settings: Settings, y: Any, n_rows: int, classes: Any = None
    ) -> tuple[Task, NDArray[Any]]:
        return cls.of(settings, name_of(y)), read_numbers(y, TARGET, n_rows)

    def target(self, settings: Settings, rows: Observations, is_bounded: bool = False) -> Target:
        if settings.criterion == "absolute_error":
            return QuantileTarget(0.5, rows.y, rows.weights, factor=2.0)
        if settings.criterion == "quantile":
            return QuantileTarget(settings.quantile, rows.y, rows.weights)
        is_adjusted = is_bounded or settings.is_guided
        return MeanTarget(_mean_loss(settings)[0], rows.y, rows.weights, is_adjusted)

    def leaf_sums(self, model: Model) -> tuple[Floats, Floats]:
        tree, leaves = model.tree, model.leaves
        has_observed = tree.totals.shape[1] == 2
        means = tree.totals[leaves, 1] if has_observed else tree.value[leaves, 0]
        return tree.weight[leaves], means

    def mean_loss(self, settings: Settings) -> MeanLoss:
        if isinstance(settings.criterion, str) and settings.criterion not in _MEAN_LOSSES:
            raise ValueError(
                "Bands merge leaves by their means, under a loss that the model keeps. That rules "
                f"out criterion={settings.criterion!r}: fit with 'squared_error' or 'gamma'."
            )
        return _mean_loss(settings)[0]

    def fits_widths(self, n_values: int, n_totals: int) -> bool:
        return n_values == 1 and n_totals <= 2

    def evidence_text(self, model: Model, node: int, names_class: bool = False) -> str:
        tree, size = model.tree, size_text(model, node)
        if tree.totals.shape[1] < 2 or not tree.weight[node]:
            return size
        digits = value_digits(model)
        observed, predicted = (
            figure(tree.totals[node, 1], digits),
            figure(tree.value[node, 0], digits),
        )
        return size if observed == predicted else f"{size}, observed mean {observed}"

    def node_columns(self, model: Model, nodes: Ints) -> dict[str, Any]:
        tree = model.tree
        if tree.totals.shape[1] < 2:
            return {}
        return {"observed": np.where(tree.weight[nodes], tree.totals[nodes, 1], np.nan)}

    def leaf_bounds(self, model: Model, precision: Precision, time: float | None) -> Intervals:
        """Student's interval for the mean."""
        totals, freedom = model.tree.totals[model.leaves], precision.n_units - 1
        mean = totals[:, 1] if totals.shape[1] == 2 else model.tree.value[model.leaves, 0]
        error = totals[:, 0] * np.sqrt(precision.dispersion / freedom)
        reach = -scipy.special.stdtrit(freedom, precision.tail) * error
        return Intervals(mean, mean - reach, mean + reach)


def _mean_loss(settings: Settings) -> tuple[MeanLoss, str]:
    criterion = settings.criterion
    return _MEAN_LOSSES[criterion] if isinstance(criterion, str) else (criterion, "deviance")


def mean_criterion(
    loss: MeanLoss,
    targets: Floats,
    criterion_weights: Floats,
    sample: Sample,
    is_even: bool,
    prior: tuple[float, float] = (0.0, 0.0),
) -> Criterion:
    """The quickest criterion that serves. `is_even`: all masses are 1, and growth is plain."""
    is_quadratic, n_rows = isinstance(loss, SquaredError), len(sample.rows)
    if is_quadratic and is_even and sample.counts is None:
        return new_even_squares(targets, n_rows)
    counted = sample.counted(criterion_weights)
    return new_means(for_kernels(loss), is_quadratic, targets, counted, n_rows, prior)


class NumericTarget(Target):
    """Holds y divided by a power of two, which is exact and keeps every loss within range."""

    def __init__(self, loss: Any, degree: float | None, y: Floats, weights: Floats) -> None:
        super().__init__(weights)
        self.loss = loss
        self.shift = 0 if degree is None else int(np.frexp(np.abs(y[weights > 0]).max())[1])
        # Path units are a whole power of two, so the fraction that a degree leaves is a factor.
        whole, fraction = divmod(self.shift * (degree or 0), 1)
        self.exponent, self.gain_factor = int(whole), 2.0**fraction
        self.y = np.ldexp(np.where(weights > 0, y, 0.0), -self.shift)
        self.mean = float((self.y * self.scaled_weights).sum() / self.scaled_weights.sum())

    def for_scoring(self, y: Floats, exposure: Floats | None) -> NumericTarget:
        other = copy.copy(self)
        other.y = np.ldexp(y, -self.shift)
        if exposure is not None:
            other.exposure = exposure  # type: ignore[attr-defined]
        return other

    def describe(
        self, sample: Sample, members: Membership, value: Floats, loss: Floats
    ) -> NodeFigures:
        values = np.ldexp(value, self.shift)[:, None]
        return NodeFigures(values, self.totals(sample, members, loss), loss * self.gain_factor)

    def totals(self, sample: Sample, members: Membership, loss: Floats) -> Floats:
        return np.empty((len(members.parent), 0))

    def held_out_losses(self, forecasts: Floats, n_trained: int, nodes: Ints, rows: Ints) -> Floats:
        predicted = forecasts.take(nodes)
        with np.errstate(all="ignore"):
            losses: Floats = self.gain_factor * self.loss.deviance(self.y.take(rows), predicted)
        return losses

    def forecasts(self, values: Floats, n_trained: int) -> Floats:
        return np.ldexp(values[:, 0], -self.shift)


class MeanTarget(NumericTarget):
    def __init__(
        self, loss: MeanLoss, y: Floats, weights: Floats, is_adjusted: bool = False
    ) -> None:
        """`is_adjusted`: a node's value need not be the mean of its rows."""
        self.is_adjusted = is_adjusted
        if hasattr(loss, "check_target"):
            loss.check_target(y[weights > 0])
        super().__init__(loss, getattr(loss, "degree", None), y, weights)

    def criterion(self, sample: Sample, is_plain: bool) -> Criterion:
        is_even = is_plain and self.has_equal_weights
        return mean_criterion(self.loss, self.y, self.scaled_weights, sample, is_even)

    def totals(self, sample: Sample, members: Membership, loss: Floats) -> Floats:
        """The standard deviation; and the mean, if the value can differ from it."""
        weight = members.weight / self.weights.max()
        with np.errstate(invalid="ignore"):  # a leaf that no fresh row reached
            if isinstance(self.loss, SquaredError) and not self.is_adjusted:
                return np.ldexp(np.sqrt(loss / weight), self.shift)[:, None]
            criterion_weights, offsets = sample.counted(self.scaled_weights), self.y - self.mean
            mean, square = (
                members.add_up(criterion_weights * offsets**k)[:, 0] / weight for k in (1, 2)
            )
        figures = np.column_stack([np.sqrt(np.maximum(square - mean * mean, 0)), self.mean + mean])
        return np.ldexp(figures[:, : 1 + self.is_adjusted], self.shift)

    def ratio_parts(self) -> tuple[Floats, Floats]:
        return self.y - self.mean, np.ones(len(self.y))

    def held_out_losses(self, forecasts: Floats, n_trained: int, nodes: Ints, rows: Ints) -> Floats:
        losses = super().held_out_losses(forecasts, n_trained, nodes, rows)
        unsure = np.flatnonzero(~np.isfinite(losses))
        if len(unsure):
            # A leaf that saw only zeros calls any other value impossible. Score it as if it had
            # predicted what half a row of the whole table would add to the mean.
            y, floor = self.y.take(rows[unsure]), self.mean / (2 * n_trained)
            is_right = y == forecasts.take(nodes[unsure])
            with np.errstate(invalid="ignore"):  # with no events at all, every row is right
                at_floor = self.gain_factor * self.loss.deviance(y, floor)
            losses[unsure] = np.where(is_right, 0.0, at_floor)
        return losses


class QuantileTarget(NumericTarget):
    def __init__(self, q: float, y: Floats, weights: Floats, factor: float = 1.0) -> None:
        super().__init__(Pinball(float(q)), 1, y, weights)
        self.gain_factor = factor
        self._by_target = np.argsort(self.y).astype(np.uint32)

    def row_order(self, sample: Sample) -> Ints:
        takes_part = np.zeros(len(self.y), bool)
        takes_part[sample.rows] = True
        return self._by_target[takes_part[self._by_target]]

    def criterion(self, sample: Sample, is_plain: bool) -> Criterion:
        criterion_weights = sample.counted(self.scaled_weights)
        return new_quantiles(self.loss, self.y, criterion_weights, len(sample.rows))
