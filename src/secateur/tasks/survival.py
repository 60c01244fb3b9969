"""The change of time scale that turns censored times into Poisson exposure."""

import numpy as np

from secateur.engine.jit.compiler import helper, kernel
from secateur.model.arrays import Floats, Ints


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


def concordance(time: Floats, event: Floats, hazard: Floats, weights: Floats) -> float:
    """Of the pairs in which one row is known to fail first, the share where it has more hazard."""
    order = np.lexsort((event, -time))
    hazards, rank = np.unique(hazard[order], return_inverse=True)
    scaled, fenwick = weights[order] / weights.max(), np.zeros(len(hazards) + 1)
    concordant, comparable = count_pairs(time[order], event[order], rank, scaled, fenwick)
    return concordant / comparable if comparable else np.nan


@kernel
def count_pairs(
    time: Floats, event: Floats, rank: Ints, weights: Floats, outlasting: Floats
) -> tuple[float, float]:
    """The weight of concordant pairs, with ties as half, and of all comparable pairs.

    Rows come by falling time, and at one time the censored first. `outlasting` is a Fenwick tree
    over the ranks of the rows so far, all zeros at first.
    """
    concordant = comparable = total = 0.0
    n_added = 0
    for row in range(len(time)):
        if not event[row]:
            continue
        while time[n_added] > time[row] or not event[n_added]:
            cell = rank[n_added] + 1
            while cell < len(outlasting):
                outlasting[cell] += weights[n_added]
                cell += cell & -cell
            total += weights[n_added]
            n_added += 1
        below, up_to = (
            _weight_below(outlasting, rank[row]),
            _weight_below(outlasting, rank[row] + 1),
        )
        concordant += weights[row] * (below + up_to) / 2
        comparable += weights[row] * total
    return concordant, comparable


@helper
def _weight_below(fenwick: Floats, rank: int) -> float:
    total = 0.0
    while rank:
        total += fenwick[rank]
        rank &= rank - 1
    return total
