"""Choosing the probability from which a row is flagged."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from scipy import special
from sklearn.base import clone

from secateur.assess.evaluation import positive_index
from secateur.assess.resampling import (
    OutOfFold,
    Tested,
    check_repeatable,
    dataset_of,
    out_of_fold,
    outer_folds,
)
from secateur.engine.prune import find_path
from secateur.estimators.trees import TreeClassifier
from secateur.fit.procedure import fit_dataset
from secateur.model.arrays import Floats
from secateur.model.fitted import Model
from secateur.settings import check_share
from secateur.support import warn
from secateur.tasks.base import OperatingPoint
from secateur.tasks.classification import Classification
from secateur.views.summaries import decision_text

_NEVER = 2.0  # a threshold that no probability reaches
_SCREEN_ODDS = 2.0 ** np.arange(-5, 3.5, 0.5)  # thresholds to try, as multiples of the root's odds
_WORTH_ANOTHER_TREE = 0.1  # the tree that `fit` chose is kept if it achieves at most this much less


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

    The threshold is saved with the tree, and every export obeys it. With ``alpha="cv"`` another
    subtree of the grown tree is taken, if that flags clearly fewer rows or catches clearly more.

    Parameters
    ----------
    estimator : TreeClassifier
        Its parameters are used. It need not be fitted.
    X, y : array, frame or series
        As for `fit`. y has two classes.
    sample_weight, groups, counts : array or series, optional
        As for `fit`.
    min_sensitivity : float
        Catch at least this share of the flagged class.
    max_alert_rate : float
        Or, flag at most this share of all rows.
    label : optional
        The class to flag.
    confidence : float
        With which the target is met.
    cv : int, splitter or list of (train, test) positions, optional
        The folds that judge the threshold, as in `evaluate`.

    Returns
    -------
    TreeClassifier
        A new, fitted one, with an `operating_point_`.

    Examples
    --------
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
    check_repeatable(estimator, may_have_threshold=True)
    data = dataset_of(estimator, X, y, sample_weight=sample_weight, groups=groups, counts=counts)
    task, data = data.task, replace(data, needs_whole_tree=True)
    if not isinstance(task, Classification) or len(task.classes) != 2:
        raise ValueError("A threshold needs a TreeClassifier, and a target with two classes.")
    positive = positive_index(data, task, label)

    fitted = replace(fit_dataset(data), settings=estimator._settings)
    aim = OperatingPoint(positive, _NEVER, goal, confidence, float(wanted))
    odds = _SCREEN_ODDS if data.settings.is_validated else np.empty(0)  # a given size stays
    totals = fitted.tree.value[0]
    thresholds = [
        k * totals[positive] / (k * totals[positive] + totals[1 - positive]) for k in odds
    ]

    def screens(model: Model) -> list[Model]:
        return [_screen(model, positive, at, data.settings.max_leaves) for at in thresholds]

    held_out, *screens_held_out = out_of_fold(data, *outer_folds(data, cv), screens)
    choices = [_best_threshold(fitted, held_out, aim)]
    for screen, tests, at in zip(screens(fitted), screens_held_out, thresholds, strict=True):
        choices.append(_best_threshold(screen, tests, aim, only=at))
    model, benefit = max(choices, key=lambda choice: choice[1])
    if choices[0][1] >= benefit - min(_WORTH_ANOTHER_TREE, benefit / 2):
        model = choices[0][0]
    if len(set(model.predictions[model.leaves].tolist())) == 1:
        warn(decision_text(model))
    tree: TreeClassifier = clone(estimator)
    return tree._adopt(model)


def _screen(model: Model, positive: int, threshold: float, max_leaves: int | None) -> Model:
    """The subtree that is pruned for deciding at this threshold.

    Pruning for an average loss spends its leaves where the cases are, and with rare events leaves
    the bulk of the rows in one leaf. Here a missed case costs as many false alarms as the threshold
    implies, and a leaf must save more of the root's cost than the noise in so few cases could.
    """
    tree = model.tree
    shares = tree.totals * np.nan_to_num(tree.value[0] / tree.totals[0])  # under any priors
    missed, alarms = shares[:, positive] * (1 - threshold), shares[:, 1 - positive] * threshold
    risk = np.where(tree.value[:, positive] >= threshold, alarms, missed)
    n_cases = tree.effective_count[0] * tree.totals[0].min() / tree.totals[0].sum()
    path = find_path(tree.parent, risk, given=np.flatnonzero(model.path.is_given))
    entry = path.entry_at(risk[0] / (2 * np.sqrt(max(n_cases, 1))))
    if max_leaves is not None:
        entry = max(entry, int(np.argmax(path.n_leaves <= max_leaves)))
    return model.with_splits(path.collapse_entry > entry)


def _best_threshold(
    model: Model, held_out: OutOfFold, aim: OperatingPoint, only: float | None = None
) -> tuple[Model, float]:
    """The model with the best threshold that meets the aim, and what that achieves out of fold:
    the share of rows that it spares, or under a budget the share of cases that it catches.

    A screen is judged at the `only` threshold that it was pruned for.
    """
    data, positive, confidence = held_out.data, aim.positive, aim.confidence
    chances = np.unique(model.tree.value[model.leaves, positive])
    thresholds = np.append(chances, _NEVER)
    # A fold's leaf has nearly, but not exactly, the probability of the same leaf in the whole tree.
    edges = np.append(0, thresholds[:-1] / 2 + thresholds[1:] / 2)
    if only is not None:
        if not chances[0] < only <= chances[-1]:
            return model, 0.0
        thresholds = np.array([chances[0], chances[chances >= only][0], _NEVER])
        edges = np.array([0, only, _NEVER])
    # Out-of-fold rows judge the procedure, but not the leaves that this one tree happens to have.
    # Its own rows judge those, but kindly. A threshold has to convince both.
    judges = held_out, OutOfFold(data, [Tested.by(model, data, data.rows.counts)], False)
    caught = [_caught(judge, positive, edges) for judge in judges]
    spared = [_spared(judge, positive, edges) for judge in judges]
    if aim.goal == "sensitivity":
        bounds = np.min([_lower_bounds(*judged, confidence) for judged in caught], axis=0)
        chosen = np.flatnonzero(np.append(1.0, bounds[1:]) >= aim.bound)[-1]
        benefit = min(shares[chosen] for shares, _ in spared)
    else:
        bounds = 1 - np.min([_lower_bounds(*judged, confidence) for judged in spared], axis=0)
        chosen = np.flatnonzero(np.append(bounds[:-1], 0.0) <= aim.bound)[0]
        benefit = min(shares[chosen] for shares, _ in caught)
    point = replace(aim, threshold=float(thresholds[chosen]))
    is_useful = 0 < chosen < len(thresholds) - 1
    task = replace(model.task, operating_point=point)
    return replace(model, task=task), float(benefit) if is_useful else 0.0


def _caught(judge: OutOfFold, positive: int, thresholds: Floats) -> tuple[Floats, float]:
    """The share of the cases that each threshold flags, and how many cases that rests on."""
    is_case = judge.data.rows.y[judge.rows] == positive
    shares = _shares_from(judge.values[is_case, positive], judge.weights[is_case], thresholds)
    return shares, judge.effective_count(is_case)


def _spared(judge: OutOfFold, positive: int, thresholds: Floats) -> tuple[Floats, float]:
    """The share of all rows that each threshold does not flag, and how many rows that rests on."""
    data = judge.data
    factors = data.target().prior_factors  # type: ignore[attr-defined]
    weights = judge.weights * factors[data.rows.y[judge.rows]]
    shares = 1 - _shares_from(judge.values[:, positive], weights, thresholds)
    return shares, judge.effective_count(np.ones(len(weights), bool))


def _shares_from(chances: Floats, weights: Floats, thresholds: Floats) -> Floats:
    """The share of the weight that each threshold flags."""
    passed = np.bincount(
        np.searchsorted(thresholds, chances, "right"), weights, len(thresholds) + 1
    )
    return np.clip(passed[:0:-1].cumsum()[::-1] / (weights.sum() or 1), 0, 1)


def _lower_bounds(shares: Floats, count: float, confidence: float) -> Floats:
    """Clopper and Pearson's one-sided bound."""
    hits = shares * count
    return np.where(hits > 0, special.betaincinv(hits, count - hits + 1, 1 - confidence), 0.0)
