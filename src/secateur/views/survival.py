"""What a journal asks of survival curves: bands, medians and hazard ratios, with intervals."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy

from secateur.model.arrays import Floats
from secateur.model.fitted import Model, SurvivalCurve
from secateur.views.phrases import plain

MOST_COX_CELLS = 20_000_000  # leaves times distinct event times
MOST_COX_LEAVES = 500
_NEWTON_STEPS = 30


@dataclass(frozen=True, eq=False)
class Band:
    """A Kaplan-Meier curve with Greenwood's interval on the log-log scale, at each of its times."""

    curve: SurvivalCurve
    low: Floats  # NaN where the curve is 0 or 1, as in R
    high: Floats

    @classmethod
    def of(cls, curve: SurvivalCurve, per_weight: float, tail: float) -> Band:
        """`per_weight` is how many independent rows a unit of weight is worth."""
        with np.errstate(all="ignore"):
            terms = curve.events / (curve.at_risk * (curve.at_risk - curve.events) * per_weight)
            error = np.sqrt(terms.cumsum()) / np.log(curve.survival)
            stretch = np.exp(scipy.special.ndtri(tail) * error)
            inner = np.where((curve.survival > 0) & (curve.survival < 1), curve.survival, np.nan)
            return cls(curve, inner**stretch, inner ** (1 / stretch))

    @property
    def median(self) -> tuple[float, float, float]:
        """With Brookmeyer and Crowley's interval: where each edge of the band reaches a half."""
        low, high = (
            self.curve.times[edge <= 0.5].min(initial=np.inf) for edge in (self.low, self.high)
        )
        return self.curve.median, min(low, self.curve.median), high

    def at_risk(self, times: Floats) -> Floats:
        return np.append(self.curve.at_risk, 0.0)[np.searchsorted(self.curve.times, times)]


def hazard_ratios(model: Model, per_weight: float, tail: float) -> Floats | None:
    """By leaf, Cox's hazard ratio to the leaf of most events, with Wald's interval.

    Tied times are treated as by Breslow. None if the leaves and times are too many.
    """
    events, whole = model.tree.totals[model.leaves, 0], model.curve(0)
    times, (has_events,) = whole.times[whole.events > 0], events.nonzero()
    if len(has_events) > min(MOST_COX_LEAVES, MOST_COX_CELLS / max(len(times), 1)):
        return None
    ratios = np.full((len(events), 3), np.nan)
    ratios[:, 0] = 0.0
    if not len(times):
        return ratios
    curves = (model.curve(leaf) for leaf in model.leaves[has_events])
    at_risk = np.column_stack(
        [np.append(x.at_risk, 0.0)[x.times.searchsorted(times)] for x in curves]
    )
    deaths, events = whole.events[whole.events > 0], events[has_events]
    is_free, log_ratios = np.arange(len(events)) != events.argmax(), np.zeros(len(events))
    errors = np.zeros(len(events))
    for _ in range(_NEWTON_STEPS):
        shares = at_risk * np.exp(log_ratios)
        shares /= np.maximum(shares.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        expected = deaths @ shares
        information = (np.diag(expected) - (shares.T * deaths) @ shares)[np.ix_(is_free, is_free)]
        # The ridge makes an interval endless where one leaf's events all come before another's.
        covariance = np.linalg.inv(information + 1e-12 * events.sum() * np.eye(is_free.sum()))
        step = covariance @ (events - expected)[is_free]
        log_ratios[is_free] += step / max(np.abs(step).max(initial=0), 1)
        errors[is_free] = np.sqrt(np.abs(covariance.diagonal()) / per_weight)
        if np.abs(step).max(initial=0) < 1e-9:
            break
    with np.errstate(over="ignore"):
        reach = -scipy.special.ndtri(tail) * errors
        ratios[has_events] = np.exp(log_ratios[:, None] + reach[:, None] * [0, -1, 1])
    return ratios


def free_of_text(model: Model) -> str:
    """The name of the height of a survival curve."""
    name = model.task.event_name
    return "free of the event" if name in (None, "event") else f"free of the event ({plain(name)})"


def time_text(model: Model) -> str:
    name = model.task.target_name
    return "time" if name == "survival" else plain(name)
