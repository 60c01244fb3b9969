"""Choosing the probability from which a row is flagged."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from scipy import special
from sklearn.base import clone

from secateur.assess.evaluation import positive_place
from secateur.assess.held_out import HeldOut, Tested, out_of_fold
from secateur.assess.resampling import problem_of
from secateur.estimators.classifier import TreeClassifier
from secateur.estimators.options import check_share
from secateur.model.arrays import Bools, Floats
from secateur.model.outcome import OperatingPoint
from secateur.views.summaries import decision_text

_NEVER = 2.0  # a threshold that no probability reaches


def choose_threshold(
    estimator: TreeClassifier,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    min_sensitivity: float | None = None,
    max_alert_rate: float | None = None,
    label: Any = None,
    confidence: float = 0.95,
    groups: Any = None,
    counts: Any = None,
    cv: Any = None,
) -> TreeClassifier:
    """A tree fitted on X that flags `label`, by default the rarer class, from a chosen probability.

    With the stated confidence it catches at least `min_sensitivity` of that class, or flags at most
    `max_alert_rate` of all rows. The threshold is saved with the tree, and every export obeys it.

    >>> X = np.arange(400.0)[:, None]
    >>> tree = choose_threshold(TreeClassifier(), X, X[:, 0] > 299, min_sensitivity=0.9)
    >>> tree.operating_point_.threshold, tree.predict([[0], [350]]).tolist()
    (1.0, [False, True])
    """
    if (min_sensitivity is None) == (max_alert_rate is None):
        raise ValueError("Give one of min_sensitivity and max_alert_rate.")
    goal: Literal["sensitivity", "alert rate"] = (
        "sensitivity" if max_alert_rate is None else "alert rate"
    )
    wanted: Any = min_sensitivity if max_alert_rate is None else max_alert_rate
    check_share(f"The {goal}", wanted)
    check_share("confidence", confidence)
    problem = problem_of(estimator, X, y, sample_weight, groups=groups, counts=counts)
    outcome = problem.response.outcome
    if outcome.classes is None or len(outcome.classes) != 2:
        raise ValueError("A threshold needs a TreeClassifier, and a target with two classes.")
    positive = positive_place(problem, outcome, label)

    tree: TreeClassifier = clone(estimator)._fit(problem)
    model = tree._model
    thresholds = np.append(np.unique(model.tree.value[model.leaves, positive]), _NEVER)
    # Out-of-fold rows judge the procedure, but not the leaves that this one tree happens to have.
    # Its own rows judge those, but kindly. A threshold has to convince both.
    judges = (
        out_of_fold(problem, cv)[0],
        HeldOut(problem, [Tested.by(model, problem, problem.counts)], False),
    )
    if goal == "sensitivity":
        bounds = np.min(
            [_sensitivity_bounds(j, positive, thresholds, confidence) for j in judges], 0
        )
        bounds[0] = 1.0
        chosen = np.flatnonzero(bounds >= wanted)[-1]
    else:
        bounds = np.max([_alert_bounds(j, positive, thresholds, confidence) for j in judges], 0)
        bounds[-1] = 0.0
        chosen = np.flatnonzero(bounds <= wanted)[0]
    point = OperatingPoint(positive, float(thresholds[chosen]), goal, confidence, float(wanted))
    tree._adopt(replace(model, outcome=replace(outcome, operating_point=point)))
    if chosen in (0, len(thresholds) - 1):
        warnings.warn(decision_text(tree._model), stacklevel=2)
    return tree


def _sensitivity_bounds(
    judge: HeldOut, positive: int, thresholds: Floats, confidence: float
) -> Floats:
    is_case = judge.problem.response.y[judge.rows] == positive
    shares = _shares_from(judge.values[is_case, positive], judge.weights[is_case], thresholds)
    return _lower_bounds(shares, _effective_count(judge, is_case), confidence)


def _alert_bounds(judge: HeldOut, positive: int, thresholds: Floats, confidence: float) -> Floats:
    problem = judge.problem
    factors = problem.target(problem.counts).prior_factors  # type: ignore[attr-defined]
    weights = judge.weights * factors[problem.response.y[judge.rows]]
    spared = 1 - _shares_from(judge.values[:, positive], weights, thresholds)
    return 1 - _lower_bounds(
        spared, _effective_count(judge, np.ones(len(weights), bool)), confidence
    )


def _shares_from(chances: Floats, weights: Floats, thresholds: Floats) -> Floats:
    """The share of the weight that each threshold flags."""
    # A fold's leaf has nearly, but not exactly, the probability of the same leaf in the whole tree.
    between = np.append(0, thresholds[:-1] / 2 + thresholds[1:] / 2)
    passed = np.bincount(np.searchsorted(between, chances, "right"), weights, len(thresholds) + 1)
    return np.clip(passed[:0:-1].cumsum()[::-1] / (weights.sum() or 1), 0, 1)


def _effective_count(judge: HeldOut, is_used: Bools) -> float:
    """How many independent rows of equal weight these are worth. A group is worth at most one."""
    problem, rows = judge.problem, judge.rows[is_used]
    squares: Any
    if problem.groups is not None:
        squares = np.bincount(problem.groups[rows], judge.weights[is_used]) ** 2
    else:
        squares = judge.weights[is_used] ** 2 / judge.counts[is_used]
    return float(judge.weights[is_used].sum() ** 2 / (squares.sum() or 1))


def _lower_bounds(shares: Floats, count: float, confidence: float) -> Floats:
    """Clopper and Pearson's one-sided bound."""
    hits = shares * count
    return np.where(hits > 0, special.betaincinv(hits, count - hits + 1, 1 - confidence), 0.0)
