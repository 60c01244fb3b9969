"""Class labels, with priors and costs.

Priors reweight the classes everywhere. Costs reweight them once more for the criterion, by what it
costs to miss each class (Breiman's altered priors); probabilities never see that second factor.
"""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from secateur.data.vectors import name_of, read_labels
from secateur.engine.split.criteria import Criterion
from secateur.engine.split.criteria.classes import new_classes
from secateur.engine.target import Membership, NodeFigures, Sample, Target
from secateur.model.arrays import Floats, Ints
from secateur.model.fitted import Model
from secateur.model.path import TIE
from secateur.model.spellings import category_text
from secateur.settings import Settings, is_amount
from secateur.support import suggestion
from secateur.tasks.base import Observations, Task
from secateur.tasks.losses import ClassLoss, Entropy, Gini, MeanLoss
from secateur.tasks.regression import mean_criterion
from secateur.views.intervals import Intervals, Precision, wilson
from secateur.views.phrases import figure, plain, probability_name
from secateur.views.summaries import percent, size_text

MAX_CELLS = 300_000_000  # nodes times classes: a tree holds two such tables


_LOSSES: dict[str, ClassLoss] = {"gini": Gini(), "entropy": Entropy()}


class Classification(Task):
    name = "classification"
    classes: NDArray[Any]

    @classmethod
    def of(cls, settings: Settings, target_name: str, classes: Any = None) -> Task:
        costs = cost_matrix(settings.costs, classes.tolist())
        risk_name = _LOSSES[settings.criterion].risk_name
        if settings.prunes_on_error:
            risk_name = "error rate" if costs is None else "cost per row"
        return cls(target_name, "class", risk_name, classes, costs)

    @classmethod
    def read(
        cls, settings: Settings, y: Any, n_rows: int, classes: Any = None
    ) -> tuple[Task, NDArray[Any]]:
        present, labels = read_labels(y, n_rows)
        if classes is None:
            classes = present
        else:
            indices = [class_index(label, classes.tolist(), "y") for label in present.tolist()]
            labels = np.take(indices, labels)
        return cls.of(settings, name_of(y), classes=classes), labels

    def target(self, settings: Settings, rows: Observations, is_bounded: bool = False) -> Target:
        n_classes = len(self.classes)
        if is_bounded and n_classes > 2:
            raise ValueError(
                f"monotonic_cst needs two classes, and y has {n_classes}. "
                "Fit one class against the rest."
            )
        return ClassTarget(
            _LOSSES[settings.criterion],
            rows,
            n_classes,
            costs=self.costs,
            priors=prior_vector(settings.priors, self.classes.tolist()),
            prunes_on_error=settings.prunes_on_error,
            is_adjusted=(is_bounded or settings.is_guided) and n_classes == 2,
        )

    def events(self, settings: Settings, rows: Observations) -> Floats:
        sizes = np.bincount(rows.y, rows.counts, len(self.classes))
        rarest = len(sizes) - 1 - np.argmin(sizes[::-1])  # at a tie the later, as the views have it
        return (rows.y == rarest).astype(np.float64)

    def leaf_sums(self, model: Model) -> tuple[Floats, Floats]:
        tree = model.tree
        with np.errstate(invalid="ignore"):
            totals = tree.totals[model.leaves] * np.nan_to_num(
                tree.value[0] / tree.totals[0], posinf=0
            )
        weights = totals.sum(axis=1)  # under any priors
        return weights, totals[:, self.shown_index(model, 0)] / np.where(weights, weights, 1)

    def mean_loss(self, settings: Settings) -> MeanLoss:
        if len(self.classes) != 2:
            raise ValueError(
                f"Bands are in order, which needs two classes, and y has {len(self.classes)}. "
                "Fit one class against the rest."
            )
        return _LOSSES[settings.criterion].for_two_classes()[0]

    def decide(self, probabilities: Floats) -> Ints:
        """The position of the class that is predicted for each row of probabilities."""
        point = self.operating_point
        if point is None:
            return cheapest_classes(probabilities, self.costs)
        is_flagged = probabilities[:, point.positive] >= point.threshold
        return np.where(is_flagged, point.positive, 1 - point.positive)

    def predictions(self, value: Floats) -> NDArray[Any]:
        return self.classes[self.decide(value)]

    def class_index(self, label: Any) -> int | None:
        return None if label is None else class_index(label, self.classes.tolist(), "label")

    def fits_widths(self, n_values: int, n_totals: int) -> bool:
        return n_values == n_totals == len(self.classes)

    def shown_index(self, model: Model, node: int) -> int:
        """Of two classes the flagged or else the rarer one; of more, the predicted one."""
        if len(self.classes) != 2:
            return int(self.decide(model.tree.value[node : node + 1])[0])
        if self.fixed_shown_index is not None:
            return self.fixed_shown_index
        if self.operating_point:
            return self.operating_point.positive
        totals = model.before_refit.root_totals if model.before_refit else model.tree.totals[0]
        return int(totals[1] <= totals[0])

    def quantity(self, index: int) -> str:
        return f"probability of {plain(self.classes[index])}"

    def prediction_text(self, model: Model, node: int) -> str:
        return plain(model.predictions[node])

    def evidence_text(self, model: Model, node: int, names_class: bool = False) -> str:
        """Of many classes the share is the predicted one's, which is named only on request."""
        totals, shown = model.tree.totals[node], self.shown_index(model, node)
        label = f" {plain(self.classes[shown])}" if len(totals) == 2 or names_class else ""
        predicted = percent(model.tree.value[node, shown])
        if not totals.any():
            return f"no rows; predicted {predicted}{label}"
        observed = percent(totals[shown] / totals.sum())
        text = f"{observed}{label}, {figure(totals[shown])} of {size_text(model, node)}"
        return text if observed == predicted else f"{text}; predicted {predicted}"

    def node_columns(self, model: Model, nodes: Ints) -> dict[str, Any]:
        tree, labels = model.tree, self.classes.tolist()
        columns = dict(zip(map(probability_name, labels), tree.value[nodes].T, strict=True))
        weight = np.where(tree.weight[nodes], tree.weight[nodes], np.nan)
        observed = tree.totals[nodes] / weight[:, None]
        if not np.allclose(observed, tree.value[nodes], atol=1e-9):
            for label, shares in zip(labels, observed.T, strict=True):
                columns[f"observed_{category_text(label)}"] = shares
        return columns

    def leaf_bounds(self, model: Model, precision: Precision, time: float | None) -> Intervals:
        indices = np.array([self.shown_index(model, leaf) for leaf in model.leaves])
        totals = model.tree.totals[model.leaves]
        observed = totals[np.arange(len(indices)), indices] / totals.sum(axis=1)
        estimate, low, high = _probability(model, indices, observed, precision.size, precision.tail)
        is_plain_share = np.allclose(observed, estimate, equal_nan=True)
        return Intervals(estimate, low, high, observed=None if is_plain_share else observed)


