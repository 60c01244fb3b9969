"""Each task's usual figures, from held-out predictions."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from sklearn.metrics import roc_auc_score, roc_curve

from secateur.assess.estimates import WeightedTests
from secateur.assess.resampling import OutOfFold
from secateur.model.arrays import Bools, Floats, Ints
from secateur.tasks.classification import Classification
from secateur.tasks.losses import Gini
from secateur.tasks.survival import Survival, pairs_by_row
from secateur.views.findings import Estimate

# A figure of how well some tests are ranked, and the part by which each of them moves it.
Ranking = tuple[float, Floats]


def confusion_matrix(truth: Ints, decided: Ints, weights: Floats, n_classes: int) -> Floats:
    """By true and then predicted class."""
    cells = np.bincount(truth * n_classes + decided, weights, n_classes**2)
    return cells.reshape(n_classes, n_classes).astype(float)


def class_figures(of: WeightedTests, task: Classification, positive: int) -> dict[str, Estimate]:
    held_out = of.held_out
    truth, chances = held_out.data.rows.y[held_out.rows], held_out.values
    decided, brier = task.decide(chances), Gini().class_losses(chances, 0)
    figures = {
        "accuracy": of.share(truth == decided),
        "brier": of.mean(brier[np.arange(len(truth)), truth]),
    }
    if task.costs is not None:
        figures["cost"] = of.mean(task.costs[truth, decided])
    if len(task.classes) != 2:
        return figures | {"balanced_accuracy": _balanced_accuracy(of, truth, truth == decided)}

    is_case, is_flagged, scores = truth == positive, decided == positive, chances[:, positive]
    auc = of.around(*area_under_roc(of, is_case, scores), 0, 1)
    return figures | {
        "auc": auc,
        "gini": Estimate(*(2 * x - 1 for x in auc)),
        "ks": _kolmogorov_smirnov(of, is_case, scores),
        "sensitivity": of.share(is_flagged, is_case),
        "specificity": of.share(~is_flagged, ~is_case),
        "precision": of.share(is_case, is_flagged),
        "npv": of.share(~is_case, ~is_flagged),
    }


def number_figures(of: WeightedTests) -> dict[str, Estimate]:
    held_out, weights = of.held_out, of.weights
    data, predicted = held_out.data, held_out.values[:, 0]
    y, exposure = data.rows.y[held_out.rows], data.rows.exposure
    if isinstance(data.task, Survival):

        def concordance(tests: Bools) -> Ranking:
            concordant, comparable = pairs_by_row(
                y[tests, 0], y[tests, 1], predicted[tests], weights[tests]
            )
            if not comparable.any():
                return np.nan, comparable
            share = concordant.sum() / comparable.sum()
            return share, 2 * (concordant - share * comparable) / comparable.sum()

        return {"concordance": of.around(*_within_folds(held_out, concordance), 0, 1)}
    if exposure is not None:
        return {"observed_over_expected": of.ratio(y, predicted * exposure[held_out.rows])}

    size = np.abs(y - predicted).max() or 1.0  # so that no square overflows
    squares, spread = (((y - x) / size) ** 2 for x in (predicted, np.average(y, weights=weights)))
    unexplained, low, high = of.ratio(squares, spread)
    figures = {
        "r2": Estimate(1 - unexplained, 1 - high, 1 - low) if spread.any() else Estimate(np.nan),
        "rmse": Estimate(*(size * np.sqrt(np.maximum(of.mean(squares), 0))).tolist()),
        "mae": of.mean(np.abs(y - predicted)),
    }
    if data.settings.criterion == "quantile":
        figures["share_at_or_below"] = of.share(y <= predicted)
    return figures


def area_under_roc(of: WeightedTests, is_case: Bools, scores: Floats) -> Ranking:
    """With DeLong's parts: how much of the other class each row outranks, or is outranked by."""

    def area(tests: Bools) -> Ranking:
        cases, weights, counts = is_case[tests], of.weights[tests], of.held_out.counts[tests]
        parts = np.zeros(len(cases))
        if cases.all() or not cases.any():
            return np.nan, parts
        auc = float(roc_auc_score(cases, scores[tests], sample_weight=weights))
        for is_own, sign in ((cases, 1), (~cases, -1)):
            rank = np.unique(sign * scores[tests], return_inverse=True)[1]
            others = np.bincount(rank, weights * ~is_own)
            beaten, n_own = (
                (others.cumsum() - others / 2)[rank] / others.sum(),
                counts[is_own].sum(),
            )
            own = weights * is_own * (beaten - auc) / weights[is_own].sum()
            parts += own * np.sqrt(n_own / max(n_own - 1, 1))
        return auc, parts

    return _within_folds(of.held_out, area)


def roc_points(is_case: Bools, scores: Floats, weights: Floats) -> tuple[Floats, ...] | None:
    """The shares of the others and of the cases that are flagged at each falling threshold."""
    if is_case.all() or not is_case.any():
        return None
    return tuple(roc_curve(is_case, scores, sample_weight=weights, drop_intermediate=False))


def _kolmogorov_smirnov(of: WeightedTests, is_case: Bools, scores: Floats) -> Estimate:
    """The interval takes the threshold at which the gap is widest as given."""
    if not (points := roc_points(is_case, scores, of.weights)):
        return Estimate(np.nan)
    others, cases, thresholds = points
    widest = np.abs(cases - others).argmax()
    is_above, parts = scores >= thresholds[widest], np.zeros(len(scores))
    for is_own, share, sign in ((is_case, cases, 1), (~is_case, others, -1)):
        parts += sign * of.weights * is_own * (is_above - share[widest]) / of.weights[is_own].sum()
    return of.around(abs(cases[widest] - others[widest]), parts, 0, 1)


def _balanced_accuracy(of: WeightedTests, truth: Ints, is_right: Bools) -> Estimate:
    present = np.unique(truth, return_inverse=True)[1]
    totals = np.bincount(present, of.weights)
    recall = np.bincount(present, of.weights * is_right) / totals
    parts = of.weights * (is_right - recall[present]) / totals[present] / len(totals)
    return of.around(recall.mean(), parts, 0, 1)


def _within_folds(held_out: OutOfFold, ranking: Callable[[Bools], Ranking]) -> Ranking:
    """The mean over folds. Pooled, the folds' trees would be ranked against each other."""
    total = weight = 0.0
    parts = np.zeros(len(held_out.rows))
    for number in np.unique(held_out.fold):
        tests = held_out.fold == number
        (score, own), own_weight = ranking(tests), held_out.weights[tests].sum()
        if not np.isnan(score):
            total, weight, parts[tests] = (
                total + own_weight * score,
                weight + own_weight,
                own_weight * own,
            )
    return (total / weight, parts / weight) if weight else ranking(np.ones(len(parts), bool))
