"""The change of time scale that turns censored times into Poisson exposure."""

import numpy as np

from secateur.model.arrays import Floats


def hazard_exposure(time: Floats, event: Floats, weights: Floats) -> Floats:
    """Each row's cumulative hazard, with one constant hazard between successive event times.

    On this scale all rows together have a rate of 1, whatever the shape of their survival curve,
    so a node's rate is its relative hazard.
    """
    if not (event * weights).any():  # a resample may draw none, and its tree is then the root
        return np.ones(len(time))
    weights = weights / weights.max()
    # A row that leaves at time 0 was still at risk: give it half of the shortest time there is.
    positive = time[(time > 0) & (weights > 0)]
    time = np.where(time > 0, time, positive.min() / 2 if len(positive) else 1.0)
    event_times = np.unique(time[event * weights > 0])
    knots = np.concatenate([[0.0], event_times[:-1], [time[weights > 0].max()]])
    widths = np.diff(knots)

    interval = np.minimum(np.searchsorted(knots, time) - 1, len(widths) - 1)
    elapsed = (time - knots[interval]) / widths[interval]
    leaving = np.bincount(interval, weights, len(widths))
    outlasting = np.append(leaving[:0:-1].cumsum()[::-1], 0.0)
    at_risk = outlasting + np.bincount(interval, weights * elapsed, len(widths))
    hazard = np.bincount(interval, weights * event, len(widths)) / at_risk
    return np.append(0.0, hazard.cumsum())[interval] + hazard[interval] * elapsed