class ClassTarget(Target):
    def __init__(
        self,
        loss: ClassLoss,
        rows: Observations,
        n_classes: int,
        *,
        costs: Floats | None = None,
        priors: Floats | None = None,
        prunes_on_error: bool = False,
        is_adjusted: bool = False,
    ) -> None:
        """`is_adjusted`: of two classes, a node's value need not be the share of its rows."""
        super().__init__(rows.weights)
        labels, counts = rows.y, rows.counts
        self.loss, self.n_classes, self.costs = loss, n_classes, costs
        self.labels = labels.astype(np.int32)
        self.prunes_on_error, self.is_adjusted = prunes_on_error, is_adjusted
        self.prior_factors = self.cost_factors = np.ones(n_classes)
        if priors is not None or costs is not None:
            totals = np.bincount(labels, self.scaled_weights * counts, n_classes)
            shares = totals / totals.sum()
            if priors is not None:
                self.prior_factors = priors / np.where(shares > 0, shares, 1)
            if costs is not None:
                missed = costs.sum(axis=1)
                self.cost_factors = missed / (shares * self.prior_factors * missed).sum()
        self.factors = self.prior_factors * self.cost_factors
        self.is_even = self.has_equal_weights and bool((self.factors == 1).all())
        self.criterion_weights = self.scaled_weights
        if not self.is_even:
            self.criterion_weights = self.criterion_weights * self.factors[labels]
        if n_classes <= 2:
            self.two_class_loss, self.gain_factor = loss.for_two_classes()
            self.indicator = labels.astype(np.float64)

    def for_scoring(self, y: Ints, exposure: Floats | None) -> ClassTarget:
        other = copy.copy(self)
        other.labels = y.astype(np.int32)
        return other

    def criterion(self, sample: Sample, is_plain: bool) -> Criterion:
        if self.n_classes <= 2:
            is_even = is_plain and self.is_even
            return mean_criterion(
                self.two_class_loss, self.indicator, self.criterion_weights, sample, is_even
            )
        criterion_weights = sample.counted(self.criterion_weights)
        return new_classes(
            self.loss, self.labels, criterion_weights, self.n_classes, len(sample.rows)
        )

    def describe(
        self, sample: Sample, members: Membership, value: Floats, loss: Floats
    ) -> NodeFigures:
        if len(value) * self.n_classes > MAX_CELLS:
            raise ValueError(
                f"A tree of {len(value):,} nodes and {self.n_classes:,} classes needs too much "
                "memory. Raise min_samples_leaf, or if y is an amount use TreeRegressor."
            )
        totals = members.add_up(sample.counted(self.weights), self.labels, self.n_classes)
        if value.ndim == 2:
            probabilities = _shares(value / self.cost_factors)
        elif self.is_adjusted:
            # Undo the costs in steps that each keep order, so that rounding breaks no constraint.
            with np.errstate(divide="ignore"):
                odds_against = (1 / value - 1) * (self.cost_factors[1] / self.cost_factors[0])
            second = 1 / (1 + odds_against)
            probabilities = np.column_stack([1 - second, second])
        else:
            probabilities = _shares(totals * self.prior_factors)
        if not self.prunes_on_error:
            return NodeFigures(probabilities, totals, loss * self.gain_factor)
        risk = np.einsum("ij,ij->i", totals, self._mistakes(probabilities)) / self.weights.max()
        return NodeFigures(probabilities, totals, risk)

    def forecasts(self, values: Floats, n_trained: int) -> Floats:
        """For each node, the loss if each class is the true one."""
        if self.prunes_on_error:
            return self._mistakes(values)
        altered = values if self.costs is None else _shares(values * self.cost_factors)
        return self.loss.class_losses(altered, floor=0.5 / n_trained) * self.factors

    def held_out_losses(self, forecasts: Floats, n_trained: int, nodes: Ints, rows: Ints) -> Floats:
        return forecasts.take(nodes * np.intp(self.n_classes) + self.labels.take(rows))

    def ratio_parts(self) -> tuple[Floats, Floats]:
        if self.n_classes > 2:
            return super().ratio_parts()
        return self.indicator, np.ones(len(self.labels))

    def _mistakes(self, probabilities: Floats) -> Floats:
        """For each node, the cost of its decision if each class is the true one."""
        decisions = cheapest_classes(probabilities, self.costs)
        costs = 1 - np.eye(self.n_classes) if self.costs is None else self.costs
        return (costs.T * self.prior_factors).take(decisions, axis=0)


