"""Predicting censored times, as a rate on a scale of time that makes the overall hazard 1."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from secateur.data.cells import cells_of_array
from secateur.data.tables import as_table
from secateur.data.vectors import as_numbers, refuse_rows
from secateur.engine.jit.marks import helper, kernel
from secateur.engine.predict import Router
from secateur.engine.target import Target
from secateur.model.arrays import Floats, Ints
from secateur.model.fitted import FollowUp, Model
from secateur.model.tree import Tree
from secateur.settings import Settings
from secateur.tasks.base import Observations, Task
from secateur.tasks.losses import MeanLoss, Poisson
from secateur.tasks.rate import RateTarget
from secateur.views.intervals import Intervals, Precision
from secateur.views.phrases import count_of, figure
from secateur.views.summaries import size_text
from secateur.views.survival import Band


class Survival(Task):
    name = "survival"

    @classmethod
    def of(cls, settings: Settings, target_name: str, classes: Any = None) -> Task:
        return cls(target_name, "relative hazard", "half deviance")

    @classmethod
    def read(
        cls, settings: Settings, y: Any, n_rows: int, classes: Any = None
    ) -> tuple[Task, NDArray[Any]]:
        pairs = read_survival(y, n_rows)
        if not pairs[:, 1].any():
            raise ValueError("y has no events: every row is censored, so no hazard can be told.")
        time_name, event_name = _names(y)
        return replace(cls.of(settings, time_name), event_name=event_name), pairs

    def target(self, settings: Settings, rows: Observations, is_bounded: bool = False) -> Target:
        time, event = np.ascontiguousarray(rows.y.T)
        exposure = hazard_exposure(time, event, rows.weights * rows.counts)
        return RateTarget(Poisson(), event, exposure, rows.weights, float(settings.shrink))

    def events(self, settings: Settings, rows: Observations) -> Floats:
        return rows.y[:, 1].copy()

    def mean_loss(self, settings: Settings) -> MeanLoss:
        return Poisson()

    def follow_up(self, tree: Tree, table: Floats, rows: Observations, counts: Ints) -> FollowUp:
        used = np.flatnonzero(counts)
        (time, event), weights = rows.y[used].T, (rows.weights * counts)[used]
        return FollowUp.of(Router(tree).leaves(table)[used], time, weights * event, weights)

    def fits_widths(self, n_values: int, n_totals: int) -> bool:
        return (n_values, n_totals) == (1, 2)

    def evidence_text(self, model: Model, node: int, names_class: bool = False) -> str:
        median, events = model.curve(node).median, count_of(model.tree.totals[node, 0], "event")
        reached = f"median survival {figure(median)}" if median < np.inf else "median not reached"
        return f"{reached}, {events} of {size_text(model, node)}"

    def node_columns(self, model: Model, nodes: Ints) -> dict[str, Any]:
        medians = [model.curve(node).median for node in nodes]
        return {"events": model.tree.totals[nodes, 0], "median": medians}

    def leaf_bounds(self, model: Model, precision: Precision, time: float | None) -> Intervals:
        at = _typical_time(model) if time is None else float(time)
        leaves = zip(model.leaves, precision.per_weight, strict=True)
        estimate, low, high = np.transpose(
            [_survival(model, *x, at, precision.tail) for x in leaves]
        )
        return Intervals(estimate, low, high, quantity=f"survival at {at:g}")


def survival_at(model: Model, leaves: Ints, times: Any) -> Floats:
    """The Kaplan-Meier estimate of each of `leaves`, with a column for each of `times`."""
    at = np.atleast_1d(np.asarray(times, np.float64))
    if at.ndim != 1 or np.isnan(at).any():
        raise ValueError("times must be a list of numbers.")
    distinct, indices = np.unique(leaves, return_inverse=True)
    curves = [model.curve(leaf).at(at) for leaf in distinct]
    return np.reshape(curves, (len(distinct), len(at))).take(indices, axis=0)


def read_survival(y: Any, n_rows: int) -> Floats:
    """Rows of (time, event)."""
    if fields := _fields(y):
        cells, length = [cells_of_array(y[name], "y") for name in fields], len(y)
    elif np.ndim(y) == 2 and (table := as_table(y)).shape[1] == 2:
        cells, length = [table.cells(0), table.cells(1)], table.shape[0]
    else:
        raise ValueError("y must have two columns, time and event, or be a structured array.")
    if length != n_rows:
        raise ValueError(f"y has {length:,} rows, but X has {n_rows:,}.")
    time = as_numbers(cells[0], "The time in y", non_negative=True)
    way_out = (
        "y's first column is the time; its second is 1 for an event and 0 if censored. "
        "For other codes, pass a comparison such as status == 2."
    )
    try:
        event = as_numbers(cells[1], "The event in y")
    except ValueError as error:
        raise ValueError(f"{error} {way_out}") from None
    refuse_rows((event != 0) & (event != 1), "The event in y is neither 0 nor 1", way_out)
    return np.column_stack([time, event])


def _names(y: Any) -> tuple[str, str | None]:
    """Of the time and the event."""
    if fields := _fields(y):
        return fields[0], fields[1]
    time, event = [*getattr(y, "column_names", getattr(y, "columns", ())), None, None][:2]
    return time if isinstance(time, str) else "survival", event if isinstance(event, str) else None


def _fields(y: Any) -> list[str]:
    """Those of a structured array, time first. scikit-survival puts a boolean event first."""
    fields = (y.dtype.names if isinstance(y, np.ndarray) else None) or ()
    return sorted(fields, key=lambda name: y.dtype[name].kind == "b") if len(fields) == 2 else []


def _typical_time(model: Model) -> float:
    """The time by which half of the events had happened."""
    curve = model.curve(0)
    return float(curve.times[np.argmax(curve.events.cumsum() >= curve.events.sum() / 2)])


def _survival(
    model: Model, leaf: int, per_weight: float, time: float, tail: float
) -> tuple[float, float, float]:
    """Kaplan and Meier's estimate, with Greenwood's interval on the log-log scale."""
    curve = model.curve(leaf)
    survival, is_past = float(curve.at(np.array([time]))[0]), curve.times <= time
    if np.isnan(survival):
        return survival, np.nan, np.nan
    if survival == 1:  # then those still at risk are as many successes
        return 1.0, tail ** (1 / (curve.at_risk[curve.times >= time][0] * per_weight)), 1.0
    if survival == 0:
        return 0.0, 0.0, 1 - tail ** (1 / (curve.events[is_past].sum() * per_weight))
    band = Band.of(curve, per_weight, tail)
    return survival, band.low[is_past][-1], band.high[is_past][-1]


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
    concordant, comparable = pairs_by_row(time, event, hazard, weights).sum(axis=1)
    return float(concordant / comparable) if comparable else np.nan


def pairs_by_row(time: Floats, event: Floats, hazard: Floats, weights: Floats) -> Floats:
    """The weight of each row's concordant pairs, with ties as half; and of its comparable ones."""
    turn = 2 * np.unique(time, return_inverse=True)[1] + (event == 0)  # the censored outlast a tie
    rank, scaled = np.unique(hazard, return_inverse=True)[1], weights / weights.max()
    failing = scaled * event
    return failing * _earlier(-turn, rank, scaled) + scaled * _earlier(
        turn, rank.max() - rank, failing
    )


def _earlier(turn: Ints, rank: Ints, weights: Floats) -> Floats:
    order, sums = np.argsort(turn), np.empty((2, len(turn)))
    weigh_earlier(order, turn, rank, weights, np.zeros(rank.max() + 2), sums)
    return sums


@kernel
def weigh_earlier(
    order: Ints, turn: Ints, rank: Ints, weights: Floats, fenwick: Floats, sums: Floats
) -> None:
    """For each row, the weight of those of an earlier turn: of a lower rank, and of any.

    `fenwick` is a Fenwick tree over the ranks of the rows so far, all zeros at first.
    """
    total, n_added = 0.0, 0
    for row in order:
        while turn[order[n_added]] < turn[row]:
            added = order[n_added]
            cell = rank[added] + 1
            while cell < len(fenwick):
                fenwick[cell] += weights[added]
                cell += cell & -cell
            total += weights[added]
            n_added += 1
        below, up_to = _weight_below(fenwick, rank[row]), _weight_below(fenwick, rank[row] + 1)
        sums[0, row], sums[1, row] = (below + up_to) / 2, total


@helper
def _weight_below(fenwick: Floats, rank: int) -> float:
    total = 0.0
    while rank:
        total += fenwick[rank]
        rank &= rank - 1
    return total
