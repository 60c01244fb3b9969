"""Predicting events, or an amount such as money, per unit of exposure."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from secateur.data.vectors import TARGET, name_of, read_numbers, refuse_rows
from secateur.engine.split.criteria import Criterion
from secateur.engine.target import Membership, Sample, Target
from secateur.model.arrays import Floats, Ints
from secateur.model.fitted import Model
from secateur.settings import Settings
from secateur.tasks.base import Observations, Task
from secateur.tasks.losses import MeanLoss, Poisson, Tweedie
from secateur.tasks.regression import MeanTarget, mean_criterion
from secateur.views.intervals import Intervals, Precision
from secateur.views.phrases import count_of, figure


class Rate(Task):
    name = "rate"

    @classmethod
    def of(cls, settings: Settings, target_name: str, classes: Any = None) -> Task:
        loss_name = f"Tweedie({settings.power:g})" if _is_amount(settings) else "Poisson"
        return cls(target_name, "rate", f"half {loss_name} deviance")

    @classmethod
    def read(
        cls, settings: Settings, y: Any, n_rows: int, classes: Any = None
    ) -> tuple[Task, NDArray[Any]]:
        task, events = cls.of(settings, name_of(y)), read_numbers(y, TARGET, n_rows)
        task.check_range(events)
        return task, events

    def check_range(self, y: Floats) -> None:
        if y.min() < 0:
            raise ValueError(
                f"A rate needs a target of 0 or more, but y has {y.min():g}. "
                "Use criterion='squared_error' for a target that can be negative."
            )
        if not y.any():
            raise ValueError(
                "There is no rate to learn or to judge: the target y is 0 in every row."
            )

    def read_exposure(self, exposure: Any, y: Floats) -> Floats:
        if exposure is None:
            return np.ones(len(y))
        amounts = read_numbers(exposure, "exposure", len(y), non_negative=True)
        refuse_rows((amounts == 0) & (y > 0), "exposure is 0 although the target is above 0")
        return amounts

    def target(self, settings: Settings, rows: Observations, is_bounded: bool = False) -> Target:
        assert rows.exposure is not None
        loss = self.mean_loss(settings)
        return RateTarget(loss, rows.y, rows.exposure, rows.weights, float(settings.shrink))

    def events(self, settings: Settings, rows: Observations) -> Floats:
        return (rows.y > 0).astype(np.float64) if _is_amount(settings) else np.array(rows.y)

    def mean_loss(self, settings: Settings) -> MeanLoss:
        return Tweedie(float(settings.power)) if _is_amount(settings) else Poisson()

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
        total, exposure = model.tree.totals[node]
        seen = f"amount {figure(total)}" if _is_amount(model.settings) else count_of(total, "event")
        text = f"{seen} in exposure {figure(exposure)}, {count_of(model.tree.count[node], 'row')}"
        is_taught = model.settings.is_guided and not model.before_refit and node
        return f"{text}, observed rate {figure(total / exposure)}" if is_taught else text

    def node_columns(self, model: Model, nodes: Ints) -> dict[str, Any]:
        names = "amount" if _is_amount(model.settings) else "events", "exposure"
        return dict(zip(names, model.tree.totals[nodes].T, strict=True))

    def leaf_bounds(self, model: Model, precision: Precision, time: float | None) -> Intervals:
        """Jeffreys' interval, for as many Poisson events as would vary as the leaf's rows do."""
        totals, tail = model.tree.totals[model.leaves], precision.tail
        events, exposure = totals.T * precision.per_weight
        low, high = (
            scipy.special.gammaincinv(events + 0.5, q) / exposure for q in (tail, 1 - tail)
        )
        return Intervals(totals[:, 0] / totals[:, 1], low * (events > 0), high)


def _is_amount(settings: Settings) -> bool:
    """Whether y is in a unit of the user's choosing, and not a count of events."""
    return bool(settings.criterion == "tweedie")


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
        if isinstance(self.loss, Tweedie) and rate:
            # An amount has no natural unit, so one event is the mean of those that are above 0.
            weights = self.scaled_weights * (self.events > 0)
            events *= sample.total(weights * self.events) / sample.total(weights)
        prior = (float(events / rate) if rate else 0.0, rate)
        return mean_criterion(self.loss, self.y, self.criterion_weights, sample, False, prior)

    def totals(self, sample: Sample, members: Membership, loss: Floats) -> Floats:
        weights = sample.counted(self.weights)
        return np.hstack([members.add_up(weights * part) for part in (self.events, self.exposure)])

    def ratio_parts(self) -> tuple[Floats, Floats]:
        return self.events, self.exposure

    def held_out_losses(self, forecasts: Floats, n_trained: int, nodes: Ints, rows: Ints) -> Floats:
        return super().held_out_losses(forecasts, n_trained, nodes, rows) * self.exposure.take(rows)