def _shares(totals: Floats) -> Floats:
    sums: Floats = np.einsum("ij->i", totals)  # many times quicker than sum() along a short axis
    return totals / sums[:, None]


def cheapest_classes(probabilities: Floats, costs: Floats | None) -> Ints:
    """The class of least expected cost. At a tie, the first."""
    expected = 1 - probabilities if costs is None else probabilities @ costs
    least = expected.min(axis=1, keepdims=True)
    return np.asarray(np.argmax(expected <= least * (1 + TIE), axis=1))


def _probability(
    model: Model, indices: Ints, share: Floats, size: Floats, tail: float
) -> list[Floats]:
    """The class's share of the rows and Wilson's interval for it, carried over to any priors."""
    tree = model.tree
    totals = tree.totals[model.leaves]
    is_own = np.arange(totals.shape[1]) == indices[:, None]

    factors = np.nan_to_num(tree.value[0] / tree.totals[0], posinf=0)
    others = np.where(is_own, 0, totals + 1e-12 * tree.totals[0])  # the root's mix, if it has none
    ratio = np.nan_to_num(factors[indices] * others.sum(axis=1) / (others @ factors), nan=1)
    ratio[ratio == 0] = 1
    low, high = wilson(share, size, tail)
    if np.allclose(ratio, 1, rtol=1e-9):
        return [share, low, high]
    return [ratio * part / (ratio * part + 1 - part) for part in (share, low, high)]


def cost_matrix(costs: Mapping[Any, Any] | None, classes: list[Any]) -> Floats | None:
    if costs is None:
        return None
    matrix = 1 - np.eye(len(classes))
    for pair, cost in costs.items():
        if not (isinstance(pair, tuple) and len(pair) == 2):
            raise ValueError(f"Each key of costs must be a pair (true, predicted), not {pair!r}.")
        true, predicted = (class_index(label, classes, "costs") for label in pair)
        if not (is_amount(cost) and cost < 1e30):
            raise ValueError(f"costs[{pair!r}] must be a finite number of 0 or more, not {cost!r}.")
        if true == predicted and cost:
            raise ValueError(
                f"costs[{pair!r}] is the cost of being right, which must be 0. Subtract it from "
                "every cost of that true class: no decision changes."
            )
        matrix[true, predicted] = cost
    if len(classes) == 1:
        return None
    if not matrix.any(axis=1).all():
        label = classes[matrix.any(axis=1).argmin()]
        raise ValueError(f"costs makes every mistake on {label!r} free. Give one of them a cost.")
    return matrix


def prior_vector(priors: Mapping[Any, Any] | None, classes: list[Any]) -> Floats | None:
    if priors is None:
        return None
    vector = np.zeros(len(classes))
    for label, prior in priors.items():
        if not (is_amount(prior) and prior > 0):
            raise ValueError(f"priors[{label!r}] must be a number above 0, not {prior!r}.")
        vector[class_index(label, classes, "priors")] = prior
    if not vector.all():
        raise ValueError(
            f"priors has no value for {classes[vector.argmin()]!r}. Give every class one."
        )
    if abs(vector.sum() - 1) > 1e-6:
        raise ValueError(f"priors must sum to 1, but sum to {vector.sum():.7g}.")
    return vector / vector.sum()


def class_index(label: Any, classes: list[Any], option: str) -> int:
    if label not in classes:
        raise ValueError(
            f"{option} names the unknown label {label!r}. {suggestion(label, classes)}"
        )
    return classes.index(label)
