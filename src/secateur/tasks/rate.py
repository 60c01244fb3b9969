"""Predicting events per unit of exposure."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from secateur.data.vectors import TARGET, name_of, read_numbers, refuse_rows
from secateur.engine.split.criteria import Criterion
from secateur.engine.target import Membership, Sample, Target
from secateur.model.arrays import Floats, Ints
from secateur.model.fitted import Model
from secateur.settings import Settings
from secateur.tasks.base import Observations, Task
from secateur.tasks.losses import MeanLoss, Poisson
from secateur.tasks.regression import MeanTarget, mean_criterion
from secateur.views.intervals import Estimates, Precision
from secateur.views.phrases import count_of, figure


class Rate(Task):
    name = "rate"
    can_be_overdispersed = True

    @classmethod
    def of(
        cls,
        settings: Settings,
        target_name: str,
        *,
        classes: Any = None,
        has_exposure: bool = False,
    ) -> Task:
        return cls(target_name, "rate", "half Poisson deviance", has_exposure=has_exposure)

    @classmethod
    def read(
        cls, settings: Settings, y: Any, n_rows: int, classes: Any = None
    ) -> tuple[Task, NDArray[Any]]:
        task, events = cls.of(settings, name_of(y)), read_numbers(y, TARGET, n_rows)
        task.check_range(events)
        return task, events

    def check_range(self, y: Floats) -> None:
        Poisson().check_target(y)
        if not y.any():
            raise ValueError("criterion='poisson' found no events: the target y is 0 in every row.")

    def read_exposure(self, exposure: Any, y: Floats) -> Floats:
        if exposure is None:
            return np.ones(len(y))
        amounts = read_numbers(exposure, "exposure", len(y), non_negative=True)
        refuse_rows((amounts == 0) & (y > 0), "exposure is 0 although there are events")
        return amounts

    def target(self, settings: Settings, rows: Observations, is_bounded: bool = False) -> Target:
        assert rows.exposure is not None
        return RateTarget(Poisson(), rows.y, rows.exposure, rows.weights, float(settings.shrink))

    def explained_deviance(self, model: Model, rates: Floats, rows: Observations) -> float:
        """The share of the rows' deviance about their overall rate that `rates` take away."""
        target = self.target(model.settings, rows)
        assert isinstance(target, RateTarget)
        indices, n_trained = np.arange(len(rates)), int(model.tree.count[0])

        def deviance(forecasts: Floats) -> float:
            return float(
                rows.weights @ target.held_out_losses(forecasts, n_trained, indices, indices)
            )

        left = deviance(target.forecasts(rates[:, None], n_trained))
        whole = deviance(np.full(len(rates), target.mean))
        return 1 - left / whole if whole else float(left == 0)

    def fits_widths(self, n_values: int, n_totals: int) -> bool:
        return (n_values, n_totals) == (1, 2)

    def evidence_text(self, model: Model, node: int, names_class: bool = False) -> str:
        events, exposure = model.tree.totals[node]
        rows = count_of(model.tree.count[node], "row")
        return f"{count_of(events, 'event')} in exposure {figure(exposure)}, {rows}"

    def node_columns(self, model: Model, nodes: Ints) -> dict[str, Any]:
        return dict(zip(("events", "exposure"), model.tree.totals[nodes].T, strict=True))

    def leaf_estimates(self, model: Model, precision: Precision, time: float | None) -> Estimates:
        """Jeffreys' interval, for as many Poisson events as would vary as the leaf's rows do."""
        totals, tail = model.tree.totals[model.leaves], precision.tail
        events, exposure = totals.T * precision.per_weight
        low, high = (special.gammaincinv(events + 0.5, q) / exposure for q in (tail, 1 - tail))
        return Estimates(totals[:, 0] / totals[:, 1], low * (events > 0), high)


class RateTarget(MeanTarget):
    """Events over exposure. The rate is a mean whose weights are multiplied by the exposure."""

    def __init__(
        self, loss: MeanLoss, events: Floats, exposure: Floats, weights: Floats, shrink: float
    ) -> None:
        rates = np.divide(events, exposure, out=np.zeros(len(events)), where=exposure > 0)
        super().__init__(loss, rates, weights)
        self.events, self.exposure = events, exposure
        self.criterion_weights = self.scaled_weights * exposure
        self.mean = float((self.y * self.criterion_weights).sum() / self.criterion_weights.sum())
        self.prior_events = np.ldexp(shrink**-2, -self.shift) if shrink else 0.0

    def criterion(self, sample: Sample, is_plain: bool) -> Criterion:
        rate = sample.total(self.criterion_weights * self.y) / sample.total(self.criterion_weights)
        # The prior is counted in rows of average weight, so a common factor leaves it the same.
        events = self.prior_events * sample.total(self.scaled_weights) / sample.size
        prior = (float(events / rate) if rate else 0.0, rate)
        return mean_criterion(self.loss, self.y, self.criterion_weights, sample, False, prior)

    def totals(self, sample: Sample, members: Membership, loss: Floats) -> Floats:
        weights = sample.counted(self.weights)
        return np.hstack([members.add_up(weights * part) for part in (self.events, self.exposure)])

    def ratio_parts(self) -> tuple[Floats, Floats]:
        return self.events, self.exposure

    def held_out_losses(self, forecasts: Floats, n_trained: int, nodes: Ints, rows: Ints) -> Floats:
        return super().held_out_losses(forecasts, n_trained, nodes, rows) * self.exposure.take(rows)
