"""Class labels, with priors and costs.

Priors reweight the classes everywhere. Costs reweight them once more for the criterion, by what it
costs to miss each class (Breiman's altered priors); probabilities never see that second factor.
"""

from __future__ import annotations

import copy

import numpy as np

from secateur.engine.split.criteria import Criterion
from secateur.engine.split.criteria.classes import new_classes
from secateur.engine.target import Membership, NodeFigures, Sample, Target
from secateur.model.arrays import Floats, Ints
from secateur.tasks.base import cheapest_classes
from secateur.tasks.losses import ClassLoss
from secateur.tasks.regression import mean_criterion

MAX_CELLS = 300_000_000  # nodes times classes: a tree holds two such tables


class ClassTarget(Target):
    def __init__(
        self,
        loss: ClassLoss,
        labels: Ints,
        n_classes: int,
        weights: Floats,
        counts: Ints,
        *,
        costs: Floats | None,
        priors: Floats | None,
        prunes_on_error: bool,
        is_bounded: bool,
    ) -> None:
        super().__init__(weights)
        self.loss, self.n_classes, self.costs = loss, n_classes, costs
        self.labels = labels.astype(np.int32)
        self.prunes_on_error, self.is_bounded = prunes_on_error, is_bounded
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
        self.masses = self.scaled_weights
        if not self.is_even:
            self.masses = self.masses * self.factors[labels]
        if n_classes <= 2:
            self.deviance, self.gain_factor = loss.for_two_classes()
            self.indicator = labels.astype(np.float64)

    def for_scoring(self, y: Ints, exposure: Floats | None) -> ClassTarget:
        other = copy.copy(self)
        other.labels = y.astype(np.int32)
        return other

    def criterion(self, sample: Sample, is_plain: bool) -> Criterion:
        if self.n_classes <= 2:
            is_even = is_plain and self.is_even
            return mean_criterion(self.deviance, self.indicator, self.masses, sample, is_even)
        masses = sample.counted(self.masses)
        return new_classes(self.loss, self.labels, masses, self.n_classes, len(sample.rows))

    def describe(
        self, sample: Sample, members: Membership, value: Floats, loss: Floats
    ) -> NodeFigures:
        if len(value) * self.n_classes > MAX_CELLS:
            raise ValueError(
                f"A tree of {len(value):,} nodes and {self.n_classes:,} classes needs too much "
                "memory. Raise min_samples_leaf, or if y is an amount use TreeRegressor."
            )
        totals = members.add_up(sample.counted(self.weights), self.labels, self.n_classes)
        if self.is_bounded:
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
